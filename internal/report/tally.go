package report

import (
	"maps"

	"dvsniff/codec"
	"dvsniff/dissect"
)

// Run is what the Recorder does not learn from events.
type Run struct {
	Tool    Tool
	Command *Command // nil unless one was run, and has ended
	dissect.Result
	// These two are for a report in the middle of a run: what has not been given as an event yet.
	OpenScopes      []*dissect.Scope
	OpenConnections []*dissect.Connection
}

// tally keeps the exact counts.
type tally struct {
	rules   map[dissect.RuleID]uint64
	quality Quality
	tunnels uint64
	// announced counts the connects that accept scopes were offered.
	announced uint64
	// longestInVain is the longest wait of a connect that got no answer.
	longestInVain dissect.Millis
	builds        map[dissect.Build]uint64
	blamed        map[dissect.Party]bool
	// accusedServers holds the open connections whose server is blamed, and may yet turn out to be a provider.
	accusedServers map[uint64]bool

	whole  figureTally
	window *windowTally // nil without --since and --until
	series seriesTally
	errors errorTally

	violations violationRuns
	comparison *comparisonTally // nil unless two captures are apart; only work changes it, so a clone shares it
}

func newTally(maxDaemons int) tally {
	return tally{
		rules: map[dissect.RuleID]uint64{}, builds: map[dissect.Build]uint64{}, blamed: map[dissect.Party]bool{}, accusedServers: map[uint64]bool{},
		whole: newFigureTally(maxDaemons),
	}
}

func (t *tally) clone() tally {
	return tally{
		rules: maps.Clone(t.rules), quality: t.quality, tunnels: t.tunnels, builds: maps.Clone(t.builds), blamed: maps.Clone(t.blamed), accusedServers: maps.Clone(t.accusedServers),
		announced: t.announced, longestInVain: t.longestInVain, whole: t.whole.clone(), window: t.window.clone(), series: t.series.clone(),
		errors: t.errors.clone(), violations: t.violations.clone(), comparison: t.comparison,
	}
}

func (t *tally) finding(f *dissect.Finding, at dissect.Time) {
	t.rules[f.Rule]++
	if f.Severity != dissect.Violation {
		return
	}
	t.series.at(at).violations++
	t.violations.add(f, at)
	t.window.violation(f, at)
	if party := Blamed(f, nil); party == dissect.Server {
		t.accusedServers[f.Connection] = true
	} else {
		t.blamed[party] = true
	}
}

func (t *tally) scope(s *dissect.Scope, start dissect.Time) {
	if s.Endpoint != codec.EndpointToolsRun {
		t.announced += uint64(len(s.Accepted)) + s.AcceptedOmitted
	}
	t.errors.scope(s)
	if s.Endpoint != codec.EndpointConnect {
		return
	}
	if s.TimeToConnect != nil || s.Relay != nil || len(s.Calls) > 0 || s.CallsOmitted > 0 {
		t.tunnels++
		t.series.tunnel(s, start)
	}
	if Unanswered(s) {
		t.longestInVain = max(t.longestInVain, s.Duration)
	}
	t.whole.connect(s)
	t.series.at(start).connect(s)
	if t.window != nil {
		t.window.at(start).connect(s)
	}
}

func (t *tally) work(w dissect.Work) {
	t.whole.work.add(&w)
	if t.comparison != nil {
		t.comparison.add(&w)
	}
	t.series.at(w.Time).work(&w)
	if t.window != nil {
		t.window.at(w.Time).work.add(&w)
	}
}

func (t *tally) call(c dissect.CallLatency) {
	t.whole.call(c)
	t.series.at(c.Time).calls.Add(c.Latency)
	if t.window != nil {
		t.window.at(c.Time).call(c)
	}
}

func (t *tally) relayed(r dissect.RelayDelay) {
	t.whole.relayed(r)
	t.series.at(r.Time).relays.Add(r.Delay)
	if t.window != nil {
		t.window.at(r.Time).relayed(r)
	}
}

func (t *tally) connection(c *dissect.Connection) {
	quality := &t.quality
	quality.Gaps += c.Gaps
	quality.MissingBytes += c.MissingBytes
	if c.Midstream {
		quality.Midstream++
	}
	t.builds[c.Build]++
	if t.accusedServers[c.ID] {
		delete(t.accusedServers, c.ID)
		t.blamed[Role(dissect.Server, c)] = true
	}
}

func (t *tally) summarise(run *Run) Summary {
	totals := run.Totals
	s := Summary{
		Verdict: run.Verdict, Health: run.Health, Diagnosis: diagnosis(run.Problems), Problems: uint64(len(run.Problems)),
		Tunnels: t.tunnels, Capture: t.quality, Rules: maps.Clone(t.rules), Figures: t.whole.figures(), Series: t.series.series(), Window: t.window.figures(),
		Availability: append([]dissect.Availability{}, run.Availability...), Errors: t.errors.counts(), ErrorsOmitted: t.errors.omitted,
	}
	s.Packets, s.TCPConnections = run.Packets.Packets, run.Packets.Connections
	s.WebSocketConnections, s.WebSocketMessages = totals.WebSockets, totals.WebSocketMessages
	s.DivergeConnections, s.Frames, s.FramesChecked = totals.DivergeConnections, totals.Frames, totals.CheckedFrames
	s.ConnectScopes, s.Relays, s.Results = totals.ConnectScopes, totals.Relays, totals.Results
	s.RelaysCertain, s.RelaysAudited = totals.RelaysCertain, totals.RelaysAudited
	quality := &s.Capture
	quality.Unrecognised, quality.TLSConnections, quality.TLSUndecrypted = totals.Unrecognised, totals.TLSConnections, totals.TLSUndecrypted
	quality.PacketsNotTCP, quality.PacketsFiltered, quality.PacketsUndecoded = run.Packets.NotTCP, run.Packets.Filtered, run.Packets.Undecoded
	for _, input := range run.Inputs {
		quality.KernelDrops += input.KernelDrops
	}
	s.Violations, s.Warnings, s.Notes, s.Ignored = run.Findings.Violations, run.Findings.Warnings, run.Findings.Notes, run.Findings.Ignored
	s.Ignored, s.IgnoredProblems = s.Ignored+totals.IgnoredProblems, totals.IgnoredProblems
	s.Episodes, s.EpisodesOmitted = episodes(run.Problems, t.violations)
	s.Exercised, s.Checks, s.ProblemKinds = exercisedOf(run.Checks), run.Checks, problemKinds(run.Problems)
	s.Comparison = t.comparison.comparison()
	s.Headline, s.VerdictReason = t.headline(&s)
	t.leadWithWindow(&s, run.Problems)
	return s
}

func problemKinds(problems []*dissect.Problem) map[dissect.ProblemKind]uint64 {
	kinds := map[dissect.ProblemKind]uint64{}
	for _, p := range problems {
		kinds[p.Kind]++
	}
	return kinds
}
