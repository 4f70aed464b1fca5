package savefile

import (
	"os"
	"slices"

	"dvsniff/capture"
	"dvsniff/internal/outfile"
	"dvsniff/reassembly"
)

// file is one saved file. It knows what a failed write has cost.
type file struct {
	out  *capture.Writer
	disk countingFile

	packets, dropped uint64
	began            int64               // the time of the first packet
	last             reassembly.Position // of the latest packet
	atRisk           []record            // the unflushed, and the one before them, which abandon may cut
}

// record is a block that stands for some packets: one that it holds, or those that it says were dropped.
type record struct {
	end     int64
	packets uint64
}

type countingFile struct {
	*os.File
	written int64
}

func (c *countingFile) Write(p []byte) (int, error) {
	n, err := c.File.Write(p)
	c.written += int64(n)
	return n, err
}

func createFile(name string, ifPresent int) (*file, error) {
	opened, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|ifPresent, outfile.Private)
	if err != nil {
		return nil, err
	}
	if info, err := opened.Stat(); err == nil && info.Mode().IsRegular() {
		// A file that was there keeps its old mode.
		if err := opened.Chmod(outfile.Private); err != nil {
			opened.Close()
			return nil, err
		}
	}
	f := &file{disk: countingFile{File: opened}}
	f.out = capture.NewWriterFor(&f.disk, capture.Saved)
	return f, nil
}

func (f *file) writePacket(p *reassembly.Packet) error {
	err := f.out.WritePacket(p)
	if f.packets == 0 {
		f.began = p.At.Time
	}
	f.packets, f.last = f.packets+1, p.At
	f.atRisk = append(f.atRisk, record{f.out.Size(), 1})
	return err
}

// writeStatistics takes the drops that the file does not have yet. A block counts from the start of its own file, so
// that the files of a series add up.
func (f *file) writeStatistics(s capture.Statistics) error {
	fresh := s.Dropped
	f.dropped += fresh
	s.Dropped = f.dropped
	err := f.out.WriteStatistics(s)
	f.atRisk = append(f.atRisk, record{f.out.Size(), fresh})
	return err
}

func (f *file) flush() error {
	err := f.out.Flush()
	if err == nil {
		f.atRisk = slices.Delete(f.atRisk, 0, max(0, len(f.atRisk)-1))
	}
	return err
}

// abandon closes a file after a failed write, and returns how many packets it neither holds nor says were dropped.
func (f *file) abandon() (lost uint64) {
	// A file that ends between two blocks would read as whole. A full disk may still have room for a byte.
	const blockAlignment = 4
	if size := f.disk.written; size > 0 && size%blockAlignment == 0 && f.disk.Truncate(size+1) != nil && f.disk.Truncate(size-1) == nil {
		f.disk.written--
	}
	f.disk.Close()
	for _, r := range f.atRisk {
		if r.end > f.disk.written {
			lost += r.packets
		}
	}
	return lost
}
