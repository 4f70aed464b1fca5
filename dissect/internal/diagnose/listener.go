package diagnose

import (
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

const (
	maxListeners = 4096
	// maxFailures is how many of a listener's outages are remembered, to explain why its daemons were away.
	maxFailures = 4
)

// listener is an address that serves Diverge, or whose dials fail.
type listener struct {
	address netip.AddrPort
	party   Party // nothing until it is known to serve Diverge
	outage  *outage
	latest  *instance
	earlier []*instance
	link    linked.Link[listener]
}

// outage is the failed dials since a listener last answered.
type outage struct {
	first            Dial
	last, answered   int64
	dials, refused   uint64
	latestID         uint64
	instance         *instance
	servedBeforehand bool
}

// Dial is an attempt to connect that failed, or has had no answer so far.
type Dial struct {
	ID               uint64
	Dialer, Listener netip.AddrPort
	Refused          bool
	// Status is the HTTP status with which a proxy said that it could not reach the listener behind it.
	Status    int
	Since, At reassembly.Position
}

// Watches reports whether a socket's TCP health matters. Of one that cannot be read, it also settles who listens.
func (e *Engine) Watches(s *Socket) bool {
	if s.Protocol != Unrecognised {
		return s.Protocol != Foreign
	}
	for _, side := range [...]reassembly.Side{s.Dialer.Peer(), s.Dialer} {
		if l := e.listeners[s.Endpoints[side]]; l != nil && l.party != "" || slices.Contains(e.config.Ports, s.Endpoints[side].Port()) {
			s.Dialer, s.Server = side.Peer(), side
			return true
		}
	}
	return false
}

func (e *Engine) listener(address netip.AddrPort) *listener {
	l := e.listeners[address]
	if l != nil {
		return l
	}
	// A port scan must not push out the listeners that matter.
	for old := range e.failing.Oldest {
		if e.failing.Len() < maxListeners {
			break
		}
		old.link.Leave()
		if old.party == "" {
			delete(e.listeners, old.address)
		}
	}
	if len(e.listeners) >= 2*maxListeners {
		clear(e.listeners)
	}
	l = &listener{address: address}
	e.listeners[address] = l
	return l
}

// Serves notes that a socket carries Diverge, and that this is one of its listener's addresses.
func (e *Engine) Serves(s *Socket, address netip.AddrPort) {
	l := e.listener(address)
	l.party = Listener
	if s.party(s.Dialer.Peer()) == Provider {
		l.party = Provider
	}
	if o := l.outage; o != nil {
		if o.first.Status != 0 && s.heard.Time > o.last {
			o.answered = s.heard.Time
		}
		e.judgeOutage(l, 0)
	}
}

// DialFailed notes a refused dial, or another SYN of one that has had no answer.
func (e *Engine) DialFailed(dial Dial) {
	e.Reached(dial.At)
	l := e.listener(dial.Listener)
	o := l.outage
	if o == nil || o.answered != 0 || dial.At.Time-o.last > memory || o.instance != nil && o.instance.ended != 0 {
		o = &outage{first: dial, servedBeforehand: l.party != ""}
		l.outage = o
	}
	o.last = dial.At.Time
	if dial.ID > o.latestID {
		o.latestID = dial.ID
		o.dials++
	}
	if dial.Refused {
		o.refused++
	}
	if !l.link.Listed() {
		e.failing.Push(&l.link, l)
	}
	e.judgeOutage(l, settle)
}

// Answered notes that a listener took a connection. A proxy does so even while what is behind it is down.
func (e *Engine) Answered(address netip.AddrPort, at reassembly.Position) {
	if e.failing.Len() == 0 {
		return
	}
	l := e.listeners[address]
	if l == nil || l.outage == nil || l.outage.answered != 0 || l.outage.first.Status != 0 || at.Time < l.outage.first.Since.Time {
		return
	}
	l.outage.answered = at.Time
	e.judgeOutage(l, 0)
}

func (e *Engine) reviewListeners(margin int64) {
	if e.failing.Len() == 0 || margin > 0 && e.now < e.listenersDue {
		return
	}
	e.listenersDue = e.now + e.stall/20
	for l := range e.failing.Newest(maxScan) {
		if l.outage.instance == nil && l.outage.answered == 0 {
			e.judgeOutage(l, margin)
		}
	}
}

// judgeOutage counts a listener's failed dials once they are a problem. A refusal by one that has served is one at
// once. Otherwise they must go on for the stall time, since daemons often start before their provider does.
func (e *Engine) judgeOutage(l *listener, margin int64) {
	o, party := l.outage, l.party
	if port := l.address.Port(); party == "" && (port == providerPort || slices.Contains(e.config.Ports, port)) {
		party = listenerParty(l.address)
	}
	if party == "" {
		return
	}
	since, until := o.first.Since.Time, e.now-margin
	if o.answered != 0 {
		until = o.answered
	}
	lasted := until-since >= e.stall && o.last-since >= e.stall/3
	if o.instance == nil && (lasted || o.refused > 0 && o.servedBeforehand) {
		socket := &Socket{Endpoints: [2]netip.AddrPort{o.first.Dialer, l.address}, heard: o.first.At, Subject: o.first}
		o.instance = &instance{verdict: verdict{kind: ListenerDown, party: party}, at: o.first.At, since: since, socket: socket}
		l.latest, l.earlier = o.instance, append(l.earlier[max(0, len(l.earlier)-maxFailures+1):], o.instance)
	}
	if o.instance != nil && o.instance.ended == 0 {
		e.repeat(o.instance, o.dials, o.last, Facts{Address: l.address, Refused: min(o.refused, o.dials), Status: o.first.Status})
		if o.answered != 0 {
			e.conclude(o.instance, o.answered)
		}
	}
	if o.answered != 0 {
		l.link.Leave()
		l.outage = nil
	}
}

// failedSince returns the problem of the first outage that began within the memory of a time, or nil.
func (l *listener) failedSince(time int64) *entry {
	for _, in := range l.earlier {
		if in.since >= time-settle {
			return in.entry
		}
	}
	return nil
}
