package scrub

import (
	"fmt"

	"dvsniff/reassembly"
)

// opaque is what a socket that is not Diverge holds beside zeros: made-up bytes, by side, that show what problems rest on.
type opaque [2]struct {
	offset int64
	text   string
}

// refuse shows an upgrade that got the given status. The dialer is the first side wherever that counts.
func (o *opaque) refuse(status int) {
	*o = opaque{
		reassembly.First:  {text: "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"},
		reassembly.Second: {text: fmt.Sprintf("HTTP/1.1 %03d\r\n\r\n", status)},
	}
}

// hello shows that the socket speaks TLS.
func (o *opaque) hello(client reassembly.Side) {
	o[client].offset, o[client].text = 0, "\x16\x03\x01\x00\x04\x01"
}

// sniff does the same for a socket that is older than the capture, where a segment starts with a record of data.
func (o *opaque) sniff(from reassembly.Side, offset int64, data []byte) {
	const header = "\x17\x03\x03"
	if o[from].text == "" && len(data) >= len(header)+2 && string(data[:len(header)]) == header {
		o[from].offset, o[from].text = offset, string(data[:len(header)+2])
	}
}

// writeOpaque writes a segment of a socket that is not Diverge. The socket is nil if it carried no bytes.
func (w *writer) writeOpaque(socket *socket, s segment) error {
	for {
		part, size := s, min(s.captured, maxPayload-scaleOptionSize)
		w.payload = append(w.payload[:0], make([]byte, size)...)
		if socket != nil {
			side := socket.sideOf(s.route)
			shown := &socket.opaque[side]
			if at := int32(socket.sequence[side] + uint32(shown.offset) - s.seq); at >= 0 && at < size {
				copy(w.payload[at:], shown.text)
			} else if at < 0 && int(at) > -len(shown.text) {
				copy(w.payload, shown.text[-at:])
			}
		}
		if s.captured == size {
			return w.emit(s.route, &s, w.payload, int(min(s.missing, maxPayload-scaleOptionSize-size)), false)
		}
		part.flags &^= flagFIN
		if err := w.emit(s.route, &part, w.payload, 0, true); err != nil {
			return err
		}
		s.captured, s.seq = s.captured-size, s.seq+uint32(size)
	}
}
