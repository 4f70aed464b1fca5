package evidence

import (
	"bytes"

	"dvsniff/reassembly"
)

// maxFragmentBytes bounds each of the two generations of held IP fragments.
const maxFragmentBytes = 8 << 20

// fragments holds IP fragments until the packet that completes their datagram shows which connection they belong to.
type fragments struct {
	fresh, old map[place]*reassembly.Packet
	bytes      int
}

// place returns the earlier packets of the datagram that p completed, if it completed one.
func (f *fragments) place(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) []*reassembly.Packet {
	if placement.Fragment {
		p = clone(p)
		f.bytes += cost(p)
		if f.fresh == nil || f.bytes > maxFragmentBytes {
			f.old, f.fresh, f.bytes = f.fresh, map[place]*reassembly.Packet{}, 0
		}
		f.fresh[placeOf(p.At)] = p
	}
	var earlier []*reassembly.Packet
	for _, at := range assembler.Fragments() {
		for _, generation := range []map[place]*reassembly.Packet{f.fresh, f.old} {
			if held := generation[placeOf(at)]; held != nil {
				earlier = append(earlier, held)
			}
		}
	}
	return earlier
}

func clone(p *reassembly.Packet) *reassembly.Packet {
	kept := *p
	kept.Data = bytes.Clone(p.Data)
	return &kept
}

// cost is the memory that a cloned packet takes, with its place in a list.
func cost(p *reassembly.Packet) int { return cap(p.Data) + 112 }
