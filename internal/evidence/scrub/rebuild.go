package scrub

import (
	"dvsniff/dissect"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// maxCutSize keeps a message whose end was never seen from claiming more than sequence numbers can span.
const maxCutSize = 1 << 30

// rebuilt is a Diverge socket as plain WebSocket.
type rebuilt struct {
	*socket
	dialer  reassembly.Side
	layouts [2]layout
	opening opening
	key     uint32 // stands for its Sec-WebSocket-Key
}

// opening is where a socket's HTTP upgrade goes. Wireshark reads nothing as WebSocket without one.
type opening uint8

const (
	carried opening = iota // in the packets that had the original
	added                  // in packets of its own, since the capture lacks some of those
	// apart is for a socket that is older than the capture. Its upgrade has far-off sequence numbers and a VLAN of its
	// own. Wireshark goes by the addresses alone, while dvsniff sees another socket, and keeps its doubts about this one.
	apart
)

func (s *socket) opening() opening {
	lacksStart := func(s *stream) bool { return s.chunks.Len() == 0 || s.chunks.At(0).gap }
	switch {
	case s.upgrade == nil && !s.handshake:
		return apart
	case s.upgrade == nil || !s.handshake || s.upgrade.Intact != [2]bool{true, true}, lacksStart(&s.streams[0]), lacksStart(&s.streams[1]):
		return added
	}
	return carried
}

// nonce returns the upgrade's key or a message's mask, or else the socket's own number. Nonces tell sockets apart, and
// show two to be the legs of one proxy.
func (s *socket) nonce() uint64 {
	switch {
	case s.upgrade != nil && s.upgrade.Key != 0:
		return s.upgrade.Key
	case s.masked != nil:
		return uint64(s.masked.mask)
	}
	return ^s.id
}

// rebuild lays out every Diverge socket.
func (t *Transcript) rebuild() error {
	standIns, nonces := newStandIns(&t.shown, t.maps), newNumbering(t.maps)
	for m := range t.divergeMessages() {
		m.kind = t.shown.kindOf(m)
		t.messages.Set(m.index, m.messageFacts)
		standIns.survey(m)
	}
	for m := range t.divergeMessages() {
		if m.socket.rebuilt == nil {
			t.open(m.socket, nonces.of(m.socket.nonce()))
		}
		r := m.socket.rebuilt
		l := &r.layouts[m.from]
		if m.event != wire.Message {
			l.place(m, l.controlFor(m))
			continue
		}
		var mask uint32
		if m.masked {
			mask = (nonces.of(uint64(m.mask)) + 1) * 0x9e3779b1
		}
		sender, size := dissect.Listener, m.size
		if m.from == r.dialer {
			sender = dissect.Dialer
		}
		if m.cut {
			size = min(size, maxCutSize)
		}
		l.place(m, binaryFrame(standIns.message(m, sender), size, !m.unsized, m.masked, mask))
	}
	for _, s := range t.sockets {
		if s.rebuilt != nil {
			for side := range s.streams {
				s.rebuilt.layouts[side].finish(s.streams[side].lostIn != noLoss)
			}
		}
	}
	return t.err()
}

// open starts a socket's new streams.
func (t *Transcript) open(s *socket, key uint32) {
	r := &rebuilt{socket: s, dialer: s.dialer(), opening: s.opening(), key: key}
	s.rebuilt = r
	for side, head := range r.heads() {
		l := &r.layouts[side]
		*l = newLayout(t.lists, &s.streams[side].chunks, side == int(r.dialer), s.diverge.encrypted, s.first.time)
		switch r.opening {
		case carried:
			l.append(text(head))
		case added:
			l.append(text(head))
			l.endPreamble(s.upgrade == nil || !s.upgrade.Intact[side])
		case apart:
			l.loss = recorded
		}
	}
}

func (s *socket) dialer() reassembly.Side {
	switch {
	case s.upgrade != nil:
		return s.upgrade.From
	case s.first.masked:
		return s.first.from
	}
	return s.first.from.Peer()
}

// sideOf returns who sent a packet that took the given route.
func (s *socket) sideOf(r route) reassembly.Side {
	for _, ends := range s.ends {
		if r.src.Get() == ends[reassembly.Second] || r.dst.Get() == ends[reassembly.First] {
			return reassembly.Second
		}
	}
	return reassembly.First
}
