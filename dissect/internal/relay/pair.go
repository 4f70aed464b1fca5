package relay

import (
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline/clock"
)

// basis is why two ends were paired.
type basis uint8

const (
	byContent   basis = iota // they share frames that no other end has
	byExclusion              // no other announcement can be the connect's
	byDefault                // the connect's own is among its candidates, and none fits better
	byName                   // as byDefault, but for an announcement that fits and went to another daemon
)

// Pairing is how surely two ends are one tunnel.
type Pairing uint8

// The pairings.
const (
	Unpaired Pairing = iota
	Ambiguous
	Certain
)

const (
	// anchorsKept is how many rare frames are remembered in each direction.
	anchorsKept = 3
	// maxRevisions is how often a difference is first taken for a sign that a connect was paired wrongly.
	maxRevisions = 3
)

// pair is a tunnel that was seen on both its sockets.
type pair struct {
	auditor   *Auditor
	connector *End
	acceptor  *End   // the first, if there is one for each channel
	legs      [2]leg // by inner sender
	basis     basis
	pairing   Pairing
	among     int // the announcements that the connect could not be told from, its own included
	// accounted says that time, identity and mode agree, and that the connect's own announcement was surely seen.
	accounted bool
	// hurried says that a rare frame did not take the time that a provider takes, as if there were a second clock.
	hurried     bool
	differences []*endDifference // that wait to be judged
	doubted     bool             // a difference has called the pairing into question
}

// join pairs two ends, or adds the second channel to a tunnel that was joined late.
func (a *Auditor) join(connect, announcement *End, why basis) {
	p := connect.pair
	if p == nil {
		p = &pair{auditor: a, connector: connect, acceptor: announcement, basis: why, among: 1}
		p.accounted = connect.group != nil && a.nominates(connect, announcement) && a.accounted(connect, announcement.accept)
		if why >= byDefault {
			p.among = connect.field.size
		}
		p.count(1)
		p.become(Certain)
		if p.among > 1 {
			p.become(Ambiguous)
		}
		connect.pair = p
		connect.moveTo(paired)
	}
	displaced := announcement.claim
	if displaced != nil {
		a.retract(displaced)
	}
	announcement.pair = p
	announcement.moveTo(paired)
	if why == byContent {
		p.shareNames(announcement)
	}
	if p.pairing == Certain {
		a.observer.Paired(connect, announcement)
	}
	for i := range p.legs {
		if sender := codec.Role(i); announcement.start != oneChannel || sender == announcement.channel {
			p.legs[i].start(p, sender, announcement)
		}
	}
	for i := range p.legs {
		p.legs[i].compare(patiently)
	}
	if connect.life != open || announcement.life != open || len(connect.checks)+len(announcement.checks) > 0 {
		connect.reviewIn(0)
	}
	if displaced != nil && !a.resolveConnect(displaced) {
		displaced.retire()
	}
}

// shareNames lets a socket that was joined late learn the daemon's identity from the other.
func (p *pair) shareNames(announcement *End) {
	announcement.accept.learn(p.connector.daemon)
	if !p.connector.daemon.Known() {
		p.connector.daemon = announcement.accept.Name
		p.connector.inModel().Asks = p.connector.daemon
	}
}

func (p *pair) count(delta int) {
	if t := &p.auditor.totals; p.connector.answer == Connected {
		t.Relays += uint64(delta)
		t.Audited += uint64(delta)
	}
}

func (p *pair) become(pairing Pairing) {
	if t := &p.auditor.totals; p.connector.answer == Connected {
		if p.pairing == Certain {
			t.Certain--
		}
		if pairing == Certain {
			t.Certain++
		}
	}
	if p.pairing == Certain && p.connector.pair == p {
		p.auditor.observer.Unpaired(p.connector)
	}
	p.pairing = pairing
	if e := p.acceptor; e.life == settled { // It ended before its connect was found.
		e.report.Pairing, e.report.Peer = pairing, p.connector.Name()
	}
}

// revisable reports whether only time speaks for the pair, so that a difference is first taken for a wrong pairing.
func (p *pair) revisable() bool { return p.untested() && p.acceptor.life != settled }

// untested reports whether time suggested the pair, and no frame has borne it out or spoken against it.
func (p *pair) untested() bool {
	return p.basis == byExclusion && !p.doubted && !p.anchored() && p.connector.mayRevise(p.acceptor)
}

func (e *End) mayRevise(announcement *End) bool {
	return e.refuted[maxRevisions-1] == 0 && !slices.Contains(e.refuted[:], announcement.serial)
}

// reconsider follows a loss on the acceptor's socket, which may turn out to hide the connect's own announcement.
func (p *pair) reconsider() {
	if p.basis != byContent && !p.anchored() && !p.auditor.accounted(p.connector, p.acceptor.accept) {
		p.accounted = false
		p.doubt()
	}
}

// undo sends both ends back to the search.
func (p *pair) undo() {
	p.become(Unpaired)
	p.count(-1)
	for _, e := range [...]*End{p.connector, p.acceptor} {
		e.pair = nil
		e.moveTo(seeking)
		for sender := range e.logs {
			e.attach(codec.Role(sender), nil)
			e.logs[sender].reviewed = 0
		}
		e.reviewIn(0)
	}
	for i := range p.legs {
		p.legs[i].entry = nil
	}
}

// revise undoes a pair that its frames speak against, and those that may have been made at its cost.
func (p *pair) revise() {
	a, connect := p.auditor, p.connector
	connect.refuted[slices.Index(connect.refuted[:], 0)] = p.acceptor.serial
	p.undo()
	near := a.between(connect.group, Acceptor, connect.asked.Time, connect.answered.Time)
	for _, e := range near[:min(len(near), maxScanned)] {
		if e.search == paired && e.pair.revisable() && e.pair.connector.answer == Connected && a.nominates(connect, e) {
			e.pair.undo()
		}
	}
}

func (p *pair) link() *link { return p.acceptor.Socket.linkTo(p.connector.Socket) }

func (p *pair) offClock() bool {
	return p.hurried || p.auditor.offClock(p.connector.Socket, p.acceptor.Socket)
}

// whole reports whether the capture has all the tunnel's frames, on both sockets.
func (p *pair) whole() bool {
	up, down := &p.legs[codec.Client], &p.legs[codec.Server]
	return up.entry != nil && down.entry != nil && up.whole() && down.whole()
}

func (p *pair) anchored() bool {
	return p.legs[codec.Client].anchored+p.legs[codec.Server].anchored > 0
}

// baseless reports whether what spoke for the pair has come to nothing: time, on a second clock, or frames that seemed
// rare, in a capture that may lack their twins.
func (p *pair) baseless() bool {
	if p.basis != byContent {
		return !p.anchored() && p.offClock()
	}
	up, down := &p.legs[codec.Client], &p.legs[codec.Server]
	needed := 1
	if up.resemblance == lookalike || down.resemblance == lookalike {
		needed = 2
	}
	return !p.whole() && up.rareAnchors()+down.rareAnchors() < needed && up.rareRecents()+down.rareRecents() < 2
}

// doubt gives up the claim that the two ends are one tunnel.
func (p *pair) doubt() {
	if !p.doubted {
		p.doubted = true
		p.become(Ambiguous)
		if p.connector.answer == Connected {
			p.auditor.totals.Audited--
		}
	}
}

// lacksChannel reports whether frames went one way through a tunnel that was joined late, and were never compared.
func (p *pair) lacksChannel() bool {
	for sender := range p.legs {
		if p.legs[sender].entry == nil && p.connector.logs[sender].due() > 0 {
			return true
		}
	}
	return false
}

// acceptors lists the ends on the acceptor's socket, which may be one twice.
func (p *pair) acceptors() [2]*End {
	ends := [2]*End{p.acceptor, p.acceptor}
	for i := range p.legs {
		if l := &p.legs[i]; l.entry != nil {
			ends[i] = l.acceptorsEnd()
		}
	}
	return ends
}

func (p *pair) endClosed(e *End) {
	switch {
	case p.connector.life != open && (e.side == Acceptor || p.acceptor.life != open):
		p.connector.reviewIn(0)
	case e.side == Connector:
		e.reviewIn(grace)
	default:
		e.reviewIn(clock.Settle)
	}
}

// review does whatever has become due, and ends the pair once it is over and every difference has been judged.
func (p *pair) review() {
	if p == nil {
		return
	}
	a, c := p.auditor, p.connector
	for i := range p.legs {
		p.legs[i].compare(patiently)
	}
	if c.pair != p {
		return
	}
	acceptorOver := true
	for _, e := range p.acceptors() {
		e.finishChecks()
		acceptorOver = acceptorOver && e.life != open
	}
	// What explains a finish, or a frame that is left over, may come a little later.
	tidy := acceptorOver && p.acceptor.start != oneChannel && p.legs[codec.Client].idle() && p.legs[codec.Server].idle()
	wait := grace
	if p.hurried && !acceptorOver && a.patient() {
		wait = reach
	}
	finished := c.life != open && (tidy && !a.unexplainedFinish(c) || a.passed(wait, c.overSince))
	if finished {
		p.compareRest()
	}
	if c.pair != p {
		return
	}
	if finished && p.baseless() {
		p.doubt()
	}
	p.judgeDifferences()
	switch {
	case finished && len(p.differences) == 0:
		if !p.doubted && p.lacksChannel() {
			a.totals.Audited--
		}
		ends := p.acceptors()
		c.settle()
		ends[0].settle()
		ends[1].settle()
		ends[0].retire()
		ends[1].retire()
		c.retire()
	case c.life != open && !finished:
		c.reviewIn(c.overSince + wait - a.clock.Now())
	case c.life == open && (!p.untested() || !a.patient()): // An end that has been reported cannot be paired anew.
		for _, e := range p.acceptors() {
			if e.life == over && a.passed(clock.Settle, e.overSince) {
				e.settle()
			}
		}
	}
}

// compareRest judges what is left without waiting for either socket.
func (p *pair) compareRest() {
	for i := range p.legs {
		p.legs[i].compare(finally)
	}
}
