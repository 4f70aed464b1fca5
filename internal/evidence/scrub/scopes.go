package scrub

import (
	"iter"

	"dvsniff/codec"
	"dvsniff/dissect"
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
	kinds  map[scopeNumber]scopeKind
	errors map[string]bool
}

type scopeNumber struct {
	socket uint64
	number uint32
}

func newShown() shown { return shown{kinds: map[scopeNumber]scopeKind{}, errors: map[string]bool{}} }

func (s *shown) scope(r *dissect.Scope) {
	switch number := (scopeNumber{r.Connection, r.Scope}); r.Endpoint {
	case codec.EndpointAccept:
		s.kinds[number] = acceptScope
	case codec.EndpointConnect:
		if r.Inferred {
			s.kinds[number] = connectScope
		}
	}
	if r.Error != nil {
		s.errors[string(r.Error)] = true
	}
}

// use is one use of a scope number.
type use struct {
	kind     scopeKind
	finished bool
	losses   int // of the socket, at the request
}

// scopesOf goes through a socket's messages, each with the kind of its scope. A number may serve another endpoint once
// it is finished, so a report's word for it holds only where the request does not say otherwise.
func (s *shown) scopesOf(socket *socket) iter.Seq2[*message, scopeKind] {
	return func(yield func(*message, scopeKind) bool) {
		uses, losses := map[uint32]use{}, 0
		for i := range socket.messages {
			m := &socket.messages[i]
			if m.lostIn != noLoss {
				losses++
			}
			var u use
			if f, err := codec.DecodeFrame(m.Head); err == nil && f.Type != codec.Auth {
				reported := s.kinds[scopeNumber{socket.tcp.ID, f.Scope}]
				var known bool
				u, known = uses[f.Scope]
				switch {
				case f.Type == codec.Request && (!known || u.finished || u.losses != losses):
					u = use{kind: requested(m, f.Payload, reported), losses: losses}
				case !known || u.losses != losses && u.kind == otherScope && u.finished:
					u = use{kind: reported, losses: -1}
				}
				u.finished = u.finished || f.Type == codec.Finish
				uses[f.Scope] = u
			}
			if !yield(m, u.kind) {
				return
			}
		}
	}
}

func requested(m *message, payload []byte, reported scopeKind) scopeKind {
	switch _, err := decodeConnect(m, payload); {
	case err == nil:
		return connectScope
	case reported == acceptScope && len(payload) > 0 && codec.MayBeAccept(payload[0]), reported == connectScope && !m.Whole():
		return reported
	}
	return otherScope
}
