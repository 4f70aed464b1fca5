package reassembly

import "dvsniff/reassembly/internal/decode"

// outOfWindowRun is how many segments must share sequence numbers that no connection in their tuple has, to show another
// connection whose handshake was not captured.
const outOfWindowRun = 3

// holdOutOfWindow takes a segment that fits none of the connections in its tuple, in which v is the newest. The receiver
// ignored it, unless more of its kind follow.
func (a *Assembler) holdOutOfWindow(v *flow, end int, s *decode.Segment, at Position) *connection {
	a.outOfWindow++
	if s.Flags&decode.RST != 0 || v.repeatsOutOfWindow(end, s) {
		return nil
	}
	if !v.followsOutOfWindow(end, s) {
		a.takeOutOfWindow(v)
	}
	if len(v.outOfWindow) < outOfWindowRun-1 || len(s.Payload)+s.Missing == 0 {
		if len(v.outOfWindow) < outOfWindowRun && a.heldBytes < maxHeldBytes {
			v.outOfWindow = append(v.outOfWindow, a.copyOf(s, end, at))
		}
		return nil
	}
	run := append(a.takeOutOfWindow(v), heldSegment{*s, end, at})
	a.outOfWindow -= uint64(len(run))
	return a.restart(&v.key, 0, run, nil)
}

// restart begins a new flow with segments that were held, and returns the connection of the last.
func (a *Assembler) restart(key *flowKey, flip int, held []heldSegment, refuted []*connection) (c *connection) {
	a.newFlow(key, held[0].from^flip, &held[0].Segment, held[0].at, refuted)
	for i := range held {
		c = a.route(&held[i].Segment, held[i].at, refuted)
	}
	return c
}

func (a *Assembler) takeOutOfWindow(v *flow) []heldSegment {
	outOfWindow := v.outOfWindow
	v.outOfWindow = nil
	a.free(outOfWindow)
	return outOfWindow
}

func (v *flow) repeatsOutOfWindow(end int, s *decode.Segment) bool {
	if len(v.outOfWindow) == 0 {
		return false
	}
	last := &v.outOfWindow[len(v.outOfWindow)-1]
	return last.from == end && last.Seq == s.Seq && last.Ack == s.Ack && len(last.Payload) == len(s.Payload)
}

// followsOutOfWindow reports whether a segment goes on from the last that was held, in either direction.
func (v *flow) followsOutOfWindow(end int, s *decode.Segment) bool {
	return len(v.outOfWindow) > 0 && v.outOfWindow[len(v.outOfWindow)-1].near(end, s)
}

// replaceSameTuple closes the older connections in the tuple of one that has begun to carry bytes. Those that share its
// sequence numbers in one direction, or have been heard from since it began, are the other side of a middlebox.
func (a *Assembler) replaceSameTuple(c *connection) {
	for v := c.home.sameTuple; v != nil; v = v.sameTuple {
		old := v.conn
		shares := func(end int) bool { return old.halves[end^v.flip].shares(&c.halves[end]) }
		if v.check == nil && old.last.Time <= c.Start.Time && !shares(0) && !shares(1) {
			a.close(old, Replaced)
		}
	}
}
