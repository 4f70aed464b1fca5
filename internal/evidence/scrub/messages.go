package scrub

import (
	"iter"
	"net/netip"

	"dvsniff/internal/spill"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

const noLoss = -1

// messageFacts is a wire.Event of a message or a control frame, as a spill.List can hold it.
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
	code                uint16 // of a Close frame
	from                reassembly.Side
	event               wire.Kind
	kind                scopeKind

	digested, masked, cut, unsized bool
}

// message is a WebSocket message or a control frame of a Diverge socket.
type message struct {
	messageFacts
	index  int
	socket *socket
	head   []byte
}

// whole reports whether head is the entire message.
func (m *message) whole() bool { return !m.cut && int64(len(m.head)) == m.size }

func (t *Transcript) addSocket(c *reassembly.Conn) {
	s := &socket{id: c.ID, serial: uint32(len(t.sockets)), ends: [][2]netip.AddrPort{c.Endpoints}}
	for side := range s.streams {
		s.streams[side] = stream{chunks: spill.NewList[chunk](t.lists), lostIn: noLoss}
	}
	t.sockets[c.ID] = s
}

// wire notes what each socket carried, and how its streams were cut into packets.
func (t *Transcript) wire(e *wire.Event) {
	if e.Kind == wire.Opened {
		t.addSocket(e.TCP)
		return
	}
	s := t.sockets[e.Connection]
	switch from := &s.streams[e.From]; e.Kind {
	case wire.Data:
		s.opaque.sniff(e.From, from.size, e.Head)
		from.add(chunk{at: e.At}, int64(len(e.Head)))
	case wire.Gap:
		from.add(chunk{at: e.At, gap: true}, e.Size)
	case wire.Alias:
		s.ends = append(s.ends, e.Endpoints)
	case wire.Ended:
		s.start, s.sequence, s.handshake = e.TCP.Start, e.TCP.Sequence, e.TCP.Handshake
	case wire.Proxied:
		s.proxied = true
	case wire.TLS:
		s.opaque.hello(e.From)
	case wire.Asked:
		s.opaque.ask(e.Path, from.size)
	case wire.Secured:
		s.opaque.secure(e.From)
	case wire.Alert:
		s.opaque.alert(e.From, e.Alert, e.Sealed)
	case wire.Refused:
		s.opaque.refuse(e.Status)
	case wire.Upgrade:
		s.upgrade = new(*e)
		s.streams[0].lostIn, s.streams[1].lostIn = noLoss, noLoss
	case wire.Loss:
		if from.lostIn == noLoss {
			from.lostIn = from.chunks.Len() - 1
		}
	case wire.Message, wire.Close, wire.Ping, wire.Pong:
		// A heartbeat neither starts a socket's frames nor ends a loss.
		if (e.Kind == wire.Ping || e.Kind == wire.Pong) && (s.first == nil || from.lostIn != noLoss) {
			return
		}
		m := messageFacts{
			socket: s.id, time: e.At.Time, size: e.Size, head: t.lists.Put(e.Head), digest: e.Digest,
			first: from.find(e.Start), last: from.find(e.At), lostIn: from.lostIn, ahead: int32(e.Ahead), mask: e.Mask, from: e.From, event: e.Kind,
			code:     uint16(e.Status),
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
