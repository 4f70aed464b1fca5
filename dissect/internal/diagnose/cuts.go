package diagnose

import (
	"net/netip"
	"slices"
)

const (
	// leastCuts is how many of one host's sockets must be cut within the historyWindow.
	leastCuts = 3
	// maxCutHosts bounds the hosts whose cut sockets are remembered.
	maxCutHosts = 1024
	// maxManners bounds the ways of ending that are counted for one host.
	maxManners = 8
)

// Cuts is how many sockets were ended in one manner.
type Cuts struct {
	Manner
	Count uint64
	// Smallest is the size of the least message that one of them was being sent, or had last been sent.
	Smallest int64
}

// merge adds up cuts of one manner, and otherwise returns the commoner.
func (c Cuts) merge(other Cuts) Cuts {
	switch {
	case c.Manner == other.Manner:
		return Cuts{c.Manner, c.Count + other.Count, min(c.Smallest, other.Smallest)}
	case c.Count > other.Count:
		return c
	}
	return other
}

// cutSeries is the detector of one host's sockets that ended abruptly.
type cutSeries struct {
	symptom
	host    netip.Addr
	early   []cut // until there are enough
	manners []Cuts
}

// cut is one of those sockets.
type cut struct {
	socket *Socket
	end    Ending
}

// isCut reports whether a socket that ended so counts towards sockets-cut.
func isCut(m Manner, end *Ending) bool {
	switch m.Means {
	case ByCloseFrame:
		return m.Code.IsError()
	case ByFIN:
		return m.Prelude == LargeMessage
	}
	return end.Farewell == NoFarewell || m.Prelude == LargeMessage
}

// countCut adds a socket to the series of its host.
func (e *Engine) countCut(s *Socket, end *Ending) {
	host := end.Host
	if !host.IsValid() {
		host = s.daemonHost()
	}
	series := e.cuts[host]
	if series == nil || series.until != 0 {
		if len(e.cuts) >= maxCutHosts {
			clear(e.cuts)
		}
		series = &cutSeries{host: host}
		series.engine, series.detector, e.cuts[host] = e, series, series
	}
	if e.lastResets = append(e.lastResets, s); len(e.lastResets) > maxScan {
		e.lastResets = slices.Delete(e.lastResets, 0, 1)
	}
	series.early = slices.DeleteFunc(series.early, func(c cut) bool { return end.At.Time-c.end.At.Time > historyWindow })
	if series.early = append(series.early, cut{s, *end}); series.events == 0 {
		if len(series.early) < leastCuts {
			return
		}
		first := &series.early[0]
		series.reading = reading{kind: SocketsCut, at: first.end.At, since: first.end.At.Time, socket: first.socket}
	}
	for _, c := range series.early {
		c.socket.cutIn = series
		e.countEvent(&series.symptom, c.end.At.Time, c.end.At.Time)
		e.addVictimScope(&series.symptom, VictimScope{Socket: c.socket.ID, AllCut: true})
		series.count(Cuts{c.socket.manner, 1, c.end.Sides[c.end.ender().Peer()].Size})
	}
	series.early, series.latest = nil, max(series.latest, end.At.Time)
	e.review(&series.symptom)
}

func (s *cutSeries) count(c Cuts) {
	if i := s.indexOf(c.Manner); i >= 0 {
		s.manners[i] = s.manners[i].merge(c)
	} else if len(s.manners) < maxManners {
		s.manners = append(s.manners, c)
	}
}

func (s *cutSeries) indexOf(m Manner) int {
	return slices.IndexFunc(s.manners, func(c Cuts) bool { return c.Manner == m })
}

// ResetForged takes back the blame for a socket's reset, since the end that it named has gone on talking.
func (e *Engine) ResetForged(id uint64) {
	i := slices.IndexFunc(e.lastResets, func(s *Socket) bool { return s.ID == id })
	if i < 0 || e.lastResets[i].manner.Means != ByReset {
		return
	}
	s := e.lastResets[i]
	was := s.manner
	s.manner.Means, s.manner.Prelude = ByForgedReset, NoPrelude
	if series := s.cutIn; series != nil {
		if i := series.indexOf(was); i >= 0 {
			series.manners[i].Count--
		}
		series.count(Cuts{Manner: s.manner, Count: 1})
		e.review(&series.symptom)
	}
}

// read gives the series to whoever ended most of its sockets in one manner.
func (s *cutSeries) read() reading {
	r := s.reading
	r.facts = Facts{DaemonAt: s.host}
	for _, c := range s.manners {
		r.facts.Cuts = r.facts.Cuts.merge(c)
	}
	r.party, r.sameAs = r.facts.Cuts.debtor(), nil
	if a := r.socket.acceptor; r.facts.Cuts.isCrash() && a != nil && a.daemon != nil {
		if f := a.daemon.flapping; f != nil && f.party == Acceptor && f.latest >= r.since {
			r.sameAs = &f.symptom
		}
	}
	return r
}

func (s *cutSeries) describe() *Detail { return nil }
func (s *cutSeries) retired()          {}

// cutBy returns the series that a socket's end is part of, or nil. An acceptor's crashes are told as its flapping.
func (s *Socket) cutBy() *symptom {
	if s.cutIn == nil || s.manner.isCrash() {
		return nil
	}
	return &s.cutIn.symptom
}

// afterItsResets finds that the listener was gone after the provider's side had reset some sockets: it had crashed.
func afterItsResets(e *Engine, victim *symptom, kinds []Kind) *symptom {
	found := e.listeners[victim.socket.Listener()].failedSince(victim.since)
	if victim.facts.Cuts.Means != ByReset || found == nil || found.since > victim.latest+2*e.stall || !slices.Contains(kinds, found.kind) {
		return nil
	}
	return found
}
