package tlsstream

import "dvsniff/reassembly"

// Stream decrypts one connection. It is a reassembly.Stream.
type Stream struct {
	decryptor *Decryptor
	inner     reassembly.Stream
	observer  Observer
	trials    trialBudget

	directions     [2]direction
	client, server *direction

	// The hellos are nil until seen. A TLS 1.2 renegotiation replaces them.
	clientHello *clientHello
	serverHello *serverHello
	serverName  string
	earlier     []session // what renegotiations replaced

	early  *earlyData // non-nil while it is unknown whether the server takes the 0-RTT data
	wait   *wait      // non-nil while calls are held for a missing secret
	watch  *watch     // non-nil while the handshake is watched
	closed bool
}

// direction is the state of the records that one side sends.
type direction struct {
	side reassembly.Side

	// Framing.
	partial record  // the record that is not complete yet; only its header if damaged
	toSkip  int64   // bytes left of a record that a gap damaged
	search  *search // non-nil while the record boundaries are unknown

	// Decryption.
	messages    messageReader
	key         *recordKey // the head of the chain
	firstKey    *recordKey // the first key of the application epoch
	sealed      bool       // the TLS 1.2 ChangeCipherSpec has passed
	sentSealed  bool       // an encrypted record other than 0-RTT data has passed, readable or not
	authentic   bool       // a record has opened, other than 0-RTT data
	established bool       // a record of the application epoch has opened
	inEarlyData bool       // the records are 0-RTT data that the server may have read

	// Losses.
	unread   unread
	doubt    *reassembly.Position // where bytes went unread that may or may not have been only handshake
	dead     bool                 // given up for good
	reported bool                 // the observer has been told
}

// Data takes the next bytes from one side.
func (s *Stream) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	s.decrypt(from, data, at)
	if s.watch != nil {
		s.watch.data(from, data, at)
	}
}

func (s *Stream) decrypt(from reassembly.Side, data []byte, at reassembly.Position) {
	d := &s.directions[from]
	s.trials.earn(len(data))
	for len(data) > 0 && !s.finished() {
		switch {
		case s.wait != nil:
			s.hold(heldCall{from: from, data: data, at: at})
			return
		case d.dead:
			s.announce(d, reassembly.UnknownLength, at)
			return
		case d.search != nil:
			data = s.searchRecords(d, data, at)
		case d.toSkip > 0:
			n := min(d.toSkip, int64(len(data)))
			s.skipDamaged(d, n, at)
			data = data[n:]
		default:
			data = s.frameRecord(d, data, at)
		}
	}
}

// Gap takes the news that the next bytes from one side are missing.
func (s *Stream) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	if s.watch != nil && length != 0 {
		s.watch.end(Unknown, Alert{}, at)
	}
	d := &s.directions[from]
	switch {
	case length == 0 || s.finished():
	case s.wait != nil:
		s.hold(heldCall{from: from, gap: length, at: at})
	case d.dead:
		s.announce(d, reassembly.UnknownLength, at)
	case s.awaitsHello(d):
		s.abandon(reasonHelloLost, at)
	case length > 0 && length <= d.restOfRecord():
		d.toSkip, d.partial = d.restOfRecord(), d.partial[:headerLength]
		s.skipDamaged(d, length, at)
	default:
		s.loseFraming(d, length, at)
	}
}

// Close closes the inner stream, with Drained cleared for a side that was not decrypted to its end.
func (s *Stream) Close(end reassembly.End) {
	if s.closed {
		return
	}
	for s.wait != nil {
		s.stopWaiting()
	}
	if s.watch != nil {
		s.watch.close(end)
	}
	if !s.finished() {
		s.settleLosses(end.At)
	}
	for side := range s.directions {
		d := &s.directions[side]
		if d.dead || d.unread != (unread{}) || len(d.partial) > 0 {
			end.Drained[side] = false
		}
	}
	s.closed = true
	s.inner.Close(end)
	s.inner = nil // Its owner may use it again.
}

func (s *Stream) finished() bool { return s.closed || s.client.dead && s.server.dead }

func (s *Stream) peer(d *direction) *direction { return &s.directions[d.side.Peer()] }

// frameRecord consumes data up to the end of the current header or record, and returns the rest.
func (s *Stream) frameRecord(d *direction, data []byte, at reassembly.Position) []byte {
	// A record that lies within one packet needs no copy.
	if r := record(data); len(d.partial) == 0 && len(r) >= headerLength && r.hasValidHeader() && r.length() <= len(r) {
		s.takeRecord(d, r[:r.length()], at)
		return data[r.length():]
	}
	wanted := headerLength
	if len(d.partial) >= headerLength {
		wanted = d.partial.length()
	}
	n := min(wanted-len(d.partial), len(data))
	d.partial = append(d.partial, data[:n]...)
	switch r := d.partial; {
	case len(r) < headerLength:
	case !r.hasValidHeader() && s.awaitsHello(d):
		s.abandon(reasonMalformedHello, at)
	case !r.hasValidHeader():
		s.loseFraming(d, 0, at)
	case len(r) == r.length():
		d.partial = r[:0]
		s.takeRecord(d, r, at)
	}
	return data[n:]
}

// restOfRecord returns how many bytes are known to belong to the current record still.
func (d *direction) restOfRecord() int64 {
	if d.toSkip > 0 || len(d.partial) < headerLength {
		return d.toSkip
	}
	return int64(d.partial.length() - len(d.partial))
}

func (s *Stream) takeRecord(d *direction, r record, at reassembly.Position) {
	switch {
	case !s.isClear(d, r):
		s.takeSealed(d, r, at)
	case r.contentType() == changeCipherSpec:
		d.sealed = s.speaks(tls12)
	case r.contentType() == handshake && (s.awaitsHello(d) || d == s.server):
		s.readHandshake(d, r.body(), at)
	}
}

// isClear reports whether a header is that of an unencrypted record, which holds no application data.
func (s *Stream) isClear(d *direction, header record) bool {
	if s.speaks(tls13) {
		// Only a middlebox ChangeCipherSpec or an early alert is this short. Going by the type would let one damaged
		// byte hide a record.
		return header.bodyLength() <= 2 && header.contentType() != applicationData
	}
	return !d.sealed && header.contentType() != applicationData
}
