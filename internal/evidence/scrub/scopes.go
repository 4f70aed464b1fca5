package scrub

import (
	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/spill"
)

// scopeKind decides how much of a frame is kept.
type scopeKind uint8

const (
	unknownScope scopeKind = iota // its request was not read, and nothing has shown what it is
	connectScope
	acceptScope
	otherScope // its payloads may be anything, whatever they look like
)

// shown is what a report of the capture shows.
type shown struct {
	scopes  spill.Map[scopeNumber]
	numbers spill.Map[struct{}] // of scopes, channels and connections, above codec.MaxSmallNumber
	parts   spill.Map[struct{}] // of payloads on scopes of the kind otherScope
}

// scopeNumber is what is known of one number on one socket.
type scopeNumber struct {
	reported scopeKind
	use      use
}

// use is the latest use of a scope number.
type use struct {
	losses uint32 // of the socket, at the request
	stage  useStage
	kind   scopeKind
}

type useStage uint8

const (
	unused useStage = iota
	inUse
	finished
)

// requestUnseen stands for the losses of a scope whose request was not seen.
const requestUnseen = ^uint32(0)

func newShown(store *spill.Store) shown {
	return shown{spill.NewMap[scopeNumber](store), spill.NewMap[struct{}](store), spill.NewMap[struct{}](store)}
}

func (s *socket) keyOf(scope uint32) uint64 { return uint64(s.serial)<<32 | uint64(scope) }

func (s *shown) scope(on *socket, r *dissect.Scope) {
	switch {
	case r.Subject != "":
		s.addPart(subjectPart(r.Connection, r.Scope, *r.Tag, r.Subject))
	case r.Endpoint == codec.EndpointAccept:
		s.scopes.Set(on.keyOf(r.Scope), scopeNumber{reported: acceptScope})
	case r.Endpoint == codec.EndpointConnect && r.Inferred:
		s.scopes.Set(on.keyOf(r.Scope), scopeNumber{reported: connectScope})
	}
}

func (s *shown) frame(f *dissect.Frame) {
	s.runFrame(f)
	numbers := [5]*uint32{f.Scope, f.Channel, f.ConnectionID}
	if f.Inner != nil {
		numbers[3], numbers[4] = &f.Inner.Scope, f.Inner.Channel
	}
	for _, n := range numbers {
		if n != nil && *n > codec.MaxSmallNumber {
			s.numbers.Set(uint64(*n), struct{}{})
		}
	}
}

// kindOf takes each message in turn, and returns the kind of its scope. A number may serve another endpoint once it is
// finished, so the reported kind applies only if the request does not show another.
func (s *shown) kindOf(m *message) scopeKind {
	if m.lostIn != noLoss {
		m.socket.losses++
	}
	f, err := codec.DecodeFrame(m.head)
	if err != nil || f.Type == codec.Auth {
		return unknownScope
	}
	key, losses := m.socket.keyOf(f.Scope), m.socket.losses
	number, _ := s.scopes.Get(key)
	switch u := &number.use; {
	case f.Type == codec.Request && (u.stage != inUse || u.losses != losses):
		*u = use{losses, inUse, requested(m, f.Payload, number.reported)}
	case u.stage == unused || u.stage == finished && u.losses != losses && u.kind == otherScope:
		*u = use{requestUnseen, inUse, number.reported}
	}
	if f.Type == codec.Finish {
		number.use.stage = finished
	}
	s.scopes.Set(key, number)
	return number.use.kind
}

func requested(m *message, payload []byte, reported scopeKind) scopeKind {
	switch _, err := decodeConnect(m, payload); {
	case err == nil:
		return connectScope
	case reported == acceptScope && len(payload) > 0 && codec.MayBeAccept(payload[0]), reported == connectScope && !m.whole():
		return reported
	}
	return otherScope
}
