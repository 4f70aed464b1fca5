package simulate

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// ending is how the daemons mean to end a tunnel.
type ending uint8

const (
	connectorHangsUp ending = iota // after the last call
	acceptorHangsUp
	connectorQuits // at any moment
	acceptorQuits
	declined
	leftOpen
)

// slip is something that a sloppy daemon does once in a tunnel.
type slip uint8

const (
	noSlip        slip = iota
	connectorJunk      // too short for a frame; the provider passes it on unread
	acceptorJunk
	answersEarly  // before it opens its half; the provider discards the frame
	opensAChannel // the connector, on the connect scope; the provider never answers
)

// plan is what the two daemons mean to do with a tunnel.
type plan struct {
	calls       int
	endpoints   int           // how many the calls take turns among, if not only agents::get
	pipelined   bool          // a call does not wait for the one before it
	pause       time.Duration // between calls
	decision    time.Duration // that the acceptor takes, beyond the usual
	padding     [2]int        // by Direction
	content     Content
	ending      ending
	slip        slip
	healthCheck bool
}

// tunnel is one connect, as each party sees it.
type tunnel struct {
	*Connect
	plan
	number      int
	requestedAt time.Duration
	endedAt     time.Duration // when something first moved to end it; 0 until then
	connector   connectorEnd
	relay       relay
	acceptor    acceptorEnd
	planting    *planting
	evidence    evidence
	callWork    []*Work
}

func (t *tunnel) connectWork() *Work { return t.Socket.scopeWork[t.Scope] }

func (w *world) startWorkload() {
	w.after(warmUp, func() {
		for _, c := range w.connectors {
			for range w.Standing {
				a := pick(w.rng, w.acceptors...)
				if w.Vantage.Has(After) && c == w.connectors[0] {
					a = w.acceptors[0] // An outage strikes these two.
				}
				c.connect(a.identity, w.standingPlan())
			}
		}
		w.burst(w.Connects)
	})
	for i := range w.Disruptions {
		w.after(warmUp+w.between(0, w.Duration), func() { w.disrupt(i) })
	}
	if w.Linger > 0 {
		// A capture ends with its last packet, and a wait shows only if there is one.
		w.after(warmUp+w.Duration+w.Linger-10*time.Millisecond, func() {
			if s := w.connectors[len(w.connectors)-1].socket; s != nil {
				s.client.sendWebSocket(pongFrame, "", message{})
			}
		})
	}
}

// burst starts some of the connects that are left, and schedules the next burst.
func (w *world) burst(left int) {
	if left == 0 {
		return
	}
	size := min(left, 1+w.rng.IntN(w.Burst))
	c, daemon := pick(w.rng, w.connectors...), pick(w.rng, w.acceptors...).identity
	for i := range size {
		w.after(w.between(0, time.Duration(size)*50*time.Microsecond), func() {
			if w.chance(w.Mishaps / 5) {
				c.connect(fmt.Sprint("retired-", (left-i)/5), plan{})
			} else {
				c.connect(daemon, w.newPlan())
			}
		})
	}
	due := warmUp + w.Duration/time.Duration(w.Connects)*time.Duration(w.Connects-left+size)
	wait := max(0, due-w.now)
	w.after(w.between(wait/2, wait), func() { w.burst(left - size) })
}

func (w *world) newPlan() plan {
	p := plan{calls: w.Calls, content: w.Content, pipelined: w.chance(0.5), ending: pick(w.rng, connectorHangsUp, connectorHangsUp, acceptorHangsUp)}
	if w.Content == Distinct {
		p.calls = 1 + w.rng.IntN(w.Calls)
		if w.Coalesce && w.chance(0.1) {
			p.padding[w.rng.IntN(2)] = w.rng.IntN(3 * wiretest.MSS)
		}
	}
	if w.chance(w.Mishaps) {
		p.ending = pick(w.rng, connectorQuits, acceptorQuits, declined, leftOpen)
		p.decision = pick(w.rng, 0, w.between(0, 50*time.Millisecond))
	}
	if w.Sloppy > 0 && w.chance(w.Sloppy) {
		p.slip = pick(w.rng, connectorJunk, acceptorJunk, answersEarly, opensAChannel)
	}
	if w.Content == LateDistinct {
		p.pause = w.between(0, w.Duration/4)
	}
	return p
}

func (w *world) standingCalls() int { return cmp.Or(w.StandingCalls, 10) }

func (w *world) standingPlan() plan {
	pause := w.Duration / time.Duration(w.standingCalls())
	return plan{calls: w.standingCalls(), content: w.Content, pipelined: true, pause: w.between(pause/2, pause), ending: leftOpen}
}

// disrupt stops an acceptor or drops a socket. Only the first two strike an acceptor, since three would be flapping.
func (w *world) disrupt(nth int) {
	a := pick(w.rng, w.acceptors...)
	switch how := w.rng.IntN(4); {
	case nth >= 2 || how == 0:
		pick(w.rng, w.connectors...).dropByChance(pick(w.rng, Connector, Provider))
	case how == 1:
		a.dropByChance(pick(w.rng, Acceptor, Provider))
	default:
		a.stop()
	}
}

// frame starts an inner frame, and returns the name that its body mentions.
func (t *tunnel) frame(d Direction, call int, now time.Duration) (*innerFrame, string) {
	f := &innerFrame{tunnel: t, direction: d, call: call, sentAt: now}
	f.unique = t.content == Distinct || t.content == LateDistinct && call == t.calls-1
	name := "agent" + strings.Repeat("-", t.padding[d])
	if f.unique {
		name += "-" + strconv.Itoa(t.number)
	}
	return f, name
}

func (t *tunnel) request(call int, now time.Duration) *innerFrame {
	f, name := t.frame(ToAcceptor, call, now)
	f.index, f.bytes = call, wiretest.Request(uint32(call+1), t.endpoint(call).tag+`{"name":"`+name+`"}`)
	return f
}

// stray returns the message that carries a sloppy daemon's frame, and notes that the daemon may be blamed.
func (t *tunnel) stray(d Direction, bytes string) message {
	t.Sloppy, t.SloppyRule = Acceptor, "unknown-scope"
	if d == ToAcceptor {
		t.Sloppy = Connector
	}
	if bytes == junk {
		t.SloppyRule = "inner-frame-malformed"
	}
	return message{kind: entering, tunnel: t, inner: &innerFrame{bytes: bytes, direction: d}}
}
