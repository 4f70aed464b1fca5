package diagnose

import (
	"slices"
	"time"
)

const (
	// flaps is how many returns within the historyWindow make an acceptor flapping.
	flaps = 3
	// together is how close the ends of two daemons' accept scopes are when one event ends both.
	together = int64(time.Second)
)

// flapping is a daemon's series of returns.
type flapping struct {
	symptom
	ends map[Party]uint64 // by who ended the accept scope
}

// countReturn takes a daemon's latest outage, which has just ended.
func (e *Engine) countReturn(d *daemon) {
	recent := d.outages[max(0, len(d.outages)-flaps):]
	latest := recent[len(recent)-1]
	switch {
	case d.flapping != nil && d.flapping.goesOn():
		recent = recent[len(recent)-1:]
	case len(recent) < flaps || latest.Until-recent[0].From.Time > historyWindow:
		return
	default:
		first := recent[0]
		d.flapping = &flapping{ends: map[Party]uint64{}}
		d.flapping.reading = reading{
			kind: AcceptorFlapping, daemon: d, at: first.From, since: first.From.Time, socket: first.socket, peer: latest.socket,
		}
	}
	s := d.flapping
	for _, o := range recent {
		e.countEvent(&s.symptom, o.From.Time, o.Until)
		for _, v := range o.scopes {
			e.addVictimScope(&s.symptom, v)
		}
		s.worst = max(s.worst, o.length())
		ender := o.ender()
		if s.ends[ender]++; s.ends[ender] >= s.ends[s.party] {
			s.party = ender
		}
	}
	s.latest, s.facts.Owed = latest.Until, s.ends[s.party]
	e.review(&s.symptom)
	if cuts := latest.socket.cutIn; cuts != nil {
		e.review(&cuts.symptom)
	}
}

// withAnotherDaemon finds that the provider drops another daemon at the same moments, so that the two are one problem.
func withAnotherDaemon(e *Engine, victim *symptom, kinds []Kind) *symptom {
	for _, p := range e.all[max(0, len(e.all)-maxScan):] {
		if p.party != Provider || !slices.Contains(kinds, p.kind) {
			continue
		}
		if s := p.tallies[roots].current(); s.counts() && s.daemon != victim.daemon && s.daemon.leftWith(victim.daemon) {
			return s
		}
	}
	return nil
}

// leftWith reports whether most of another daemon's latest outages began with one of this daemon's.
func (d *daemon) leftWith(other *daemon) bool {
	shared := 0
	for _, o := range other.outages[max(0, len(other.outages)-flaps):] {
		if slices.ContainsFunc(d.outages, func(own Outage) bool {
			return own.endedBy == Provider && max(own.From.Time-o.From.Time, o.From.Time-own.From.Time) <= together
		}) {
			shared++
		}
	}
	return shared > flaps/2
}
