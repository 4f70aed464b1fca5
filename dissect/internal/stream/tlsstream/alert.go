package tlsstream

import (
	"crypto/tls"
	"strings"
	"time"

	"dvsniff/reassembly"
)

const (
	// sealedAlertLength is the body of an unpadded TLS 1.3 alert. No message that ends a handshake is as short.
	sealedAlertLength = 2 + 1 + tagLength
	// maxClientRecords is more encrypted records than a client sends before it needs an answer.
	maxClientRecords = 8
	// promptly is how soon a server that objects to the client's certificate says so.
	promptly = 2 * time.Second

	fatal, closeNotify, userCanceled = 2, 0, 90
)

// Alert is what ended a handshake.
type Alert struct {
	FromClient bool
	// Sealed says that it was a record of an alert's size that no key opens. Its Code is then not known.
	Sealed bool
	Code   uint8
}

// Name returns the alert's description, such as "expired certificate".
func (a Alert) Name() string { return strings.TrimPrefix(tls.AlertError(a.Code).Error(), "tls: ") }

// Outcome is how a handshake ended.
type Outcome uint8

// The outcomes.
const (
	Unknown Outcome = iota
	Completed
	Alerted
)

// HandshakeObserver learns how a handshake goes, whether or not there are keys for it.
type HandshakeObserver interface {
	// Greeted comes once the record of the ClientHello is whole.
	Greeted(serverName string, at reassembly.Position)
	// HandshakeEnded comes once, at the latest in Close.
	HandshakeEnded(outcome Outcome, alert Alert, at reassembly.Position)
}

// Watch has the handshake followed by its record headers. Call it before any data.
func (s *Stream) Watch(o HandshakeObserver) { s.watch = &watch{stream: s, observer: o} }

type watch struct {
	stream   *Stream
	observer HandshakeObserver
	sides    [2]watchedSide
	greeted  bool

	clientRecords int // encrypted ones
	clientAt      int64
	// suspect is the server's answer to those, if it has an alert's size.
	suspect   record
	suspectAt reassembly.Position
}

type watchedSide struct {
	start    [headerLength + sealedAlertLength]byte // of the current record
	have     int                                    // its bytes so far
	changed  bool                                   // its ChangeCipherSpec has passed
	unframed bool
}

func (w *watch) data(from reassembly.Side, data []byte, at reassembly.Position) {
	side := &w.sides[from]
	for r := record(side.start[:]); len(data) > 0 && !side.unframed && w.stream.watch != nil; {
		wanted := headerLength
		if side.have >= headerLength {
			wanted = r.length()
		}
		n := min(wanted-side.have, len(data))
		if side.have < len(r) {
			copy(r[side.have:], data[:n])
		}
		side.have, data = side.have+n, data[n:]
		switch {
		case side.have < headerLength:
		case !r.hasValidHeader():
			side.unframed = true
		case side.have == r.length():
			side.have = 0
			w.record(from, r[:min(len(r), r.length())], at)
		case w.showsCompletion(from, r):
			w.end(Completed, Alert{}, at)
		}
	}
	if w.sides[0].unframed && w.sides[1].unframed && w.suspect == nil {
		w.end(Unknown, Alert{}, at)
	}
}

// showsCompletion reports whether a header is that of the server's answer to the client's encrypted records, and too long
// for an alert. The rest of that record may take a dozen packets, which nothing need read.
func (w *watch) showsCompletion(from reassembly.Side, header record) bool {
	return w.clientRecords > 0 && from == w.stream.server.side && header.contentType() == applicationData &&
		header.bodyLength() > sealedAlertLength && !w.stream.speaks(tls12)
}

// record takes the start of a record that has ended.
func (w *watch) record(from reassembly.Side, r record, at reassembly.Position) {
	s := w.stream
	fromClient := from == s.client.side
	switch kind := r.contentType(); {
	case !w.greeted && fromClient:
		w.greeted = true
		w.observer.Greeted(s.serverName, at)
	case kind == alert && r.bodyLength() == 2:
		if r.body()[0] == fatal {
			w.alerted(Alert{FromClient: fromClient, Code: r.body()[1]}, at)
		}
	case kind == changeCipherSpec:
		w.sides[from].changed = true
		if s.speaks(tls12) && w.sides[from.Peer()].changed {
			w.end(Completed, Alert{}, at)
		}
	case kind != applicationData || s.speaks(tls12):
	case fromClient:
		w.clientRecord(r, at)
	case w.clientRecords == 0:
	case r.bodyLength() != sealedAlertLength || w.suspect != nil || time.Duration(at.Time-w.clientAt) > promptly:
		w.end(Completed, Alert{}, at)
	default:
		w.suspect, w.suspectAt = append(w.suspect, r...), at
	}
}

func (w *watch) clientRecord(r record, at reassembly.Position) {
	s := w.stream
	switch short := r.bodyLength() == sealedAlertLength; {
	case w.suspect != nil:
	case s.clientHello != nil && s.clientHello.offersEarlyData:
		w.end(Unknown, Alert{}, at)
	case short && w.clientRecords == 0:
		w.open(r, clientHandshakeSecret, Alert{FromClient: true, Sealed: true}, at)
	case short || w.clientRecords == maxClientRecords:
		w.end(Completed, Alert{}, at)
	default:
		w.clientRecords, w.clientAt = w.clientRecords+1, at.Time
	}
}

// open ends the handshake with a record of an alert's size, which it reads if the key log has that one secret.
func (w *watch) open(r record, secret label, found Alert, at reassembly.Position) {
	const tickets = 4 // that may have come before it
	if s := w.stream; s.speaks(tls13) && s.suite() != nil {
		if key := s.suite().key13(s.secret(secret), handshakeEpoch); key != nil {
			if o, ok := s.trials.open(make([]byte, len(r)), r, key, tickets); ok {
				found.Sealed = false
				if o.contentType == alert && len(o.content) == 2 {
					found.Code = o.content[1]
				}
			}
		}
	}
	w.alerted(found, at)
}

func (w *watch) alerted(found Alert, at reassembly.Position) {
	if !found.Sealed && (found.Code == closeNotify || found.Code == userCanceled) {
		w.end(Unknown, Alert{}, at)
	} else {
		w.end(Alerted, found, at)
	}
}

// close takes the server's short record for its reply to a goodbye, if the client left first.
func (w *watch) close(end reassembly.End) {
	clientLeft := end.By == w.stream.client.side && end.At.Time <= w.suspectAt.Time
	if w.suspect != nil && !clientLeft {
		w.open(w.suspect, serverTrafficSecret, Alert{Sealed: true}, w.suspectAt)
	}
	w.end(Unknown, Alert{}, end.At)
}

func (w *watch) end(outcome Outcome, found Alert, at reassembly.Position) {
	if w.stream.watch != nil {
		w.stream.watch = nil
		w.observer.HandshakeEnded(outcome, found, at)
	}
}
