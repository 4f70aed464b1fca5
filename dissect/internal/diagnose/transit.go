package diagnose

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	// maxStretches bounds what is remembered of one direction. Beyond it the oldest is forgotten.
	maxStretches = 256
	// A busy link excuses a wait for so many stall times at most, since the bytes may be those of other work.
	mostExcused      = 6
	mostExcusedRelay = 60
)

// transit is when TCP had bytes for one end, and had not got them there.
type transit struct{ sending, resending stretches }

// stretches ascend, and do not overlap.
type stretches []stretch

type stretch struct{ from, until int64 }

func (s *stretches) add(from, until int64) {
	all := *s
	for len(all) > 0 && all[len(all)-1].until >= from {
		last := all[len(all)-1]
		from, until, all = min(from, last.from), max(until, last.until), all[:len(all)-1]
	}
	if len(all) == maxStretches {
		all = slices.Delete(all, 0, 1)
	}
	all = append(all, stretch{from, until})
	*s = all
}

func (s stretches) overlap(from, until int64) (sum int64) {
	i, _ := slices.BinarySearchFunc(s, from, func(x stretch, t int64) int { return cmp.Compare(x.until, t) })
	for ; i < len(s) && s[i].from < until; i++ {
		sum += max(0, min(s[i].until, until)-max(s[i].from, from))
	}
	return sum
}

func (s *Socket) transitTo(side reassembly.Side) *transit {
	if s.transit == nil {
		s.transit = new([2]transit)
	}
	return &s.transit[side]
}

func (s *Socket) sending(to reassembly.Side, from, until int64) int64 {
	if s == nil || s.transit == nil {
		return 0
	}
	return s.transit[to].sending.overlap(from, until)
}

func (s *Socket) resending(to reassembly.Side, from, until int64) int64 {
	if s.transit == nil {
		return 0
	}
	return s.transit[to].resending.overlap(from, until)
}

// InTransit returns for how long, between two times, TCP was sending or resending what goes from one socket's client to
// another's. Either may be nil. It leaves out the time that is Blocked.
func InTransit(from, to *Socket, start, end int64) time.Duration {
	var sum int64
	if from != nil && from.transit != nil {
		sum += max(from.sending(from.Server, start, end), from.resending(from.Server, start, end))
	}
	if to != nil && to.transit != nil {
		sum += max(to.sending(to.client(), start, end), to.resending(to.client(), start, end))
	}
	if sum == 0 {
		return 0
	}
	return max(0, min(time.Duration(sum), time.Duration(end-start)-Blocked(from, to, start, end)))
}

// onASlowLink reports whether a wait is short of the stall time without what TCP took to send the bytes on its way.
func (w *longWait) onASlowLink(r *reading) bool {
	e, s := w.engine, r.socket
	until := cmp.Or(r.until, e.now())
	sending, most := s.sending(s.client(), r.since, until), int64(mostExcused)
	if w.awaited != forRelay {
		sending += s.sending(s.Server, r.since, until)
	}
	if !w.onAcceptor() {
		sending += r.peer.sending(reassembly.First, r.since, until) + r.peer.sending(reassembly.Second, r.since, until)
	}
	if r.kind == RelayStalled {
		most = mostExcusedRelay
	}
	return sending > 0 && until-r.since-min(sending, most*e.stall) < e.stall
}

// networkHeld reports whether TCP took most of the time that an answer on a socket was late by. The end may be nil.
func (e *Engine) networkHeld(x *end, on *Socket, asked, answered int64, usual time.Duration) bool {
	held := InTransit(on, on, asked, answered)
	if x != nil {
		if a := e.acceptorOf(x); a != nil && a.socket != on {
			held += InTransit(a.socket, a.socket, asked, answered)
		}
	}
	return 2*held > time.Duration(answered-asked)-usual
}
