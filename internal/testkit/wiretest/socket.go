package wiretest

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"github.com/klauspost/compress/flate"

	"dvsniff/reassembly"
)

// MSS is the payload of a full segment.
const MSS = 1448

// Secret is in every credential of a script, so that tests can look for leaks.
const Secret = "SEKRIT"

// The two ends of a Socket.
const (
	Dialer   = reassembly.First
	Listener = reassembly.Second
)

// Socket is one scripted TCP connection.
type Socket struct {
	// Client is the end that sends requests.
	Client reassembly.Side
	// Fragment, if above zero, splits messages into WebSocket frames of that size, with a ping between them.
	Fragment int

	capture   *Capture
	ends      [2]netip.AddrPort
	next      [2]uint32
	acked     [2]uint32 // what each end has acknowledged
	crossing  bool
	corked    *[]byte // takes what is written, during Together
	mask      uint32
	deflaters [2]*flate.Writer
	deflated  bytes.Buffer
}

// Dial performs the TCP handshake.
func (c *Capture) Dial(dialer, listener string) *Socket {
	c.Dialled++
	s := &Socket{capture: c, ends: [2]netip.AddrPort{netip.MustParseAddrPort(dialer), netip.MustParseAddrPort(listener)}, mask: c.Dialled}
	// The listener's sequence numbers wrap early on.
	s.next = [2]uint32{c.Dialled * 0x9e3779b1, -(c.Dialled%16 + 1) * 300}
	s.control(Dialer, SYN)
	s.control(Listener, SYN|ACK)
	s.control(Dialer, ACK)
	return s
}

func (s *Socket) segment(from reassembly.Side, flags byte, payload []byte) {
	if !s.crossing && flags&ACK != 0 {
		s.acked[from] = s.next[from.Peer()]
	}
	s.capture.add(Segment{Src: s.ends[from], Dst: s.ends[from.Peer()], Seq: s.next[from], Ack: s.acked[from], Flags: flags, Payload: payload})
	s.next[from] += uint32(len(payload))
}

func (s *Socket) control(from reassembly.Side, flags byte) {
	s.segment(from, flags, nil)
	if flags&(SYN|FIN) != 0 {
		s.next[from]++
	}
}

// Write sends raw bytes.
func (s *Socket) Write(from reassembly.Side, data []byte) {
	if s.corked != nil {
		*s.corked = append(*s.corked, data...)
		return
	}
	for sent := 1; len(data) > 0; sent++ {
		n := min(len(data), MSS)
		s.segment(from, PSH|ACK, data[:n])
		data = data[n:]
		if s.capture.ACKEvery > 0 && (len(data) == 0 || sent%s.capture.ACKEvery == 0) {
			s.control(from.Peer(), ACK)
		}
	}
}

// Together sends what f sends, which must all come from one end, in as few segments as it takes.
func (s *Socket) Together(from reassembly.Side, f func()) {
	var data []byte
	s.corked = &data
	f()
	s.corked = nil
	s.Write(from, data)
}

// Crossing sends what f sends before the peer's latest bytes have arrived.
func (s *Socket) Crossing(f func()) {
	s.crossing = true
	f()
	s.crossing = false
}

// UpgradeRequest is the head that a dialer sends.
const UpgradeRequest = "GET /?token=" + Secret + " HTTP/1.1\r\nHost: provider.example\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"

// Upgrade performs the WebSocket handshake, with or without permessage-deflate.
func (s *Socket) Upgrade(deflate bool) *Socket {
	answer := "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"
	if deflate {
		answer += "Sec-WebSocket-Extensions: permessage-deflate\r\n"
		for i := range s.deflaters {
			s.deflaters[i], _ = flate.NewWriter(&s.deflated, flate.BestSpeed) // The level is valid.
		}
	}
	s.Write(Dialer, []byte(UpgradeRequest))
	s.Write(Listener, []byte(answer+"\r\n"))
	return s
}

// Message sends one binary message.
func (s *Socket) Message(from reassembly.Side, payload []byte) {
	const final, compressed, binaryMessage, ping = 0x80, 0x40, 2, 9
	first := byte(binaryMessage)
	if z := s.deflaters[from]; z != nil {
		s.deflated.Reset()
		_, _ = z.Write(payload) // Memory cannot fail to be written.
		_ = z.Flush()
		payload, first = s.deflated.Bytes()[:s.deflated.Len()-4], first|compressed
	}
	var wire []byte
	for s.Fragment > 0 && len(payload) > s.Fragment {
		wire = s.appendFrame(s.appendFrame(wire, from, first, payload[:s.Fragment]), from, final|ping, nil)
		payload, first = payload[s.Fragment:], 0
	}
	s.Write(from, s.appendFrame(wire, from, first|final, payload))
}

func (s *Socket) appendFrame(dst []byte, from reassembly.Side, first byte, payload []byte) []byte {
	if from == Dialer {
		s.mask = s.mask*1664525 + 1013904223
	}
	return AppendWebSocket(dst, from, first, s.mask, payload)
}

// AppendWebSocket appends a WebSocket frame that starts with the given byte. Only the dialer's is masked.
func AppendWebSocket(dst []byte, from reassembly.Side, first byte, mask uint32, payload []byte) []byte {
	var masked byte
	if from == Dialer {
		masked = 0x80
	}
	switch n := len(payload); {
	case n < 126:
		dst = append(dst, first, masked|byte(n))
	case n < 1<<16:
		dst = binary.BigEndian.AppendUint16(append(dst, first, masked|126), uint16(n))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, first, masked|127), uint64(n))
	}
	if masked == 0 {
		return append(dst, payload...)
	}
	key := binary.BigEndian.AppendUint32(nil, mask)
	dst = append(append(dst, key...), payload...)
	for i, body := 0, dst[len(dst)-len(payload):]; i < len(body); i++ {
		body[i] ^= key[i&3]
	}
	return dst
}

// Close ends the connection in good order, starting at one end.
func (s *Socket) Close(by reassembly.Side) {
	const closeFrame = 0x88
	for _, from := range []reassembly.Side{by, by.Peer()} {
		s.Write(from, s.appendFrame(nil, from, closeFrame, []byte{3, 0xe8}))
	}
	s.Shut(by)
}

// Shut exchanges FINs, with no WebSocket Close before them.
func (s *Socket) Shut(by reassembly.Side) {
	s.control(by, FIN|ACK)
	s.control(by.Peer(), FIN|ACK)
	s.control(by, ACK)
}

// Reset aborts the connection.
func (s *Socket) Reset(by reassembly.Side) { s.control(by, RST) }

// Fail ends the connection with a Close frame that has a code, and Secret for its reason.
func (s *Socket) Fail(by reassembly.Side, code uint16) {
	s.Write(by, s.appendFrame(nil, by, 0x88, append(binary.BigEndian.AppendUint16(nil, code), Secret...)))
	s.Shut(by)
}

// Ping sends a WebSocket ping.
func (s *Socket) Ping(from reassembly.Side) { s.Write(from, s.appendFrame(nil, from, 0x89, nil)) }

// Pong sends a WebSocket pong.
func (s *Socket) Pong(from reassembly.Side) { s.Write(from, s.appendFrame(nil, from, 0x8a, nil)) }
