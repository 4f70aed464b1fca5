package tlsstream

import "dvsniff/reassembly"

// maxCountedGap stands in for a gap of unknown or absurd length. No trial of sequence numbers reaches that far.
const maxCountedGap = 1 << 32

// unread is what has passed in a direction since the last record that opened.
type unread struct {
	bytes    int64
	records  uint64
	unframed bool // record headers were lost too, so records is no longer the count
	failures int  // whole records that did not open
	suspects int  // those of them that were not expected to fail
}

func (u *unread) addRecord(header record) {
	u.records++
	u.bytes += int64(header.length())
}

// maxRecords returns how far the sequence number may have moved on.
func (u *unread) maxRecords() uint64 {
	if u.unframed {
		return uint64(u.bytes / minSealedLength)
	}
	return u.records
}

// skipDamaged passes over n bytes of a record that a gap has hit. The loss is announced when the record ends, which is
// when its receiver could first act on it.
func (s *Stream) skipDamaged(d *direction, n int64, at reassembly.Position) {
	d.toSkip -= n
	if d.toSkip > 0 {
		return
	}
	header := d.partial
	d.partial = header[:0]
	if s.isClear(d, header) {
		d.messages = messageReader{}
		d.sealed = s.speaks(tls12) && header.contentType() == changeCipherSpec
		return
	}
	d.unread.addRecord(header)
	switch {
	case !s.speaks(tls12) || !d.established || d.unread.failures > 0:
		s.lose(d, at) // TLS 1.3 hides both the type and the padding
	case header.contentType() == applicationData:
		if length := d.key.plaintextLength12(header); length > 0 {
			s.announce(d, int64(length), at)
		}
	}
}

// loseFraming starts the search for a record after a gap that took a header, or after a header that makes no sense.
func (s *Stream) loseFraming(d *direction, gap int64, at reassembly.Position) {
	if gap < 0 || gap > maxCountedGap {
		gap = maxCountedGap
	}
	d.unread.bytes += gap + int64(len(d.partial))
	if d.toSkip > 0 {
		d.unread.bytes += int64(d.partial.bodyLength())
	}
	d.unread.unframed = true
	d.partial, d.toSkip = d.partial[:0], 0
	if d.search == nil {
		d.search = new(search)
	}
	d.search.forget()
	s.lose(d, at)
}

// lose accounts for bytes that could not be read. During the handshake they probably held no application data, and the
// next record that opens will tell. So the gap is put off until some plaintext is about to overtake it.
func (s *Stream) lose(d *direction, at reassembly.Position) {
	switch {
	case d.established || d.inEarlyData:
		s.announce(d, reassembly.UnknownLength, at)
	case d == s.client && s.early != nil:
		s.early.markIncomplete(at)
	case d.doubt == nil:
		d.doubt = new(at)
	}
}

func (s *Stream) announce(d *direction, length int64, at reassembly.Position) {
	d.doubt = nil
	s.inner.Gap(d.side, length, at)
}

func (s *Stream) announceDoubt(d *direction) {
	if d.doubt != nil {
		s.announce(d, reassembly.UnknownLength, *d.doubt)
	}
}

// settleLosses says, at the end of the stream, what was still open.
func (s *Stream) settleLosses(at reassembly.Position) {
	switch {
	case s.clientHello == nil:
		s.abandon(reasonHelloLost, at)
		return
	case s.serverHello == nil:
		s.abandon(reasonNoServerHello, at)
		return
	}
	s.inferEarlyData(at)
	var reasons [2]string
	for side := range s.directions {
		d := &s.directions[side]
		if d.toSkip > 0 {
			s.lose(d, at)
		}
		if !d.dead && !d.established && (d.doubt != nil || d.unread.suspects > 0 || d.unread.unframed) {
			reasons[side] = d.whyUnreadable()
		}
	}
	s.giveUpEach(reasons, at)
}

// giveUpEach gives up on each side that has a reason, with a single report if that is all of them.
func (s *Stream) giveUpEach(reasons [2]string, at reassembly.Position) {
	if reasons[s.client.side] != "" && reasons[s.server.side] != "" {
		s.abandon(reasons[s.client.side], at)
		return
	}
	for side, reason := range reasons {
		if reason != "" {
			s.giveUp(&s.directions[side], reason, at)
		}
	}
}

// giveUp ends the decryption of one direction.
func (s *Stream) giveUp(d *direction, reason string, at reassembly.Position) {
	if d == s.client {
		s.dropEarlyData()
	}
	d.kill()
	s.announce(d, reassembly.UnknownLength, at)
	s.report(d, reason, at)
}

// abandon ends the decryption of both directions. No plaintext will follow, so no gap needs to precede it.
func (s *Stream) abandon(reason string, at reassembly.Position) {
	s.dropEarlyData()
	s.client.kill()
	s.server.kill()
	if s.client.reported {
		s.report(s.server, reason, at)
	} else {
		s.report(s.client, reason, at)
	}
}

// kill also lets go of the buffers and keys.
func (d *direction) kill() { *d = direction{side: d.side, reported: d.reported, dead: true} }

func (s *Stream) report(d *direction, reason string, at reassembly.Position) {
	if !d.reported {
		d.reported = true
		s.observer.Undecrypted(reason, s.serverName, s.finished(), at)
	}
}
