package capture

import (
	"os"
	"slices"
)

const (
	// tailSize holds the blocks that follow the last packet.
	tailSize = 16 << 10
	// smallPacked is the size of a compressed file that takes little time to unpack twice.
	smallPacked = 1 << 20
)

// MayCountDropsLate reports whether it is worth reading the files Again to learn of drops ahead of the packets, since
// dumpcap counts them only at a file's end. It is false for a large compressed file, whose end is not at hand.
func (f *Files) MayCountDropsLate() bool {
	return f.Rereadable() && slices.ContainsFunc(f.files, func(file *file) bool {
		switch {
		case !file.pcapng:
			return false
		case file.compression != nil:
			return file.state.Bytes <= smallPacked
		}
		return endsWithDrops(file)
	})
}

// endsWithDrops walks back from the end of a plain pcapng to its last packet.
func endsWithDrops(file *file) bool {
	source, err := os.Open(file.name)
	if err != nil {
		return false
	}
	defer source.Close()
	tail := make([]byte, min(tailSize, file.state.Bytes))
	if _, err := source.ReadAt(tail, file.state.Bytes-int64(len(tail))); err != nil {
		return false
	}
	p := parser{order: file.order}
	for p.dropped == 0 && len(tail) >= blockOverhead {
		size := p.order.u32(tail[len(tail)-4:])
		if size < blockOverhead || size > uint32(len(tail)) {
			break
		}
		block := tail[len(tail)-int(size):]
		tail = tail[:len(tail)-int(size)]
		switch kind := p.order.u32(block); {
		case kind == blockEnhanced:
			return false
		case kind == blockStatistics && size >= blockOverhead+12:
			p.countDrops(&pcapngInterface{}, block[8+12:size-4])
		}
	}
	return p.dropped > 0
}
