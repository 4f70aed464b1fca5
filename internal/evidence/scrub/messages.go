package scrub

import (
	"iter"

	"dvsniff/dissect"
	"dvsniff/internal/spill"
	"dvsniff/reassembly"
)

const noLoss = -1

// messageFacts is a dissect.WireEvent of a message or a Close frame, as a spill.List can hold it.
type messageFacts struct {
	socket     uint64
	time, size int64
	head       spill.Bytes
	digest     uint64
	// These are chunks of the sender's stream: where the message begins and ends, and where messages before it were
	// lost, or noLoss.
	first, last, lostIn int
	ahead               int32
	mask                uint32
	from                reassembly.Side
	event               dissect.WireKind
	kind                scopeKind

	digested, masked, cut, unsized bool
}

// message is a WebSocket message or a Close frame of a Diverge socket.
type message struct {
	messageFacts
	index  int
	socket *socket
	head   []byte
}

// whole reports whether head is the entire message.
func (m *message) whole() bool { return !m.cut && int64(len(m.head)) == m.size }

func (t *Transcript) wire(e *dissect.WireEvent) {
	s := t.sockets[e.Connection]
	switch from := &s.streams[e.From]; e.Kind {
	case dissect.WireProxied:
		s.proxied = true
	case dissect.WireTLS:
		s.opaque.hello(e.From)
	case dissect.WireRefused:
		s.opaque.refuse(e.Status)
	case dissect.WireUpgrade:
		s.upgrade = new(*e)
		s.streams[0].lostIn, s.streams[1].lostIn = noLoss, noLoss
	case dissect.WireLoss:
		if from.lostIn == noLoss {
			from.lostIn = from.chunks.Len() - 1
		}
	case dissect.WireMessage, dissect.WireClose:
		m := messageFacts{
			socket: s.id, time: e.At.Time, size: e.Size, head: t.lists.Put(e.Head), digest: e.Digest,
			first: from.find(e.Start), last: from.find(e.At), lostIn: from.lostIn, ahead: int32(e.Ahead), mask: e.Mask, from: e.From, event: e.Kind,
			digested: e.Digested, masked: e.Masked, cut: e.Cut, unsized: e.Unsized,
		}
		from.lostIn = noLoss
		if s.first == nil {
			s.first = new(m)
		}
		if s.masked == nil && m.masked {
			s.masked = new(m)
		}
		t.messages.Append(m)
	}
}

// divergeMessages goes through the messages of all Diverge sockets in order, and stops if a store fails. Each is lent.
func (t *Transcript) divergeMessages() iter.Seq[*message] {
	return func(yield func(*message) bool) {
		var m message
		for m.index = 0; m.index < t.messages.Len() && t.err() == nil; m.index++ {
			m.messageFacts = t.messages.At(m.index)
			if m.socket = t.sockets[m.messageFacts.socket]; m.socket.diverge == nil {
				continue
			}
			if m.head = t.lists.AppendTo(m.head[:0], m.messageFacts.head); !yield(&m) {
				return
			}
		}
	}
}
