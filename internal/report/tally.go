package report

import (
	"fmt"
	"maps"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

// Run is what the Recorder does not learn from events.
type Run struct {
	Tool Tool
	dissect.Result
	// These two are for a report in the middle of a run: what has not been given as an event yet.
	OpenScopes      []*dissect.Scope
	OpenConnections []*dissect.Connection
}

// tally keeps the exact counts.
type tally struct {
	summary    Summary
	blamed     map[dissect.Party]bool
	builds     map[dissect.Build]uint64
	daemons    map[string]*daemonTally
	maxDaemons int
}

type daemonTally struct {
	Daemon
	times dissect.Durations
}

func newTally(maxDaemons int) tally {
	return tally{
		summary: Summary{Rules: map[dissect.RuleID]uint64{}, Outcomes: Outcomes{}, Daemons: []Daemon{}},
		blamed:  map[dissect.Party]bool{}, builds: map[dissect.Build]uint64{}, daemons: map[string]*daemonTally{}, maxDaemons: maxDaemons,
	}
}

func (t *tally) clone() tally {
	c := *t
	c.summary.Rules, c.summary.Outcomes = maps.Clone(t.summary.Rules), maps.Clone(t.summary.Outcomes)
	c.blamed, c.builds, c.daemons = maps.Clone(t.blamed), maps.Clone(t.builds), make(map[string]*daemonTally, len(t.daemons))
	for name, d := range t.daemons {
		twin := &daemonTally{Daemon: d.Daemon}
		twin.Outcomes = maps.Clone(d.Outcomes)
		twin.times.Merge(&d.times)
		c.daemons[name] = twin
	}
	return c
}

func (t *tally) finding(f *dissect.Finding) {
	t.summary.Rules[f.Rule]++
	if f.Severity == dissect.Violation {
		t.blamed[f.Blame] = true
	}
}

func (t *tally) scope(s *dissect.Scope) {
	if s.Endpoint != codec.EndpointConnect {
		return
	}
	t.summary.Outcomes[s.Outcome]++
	d := t.daemons[s.Daemon]
	if d == nil {
		if len(t.daemons) >= t.maxDaemons {
			t.summary.DaemonsOmitted++
			return
		}
		d = &daemonTally{Daemon: Daemon{Name: s.Daemon, Outcomes: Outcomes{}}}
		t.daemons[s.Daemon] = d
	}
	d.Attempts++
	d.Outcomes[s.Outcome]++
	if s.TimeToConnect != nil {
		d.times.Add(s.TimeToConnect.Duration())
	}
}

func (t *tally) connection(c *dissect.Connection) {
	quality := &t.summary.Capture
	quality.Gaps += c.Gaps
	quality.MissingBytes += c.MissingBytes
	if c.Midstream {
		quality.Midstream++
	}
	t.builds[c.Build]++
}

func (t *tally) summarise(run *Run) Summary {
	s, totals := t.summary, run.Totals
	s.Packets, s.TCPConnections = run.Packets.Packets, run.Packets.Connections
	s.WebSocketConnections, s.WebSocketMessages = totals.WebSockets, totals.WebSocketMessages
	s.DivergeConnections, s.Frames, s.FramesChecked = totals.DivergeConnections, totals.Frames, totals.CheckedFrames
	s.ConnectScopes, s.Relays = totals.ConnectScopes, totals.Relays
	quality := &s.Capture
	quality.Unrecognised, quality.TLSConnections = totals.Unrecognised, totals.TLSConnections
	quality.PacketsNotTCP, quality.PacketsFiltered, quality.PacketsUndecoded = run.Packets.NotTCP, run.Packets.Filtered, run.Packets.Undecoded
	for _, input := range run.Inputs {
		quality.KernelDrops += input.KernelDrops
	}
	for _, name := range slices.Sorted(maps.Keys(t.daemons)) {
		d := t.daemons[name]
		d.TimeToConnect = d.times.Spread()
		s.Daemons = append(s.Daemons, d.Daemon)
	}
	s.Violations, s.Warnings, s.Notes, s.Ignored = run.Findings.Violations, run.Findings.Warnings, run.Findings.Notes, run.Findings.Ignored
	s.Verdict = run.Verdict
	s.Headline = t.headline(&s)
	return s
}

func (t *tally) headline(s *Summary) string {
	extent := words.Count(s.ConnectScopes, "connect") + " on " + words.Count(s.DivergeConnections, "connection")
	switch s.Verdict {
	case dissect.Violations:
		var parties []string
		for _, party := range slices.Sorted(maps.Keys(t.blamed)) {
			parties = append(parties, "the "+string(party))
		}
		return fmt.Sprintf("%s by %s, in a capture with %s.", words.Count(s.Violations, "violation"), words.List(parties), extent)
	case dissect.Unchecked:
		return "No Diverge frame could be checked. " + t.whatWasThere(s)
	case dissect.Partial:
		return fmt.Sprintf("No violation in %s, but not everything could be read.", extent)
	}
	return fmt.Sprintf("No violation in %s.", extent)
}

func (t *tally) whatWasThere(s *Summary) string {
	if s.Packets == 0 {
		return "The capture has no packets."
	}
	var undecoded uint64
	for _, n := range s.Capture.PacketsUndecoded {
		undecoded += n
	}
	var found []string
	for _, kind := range []struct {
		n               uint64
		noun, qualifier string
	}{
		{s.TCPConnections, "TCP connection", ""},
		{t.builds[dissect.Sealed], "sealed Diverge connection", ""},
		{t.builds[dissect.Later], "connection", " of a later Diverge build"},
		{s.WebSocketConnections - s.DivergeConnections, "WebSocket", " with no sign of Diverge"},
		{s.Capture.TLSConnections, "TLS connection", ""},
		{s.Capture.Unrecognised, "connection", " that began before the capture and showed no Diverge frame"},
		{s.Capture.PacketsNotTCP, "packet", " of other protocols than TCP"},
		{s.Capture.PacketsFiltered, "packet", " left out by --port or --host"},
		{undecoded, "packet", " that could not be decoded"},
	} {
		if kind.n > 0 {
			found = append(found, words.Count(kind.n, kind.noun)+kind.qualifier)
		}
	}
	if len(found) == 0 {
		return fmt.Sprintf("The capture has %s.", words.Count(s.Packets, "packet"))
	}
	return fmt.Sprintf("The capture has %s, with %s.", words.Count(s.Packets, "packet"), words.List(found))
}
