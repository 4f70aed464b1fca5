package diagnose

import (
	"cmp"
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
	outage  *dialOutage
	earlier []*symptom // of its latest outages
	link    linked.Link[listener]
}

// dialOutage is the failed dials since a listener last answered, and their detector.
type dialOutage struct {
	symptom
	listener         *listener
	first            Dial
	last, answered   int64
	dials, refused   uint64
	latestAt         reassembly.Position
	latestID         uint64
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
		if l := e.listeners[s.Endpoints[side]]; l != nil && l.party != "" || slices.Contains(e.ports, s.Endpoints[side].Port()) {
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
		e.reviewDials(l)
	}
}

// DialFailed notes a refused dial, or another SYN of one that has had no answer.
func (e *Engine) DialFailed(dial Dial) {
	l := e.listener(dial.Listener)
	o := l.outage
	if o == nil || o.answered != 0 || dial.At.Time-o.last > historyWindow {
		o = &dialOutage{listener: l, first: dial, servedBeforehand: l.party != ""}
		l.outage = o
	}
	o.last, o.latestAt = dial.At.Time, dial.At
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
	e.reviewDials(l)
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
	e.reviewDials(l)
}

// partyOf returns who listens at an address that is watched, or else Nobody.
func (e *Engine) partyOf(l *listener) Party {
	if port := l.address.Port(); l.party == Nobody && (port == providerPort || slices.Contains(e.ports, port)) {
		return listenerParty(l.address)
	}
	return l.party
}

// reviewDials keeps an outage for later if its listener is not known to serve Diverge.
func (e *Engine) reviewDials(l *listener) {
	o := l.outage
	if e.partyOf(l) == Nobody {
		return
	}
	if o.stage == unreviewed {
		o.engine, o.detector = e, o
		o.socket = &Socket{ID: o.first.ID, Endpoints: [2]netip.AddrPort{o.first.Dialer, l.address}}
		l.earlier = append(l.earlier[max(0, len(l.earlier)-maxFailures+1):], &o.symptom)
	}
	o.socket.heard = o.latestAt
	e.review(&o.symptom)
	if o.answered != 0 {
		l.link.Leave()
		l.outage = nil
	}
}

// read takes one refusal by a listener that has served for a problem. Otherwise dials must fail for the stall time,
// since daemons often start before their provider does.
func (o *dialOutage) read() reading {
	e := o.engine
	r := reading{
		at: o.first.At, since: o.first.Since.Time, until: o.answered, socket: o.socket, events: o.dials, latest: o.last,
		facts: Facts{Address: o.listener.address, Refused: min(o.refused, o.dials), Status: o.first.Status},
	}
	lasted := cmp.Or(o.answered, e.Horizon(o.socket)-e.margin)-r.since >= e.stall && o.last-r.since >= e.stall/3
	if lasted || o.refused > 0 && o.servedBeforehand || o.counts() {
		r.kind, r.party = ListenerDown, e.partyOf(o.listener)
	}
	return r
}

func (o *dialOutage) describe() *Detail { return nil }
func (o *dialOutage) retired()          {}

// failedSince returns the first outage of a listener that began at a time or later, or nil. The listener may be nil.
func (l *listener) failedSince(time int64) *symptom {
	if l == nil {
		return nil
	}
	for _, s := range l.earlier {
		if s.counts() && s.since >= time-settle {
			return s
		}
	}
	return nil
}
