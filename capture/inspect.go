package capture

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// Content is what a file holds, as far as that bears on replacing it.
type Content uint8

// The kinds of content.
const (
	HoldsNoCapture Content = iota // it is absent, empty, plain text, or no regular file
	MayHoldCapture                // an archive, a mangled capture, unknown bytes, or a file that cannot be read
	HoldsCapture                  // a pcap or pcapng, even one that is packed, damaged or without packets
	HoldsEvidence                 // a pcapng that is dvsniff's evidence and nothing else
)

// textSample is how much of a file has to be text. A log may come before a capture, as with tcpdump -w - >>log.
const textSample = 1 << 20

// Inspect says what a file holds. It opens only regular files, since opening a FIFO or a device has effects.
func Inspect(name string) Content {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return HoldsNoCapture
	}
	source, err := os.Open(name)
	if err != nil {
		return MayHoldCapture
	}
	defer source.Close()
	r, c := newReader(source, 0, Input{}), new(chunk).recycled(chunkSize)
	for c.err == nil && r.parser.format != "pcap" && r.parser.origin != otherOrigin {
		r.fill(c)
	}
	switch other, identified := errors.AsType[*otherContent](c.err); {
	case r.state.Damage == nil && r.parser.isEvidence():
		return HoldsEvidence
	case r.parser.format != "":
		return HoldsCapture
	case identified && other.unrelated && startsAsText(source):
		return HoldsNoCapture
	}
	return MayHoldCapture
}

func startsAsText(file io.ReaderAt) bool {
	start, err := io.ReadAll(io.NewSectionReader(file, 0, textSample))
	return err == nil && bytes.IndexByte(start, 0) < 0
}
