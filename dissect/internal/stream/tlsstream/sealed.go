package tlsstream

import (
	"sync"

	"dvsniff/reassembly"
)

const (
	// maxFailures is how many records in a row may fail authentication before their direction is given up.
	maxFailures = 16
	// maxHandshakeFailures takes its place where unreadable records are to be expected: in a handshake whose secrets
	// were not logged, and in 0-RTT data.
	maxHandshakeFailures = 1024
)

type plaintextBuffer [maxBodyLength]byte

// plaintextBuffers spares each stream a buffer of its own. One per Decryptor would not do, since opening a record can
// release held ones.
var plaintextBuffers = sync.Pool{New: func() any { return new(plaintextBuffer) }}

func (s *Stream) takeSealed(d *direction, r record, at reassembly.Position) {
	if s.serverHello == nil && (d == s.server || s.clientHello == nil || !s.clientHello.offersEarlyData) {
		s.abandon(reasonNoServerHello, at)
		return
	}
	if s.tryRecord(d, r, at) {
		return
	}
	switch {
	case d == s.client && s.early != nil:
		s.holdEarlyRecord(r, at)
	case s.serverHello != nil: // otherwise it is 0-RTT data that a HelloRetryRequest has rejected
		s.takeUnreadable(d, r, at)
	}
}

// tryRecord reports whether r could be opened, in which case it has been dealt with.
func (s *Stream) tryRecord(d *direction, r record, at reassembly.Position) bool {
	buf := plaintextBuffers.Get().(*plaintextBuffer)
	defer plaintextBuffers.Put(buf)
	o, ok := s.trials.open(buf[:], r, d.key, d.unread.maxRecords())
	if ok {
		s.takeOpened(d, o, at)
	}
	return ok
}

func (s *Stream) takeOpened(d *direction, o opened, at reassembly.Position) {
	delivers := o.contentType == applicationData && len(o.content) > 0
	if d == s.client || delivers {
		s.inferEarlyData(at)
	}
	if d.dead {
		return
	}
	s.moveTo(d, o, at)
	switch {
	case delivers:
		s.announceDoubt(s.peer(d))
		s.inner.Data(d.side, o.content, at)
	case o.contentType == handshake && o.key.epoch == earlyEpoch:
		d.inEarlyData = false // that can only be EndOfEarlyData
	case o.contentType == handshake:
		s.readHandshake(d, o.content, at)
	case o.contentType == changeCipherSpec && s.speaks(tls12):
		d.key = d.key.next
		if d.key == nil {
			s.giveUp(d, reasonRenegotiated, at)
		}
	}
}

// moveTo makes o the direction's latest record, and settles what the records before it were.
func (s *Stream) moveTo(d *direction, o opened, at reassembly.Position) {
	if d.unread != (unread{}) || o.key != d.key || !d.authentic {
		d.messages = messageReader{}
	}
	d.key, d.unread, d.search = o.key, unread{}, nil
	d.key.sequence = o.sequence + 1
	if d.established || o.key.epoch == earlyEpoch {
		return
	}
	d.sealed, d.sentSealed, d.authentic, d.inEarlyData = true, true, true, false
	// In TLS 1.2 the first record under the application key is the Finished message.
	isFirst := o.key == d.firstKey && (o.sequence == 0 || o.sequence == 1 && s.speaks(tls12))
	if o.key.epoch == applicationEpoch {
		d.established, d.firstKey = true, nil
		if !isFirst {
			s.announce(d, reassembly.UnknownLength, at)
		}
	}
	d.doubt = nil
}

// takeUnreadable deals with a whole record that no key opens.
func (s *Stream) takeUnreadable(d *direction, r record, at reassembly.Position) {
	expected := s.mustBeHandshake(d)
	limit := maxFailures
	if expected || d.inEarlyData || d == s.client && !d.authentic && s.clientHello.offersEarlyData {
		limit = maxHandshakeFailures
	}
	d.unread.addRecord(r)
	d.unread.failures++
	if !expected {
		d.unread.suspects++
		s.lose(d, at)
	}
	if d.inEarlyData {
		s.report(d, reasonNoEarlySecret, at)
	} else {
		d.sentSealed = true
	}
	if d.unread.suspects >= limit || d.unread.failures >= maxHandshakeFailures {
		s.giveUp(d, d.whyUnreadable(), at)
	}
}

// mustBeHandshake reports whether the order of a TLS 1.3 handshake shows the next record to be part of it, for a
// direction whose handshake secret is missing. The client's first record is, and the server's are until the client has
// sent that one. Should the server have sent data even earlier, the sequence number of its next record tells.
func (s *Stream) mustBeHandshake(d *direction) bool {
	return s.speaks(tls13) && !d.authentic && !d.inEarlyData && !s.client.sentSealed
}

func (d *direction) whyUnreadable() string {
	if d.established || d.unread.suspects == 0 {
		return reasonRecordsLost
	}
	return reasonWrongSecret
}
