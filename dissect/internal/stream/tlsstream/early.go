package tlsstream

import (
	"slices"

	"dvsniff/reassembly"
)

// maxEarlyBytes is several times what servers commonly allow as 0-RTT data.
const maxEarlyBytes = 128 << 10

// earlyData holds the client's 0-RTT records until the server's answer is known. Rejected ones must not be delivered,
// because the client sends their content again.
type earlyData struct {
	records []heldCall
	size    int
	lostAt  *reassembly.Position // where the records stop being complete
}

func (e *earlyData) markIncomplete(at reassembly.Position) {
	if e.lostAt == nil {
		e.lostAt = new(at)
	}
}

func (s *Stream) holdEarlyRecord(r record, at reassembly.Position) {
	e, d, size := s.early, s.decryptor, len(r)+heldOverhead
	if e.lostAt != nil || !d.Keys.hasSource() || e.size+size > maxEarlyBytes || d.heldBytes+size > maxHeldOverall {
		s.client.unread.addRecord(r)
		e.markIncomplete(at)
		return
	}
	e.records = append(e.records, heldCall{data: slices.Clone(r), at: at})
	e.size += size
	d.heldBytes += size
}

func (s *Stream) dropEarlyData() {
	if s.early != nil {
		s.decryptor.heldBytes -= s.early.size
		s.early = nil
	}
}

// earlyKey may return nil. A server accepts 0-RTT data only with the suite that it was sent under.
func (s *Stream) earlyKey() *recordKey {
	return s.suite().key13(s.secret(clientEarlySecret), earlyEpoch)
}

// acceptEarlyData delivers the held records, and lets those still in flight follow.
func (s *Stream) acceptEarlyData() {
	e, d := s.early, s.client
	s.dropEarlyData()
	d.key, d.inEarlyData = s.earlyKey().before(d.key), true

	// Any loss came after the held records, so opening them must not make the direction forget it.
	lost, search := d.unread, d.search
	d.unread = unread{}
	for _, held := range e.records {
		if !d.dead {
			s.takeSealed(d, held.data, held.at)
		}
	}
	if e.lostAt != nil && !d.dead {
		lost.records += d.unread.records
		lost.bytes += d.unread.bytes
		d.unread, d.search = lost, search
		s.lose(d, *e.lostAt)
	}
}

// inferEarlyData decides about the held records when the session moves on although the server's answer was unreadable.
// Only a client whose data was accepted sends EndOfEarlyData. Short of that proof, the records become a gap.
func (s *Stream) inferEarlyData(at reassembly.Position) {
	e := s.early
	switch {
	case e == nil:
	case s.holdsEndOfEarlyData():
		s.acceptEarlyData()
	default:
		s.dropEarlyData()
		s.client.inEarlyData = true
		for _, held := range e.records {
			s.client.unread.addRecord(held.data)
		}
		if len(e.records) > 0 || e.lostAt != nil {
			s.lose(s.client, at)
			s.report(s.client, reasonNoEarlySecret, at)
		}
	}
}

func (s *Stream) holdsEndOfEarlyData() bool {
	key := s.earlyKey()
	if key == nil {
		return false
	}
	for sequence, held := range s.early.records {
		if o, ok := key.open(nil, held.data, uint64(sequence)); ok && o.contentType == handshake {
			return true
		}
	}
	return false
}
