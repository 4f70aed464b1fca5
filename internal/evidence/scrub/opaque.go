package scrub

import (
	"fmt"
	"strings"

	"dvsniff/reassembly"
)

// opaque is what a socket that is not Diverge holds beside zeros: made-up bytes, by side, that show what problems rest on.
type opaque [2]struct {
	offset int64
	text   string
}

const (
	helloRecord = "\x16\x03\x01\x00\x04\x01\x00\x00\x00"
	// The bodies of an encrypted record that has an alert's size, and of one that does not.
	alertSize, otherSize = 19, 20
)

// ask shows an upgrade request of so many bytes, since zeros after it would pass for frames. The dialer is the first side wherever that counts.
func (o *opaque) ask(path string, size int64) {
	if path != "/daemon" { // Any other path may be a secret.
		path = "/"
	}
	const maxPadding = 16 << 10
	request := "GET " + path + " HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	*o = opaque{reassembly.First: {text: strings.Repeat("\n", int(min(max(0, size-int64(len(request))), maxPadding))) + request}}
}

// refuse shows the status that it got.
func (o *opaque) refuse(status int) {
	// Under TLS the listener sent bytes before the request ended, so the request must not wait for its end.
	o[reassembly.First].text = strings.TrimLeft(o[reassembly.First].text, "\n")
	o[reassembly.Second].offset, o[reassembly.Second].text = 0, fmt.Sprintf("HTTP/1.1 %03d\r\n\r\n", status)
}

// hello shows that the socket speaks TLS.
func (o *opaque) hello(client reassembly.Side) { o[client].offset, o[client].text = 0, helloRecord }

func sealedRecord(size byte) string {
	return "\x17\x03\x03\x00" + string(append([]byte{size}, make([]byte, size)...))
}

// secure shows that the handshake was completed, unless what followed it could be read.
func (o *opaque) secure(client reassembly.Side) {
	if o[client].text == helloRecord {
		o[client].text += sealedRecord(otherSize)
		o[client.Peer()].offset, o[client.Peer()].text = 0, sealedRecord(otherSize)
	}
}

// alert shows who ended the handshake, and with what.
func (o *opaque) alert(from reassembly.Side, code uint8, sealed bool) {
	record := "\x15\x03\x03\x00\x02\x02" + string([]byte{code})
	if sealed {
		record = sealedRecord(alertSize)
	}
	if o[from].text == helloRecord {
		o[from].text += record
		return
	}
	o[from.Peer()].text = helloRecord + sealedRecord(otherSize)
	o[from].offset, o[from].text = 0, record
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
