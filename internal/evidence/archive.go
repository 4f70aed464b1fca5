package evidence

import (
	"iter"
	"time"

	"dvsniff/internal/spill"
	"dvsniff/reassembly"
)

// archive holds the packets that evidence is chosen from.
type archive interface {
	// whole reports whether it has every packet of the capture so far.
	whole() bool
	// sockets lists those of which something is held, oldest first.
	sockets() iter.Seq2[uint64, activity]
	factsOf(socket uint64) facts
	// each passes on the packets of some sockets in order. They are lent, and have their input's offset added to their time.
	each(sockets map[uint64]bool, offsets []time.Duration, yield func(p *reassembly.Packet, socket uint64) error) error
}

// facts is what is known of a socket.
type facts struct {
	activity
	legs    []uint64 // through a proxy, itself included; known once it has ended
	keylog  []byte
	excerpt bool // some of its packets are no longer held
}

// activity is what a socket's packets show.
type activity struct {
	span window // from its first packet to its latest
	// dialled is where its first SYN went, for as long as it has carried no data.
	dialled spill.AddrPort
	diverge bool
}

func (a *activity) onlyDialled() bool { return a.dialled != spill.AddrPort{} }

func (a *activity) learn(time int64, placement reassembly.Placement, s *reassembly.Segment) {
	const syn, ack = 0x02, 0x10
	if a.span == (window{}) {
		a.span.from = time
	}
	a.span.until = time
	a.diverge = a.diverge || placement.Pinned
	if s.Captured+s.Missing > 0 {
		a.dialled = spill.AddrPort{}
	} else if s.Flags&(syn|ack) == syn && !a.onlyDialled() {
		a.dialled = spill.AddrPortOf(s.Dst)
	}
}
