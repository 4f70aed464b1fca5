package capture

import (
	"bufio"
	"encoding/binary"
	"io"
)

const legacyLZ4Magic = "\x02\x21\x4c\x18"

// legacyBlocks passes on lz4's legacy format without its skippable frames. That format has no end mark, so the
// library would take such a frame's magic for the size of a block.
type legacyBlocks struct {
	packed *bufio.Reader
	left   int64 // of the current magic, or block with its size
}

func (b *legacyBlocks) Read(p []byte) (int, error) {
	if b.left == 0 {
		word, err := skipFrames(b.packed)
		if len(word) == 0 {
			return 0, err
		}
		b.left = int64(len(word))
		if len(word) == magicSize && string(word) != legacyLZ4Magic {
			b.left += int64(binary.LittleEndian.Uint32(word))
		}
	}
	n, err := io.LimitReader(b.packed, b.left).Read(p)
	b.left -= int64(n)
	return n, err
}
