package live

import (
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	// dropPollInterval spares a tap that gives one packet at a time a system call for each.
	dropPollInterval = time.Millisecond
	// maxHeldDrops matters only if the clock is set back, so that no packet is late enough.
	maxHeldDrops = 1 << 10
)

// heldDrops keeps the kernel's counts until their place among the packets. The kernel drops when its ring is full, so
// the count is known while a whole ring of older packets is still unread.
type heldDrops []heldDrop

type heldDrop struct {
	learnt int64 // the time, on the packets' clock
	count  uint64
}

func (h *heldDrops) add(count uint64, learnt int64) {
	switch {
	case count == 0:
	case len(*h) == maxHeldDrops:
		(*h)[maxHeldDrops-1].count += count
	default:
		*h = append(*h, heldDrop{learnt, count})
	}
}

// release gives up the drops that were learnt of by a time.
func (h *heldDrops) release(by int64) (count uint64) {
	for ; len(*h) > 0 && (*h)[0].learnt <= by; *h = (*h)[1:] {
		count += (*h)[0].count
	}
	return count
}

// split parts some packets behind the first that is later than a held drop.
func (h *heldDrops) split(packets []reassembly.Packet) (now, later []reassembly.Packet) {
	if len(*h) > 0 {
		if i := slices.IndexFunc(packets, func(p reassembly.Packet) bool { return p.At.Time >= (*h)[0].learnt }); i >= 0 {
			return packets[:i+1], packets[i+1:]
		}
	}
	return packets, nil
}
