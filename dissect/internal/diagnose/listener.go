package diagnose

import (
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

const (
	// maxListeners bounds the addresses with failed dials. Those not known to serve Diverge are forgotten first.
	maxListeners = 4096
	// maxFailures is how many of a listener's outages are remembered, to explain why its daemons were away.
	maxFailures      = 4
	maxOutagesAtOnce = 32
	maxSites         = 16
)

// listener is an address that serves Diverge, or whose dials fail.
type listener struct {
	address netip.AddrPort
	party   Party        // nothing until it is known to serve Diverge
	sites   []model.Site // that its Diverge connections asked for
	outages []*dialOutage
	earlier []*symptom // of its latest outages
	link    linked.Link[listener]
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

// MayBeServed reports whether a socket that has not been recognised has an address that is known or taken to serve Diverge.
func (e *Engine) MayBeServed(s *Socket) bool {
	return s.Protocol == Unrecognised && slices.ContainsFunc(s.Endpoints[:], func(address netip.AddrPort) bool {
		l := e.listeners[address]
		return l != nil && l.party != Nobody || e.takenToServe(address.Port())
	})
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
	l.learn(s.Site)
	if len(e.dialers) >= maxAddresses {
		clear(e.dialers)
	}
	e.dialers[s.Endpoints[s.Dialer].Addr()] = true
	for _, o := range l.outages {
		e.reviewDials(o)
	}
}

// HasDialled reports whether a host has dialled a Diverge connection.
func (e *Engine) HasDialled(host netip.Addr) bool { return e.dialers[host] }

func (l *listener) learn(site model.Site) {
	switch {
	case site == model.Site{} || slices.Contains(l.sites, site):
	case len(l.sites) < maxSites:
		l.sites = append(l.sites, site)
	default: // Each daemon may have a path of its own.
		site.Path = 0
		l.sites[0] = site
	}
}

// isOurs reports whether dials that asked for a site were meant for Diverge.
func (e *Engine) isOurs(l *listener, site model.Site) bool {
	if len(l.sites) > 0 {
		return slices.ContainsFunc(l.sites, site.Matches)
	}
	return site.Path == 0 || site.UsualPath || e.takenToServe(l.address.Port())
}

func (e *Engine) takenToServe(port uint16) bool {
	return port == providerPort || slices.Contains(e.ports, port)
}

// DialFailed notes a dial that failed, or another packet of one that has had no answer.
func (e *Engine) DialFailed(dial Dial) {
	if o := e.addFailure(dial); o != nil {
		e.reviewDials(o)
	}
}

// addFailure returns the outage that a dial belongs to, or nil if there is no room for another.
func (e *Engine) addFailure(dial Dial) *dialOutage {
	l, key := e.listener(dial.Listener), outageKey{hurdle: hurdles[dial.Way], site: dial.Site}
	if key.hurdle == hearing {
		key.dialer = dial.Dialer.Addr()
	}
	l.outages = slices.DeleteFunc(l.outages, func(o *dialOutage) bool { return o.waiting == 0 && dial.At.Time-o.last > historyWindow })
	i := slices.IndexFunc(l.outages, func(o *dialOutage) bool { return o.outageKey == key && o.answered == 0 })
	if i < 0 {
		if !e.makeRoom(l) {
			return nil
		}
		i, l.outages = len(l.outages), append(l.outages, &dialOutage{outageKey: key, listener: l, first: dial, servedBeforehand: l.party != ""})
	}
	if !l.link.Listed() {
		e.failing.Push(&l.link, l)
	}
	l.outages[i].add(dial)
	return l.outages[i]
}

// makeRoom forgets the oldest of a listener's outages that is no problem, if it has too many.
func (e *Engine) makeRoom(l *listener) bool {
	room := maxOutagesAtOnce
	if e.partyOf(l) == Nobody {
		room = maxFailures
	}
	if len(l.outages) < room {
		return true
	}
	i := slices.IndexFunc(l.outages, func(o *dialOutage) bool { return !o.counts() })
	if i >= 0 {
		l.outages = slices.Delete(l.outages, i, i+1)
	}
	return i >= 0
}

// Answered notes that a listener's host took a connection. It does so even while the program is stuck.
func (e *Engine) Answered(address netip.AddrPort, at reassembly.Position) {
	e.pass(Dial{Listener: address, At: at}, reaching)
}

// pass ends the outages that a dial has shown to be over.
func (e *Engine) pass(dial Dial, passed hurdle) {
	if e.failing.Len() == 0 {
		return
	}
	l, at := e.listeners[dial.Listener], dial.At
	if l == nil || len(l.outages) == 0 {
		return
	}
	l.outages = slices.DeleteFunc(l.outages, func(o *dialOutage) bool {
		if at.Time < o.first.Since.Time || !o.endedBy(passed, dial.Dialer.Addr(), dial.Site) {
			return false
		}
		if o.answered == 0 {
			o.answered = at.Time
			o.name(dial.ID)
		}
		e.reviewDials(o)
		// The socket may be about to show that the listener serves Diverge.
		return o.stage != unreviewed
	})
	if len(l.outages) == 0 && l.party != Nobody {
		l.link.Leave()
	}
}

// partyOf returns who listens at an address that is watched, or else Nobody.
func (e *Engine) partyOf(l *listener) Party {
	if l.party == Nobody && e.takenToServe(l.address.Port()) {
		return listenerParty(l.address)
	}
	return l.party
}

// reviewDials keeps an outage for later if its listener is not known to serve Diverge.
func (e *Engine) reviewDials(o *dialOutage) {
	l := o.listener
	if e.partyOf(l) == Nobody || o.stage == unreviewed && !e.isOurs(l, o.site) {
		return
	}
	if o.stage == unreviewed {
		o.engine, o.detector = e, o
		o.socket = &Socket{ID: o.first.ID, Endpoints: [2]netip.AddrPort{o.first.Dialer, l.address}}
		if o.hurdle != hearing {
			l.earlier = append(l.earlier[max(0, len(l.earlier)-maxFailures+1):], &o.symptom)
		}
	}
	o.socket.heard = o.newest.At
	e.review(&o.symptom)
}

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
