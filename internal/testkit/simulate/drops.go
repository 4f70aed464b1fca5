package simulate

import (
	"cmp"
	"slices"
	"time"
)

// kernel is the provider's capture buffer, which overflows now and then. It drops the packets of all sockets alike.
type kernel struct {
	bursts   []dropBurst // still to come, in order
	dropping int         // packets left in this burst
	lastDrop time.Duration
}

type dropBurst struct {
	at      time.Duration
	packets int
}

func (r *recorder) planDrops() {
	w := r.world
	span := warmUp + w.Duration - r.start
	if w.Outage != "" && w.Onset/2 > r.start && r.flaws.IntN(2) == 0 {
		span = w.Onset/2 - r.start // Such drops leave the outage provable.
	}
	for range 1 + r.flaws.IntN(3) {
		at := r.start + time.Duration(r.flaws.Int64N(int64(span)))
		r.kernel.bursts = append(r.kernel.bursts, dropBurst{at, pick(r.flaws, 2, 8, 30, 120)})
	}
	slices.SortStableFunc(r.kernel.bursts, func(a, b dropBurst) int { return cmp.Compare(a.at, b.at) })
	r.files[0].countsAtEnd = r.flaws.IntN(2) == 0
}

// drops tells whether the next packet is dropped. A burst ends early at a pause, in which the reader catches up.
func (k *kernel) drops(now time.Duration) bool {
	if now-k.lastDrop > 100*time.Millisecond {
		k.dropping = 0
	}
	if len(k.bursts) > 0 && k.bursts[0].at <= now {
		k.dropping, k.bursts = k.bursts[0].packets, k.bursts[1:]
	}
	if k.dropping == 0 {
		return false
	}
	k.dropping--
	k.lastDrop = now
	return true
}
