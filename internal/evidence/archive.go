package evidence

import (
	"net/netip"
	"time"

	"dvsniff/reassembly"
)

// archive holds the packets that evidence is chosen from.
type archive interface {
	// sockets describes the sockets of which something is held.
	sockets() map[uint64]*facts
	// each passes on the packets of some sockets in order. They are lent, and have their input's offset added to their time.
	each(sockets map[uint64]bool, offsets []time.Duration, yield func(p *reassembly.Packet, socket uint64) error) error
}

// facts is what is known of a socket.
type facts struct {
	// dialled is where its first SYN went, for as long as it has carried no data.
	dialled netip.AddrPort
	span    window   // from its first packet, or from when it was recognised, to its latest
	legs    []uint64 // through a proxy, itself included; known once it has ended
	keylog  []byte
	diverge bool
	excerpt bool // some of its packets are no longer held
}

func (f *facts) learn(time int64, placement reassembly.Placement, s *reassembly.Segment) {
	const syn, ack = 0x02, 0x10
	if f.span == (window{}) {
		f.span.from = time
	}
	f.span.until = time
	f.diverge = f.diverge || placement.Pinned
	if s.Captured+s.Missing > 0 {
		f.dialled = netip.AddrPort{}
	} else if s.Flags&(syn|ack) == syn && !f.dialled.IsValid() {
		f.dialled = s.Dst
	}
}
