package capture

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

// maxBuffer holds the largest record, and the header after it.
const maxBuffer = MaxRecord + 64

// chunk is one buffer of a capture with the packets in it, and the state of its input after them.
type chunk struct {
	Batch
	drops  []drop
	buffer []byte
	state  Input
	stored int64 // bytes of the file that have been read
	err    error // io.EOF after the last chunk; anything else means that the input is no capture
}

// reader fills chunks from one input.
type reader struct {
	stored      storedBytes
	closer      io.Closer
	content     io.Reader // nil until the compression is known
	compression *compression
	parser      parser
	state       Input
	leftover    []byte // the start of a record, in the previous chunk's buffer
	sample      []byte // the content's first bytes, until more than those have been parsed

	eager     bool // packets never wait for the buffer to fill
	window    int  // the most that a decompressor may use
	spare     *spareDecompressor
	maxBuffer int       // the most that a chunk's buffer may grow to
	copyTo    io.Writer // takes the content as it is read
	original  *Input    // how the input ended, if this reads a copy of its content
}

// storedBytes counts and hashes a file as it is stored.
type storedBytes struct {
	io.Reader
	count int64
	hash  hash.Hash
}

func (s *storedBytes) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.count += int64(n)
	if s.hash != nil {
		s.hash.Write(p[:n])
	}
	return n, err
}

func newReader(source io.Reader, index int, state Input) *reader {
	return &reader{stored: storedBytes{Reader: source}, parser: parser{input: index}, state: state, window: maxWindow, maxBuffer: maxBuffer}
}

// failedReader stands for an input of which nothing can be read.
func failedReader(state Input, damage *Damage) *reader {
	state.Damage = damage
	r := newReader(strings.NewReader(""), 0, state)
	r.original = &state
	return r
}

func (r *reader) withHash() { r.stored.hash = sha256.New() }

func (r *reader) close() {
	if r.closer != nil {
		r.closer.Close()
	}
}

func (r *reader) decompress() error {
	const smallest = 16 // so that a plain file is read straight into the chunks
	source := bufio.NewReaderSize(&r.stored, smallest)
	magic, _ := source.Peek(magicSize) // An error comes again with the next read.
	if isSkippable(magic) {
		// Only the frame after these tells zstd from lz4.
		source = bufio.NewReader(source)
		var err error
		if magic, err = skipFrames(source); err != nil {
			return err
		}
	}
	r.content, r.compression = source, compressionOf(magic)
	if r.compression != nil {
		r.state.Compression = r.compression.name
		content, err := r.spare.open(r.compression, bufio.NewReader(source), r.window)
		if err != nil {
			return err
		}
		r.content = content
	}
	if r.copyTo != nil {
		r.content = io.TeeReader(r.content, r.copyTo)
	}
	return nil
}

// fill reads until the chunk has something to deliver.
func (r *reader) fill(c *chunk) {
	clear(c.Packets) // Another core has read them. One sweep takes the memory back far sooner than packet by packet.
	c.Secrets, c.Packets = c.Secrets[:0], c.Packets[:0]
	var err error
	if r.content == nil {
		err = r.decompress()
	}
	data := c.buffer[:0]
	data = append(data, r.leftover...)
	for err == nil && len(c.Packets)+len(c.Secrets)+len(r.parser.drops) == 0 {
		data, err = r.read(data)
		if err == nil && !r.eager && len(data) < cap(data)/2 {
			continue
		}
		used, damage := r.parser.parse(data, &c.Batch, r.outlook(err))
		r.leftover = data[used:]
		if damage != nil {
			err = damage
		}
		if used > 0 && len(c.Packets) == 0 {
			data = append(data[:0], r.leftover...)
			r.leftover = data
		}
	}
	c.buffer = data
	r.count(c)
	if err != nil {
		err = r.end(explainDecompressor(err))
	}
	c.state, c.stored, c.err = r.state, r.stored.count, err
}

// read appends to data, which it makes larger if it is full.
func (r *reader) read(data []byte) ([]byte, error) {
	if len(data) == cap(data) {
		size := min(len(data)+len(data)/2, r.maxBuffer)
		if size <= len(data) {
			return data, noRoom(r.parser.number)
		}
		data = append(make([]byte, 0, size), data...)
	}
	n, err := r.content.Read(data[len(data):cap(data)])
	if r.parser.offset < sampleSize {
		r.sample = append(r.sample, data[len(data):][:min(n, sampleSize-len(r.sample))]...)
	} else {
		r.sample = nil
	}
	return data[:len(data)+n], err
}

func (r *reader) outlook(readError error) outlook {
	switch {
	case readError != nil:
		return endsNow
	case r.eager:
		return mayPause
	}
	return goesOn
}

func (r *reader) count(c *chunk) {
	s := &r.state
	s.Count(c.Packets)
	s.Format, s.Dropped = r.parser.format, r.parser.dropped
	s.Until, s.Omissions = r.parser.until(), r.parser.omissions
	c.drops, r.parser.drops = r.parser.drops, nil
	if r.original == nil {
		s.Bytes = max(s.Bytes, r.stored.count)
	}
}

// end turns what stopped the reading into io.EOF, with any damage noted, or into the reason why this is no capture.
func (r *reader) end(cause error) error {
	p := &r.parser
	clean := cause == io.EOF //nolint:errorlint // A reader's own end is never wrapped.
	switch damage, isDamage := errors.AsType[*Damage](cause); {
	case r.original != nil && (clean || isDamage && r.original.Damage != nil):
		r.state.Damage, r.state.SHA256 = r.original.Damage, r.original.SHA256
		if r.state.Damage != nil {
			r.state.Damage.AfterPacket = p.number
		}
		return io.EOF
	case p.format == "":
		return r.whyNoCapture(cause)
	case isDamage:
		r.state.Damage = damage
	case errors.Is(cause, errWindow):
		r.state.Damage = p.damage("a part of the file was packed with a window too large to hold, unpacked")
		r.state.Damage.Advice = "unpack it first"
	case errors.Is(cause, io.ErrUnexpectedEOF):
		r.state.Damage = p.damage("the compressed file is cut short, unpacked")
	case !clean:
		r.state.Damage = p.damage(fmt.Sprintf("reading failed (%v)", cause))
	case len(r.leftover) > 0 || p.skip > 0:
		r.state.Damage = p.damage("the file ends in the middle of a record")
	}
	if r.state.Damage != nil && crossedTerminal(r.sample) {
		r.state.Damage = &Damage{Reason: terminalReason, Advice: terminalAdvice, AfterPacket: p.number}
	}
	if r.stored.hash != nil && (clean || !r.eager) {
		if _, err := io.Copy(io.Discard, &r.stored); err == nil {
			r.state.SHA256 = hex.EncodeToString(r.stored.hash.Sum(nil))
		}
	}
	return io.EOF
}

func (r *reader) whyNoCapture(cause error) error {
	ended := cause == io.EOF //nolint:errorlint // A reader's own end is never wrapped.
	switch {
	case ended && len(r.sample) == 0:
		return errEmpty
	case ended, errors.Is(cause, errUnknownMagic):
		cause = identify(r.sample)
	}
	if r.compression != nil {
		return fmt.Errorf("unpacked as %s: %w", r.compression.name, cause)
	}
	return cause
}
