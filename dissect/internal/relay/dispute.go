package relay

import (
	"cmp"
	"slices"

	"dvsniff/codec"
)

const (
	// maxWeighed bounds the frames that are looked at to find the tunnel of a group that went wrong.
	maxWeighed = 1 << 18
	// nearby is how far out of its place a frame is still recognised meanwhile.
	nearby = 4
)

// suspect is two ends that differ, and how unlikely it is that they are one tunnel all the same.
type suspect struct {
	connect, announcement *End

	suitors  int   // 1 if another connect fits the announcement as it is
	faults   int   // that it would take
	leftOver int   // frames that entered and never left
	delay    int64 // of all that did
}

func likelier(x, y suspect) int {
	return cmp.Or(cmp.Compare(x.suitors, y.suitors), cmp.Compare(x.faults, y.faults), cmp.Compare(x.leftOver, y.leftOver), cmp.Compare(x.delay, y.delay))
}

// dispute locates the difference in a group where one connect too many is left: this one, or any of the rivals whose
// announcement it could have had. It pairs the two ends that come closest, and reports whether it found any.
func (a *Auditor) dispute(connect *End, rivals []*End) bool {
	suspects := a.suspects(append([]*End{connect}, rivals...))
	slices.SortStableFunc(suspects, likelier)
	search := reassignment{auditor: a}
	for _, s := range suspects {
		if s.announcement.claim != nil && !search.vacate(s.announcement) {
			continue
		}
		if s.connect != connect {
			a.retract(s.connect)
		}
		why := byDefault
		if a.fitsAnotherDaemon(s.connect) {
			why = byName
		}
		a.join(s.connect, s.announcement, why)
		return s.connect == connect || a.resolveConnect(connect)
	}
	return false
}

// fitsAnotherDaemon reports whether a connect may have been misrouted, in frames too common to prove it.
func (a *Auditor) fitsAnotherDaemon(connect *End) bool {
	near := a.between(connect.group, Acceptor, connect.asked.Time, connect.answered.Time)
	for _, e := range near[:min(len(near), maxScanned)] {
		if e.search == seeking && e.claim == nil && e.answer == Connected && misrouted(connect, e) && a.compatible(connect, e) {
			return !a.anyConnect(e, func(other *End) bool { return a.compatible(other, e) })
		}
	}
	return false
}

func (a *Auditor) suspects(connects []*End) []suspect {
	var suspects []suspect
	weighed := 0
	for _, connect := range connects {
		candidates, field := a.candidatesOf(connect)
		for i, e := range candidates {
			if weighed > maxWeighed {
				return suspects
			}
			weighed++
			if connect.answer != Connected || a.compatible(connect, e) {
				continue
			}
			s := suspect{connect: connect, announcement: e}
			if a.anyConnect(e, func(other *End) bool { weighed++; return other.answer == Connected && a.compatible(other, e) }) {
				s.suitors = 1
			}
			if i >= field.size {
				s.faults++
			}
			weighed += a.weigh(&s, &connect.logs[codec.Client], &e.logs[codec.Client])
			weighed += a.weigh(&s, &e.logs[codec.Server], &connect.logs[codec.Server])
			suspects = append(suspects, s)
		}
	}
	return suspects
}

// weigh adds one direction to a suspect, and returns the number of frames that it looked at.
func (a *Auditor) weigh(s *suspect, entry, exit *log) int {
	taken := max(entry.taken(), exit.taken()) // by a pairing that was undone
	entered, left := entry.from(taken), exit.from(taken)
	for i := range left {
		out := &left[i]
		place := slices.IndexFunc(entered[:min(len(entered), nearby)], func(in record) bool {
			return in.same(out) && !a.before(out.At, in.At)
		})
		if place < 0 {
			s.faults += 2 // Any candidate explains a frame that came from nowhere equally badly.
			continue
		}
		s.faults += min(place, 1)
		s.delay += out.At.Time - entered[place].At.Time
		entered = entered[place+1:]
	}
	s.leftOver += len(entered)
	return len(left)
}
