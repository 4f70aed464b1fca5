package capture

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is what zstd --long uses, and the most that zstd itself decodes unasked.
const maxZstdWindow = 128 << 20

// chunk is one buffer of a capture with the packets in it, and the state of its input after them.
type chunk struct {
	Batch
	buffer []byte
	state  Input
	stored int64 // bytes of the file that have been read
	err    error // io.EOF after the last chunk; anything else means that the input is no capture
}

// reader fills chunks from one input.
type reader struct {
	stored    storedBytes
	content   io.Reader // nil until the compression is known
	release   func()
	streaming bool
	parser    parser
	state     Input
	leftover  []byte // the start of a record, in the previous chunk's buffer
}

// storedBytes counts and hashes a file as it is stored.
type storedBytes struct {
	io.Reader
	count int64
	hash  hash.Hash
}

func (s *storedBytes) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if s.count += int64(n); s.hash != nil {
		s.hash.Write(p[:n])
	}
	return n, err
}

func newReader(source io.Reader, index int, state Input, streaming, withHash bool) *reader {
	r := &reader{stored: storedBytes{Reader: source}, release: func() {}, streaming: streaming, parser: parser{input: index}, state: state}
	if withHash {
		r.stored.hash = sha256.New()
	}
	return r
}

func (r *reader) decompress() error {
	source := bufio.NewReader(&r.stored)
	r.content = source
	magic, _ := source.Peek(magicSize) // An error comes again with the next read.
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		r.state.Compression = "gzip"
		content, err := gzip.NewReader(source)
		r.content = content
		return err
	// pzstd starts with a skippable frame.
	case string(magic) == "\x28\xb5\x2f\xfd" || len(magic) == magicSize && magic[0]>>4 == 5 && string(magic[1:]) == "\x2a\x4d\x18":
		r.state.Compression = "zstd"
		content, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err == nil {
			r.content, r.release = content, content.Close
		}
		return err
	}
	return nil
}

// fill reads until the chunk has something to deliver. A pipe's packets never wait for the buffer to fill.
func (r *reader) fill(c *chunk) {
	c.Secrets, c.Packets = c.Secrets[:0], c.Packets[:0]
	var err error
	if r.content == nil {
		err = r.decompress()
	}
	data := c.buffer[:0]
	data = append(data, r.leftover...)
	for err == nil {
		if len(data) == cap(data) {
			data = slices.Grow(data, len(data))
		}
		var n int
		n, err = r.content.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; err == nil && !r.streaming && len(data) < cap(data)/2 {
			continue
		}
		used, damage := r.parser.parse(data, &c.Batch)
		if r.leftover = data[used:]; damage != nil {
			err = damage
		}
		if len(c.Packets)+len(c.Secrets) > 0 {
			break
		}
		if used > 0 {
			data = append(data[:0], r.leftover...)
		}
	}
	c.buffer = data
	r.count(c)
	if err != nil {
		err = r.end(err)
	}
	c.state, c.stored, c.err = r.state, r.stored.count, err
}

func (r *reader) count(c *chunk) {
	s := &r.state
	s.Count(c.Packets)
	s.Format, s.Dropped, s.Bytes = r.parser.format, r.parser.dropped, max(s.Bytes, r.stored.count)
}

// end turns what stopped the reading into io.EOF, with any damage noted, or into the reason why this is no capture.
func (r *reader) end(cause error) error {
	p := &r.parser
	clean := cause == io.EOF //nolint:errorlint // A reader's own end is never wrapped.
	switch damage, isDamage := errors.AsType[*Damage](cause); {
	case p.format == "" && clean && len(r.leftover) == 0:
		return errEmpty
	case p.format == "" && clean:
		return notACapture(r.leftover)
	case p.format == "" && r.state.Compression != "":
		return fmt.Errorf("unpacked as %s: %w", r.state.Compression, cause)
	case p.format == "":
		return cause
	case isDamage:
		r.state.Damage = damage
	case errors.Is(cause, io.ErrUnexpectedEOF):
		r.state.Damage = p.damage("the compressed file is cut short, unpacked")
	case !clean:
		r.state.Damage = p.damage(fmt.Sprintf("reading failed (%v)", cause))
	case len(r.leftover) > 0 || p.skip > 0:
		r.state.Damage = p.damage("the file ends in the middle of a record")
	}
	if r.stored.hash != nil && (clean || !r.streaming) {
		if _, err := io.Copy(io.Discard, &r.stored); err == nil {
			r.state.SHA256 = hex.EncodeToString(r.stored.hash.Sum(nil))
		}
	}
	return io.EOF
}
