package diagnose

import (
	"maps"
	"slices"
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

const (
	// maxDaemons bounds the names that peers can invent. The oldest that neither accepts nor is waited for is forgotten.
	maxDaemons = 10_000
	// maxOutages is how many of a daemon's latest outages are kept.
	maxOutages = 32
)

// daemon is one identity that accepts, or is asked for.
type daemon struct {
	name      string
	acceptors linked.List[acceptor] // open now; one for each provider
	last      *acceptor             // the latest to end
	pending   linked.List[end]
	resting   linked.Link[daemon]

	credential        uint64
	connects, refused uint64
	returns           uint64
	down              time.Duration
	outages           []Outage // the latest
	outageCount       uint64
	absence           *absence
	missedEarly       *miss // the latest while it seemed to be accepting
	flapping          *flapping
	held              *symptom
	problems          []*problem // those that bear its name
}

// Outage is a stretch without an accept scope.
type Outage struct {
	From  reassembly.Position
	Until int64 // 0 while it lasts

	endedBy Party
	// These two are only of the latest few. The scopes are the accept scope, and the first connects that were refused.
	socket *Socket
	scopes []VictimScope
}

// ender returns who ended the accept scope of one of the latest outages.
func (o *Outage) ender() Party {
	if o.socket.manner.Means == ByForgedReset {
		return Network
	}
	return o.endedBy
}

func (o *Outage) length() time.Duration { return time.Duration(o.Until - o.From.Time) }

// Name returns the identity, or "" for nil.
func (d *daemon) Name() string {
	if d == nil {
		return ""
	}
	return d.name
}

func (e *Engine) daemon(name string) *daemon {
	d := e.daemons[name]
	if d != nil {
		return d
	}
	for old := e.idle.First(); old != nil && len(e.daemons) >= maxDaemons; old = e.idle.First() {
		old.resting.Leave()
		delete(e.daemons, old.name)
		if e.credentials[old.credential] == old {
			delete(e.credentials, old.credential)
		}
		// Sockets may still name it, and must not keep other sockets alive through it.
		old.last, old.outages, old.missedEarly = nil, nil, nil
	}
	d = &daemon{name: name}
	e.daemons[name] = d
	return d
}

func (e *Engine) rest(d *daemon) {
	if d.acceptors.Len() == 0 && d.pending.Len() == 0 && !d.resting.Listed() && e.daemons[d.name] == d {
		e.idle.Push(&d.resting, d)
	}
}

// forgetUnseen loses sight of a daemon's accept scopes whose files had ended well before a time. They may have ended too.
func (e *Engine) forgetUnseen(d *daemon, time int64) {
	for a := d.acceptors.First(); a != nil && e.Horizon(a.socket) < time-e.stall; a = d.acceptors.First() {
		e.loseSight(a)
	}
}

// cameUp records that a daemon accepts.
func (e *Engine) cameUp(d *daemon, a *acceptor) {
	d.resting.Leave()
	d.acceptors.Push(&a.link, a)
	e.conclude(d.held, a.opened.Time)
	e.endAbsence(d, a.opened.Time)
	e.endIdleCuts(a.opened.Time, func(cut *symptom) bool { return cut.socket.identity() == d.name })
	if len(d.outages) == 0 || d.outages[len(d.outages)-1].Until != 0 {
		return
	}
	outage := &d.outages[len(d.outages)-1]
	outage.Until = max(a.opened.Time, outage.From.Time)
	d.down += outage.length()
	d.returns++
	e.countReturn(d)
}

func (e *Engine) wentDown(d *daemon, a *acceptor) {
	d.last = a
	if e.forgetUnseen(d, a.Ended.Time); d.acceptors.Len() > 0 {
		return
	}
	if len(d.outages) == maxOutages {
		d.outages = slices.Delete(d.outages, 0, 1)
	}
	d.outages = append(d.outages, Outage{From: a.Ended, endedBy: a.endedBy, socket: a.socket, scopes: []VictimScope{a.victimScope()}})
	if old := len(d.outages) - flaps - 1; old >= 0 {
		d.outages[old].socket, d.outages[old].scopes = nil, nil
	}
	d.outageCount++
	e.countEarlyMiss(d)
	e.rest(d)
}

// Status is what is known of a daemon at one moment.
type Status struct {
	Name string
	// Neither is set if no accept scope is known to be its own, or if its end was not seen.
	Up, Down          bool
	Pending           int
	OldestWait        time.Duration
	Connects, Refused uint64
	Returns           uint64
	Away              time.Duration // in all
	Outages           []Outage      // the latest; good until the Engine's next call
	OutageCount       uint64
}

// Unnamed returns how many accept scopes are open under a name that is not known.
func (e *Engine) Unnamed() int { return e.unnamed.Len() }

// UnnamedDown returns how many of those have ended, less the accept scopes that have shown since and may be their return.
func (e *Engine) UnnamedDown() int { return e.unnamedDown }

// Daemons returns every daemon's status, by name.
func (e *Engine) Daemons() []Status {
	all := make([]Status, 0, len(e.daemons))
	for _, name := range slices.Sorted(maps.Keys(e.daemons)) {
		d := e.daemons[name]
		s := Status{
			Name: name, Up: d.acceptors.Len() > 0, Connects: d.connects, Refused: d.refused,
			Returns: d.returns, Away: d.down, Outages: d.outages, OutageCount: d.outageCount,
		}
		if n := len(d.outages); n > 0 && d.outages[n-1].Until == 0 {
			s.Down = true
			s.Away += time.Duration(max(0, e.now()-d.outages[n-1].From.Time))
		}
		for connect := range d.pending.Oldest {
			// One whose answer may be in missing bytes is not known to wait.
			if !connect.socket.lostSince(connect.Asked.Time+1, true) {
				s.Pending++
				s.OldestWait = max(s.OldestWait, time.Duration(e.now()-connect.Asked.Time))
			}
		}
		all = append(all, s)
	}
	return all
}
