package diagnose

import (
	"cmp"
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/reassembly"
)

const (
	// refusedHandshakes is how many are a problem.
	refusedHandshakes = 3
	// maxAttempts bounds the sockets that an outage names for its evidence.
	maxAttempts = 256
)

// Way is how a dial failed.
type Way uint8

// The ways.
const (
	Unanswered    Way = iota // the SYN was sent again
	Reset                    // the SYN got an RST
	Unreachable              // the SYN got an ICMP error
	Untaken                  // the listener repeats its SYN-ACK, although the dialer has acknowledged it and sent data
	SilentHello              // the ClientHello got no answer
	SilentUpgrade            // nor did the upgrade request
	BadGateway               // a proxy said that it could not reach what is behind it
	BadStatus                // the upgrade was refused in another way
	Alerted                  // an alert ended the TLS handshake
	Unheard                  // the dialer does not acknowledge the SYN-ACK
	NumWays
)

// hurdle is a step of opening a connection. Dials that fail at one are counted together, until one passes it.
type hurdle uint8

const (
	reaching hurdle = iota
	hearing
	beingServed
	beingAdmitted
)

var hurdles = [NumWays]hurdle{
	Untaken: beingServed, SilentHello: beingServed, SilentUpgrade: beingServed, BadGateway: beingServed,
	BadStatus: beingAdmitted, Alerted: beingAdmitted, Unheard: hearing,
}

// Dial is an attempt to connect that failed, or has had no answer so far.
type Dial struct {
	ID               uint64
	Dialer, Listener netip.AddrPort
	Site             model.Site
	Way              Way
	Reply            Reply
	Since, At        reassembly.Position
}

// Reply is what a failed dial was told. At most one part is set.
type Reply struct {
	Status int
	ICMP   reassembly.ICMP
	Alert  tlsstream.Alert
}

// Failures is the dials that failed in one way.
type Failures struct {
	Count  uint64
	Reply  Reply // the latest
	Mixed  bool  // others had another
	Dialer netip.Addr
}

func (f *Failures) add(more Failures) {
	if more.Count > 0 {
		more.Mixed = more.Mixed || f.Mixed || f.Count > 0 && f.Reply != more.Reply
		more.Count += f.Count
		*f = more
	}
}

// DialFacts is the failed dials of a problem.
type DialFacts struct {
	ByWay [NumWays]Failures
	// Recovered says that a later dial was seen to get further. Otherwise they may only have stopped.
	Recovered bool
}

// plus returns the facts of two symptoms, of which the second is the later. Either may be nil.
func (f *DialFacts) plus(later *DialFacts) *DialFacts {
	if f == nil || later == nil {
		return cmp.Or(later, f)
	}
	sum := DialFacts{ByWay: f.ByWay, Recovered: later.Recovered}
	for way := range sum.ByWay {
		sum.ByWay[way].add(later.ByWay[way])
	}
	return &sum
}

type outageKey struct {
	hurdle hurdle
	site   model.Site
	dialer netip.Addr // where the fault is at that end
}

// dialOutage is the dials that failed at a hurdle since one last passed it, and their detector.
type dialOutage struct {
	symptom
	outageKey
	listener       *listener
	first, newest  Dial
	failures       DialFacts
	dials          uint64
	last, answered int64
	attempts       []uint64
	waiting        int // the greetings among them that still are
	// servedBeforehand says that the listener was known to serve Diverge when this began.
	servedBeforehand bool
}

// add counts a dial once, however many packets show its failure.
func (o *dialOutage) add(dial Dial) {
	o.last = max(o.last, dial.At.Time)
	switch ways := &o.failures.ByWay; {
	case dial.Way == BadGateway && ways[SilentUpgrade].Count > 0 && slices.Contains(o.attempts, dial.ID):
		ways[SilentUpgrade].Count--
	case o.dials == 0 || dial.ID > o.newest.ID || dial.ID != o.newest.ID && dial.Way >= SilentHello && dial.Way != Unheard:
		o.dials++
		o.name(dial.ID)
	case dial.ID == o.newest.ID && dial.Way != Unanswered && ways[o.newest.Way].Count > 0:
		ways[o.newest.Way].Count--
	default:
		return
	}
	o.newest = dial
	o.failures.ByWay[dial.Way].add(Failures{Count: 1, Reply: dial.Reply, Dialer: dial.Dialer.Addr()})
}

func (o *dialOutage) name(socket uint64) {
	if socket != 0 && len(o.attempts) < maxAttempts {
		o.attempts = append(o.attempts, socket)
	}
}

func (o *dialOutage) read() reading {
	e, l := o.engine, o.listener
	if o.waiting > 0 && o.answered == 0 {
		o.last = max(o.last, e.Horizon(o.socket))
	}
	o.failures.Recovered, o.socket.Attempts = o.answered != 0, o.attempts
	r := reading{
		at: o.first.At, since: o.first.Since.Time, until: o.answered, socket: o.socket, events: o.dials, latest: o.last,
		facts: Facts{Address: l.address, Dials: &o.failures},
	}
	switch {
	case o.dials == 0 || !e.isOurs(l, o.site) || !o.counts() && !o.isProblem():
	case o.hurdle == hearing:
		r.kind, r.party = PeerUnreachable, Dialer
		r.facts.Address, r.facts.Party, r.facts.Listener = o.first.Dialer, e.partyOf(l), l.address
	case o.hurdle == beingAdmitted:
		r.kind, r.party = HandshakesFailing, e.partyOf(l)
	default:
		r.kind, r.party = ListenerDown, e.partyOf(l)
	}
	return r
}

// isProblem takes one refusal by a listener that has served for one. Otherwise dials must fail for the stall time,
// since daemons often start before their provider does.
func (o *dialOutage) isProblem() bool {
	e, ways, since := o.engine, &o.failures.ByWay, o.first.Since.Time
	switch {
	case o.hurdle == beingAdmitted:
		return o.dials >= refusedHandshakes
	case o.servedBeforehand && ways[Reset].Count+ways[Unreachable].Count+ways[BadGateway].Count > 0:
		return true
	case ways[SilentHello].Count+ways[SilentUpgrade].Count == o.dials:
		return o.last-since >= e.stall
	}
	return cmp.Or(o.answered, e.Horizon(o.socket)-e.margin)-since >= e.stall && o.last-since >= e.stall/3
}

func (o *dialOutage) describe() *Detail { return nil }
func (o *dialOutage) retired()          {}

// endedBy reports whether a dial that has passed a hurdle, and so all before it, ends the outage.
func (o *dialOutage) endedBy(passed hurdle, dialer netip.Addr, site model.Site) bool {
	switch {
	case o.hurdle > passed || !o.site.Matches(site):
		return false
	case o.hurdle == hearing:
		return dialer == o.dialer
	case o.hurdle == beingAdmitted:
		// A listener may refuse only some dialers, or some of the time. A redirect or a challenge is part of getting in.
		status := o.newest.Reply.Status
		return dialer == o.newest.Dialer.Addr() && (o.dials >= refusedHandshakes || status/100 == 3 || status == 401)
	}
	return true
}
