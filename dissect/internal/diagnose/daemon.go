package diagnose

import (
	"maps"
	"slices"
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

const (
	maxDaemons = 10_000
	maxOutages = 32
	// flaps is how many returns within the memory make an acceptor flapping.
	flaps = 3
)

// Daemon is one identity that accepts, or is asked for.
type Daemon struct {
	name      string
	acceptors []*Acceptor // open now; one for each provider
	last      *Acceptor   // the latest to end
	pending   linked.List[End]
	resting   linked.Link[Daemon]

	credential        uint64
	connects, refused uint64
	returns           uint64
	down              time.Duration
	outages           []Outage // the latest
	outageCount       uint64
	run               run
	missed            []*instance // the latest runs that nothing has explained
	flapping, held    *instance
	problems          []*entry // those that bear its name
}

// Outage is a stretch without an accept scope.
type Outage struct {
	From  reassembly.Position
	Until int64 // 0 while it lasts

	socket *Socket // only of the latest few
}

// Name returns the identity, or "" for nil.
func (d *Daemon) Name() string {
	if d == nil {
		return ""
	}
	return d.name
}

func (e *Engine) daemon(name string) *Daemon {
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
		old.last, old.outages, old.run, old.missed = nil, nil, run{}, nil
	}
	d = &Daemon{name: name}
	e.daemons[name] = d
	return d
}

func (e *Engine) rest(d *Daemon) {
	if len(d.acceptors) == 0 && d.pending.Len() == 0 && !d.resting.Listed() && e.daemons[d.name] == d {
		e.idle.Push(&d.resting, d)
	}
}

// cameUp records that a daemon accepts again, and finds flapping.
func (e *Engine) cameUp(d *Daemon, a *Acceptor) {
	d.resting.Leave()
	d.acceptors = append(d.acceptors, a)
	if d.held != nil {
		e.conclude(d.held, a.opened.Time)
		d.held = nil
	}
	if len(d.outages) == 0 || d.outages[len(d.outages)-1].Until != 0 {
		return
	}
	outage := &d.outages[len(d.outages)-1]
	outage.Until = max(a.opened.Time, outage.From.Time)
	away := time.Duration(outage.Until - outage.From.Time)
	d.down += away
	d.returns++
	e.findFlapping(d, away)
}

func (e *Engine) findFlapping(d *Daemon, away time.Duration) {
	latest := d.outages[len(d.outages)-1]
	count := uint64(flaps)
	if d.flapping != nil && d.flapping.ended == 0 {
		count, away = d.flapping.weight+1, max(away, d.flapping.worst)
	} else {
		if len(d.outages) < flaps || latest.Until-d.outages[len(d.outages)-flaps].From.Time > memory {
			return
		}
		recent := d.outages[len(d.outages)-flaps:]
		d.flapping = &instance{
			verdict: verdict{kind: AcceptorFlapping, party: AcceptorParty, daemon: d, cause: e.downfall(recent)},
			at:      recent[0].From, since: recent[0].From.Time, socket: recent[0].socket, peer: latest.socket,
		}
		for _, o := range recent {
			away = max(away, time.Duration(o.Until-o.From.Time))
		}
	}
	d.flapping.worst = away
	e.repeat(d.flapping, count, latest.Until, Facts{Party: d.last.endedBy})
	for _, in := range d.missed {
		if in.latest >= d.flapping.since {
			e.reassign(in, d.flapping.entry)
		}
	}
	d.missed = nil
}

// downfall returns the problem that explains most of a daemon's outages, if there is one.
func (e *Engine) downfall(outages []Outage) *entry {
	var cause *entry
	explained := 0
	for _, o := range outages {
		why := o.socket.fate
		if l := e.listeners[o.socket.Listener()]; l != nil && l.failedSince(o.From.Time) != nil {
			why = l.failedSince(o.From.Time)
		}
		if why != nil {
			cause = why
			explained++
		}
	}
	if explained <= len(outages)/2 {
		return nil
	}
	return cause
}

func (e *Engine) wentDown(d *Daemon, a *Acceptor) {
	d.acceptors = slices.DeleteFunc(d.acceptors, func(open *Acceptor) bool { return open == a })
	d.last = a
	if len(d.acceptors) > 0 {
		return
	}
	if len(d.outages) == maxOutages {
		d.outages = slices.Delete(d.outages, 0, 1)
	}
	d.outages = append(d.outages, Outage{From: a.ended, socket: a.socket})
	if old := len(d.outages) - flaps - 1; old >= 0 {
		d.outages[old].socket = nil
	}
	d.outageCount++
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

// Now returns the time.
func (e *Engine) Now() int64 { return e.now }

// Unnamed returns how many accept scopes are open under a name that is not known.
func (e *Engine) Unnamed() int { return e.unnamed.Len() }

// Daemons returns every daemon's status, by name.
func (e *Engine) Daemons() []Status {
	all := make([]Status, 0, len(e.daemons))
	for _, name := range slices.Sorted(maps.Keys(e.daemons)) {
		d := e.daemons[name]
		s := Status{
			Name: name, Up: len(d.acceptors) > 0, Pending: d.pending.Len(), Connects: d.connects, Refused: d.refused,
			Returns: d.returns, Away: d.down, Outages: d.outages, OutageCount: d.outageCount,
		}
		if n := len(d.outages); n > 0 && d.outages[n-1].Until == 0 {
			s.Down = true
			s.Away += time.Duration(max(0, e.now-d.outages[n-1].From.Time))
		}
		if oldest := d.pending.First(); oldest != nil {
			s.OldestWait = time.Duration(max(0, e.now-oldest.Asked.Time))
		}
		all = append(all, s)
	}
	return all
}
