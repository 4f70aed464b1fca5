package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"dvsniff/dissect"
)

// maxTimings bounds the rows of latency, and of relay delay. The rest count only towards the overall figure.
const maxTimings = 1000

// Figures says how connects, calls and the relay fared.
type Figures struct {
	Work     Work     `json:"work"`
	Outcomes Outcomes `json:"outcomes"`
	Daemons  []Daemon `json:"daemons"` // by name
	// DaemonsOmitted counts the connects to daemons beyond the list's cap.
	DaemonsOmitted uint64 `json:"daemons_omitted,omitempty"`
	// Unanswered counts the open and cut connects that had been told nothing.
	Unanswered    uint64  `json:"connects_unanswered"`
	TimeToConnect *Timing `json:"time_to_connect,omitempty"`
	// CallLatency is the time from a call to its first frame in reply.
	CallLatency *Timing   `json:"call_latency,omitempty"`
	Latencies   []Latency `json:"call_latencies"` // by daemon, then endpoint
	// RelayDelay is the time that a frame spent in the provider, less any behind a full socket.
	RelayDelay  *Timing `json:"relay_delay,omitempty"`
	RelayDelays []Delay `json:"relay_delays"` // by daemon, then direction
}

// Outcomes counts connect scopes by how they ended.
type Outcomes map[dissect.Outcome]uint64

// Total returns the number of connects.
func (o Outcomes) Total() (n uint64) {
	for _, count := range o {
		n += count
	}
	return n
}

// Daemon sums up the connects to one daemon. The name is empty for those whose request was not read.
type Daemon struct {
	Name          string          `json:"daemon"`
	Attempts      uint64          `json:"attempts"`
	Outcomes      Outcomes        `json:"outcomes"`
	Unanswered    uint64          `json:"unanswered,omitempty"`
	TimeToConnect *dissect.Spread `json:"time_to_connect,omitempty"`
}

// Timing summarises durations, and says how many.
type Timing struct {
	Count uint64 `json:"count"`
	dissect.Spread
}

func timingOf(d *dissect.Durations) *Timing {
	if d.Count() == 0 {
		return nil
	}
	return &Timing{d.Count(), *d.Spread()}
}

// Latency is that of the calls to one endpoint of one daemon. A name that is not known is empty.
type Latency struct {
	Daemon   string `json:"daemon"`
	Endpoint string `json:"endpoint"`
	Timing
}

// Delay is that of the frames relayed one way in one daemon's tunnels.
type Delay struct {
	Daemon string        `json:"daemon"`
	To     dissect.Party `json:"to"`
	Timing
}

type figureTally struct {
	daemons       map[string]*connectTally
	otherDaemons  connectTally
	maxDaemons    int
	calls, relays timingTable
	work          workTally
}

func newFigureTally(maxDaemons int) figureTally {
	return figureTally{daemons: map[string]*connectTally{}, maxDaemons: maxDaemons}
}

func (t *figureTally) clone() figureTally {
	c := figureTally{daemons: make(map[string]*connectTally, len(t.daemons)), maxDaemons: t.maxDaemons, calls: t.calls.clone(), relays: t.relays.clone()}
	c.work = t.work.clone()
	c.otherDaemons.merge(&t.otherDaemons)
	for name, d := range t.daemons {
		c.daemons[name] = new(connectTally)
		c.daemons[name].merge(d)
	}
	return c
}

func (t *figureTally) connect(s *dissect.Scope) {
	d := t.daemons[s.Daemon]
	switch {
	case d != nil:
	case len(t.daemons) < t.maxDaemons:
		d = new(connectTally)
		t.daemons[s.Daemon] = d
	default:
		d = &t.otherDaemons
	}
	d.add(s, s.TimeToConnect)
}

func (t *figureTally) call(c dissect.CallLatency) {
	t.calls.add(timingKey{c.Daemon, c.Endpoint}, c.Latency)
}

func (t *figureTally) relayed(r dissect.RelayDelay) {
	t.relays.add(timingKey{r.Daemon, string(r.To)}, r.Delay)
}

func (t *figureTally) figures() Figures {
	f := Figures{Work: t.work.work(), Daemons: []Daemon{}, DaemonsOmitted: t.otherDaemons.outcomes().Total(), Latencies: []Latency{}, RelayDelays: []Delay{}}
	var all connectTally
	all.merge(&t.otherDaemons)
	for _, name := range slices.Sorted(maps.Keys(t.daemons)) {
		d := t.daemons[name]
		outcomes := d.outcomes()
		f.Daemons = append(f.Daemons, Daemon{name, outcomes.Total(), outcomes, d.unanswered, d.waits.Spread()})
		all.merge(d)
	}
	f.Outcomes, f.Unanswered, f.TimeToConnect = all.outcomes(), all.unanswered, timingOf(&all.waits)
	f.CallLatency = t.calls.summarise(func(key timingKey, timing Timing) {
		f.Latencies = append(f.Latencies, Latency{key.daemon, key.detail, timing})
	})
	f.RelayDelay = t.relays.summarise(func(key timingKey, timing Timing) {
		f.RelayDelays = append(f.RelayDelays, Delay{key.daemon, dissect.Party(key.detail), timing})
	})
	return f
}

// ScopeOutcomes are the ways in which a scope can end.
var ScopeOutcomes = [...]dissect.Outcome{dissect.Closed, dissect.Refused, dissect.Unserved, dissect.Cut, dissect.Open, dissect.Unknown}

// connectTally counts some connects.
type connectTally struct {
	byOutcome  [len(ScopeOutcomes)]uint64
	unanswered uint64
	waits      dissect.Durations
}

func (t *connectTally) add(s *dissect.Scope, wait *dissect.Millis) {
	t.byOutcome[slices.Index(ScopeOutcomes[:], s.Outcome)]++
	if Unanswered(s) {
		t.unanswered++
	}
	if wait != nil {
		t.waits.Add(wait.Duration())
	}
}

func (t *connectTally) merge(other *connectTally) {
	for i, n := range other.byOutcome {
		t.byOutcome[i] += n
	}
	t.unanswered += other.unanswered
	t.waits.Merge(&other.waits)
}

func (t *connectTally) outcomes() Outcomes {
	outcomes := Outcomes{}
	for i, n := range t.byOutcome {
		if n > 0 {
			outcomes[ScopeOutcomes[i]] = n
		}
	}
	return outcomes
}

type timingKey struct{ daemon, detail string }

// timingTable keeps durations by daemon and one detail. The zero value is empty.
type timingTable struct {
	rows   map[timingKey]*dissect.Durations
	others dissect.Durations
	// Frames come in runs for one row, so this saves most lookups.
	lastKey timingKey
	last    *dissect.Durations
}

func (t *timingTable) add(key timingKey, d time.Duration) {
	if t.last == nil || key != t.lastKey {
		t.lastKey, t.last = key, t.row(key)
	}
	t.last.Add(d)
}

func (t *timingTable) row(key timingKey) *dissect.Durations {
	if row := t.rows[key]; row != nil {
		return row
	}
	if len(t.rows) == maxTimings {
		return &t.others
	}
	if t.rows == nil {
		t.rows = map[timingKey]*dissect.Durations{}
	}
	t.rows[key] = new(dissect.Durations)
	return t.rows[key]
}

func (t *timingTable) clone() (c timingTable) {
	c.others.Merge(&t.others)
	for key, row := range t.rows {
		c.row(key).Merge(row)
	}
	return c
}

// summarise gives each row in order, and returns the figure for all of them.
func (t *timingTable) summarise(each func(timingKey, Timing)) *Timing {
	var all dissect.Durations
	all.Merge(&t.others)
	for _, key := range slices.SortedFunc(maps.Keys(t.rows), func(a, b timingKey) int {
		return cmp.Or(cmp.Compare(a.daemon, b.daemon), cmp.Compare(a.detail, b.detail))
	}) {
		each(key, *timingOf(t.rows[key]))
		all.Merge(t.rows[key])
	}
	return timingOf(&all)
}
