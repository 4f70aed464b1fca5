package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// DefaultMemory applies where Options.Memory is zero.
const DefaultMemory = 128 << 20

// budget shares Options.Memory among the files that are open at once. Decompressors may take half of it.
type budget struct {
	total, buffers, decompressors int
}

func (b *budget) free() int { return b.total - b.buffers - b.decompressors }

// admit reserves a decompressor for as long as a file is read, and returns the largest window that it may use. It
// returns 0 if there is no room. The only decompressor always has room, so that one file never needs the disk.
func (b *budget) admit(f *file) (window, reserved int) {
	switch {
	case f.compression == nil:
		return maxWindow, 0
	case b.decompressors == 0:
		window = maxWindow
	case f.longWindow || b.decompressors+f.compression.memory > b.total/2 || f.compression.memory > b.free():
		return 0, 0
	default:
		window = ordinaryWindow
	}
	b.decompressors += f.compression.memory
	return window, f.compression.memory
}

func noRoom(afterPacket uint64) *Damage {
	return &Damage{
		Reason: "too many files overlap in time to be read within the memory limit",
		Advice: "join them with mergecap first, or name fewer", AfterPacket: afterPacket,
	}
}

// spill unpacks the rest of an input to a file without a name, and returns a reader of that file. The capture is parsed
// on the way, so that no more than its readable part reaches the disk.
func (r *reader) spill(ctx context.Context, spare *spareDecompressor) *reader {
	defer r.close()
	temporary, err := os.CreateTemp("", "dvsniff-")
	if err != nil {
		return failedReader(r.state, spillFailed(err))
	}
	_ = os.Remove(temporary.Name()) // Where an open file cannot be removed, closing tries again.
	unpacked := &spillFile{File: temporary}
	r.copyTo, r.spare = unpacked, spare
	c := &chunk{buffer: make([]byte, 0, chunkSize)}
	for c.err == nil && ctx.Err() == nil {
		r.fill(c)
	}
	final := r.state
	if unpacked.err != nil {
		final.Damage = spillFailed(unpacked.err)
	}
	start := Input{Name: final.Name, Bytes: final.Bytes, Compression: final.Compression, Spilled: true}
	again := newReader(io.NewSectionReader(temporary, 0, unpacked.size), r.parser.input, start)
	again.closer, again.original = unpacked, &final
	return again
}

func spillFailed(err error) *Damage {
	return &Damage{
		Reason: fmt.Sprintf("too many compressed files overlap in time to unpack them all in memory, and a temporary file failed (%v)", explain(err)),
		Advice: "set TMPDIR to a folder with room, or join the files with mergecap first",
	}
}

// spillFile remembers how far writing got.
type spillFile struct {
	*os.File
	size int64
	err  error
}

func (s *spillFile) Write(p []byte) (int, error) {
	n, err := s.File.Write(p)
	s.size, s.err = s.size+int64(n), err
	return n, err
}

func (s *spillFile) Close() error { return errors.Join(s.File.Close(), os.RemoveAll(s.Name())) }
