package diagnose

import (
	"net/netip"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	// lossWindow is how long a socket stays lossy after the last sign of it.
	lossWindow = int64(time.Minute)
	// longestBout is the longest run of timeouts that is put down to the losses of a lossy socket.
	longestBout = int64(30 * time.Second)
	// inFlight is how long after an end has died its last packets may still be seen.
	inFlight = int64(time.Second)
)

// PathFacts is what TCP shows of a fault between two hosts.
type PathFacts struct {
	// From sends what Facts.Address does not get.
	From netip.AddrPort
	// Sign is the latest. It has the sizes and the counts.
	Sign reassembly.Sign
	// HostTalks says that data came from the silent end's address in the meantime.
	HostTalks bool
}

// lossy is the detector of a socket that sends much again.
type lossy struct {
	symptom
	first, worstSign reassembly.Sign
	lastSign         int64
	closed           bool
}

func (e *Engine) noteLossy(s *Socket, sign reassembly.Sign) {
	l := s.lossy
	if l == nil || l.until != 0 {
		l = &lossy{first: sign}
		l.engine, l.detector, l.socket, s.lossy = e, l, s, l
	}
	if l.lastSign = sign.At.Time; sign.Resent >= l.worstSign.Resent {
		l.worstSign = sign
	}
	if !l.counts() {
		e.review(&l.symptom)
	}
}

func (l *lossy) read() reading {
	e, s, side := l.engine, l.socket, l.worstSign.Side
	r := reading{at: l.first.Since, since: l.first.Since.Time, shownBy: l.first.At.Time, socket: s}
	if l.closed || e.now()-l.lastSign >= lossWindow {
		r.until = l.lastSign
	}
	if e.Watches(s) {
		r.kind = PathLossy
		r.facts = Facts{Address: s.Endpoints[side], Path: PathFacts{From: s.Endpoints[side.Peer()], Sign: l.worstSign}}
	}
	return r
}

func (l *lossy) describe() *Detail { return nil }
func (l *lossy) retired()          {}

func (e *Engine) endLossy(s *Socket) {
	if l := s.lossy; l != nil {
		l.closed = true
		e.review(&l.symptom)
	}
}

// lossyAround reports whether a socket, which may be nil, was lossy at or near some time between two.
func (s *Socket) lossyAround(from, until int64) bool {
	return s != nil && s.lossy != nil && s.lossy.counts() && s.lossy.since-lossWindow <= until && from <= s.lossy.lastSign+lossWindow
}

// lossBehind returns the losses of a socket, which may be nil, if they account for a victim. A single wait has to show
// it, since a program can hang on a lossy path as well.
func lossBehind(victim *symptom, s *Socket, kinds []Kind) *symptom {
	from, until := victim.since, victim.shownBy
	if !slices.Contains(kinds, PathLossy) || !s.lossyAround(from, max(until, victim.latest)) {
		return nil
	}
	resending := s.resending(reassembly.First, from, until) + s.resending(reassembly.Second, from, until)
	if victim.latest == 0 && resending < (until-from)/3 {
		return nil
	}
	return &s.lossy.symptom
}

// ofThePath reports whether an episode is better told as another fault of the socket's path.
func (s *tcpSymptom) ofThePath(until int64) bool {
	t, since := s.trouble, s.episode.since.Time
	if t.sign != silent && t.sign != tooLarge {
		return false
	}
	if large := &t.socket.health[t.side][tooLarge].current; t.sign == silent && large.lastSign >= until && large.since.Time <= since {
		return true
	}
	return until-since < longestBout && t.socket.lossyAround(since, until)
}

// quietHost is an address at which some sockets are silent.
type quietHost struct {
	sockets int
	heard   int64
}

// watchHost has the data from a silent end's address noted, until unwatchHost.
func (e *Engine) watchHost(t *trouble) {
	address := t.socket.Endpoints[t.side].Addr()
	if e.quietHosts[address] == nil {
		e.quietHosts[address] = new(quietHost)
	}
	t.current.host, t.current.address = e.quietHosts[address], address
	t.current.host.sockets++
}

func (e *Engine) unwatchHost(p *episode) {
	if p.host == nil {
		return
	}
	if p.host.sockets--; p.host.sockets == 0 {
		delete(e.quietHosts, p.address)
	}
	p.host = new(*p.host) // What it says after the episode is no longer of interest.
}

func (e *Engine) hostHeard(s *Socket, from reassembly.Side, time int64) {
	if h := e.quietHosts[s.Endpoints[from].Addr()]; h != nil {
		h.heard = time
	}
}

// hostTalks goes by the sign before which data was heard, since a host that comes back talks on all its sockets.
func (p *episode) hostTalks() bool {
	return p.host != nil && p.host.heard > p.since.Time+inFlight && (p.until == 0 || p.heardBySign > p.since.Time+inFlight)
}
