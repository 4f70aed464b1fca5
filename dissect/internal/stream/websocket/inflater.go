package websocket

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
)

const deflateWindow = 32 << 10

// deflateTail restores the flush marker that senders strip, and adds a final block so that the reader ends cleanly.
const deflateTail = "\x00\x00\xff\xff\x01\x00\x00\xff\xff"

// inflater reads one compressed message at a time. A message may go on after a final block, with the same window
// (RFC 7692, 7.2.1), where a plain deflate reader stops.
type inflater struct {
	source  bytes.Reader
	flate   io.ReadCloser
	history []byte // from earlier messages; nil once it is part of output
	output  []byte // the latest bytes
	length  int    // of the content so far
}

// start takes a message that ends in deflateTail. The history must stay as it is while the message is read.
func (z *inflater) start(source, history []byte) {
	z.source.Reset(source)
	if z.flate == nil {
		z.flate, z.output = flate.NewReader(&z.source), make([]byte, 0, 4*deflateWindow)
	}
	z.history, z.output, z.length = history, z.output[:0], 0
	z.restart(history)
}

func (z *inflater) restart(history []byte) {
	_ = z.flate.(flate.Resetter).Reset(&z.source, lastWindow(history)) // It cannot fail.
}

// next returns more of the content, which is valid until the next call. The last of it comes with io.EOF.
func (z *inflater) next() ([]byte, error) {
	if len(z.output) > 2*deflateWindow {
		z.history, z.output = nil, append(z.output[:0], lastWindow(z.output)...)
	}
	had := len(z.output)
	n, err := z.flate.Read(z.output[had : had+deflateWindow])
	z.output, z.length = z.output[:had+n], z.length+n
	if errors.Is(err, io.EOF) && z.source.Len() > len(deflateTail) {
		z.output = slices.Insert(z.output, 0, lastWindow(z.history)...)
		z.history, err = nil, nil
		z.restart(z.output)
	}
	return z.output[len(z.output)-n:], err
}

// recent returns the part of the content that later messages may refer to.
func (z *inflater) recent() []byte { return z.output[len(z.output)-min(z.length, deflateWindow):] }

func lastWindow(data []byte) []byte { return data[max(0, len(data)-deflateWindow):] }
