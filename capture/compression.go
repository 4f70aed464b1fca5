package capture

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/therootcompany/xz"
)

const (
	// ordinaryWindow covers xz and zstd at their default levels.
	ordinaryWindow = 8 << 20
	// maxWindow is what zstd --long uses, and twice what xz -9 does.
	maxWindow = 128 << 20
)

// compression is a format in which a capture may be packed.
type compression struct {
	name   string
	magic  string
	memory int // what its decompressor takes with a window up to ordinaryWindow
	open   func(packed io.Reader, window int) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", "\x1f\x8b", 128 << 10, func(packed io.Reader, _ int) (io.Reader, error) {
		return gzip.NewReader(packed)
	}},
	// Without concurrency the decoder holds nothing that needs closing.
	{"zstd", "\x28\xb5\x2f\xfd", ordinaryWindow + 2<<20, func(packed io.Reader, window int) (io.Reader, error) {
		return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(window)))
	}},
	// The better known ulikunitz/xz allocates whatever window a file claims, up to 4 GiB.
	{"xz", "\xfd7zX", ordinaryWindow + 64<<10, func(packed io.Reader, window int) (io.Reader, error) {
		return xz.NewReader(packed, uint32(window))
	}},
	{"bzip2", "BZh", 4 << 20, func(packed io.Reader, _ int) (io.Reader, error) {
		return bzip2.NewReader(packed), nil
	}},
	// Legacy frames, with blocks of 8 MiB, may follow.
	{"lz4", "\x04\x22\x4d\x18", 16 << 20, func(packed io.Reader, _ int) (io.Reader, error) {
		return lz4.NewReader(packed), nil
	}},
	{"lz4", legacyLZ4Magic, 16 << 20, func(packed io.Reader, _ int) (io.Reader, error) {
		return lz4.NewReader(&legacyBlocks{packed: bufio.NewReader(packed)}), nil
	}},
}

// compressionOf returns the format that a file's first bytes name, or nil.
func compressionOf(start []byte) *compression {
	for i, c := range compressions {
		if bytes.HasPrefix(start, []byte(c.magic)) {
			return &compressions[i]
		}
	}
	return nil
}

// isSkippable reports whether data starts with a frame of other content, which zstd and lz4 define alike.
func isSkippable(data []byte) bool {
	return len(data) >= magicSize && binary.LittleEndian.Uint32(data)&^0xf == 0x184d2a50
}

// skipFrames passes over skippable frames, and returns the bytes that name the frame after them.
func skipFrames(packed *bufio.Reader) (magic []byte, err error) {
	for {
		magic, err = packed.Peek(magicSize)
		if !isSkippable(magic) {
			return magic, err
		}
		var header [magicSize + 4]byte
		if _, err = io.ReadFull(packed, header[:]); err == nil {
			_, err = io.CopyN(io.Discard, packed, int64(binary.LittleEndian.Uint32(header[magicSize:])))
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errCutInSkippable
		} else if err != nil {
			return nil, err
		}
	}
}

var errCutInSkippable = errors.New("the file is cut short within a skippable frame of zstd or lz4")

// spareDecompressor serves inputs that are unpacked one after another, which saves clearing a window for each.
type spareDecompressor struct {
	format *compression
	reader resettable
}

type resettable interface {
	io.Reader
	Reset(packed io.Reader) error
}

// open must be given the same window each time. On a nil spare it keeps nothing.
func (s *spareDecompressor) open(format *compression, packed io.Reader, window int) (io.Reader, error) {
	if s != nil && s.format == format && s.reader != nil {
		return s.reader, s.reader.Reset(packed)
	}
	content, err := format.open(packed, window)
	if s != nil && err == nil {
		s.format = format
		s.reader, _ = content.(resettable)
	}
	return content, err
}

var errWindow = errors.New("it was packed with a window too large to hold; unpack it first, or pipe it in")

// explainDecompressor gives the libraries' errors for one cause one name.
func explainDecompressor(err error) error {
	switch {
	case errors.Is(err, xz.ErrMemlimit), errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errWindow
	case errors.Is(err, xz.ErrBuf):
		return io.ErrUnexpectedEOF
	}
	return err
}
