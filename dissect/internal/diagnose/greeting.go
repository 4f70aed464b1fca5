package diagnose

import (
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

// greeting is a socket's ClientHello or upgrade request, while it has no answer.
type greeting struct {
	way    Way
	at     reassembly.Position
	link   linked.Link[Socket] // until it is overdue
	outage *dialOutage         // from then on
}

// Greeted notes the ClientHello or the upgrade request of a socket whose dial was captured. The way is how it may fail.
func (e *Engine) Greeted(s *Socket, site model.Site, way Way, at reassembly.Position) {
	e.StopWaiting(s)
	s.Site, s.greeting = site, greeting{way: way, at: at}
	e.greetings.Push(&s.greeting.link, s)
	e.pass(s.dial(way, at), hearing)
}

// StopWaiting says that a greeting has its answer, or that TCP is to blame for the lack of one.
func (e *Engine) StopWaiting(s *Socket) {
	g := &s.greeting
	g.link.Leave()
	if o := g.outage; o != nil {
		e.reviewDials(o)
		o.waiting--
		g.outage = nil
	}
}

// AnswerMissed says that the capture lacks bytes from the listener, so that a greeting may have had its answer.
func (e *Engine) AnswerMissed(s *Socket) {
	if o := s.greeting.outage; o != nil {
		o.dials--
		o.failures.ByWay[s.greeting.way].Count--
	}
	e.StopWaiting(s)
}

// Admitted notes that a socket got through its opening.
func (e *Engine) Admitted(s *Socket, at reassembly.Position) {
	e.StopWaiting(s)
	e.pass(s.dial(s.greeting.way, at), beingAdmitted)
}

// Refused notes that a socket's upgrade or TLS handshake was.
func (e *Engine) Refused(s *Socket, way Way, reply Reply, at reassembly.Position) {
	e.StopWaiting(s)
	if way != BadGateway {
		e.pass(s.dial(way, at), beingServed)
	}
	dial := s.dial(way, at)
	dial.Reply = reply
	e.DialFailed(dial)
}

func (s *Socket) dial(way Way, at reassembly.Position) Dial {
	return Dial{
		ID: s.ID, Dialer: s.Endpoints[reassembly.First], Listener: s.Endpoints[reassembly.Second], Site: s.Site, Way: way,
		Since: s.greeting.at, At: at,
	}
}

// ageGreetings takes those that have waited for the stall time for failed dials.
func (e *Engine) ageGreetings() {
	for s := e.greetings.First(); s != nil && e.now()-s.greeting.at.Time >= e.stall+e.margin; s = e.greetings.First() {
		g := &s.greeting
		g.link.Leave()
		if !e.silenceShows(s, g.at.Time+e.stall) {
			continue
		}
		if g.outage = e.addFailure(s.dial(g.way, g.at)); g.outage != nil {
			g.outage.last = max(g.outage.last, g.at.Time+e.stall)
			g.outage.waiting++
			e.reviewDials(g.outage)
		}
	}
}

// endGreeting counts a dialer that gave up before the stall time, unless it hardly waited, as a health check does.
func (e *Engine) endGreeting(s *Socket, end Ending) {
	g := &s.greeting
	gaveUp := end.By == reassembly.First && (end.Cause == reassembly.Closed || end.Cause == reassembly.Reset)
	if g.link.Listed() && gaveUp && end.At.Time-g.at.Time >= e.stall/10 && e.silenceShows(s, end.At.Time) {
		e.DialFailed(s.dial(g.way, end.At))
	}
	e.StopWaiting(s)
}

// atItsListener finds that the victim's socket was never taken from its listener's queue.
func atItsListener(e *Engine, victim *symptom, _ []Kind) *symptom {
	s := victim.socket
	if l := e.listeners[s.Listener()]; l != nil && s.Wire != nil && s.lastFrom[s.Dialer.Peer()] == 0 {
		for _, found := range l.earlier {
			if found.counts() && found.facts.Dials.ByWay[Untaken].Count > 0 && e.coincides(found, victim) {
				return found
			}
		}
	}
	return nil
}
