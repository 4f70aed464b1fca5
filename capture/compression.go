package capture

import (
	"bytes"
	"compress/bzip2"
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
	magics []string
	memory int // what its decompressor takes with a window up to ordinaryWindow
	open   func(packed io.Reader, window int) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", []string{"\x1f\x8b"}, 128 << 10, func(packed io.Reader, _ int) (io.Reader, error) {
		return gzip.NewReader(packed)
	}},
	// pzstd starts with this skippable frame. Without concurrency the decoder holds nothing that needs closing.
	{"zstd", []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, ordinaryWindow + 2<<20, func(packed io.Reader, window int) (io.Reader, error) {
		return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(window)))
	}},
	// The better known ulikunitz/xz allocates whatever window a file claims, up to 4 GiB.
	{"xz", []string{"\xfd7zX"}, ordinaryWindow + 64<<10, func(packed io.Reader, window int) (io.Reader, error) {
		return xz.NewReader(packed, uint32(window))
	}},
	{"bzip2", []string{"BZh"}, 4 << 20, func(packed io.Reader, _ int) (io.Reader, error) {
		return bzip2.NewReader(packed), nil
	}},
	// The second is the legacy format, with blocks of 8 MiB.
	{"lz4", []string{"\x04\x22\x4d\x18", "\x02\x21\x4c\x18"}, 16 << 20, func(packed io.Reader, _ int) (io.Reader, error) {
		return lz4.NewReader(packed), nil
	}},
}

// compressionOf returns the format that a file's first bytes name, or nil.
func compressionOf(start []byte) *compression {
	for i, c := range compressions {
		for _, magic := range c.magics {
			if bytes.HasPrefix(start, []byte(magic)) {
				return &compressions[i]
			}
		}
	}
	return nil
}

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
