package proxy

import (
	"math"
	"slices"
	"time"
)

// fingerprint is most of a message's digest, and two flags.
type fingerprint uint32

const (
	fromDialerBit fingerprint = 1 << iota
	freshMaskBit              // its mask is neither 0 nor that of the message before, so it was drawn at random
)

func fingerprintOf(digest uint64, masked, freshMask bool) fingerprint {
	mark := fingerprint(digest>>32) &^ (fromDialerBit | freshMaskBit)
	if masked {
		mark |= fromDialerBit
	}
	if freshMask {
		mark |= freshMaskBit
	}
	return mark
}

func (f fingerprint) fromDialer() bool { return f&fromDialerBit != 0 }
func (f fingerprint) freshMask() bool  { return f&freshMaskBit != 0 }
func (f fingerprint) direction() int   { return int(f & fromDialerBit) }

const (
	// maxAhead bounds the messages by which one leg is known to be ahead. Past it, they are only counted.
	maxAhead = 256

	beforePair time.Duration = -1
	never      time.Duration = math.MaxInt64
)

type entry struct {
	mark fingerprint
	seen time.Duration
}

// direction lines up what the two legs of a pair carry in one direction.
type direction struct {
	ahead     [2][]entry // by part: messages that the other leg has not shown since the last that both did
	forgotten int        // the follower's that fell out of ahead
	dropped   int        // the follower's that the reader passed over, although nothing was lost
	skipped   bool       // some messages were never compared
}

// add reports whether the other leg has shown the same message. Whatever came before that on either leg will then never
// be matched. Exact says that loss cannot be the reason.
func (l *direction) add(who part, e entry, exact bool) (shared bool) {
	own, others := l.ahead[who], l.ahead[who.other()]
	i := slices.IndexFunc(others, func(o entry) bool { return o.mark == e.mark })
	if i < 0 {
		if len(own) == maxAhead {
			own, l.skipped = own[1:], true
			if who == follower {
				l.forgotten++
			}
		}
		l.ahead[who] = append(own, e)
		return false
	}
	if exact && who == follower {
		l.dropped += len(own)
	} else if exact {
		l.dropped += i
	}
	l.ahead[who], l.forgotten = own[:0], 0
	if i+1 == len(others) {
		l.ahead[who.other()] = others[:0] // keeps its room
	} else {
		l.ahead[who.other()] = others[i+1:]
	}
	return true
}

// differs reports whether the legs are not one a prefix of the other.
func (l *direction) differs() bool {
	return len(l.ahead[reader]) > 0 && len(l.ahead[follower]) > 0 || l.dropped > 0
}

// oldestUnread returns when the follower showed the first message that was kept from its owner and that the reader lacks.
func (l *direction) oldestUnread() time.Duration {
	for _, e := range l.ahead[follower] {
		if e.seen != beforePair {
			return e.seen
		}
	}
	return never
}

func (l *direction) unread(until time.Duration) int {
	var waiting int
	for _, e := range l.ahead[follower] {
		if e.seen != beforePair && e.seen <= until {
			waiting++
		}
	}
	if waiting > 0 {
		waiting += l.forgotten
	}
	return l.dropped + waiting
}
