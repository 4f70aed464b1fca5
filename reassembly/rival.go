package reassembly

import "dvsniff/reassembly/internal/decode"

// strayRun is how many segments must share sequence numbers that no connection in their flow has, to show another
// connection whose handshake was not captured.
const strayRun = 3

// holdStray takes a segment that fits none of the connections in its flow, in which v is the newest. The receiver
// ignored it, unless more of its kind follow.
func (a *Assembler) holdStray(v *sighting, end int, s *decode.Segment, at Position) *connection {
	a.strays++
	if s.Flags&decode.RST != 0 || v.repeatsStray(end, s) {
		return nil
	}
	if !v.followsStrays(end, s) {
		a.takeStrays(v)
	}
	if len(v.strays) < strayRun-1 || len(s.Payload)+s.Missing == 0 {
		if len(v.strays) < strayRun && a.heldBytes < maxHeldBytes {
			v.strays = append(v.strays, a.copyOf(s, end, at))
		}
		return nil
	}
	run := append(a.takeStrays(v), heldSegment{*s, end, at})
	a.strays -= uint64(len(run))
	return a.restart(&v.key, 0, run, nil)
}

// restart begins a new sighting with segments that were held, and returns the connection of the last.
func (a *Assembler) restart(key *flowKey, flip int, held []heldSegment, refuted []*connection) (c *connection) {
	a.newSighting(key, held[0].from^flip, &held[0].Segment, held[0].at, refuted)
	for i := range held {
		c = a.route(&held[i].Segment, held[i].at, refuted)
	}
	return c
}

func (a *Assembler) takeStrays(v *sighting) []heldSegment {
	strays := v.strays
	v.strays = nil
	a.free(strays)
	return strays
}

func (v *sighting) repeatsStray(end int, s *decode.Segment) bool {
	if len(v.strays) == 0 {
		return false
	}
	last := &v.strays[len(v.strays)-1]
	return last.from == end && last.Seq == s.Seq && last.Ack == s.Ack && len(last.Payload) == len(s.Payload)
}

// followsStrays reports whether a segment goes on from the last stray, in either direction.
func (v *sighting) followsStrays(end int, s *decode.Segment) bool {
	return len(v.strays) > 0 && v.strays[len(v.strays)-1].near(end, s)
}

// replaceRivals closes the older connections in the flow of one that has begun to carry bytes. Those that share its
// sequence numbers in one direction, or have been heard from since it began, are the other side of a middlebox.
func (a *Assembler) replaceRivals(c *connection) {
	for v := c.home.rival; v != nil; v = v.rival {
		old := v.conn
		shares := func(end int) bool { return old.halves[end^v.flip].shares(&c.halves[end]) }
		if v.trial == nil && old.last.Time <= c.Start.Time && !shares(0) && !shares(1) {
			a.close(old, Replaced)
		}
	}
}
