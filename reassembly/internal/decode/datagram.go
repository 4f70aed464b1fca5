package decode

import (
	"bytes"

	"github.com/google/gopacket/layers"
)

// datagramKey is what the fragments of one datagram share.
type datagramKey struct {
	src, dst [16]byte
	overlay  uint64
	id       uint32
	protocol layers.IPProtocol
	ipv6     bool
}

// block is the state of blockLength bytes of a datagram.
type block struct {
	arrived  bool  // a fragment covered it on the wire
	captured uint8 // how many of its bytes the snap length left
}

// datagram is an IP payload being put together. A fragment costs time by its own length, not by how many came before.
type datagram struct {
	key       datagramKey
	started   int64 // capture time of the first fragment to arrive
	protocol  layers.IPProtocol
	content   []byte // reaches to the furthest end of a fragment
	blocks    []block
	arrived   int // blocks
	hasLast   bool
	fragments uint64   // duplicates included
	origins   []Origin // duplicates left out
}

// agrees reports whether f could be part of g: it fits g's length and has the same bytes wherever both have any.
func (g *datagram) agrees(f fragment) bool {
	if g.hasLast && f.end() > len(g.content) || f.last && f.end() < len(g.content) {
		return false
	}
	for at := 0; at < len(f.data) && f.offset+at < len(g.content); at += blockLength {
		n := min(int(g.blocks[(f.offset+at)/blockLength].captured), len(f.data)-at)
		if !bytes.Equal(f.data[at:at+n], g.content[f.offset+at:][:n]) {
			return false
		}
	}
	return true
}

// add copies in a fragment that agrees with g and came in the given packets.
func (g *datagram) add(f fragment, origins []Origin) {
	endBlock := (f.end() + blockLength - 1) / blockLength
	if f.end() > len(g.content) {
		g.content = append(g.content, make([]byte, f.end()-len(g.content))...)
		g.blocks = append(g.blocks, make([]block, endBlock-len(g.blocks))...)
	}
	copy(g.content[f.offset:], f.data)

	isNews := f.last && !g.hasLast
	uncounted := len(f.data)
	for i := f.offset / blockLength; i < endBlock; i++ {
		b, captured := &g.blocks[i], min(uncounted, blockLength)
		uncounted -= captured
		if !b.arrived {
			g.arrived++
		}
		if !b.arrived || captured > int(b.captured) {
			*b, isNews = block{arrived: true, captured: uint8(captured)}, true
		}
	}
	if isNews {
		g.origins = append(g.origins, origins...)
	}
	if f.offset == 0 {
		g.protocol = f.protocol
	}
	g.hasLast = g.hasLast || f.last
	g.fragments++
}

func (g *datagram) isWhole() bool { return g.hasLast && g.arrived == len(g.blocks) }

// payload returns a copy of a whole datagram, up to the first byte that the snap length cut off.
func (g *datagram) payload() span {
	intact := 0
	for _, b := range g.blocks {
		intact += int(b.captured)
		if b.captured < blockLength {
			break
		}
	}
	return span{bytes.Clone(g.content[:intact]), len(g.content)}
}

// size is the memory that g's slices take.
func (g *datagram) size() int {
	const blockSize, originSize = 2, 24
	return cap(g.content) + cap(g.blocks)*blockSize + cap(g.origins)*originSize
}
