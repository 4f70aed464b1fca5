package scrub

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/reassembly"
)

// maxCutSize keeps a message whose end was never seen from claiming more than sequence numbers can span.
const maxCutSize = 1 << 30

// rebuilt is a Diverge socket as plain WebSocket.
type rebuilt struct {
	*socket
	dialer  reassembly.Side
	layouts [2]layout
	heads   [2]string // by side
	opening opening
	greeted map[[2]netip.AddrPort]bool // the addresses under which an upgrade has been added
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
	switch {
	case s.upgrade == nil && !s.tcp.Handshake:
		return apart
	case s.upgrade == nil || !s.tcp.Handshake || s.upgrade.Intact != [2]bool{true, true},
		slices.ContainsFunc(s.streams[:], func(s stream) bool { return len(s.chunks) == 0 || s.chunks[0].gap }):
		return added
	}
	return carried
}

// nonce is an upgrade's key or a message's mask, or else the socket that lacks both. They tell sockets apart, and show
// two to be the legs of one proxy.
type nonce struct {
	key, socket uint64
	mask        uint32
}

func rebuild(s *socket, standIns *standIns, nonces *numbering[nonce]) *rebuilt {
	r := &rebuilt{socket: s, dialer: s.dialer(), opening: s.opening(), greeted: map[[2]netip.AddrPort]bool{}}
	maskOf := func(m *message) uint32 { return uint32(nonces.of(nonce{mask: m.Mask})+1) * 0x9e3779b1 }
	key := nonce{socket: s.tcp.ID}
	if s.upgrade != nil && s.upgrade.Key != 0 {
		key = nonce{key: s.upgrade.Key}
	} else if first := slices.IndexFunc(s.messages, func(m message) bool { return m.Masked }); first >= 0 {
		key = nonce{mask: s.messages[first].Mask}
	}
	r.heads[r.dialer], r.heads[r.dialer.Peer()] = s.heads(r.dialer, nonces.of(key))
	for side, head := range r.heads {
		l := &r.layouts[side]
		*l = newLayout(s.streams[side].chunks, side == int(r.dialer), s.record.TLS != nil, s.messages[0].At.Time)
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
	for m, kind := range standIns.shown.scopesOf(s) {
		var mask uint32
		if m.Masked {
			mask = maskOf(m)
		}
		l := &r.layouts[m.From]
		if m.Kind == dissect.WireClose {
			l.place(m, l.control(opClose))
			continue
		}
		sender, size := dissect.Listener, m.Size
		if m.From == r.dialer {
			sender = dissect.Dialer
		}
		if m.Cut {
			size = min(size, maxCutSize)
		}
		l.place(m, binaryFrame(standIns.message(m, kind, s.record, sender), size, !m.Unsized, m.Masked, mask))
	}
	for side := range r.layouts {
		r.layouts[side].finish(s.streams[side].lostIn != noLoss)
	}
	return r
}

func (s *socket) dialer() reassembly.Side {
	if s.upgrade != nil {
		return s.upgrade.From
	}
	if first := &s.messages[0]; !first.Masked {
		return first.From.Peer()
	}
	return s.messages[0].From
}

// heads makes up an HTTP upgrade.
func (s *socket) heads(dialer reassembly.Side, key uint64) (request, response string) {
	const upgrade, guid = "Connection: Upgrade\r\nUpgrade: websocket\r\n", "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
	path, forwarded := "/", ""
	if s.upgrade != nil && s.upgrade.Path == "/daemon" {
		path = "/daemon" // It tells the daemon protocol. Any other path may be a secret.
	}
	if client := s.record.TrueClient; client != "" {
		if address, err := netip.ParseAddr(client); err == nil && address.Is6() {
			client = "[" + client + "]"
		}
		forwarded = fmt.Sprintf("Forwarded: for=%q\r\n", client)
	}
	encoded := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64([]byte("scrubbed"), key))
	accept := sha1.Sum([]byte(encoded + guid))
	request = strings.Join([]string{
		"GET ", path, " HTTP/1.1\r\nHost: ", s.tcp.Endpoints[dialer.Peer()].String(), "\r\n", forwarded, upgrade,
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ", encoded, "\r\n\r\n",
	}, "")
	return request, "HTTP/1.1 101 Switching Protocols\r\n" + upgrade + "Sec-WebSocket-Accept: " + base64.StdEncoding.EncodeToString(accept[:]) + "\r\n\r\n"
}

// sideOf returns who sent a packet that took the given route.
func (s *socket) sideOf(r route) reassembly.Side {
	for _, ends := range s.ends {
		if r.src == ends[reassembly.Second] || r.dst == ends[reassembly.First] {
			return reassembly.Second
		}
	}
	return reassembly.First
}
