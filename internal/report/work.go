package report

import (
	"maps"
	"slices"

	"dvsniff/dissect"
)

// maxSlices bounds the names in each list of a Work.
const maxSlices = 1000

// Work breaks the results down. In a report from the middle of a run, it lacks the work that is still open.
type Work struct {
	Fares
	ByDaemon   Slices `json:"by_daemon"` // connects and calls
	ByEndpoint Slices `json:"by_endpoint"`
	ByCaller   Slices `json:"by_caller"` // by address
}

// Slices divides work by one of its names.
type Slices struct {
	Named []Slice `json:"named"` // by name
	// Others has the work of the names that came after the list was full.
	Others *Fares `json:"others,omitempty"`
}

// Slice is the work of one daemon, endpoint or caller. A name that is not known is empty.
type Slice struct {
	Name string `json:"name"`
	Fares
}

// Fares has a Fare for each kind of work that was asked for.
type Fares struct {
	Connects *Fare `json:"connects,omitempty"`
	Calls    *Fare `json:"calls,omitempty"`
	Requests *Fare `json:"requests,omitempty"`
}

// WorkKinds are the kinds of work, in the order in which reports give them.
var WorkKinds = [...]dissect.WorkKind{dissect.ConnectWork, dissect.CallWork, dissect.RequestWork}

// Each yields the kinds that were asked for.
func (f *Fares) Each(yield func(dissect.WorkKind, *Fare) bool) {
	for i, fare := range [...]*Fare{f.Connects, f.Calls, f.Requests} {
		if fare != nil && !yield(WorkKinds[i], fare) {
			return
		}
	}
}

// Fare says how some work of one kind fared.
type Fare struct {
	Count   uint64               `json:"count"`
	Results dissect.ResultCounts `json:"results"`
	// Failures leaves out ordinary refusals such as not_found, and work that was abandoned within a second.
	Failures uint64            `json:"failures"`
	Reasons  map[string]uint64 `json:"reasons,omitempty"` // of the refusals that have a name
	// Wait is the time to the first frame in reply, of the work that had one.
	Wait *Timing `json:"wait,omitempty"`
}

type fareTally struct {
	results  dissect.ResultCounts
	failures uint64
	reasons  []reasonCount // The names are the endpoint table's, never a peer's, so there are few.
	waits    dissect.Durations
}

type reasonCount struct {
	name  string
	count uint64
}

func (t *fareTally) addReason(name string, count uint64) {
	for i := range t.reasons {
		if t.reasons[i].name == name {
			t.reasons[i].count += count
			return
		}
	}
	t.reasons = append(t.reasons, reasonCount{name, count})
}

func (t *fareTally) fare() *Fare {
	if t.results.Total() == 0 {
		return nil
	}
	f := &Fare{Count: t.results.Total(), Results: t.results, Failures: t.failures, Wait: timingOf(&t.waits)}
	if len(t.reasons) > 0 {
		f.Reasons = map[string]uint64{}
	}
	for _, reason := range t.reasons {
		f.Reasons[reason.name] = reason.count
	}
	return f
}

// sliceTally is in the order of WorkKinds.
type sliceTally [len(WorkKinds)]fareTally

func (s *sliceTally) add(kind int, w *dissect.Work) { s[kind].add(w) }

func (t *fareTally) add(w *dissect.Work) {
	*t.results.Of(w.Result)++
	if w.Failed {
		t.failures++
	}
	if w.Reason != "" {
		t.addReason(w.Reason, 1)
	}
	if w.Answered {
		t.waits.Add(w.Wait)
	}
}

func (s *sliceTally) merge(other *sliceTally) {
	for kind := range s {
		t, o := &s[kind], &other[kind]
		for _, result := range dissect.WorkResults() {
			*t.results.Of(result) += *o.results.Of(result)
		}
		t.failures += o.failures
		for _, reason := range o.reasons {
			t.addReason(reason.name, reason.count)
		}
		t.waits.Merge(&o.waits)
	}
}

func (s *sliceTally) fares() Fares { return Fares{s[0].fare(), s[1].fare(), s[2].fare()} }

// sliceTable keeps work by one name. The zero value is empty.
type sliceTable struct {
	rows   map[string]*sliceTally
	others sliceTally
	// Work comes in runs for one name, so this saves most lookups.
	lastName string
	last     *sliceTally
}

func (t *sliceTable) row(name string) *sliceTally {
	if t.last == nil || name != t.lastName {
		t.lastName, t.last = name, t.find(name)
	}
	return t.last
}

func (t *sliceTable) find(name string) *sliceTally {
	if row := t.rows[name]; row != nil {
		return row
	}
	if len(t.rows) == maxSlices {
		return &t.others
	}
	if t.rows == nil {
		t.rows = map[string]*sliceTally{}
	}
	t.rows[name] = new(sliceTally)
	return t.rows[name]
}

func (t *sliceTable) clone() (c sliceTable) {
	c.others.merge(&t.others)
	for name, row := range t.rows {
		c.find(name).merge(row)
	}
	return c
}

func (t *sliceTable) slices() Slices {
	s := Slices{Named: []Slice{}}
	for _, name := range slices.Sorted(maps.Keys(t.rows)) {
		s.Named = append(s.Named, Slice{name, t.rows[name].fares()})
	}
	if others := t.others.fares(); others != (Fares{}) {
		s.Others = &others
	}
	return s
}

type workTally struct{ daemons, endpoints, callers sliceTable }

func (t *workTally) add(w *dissect.Work) {
	kind := slices.Index(WorkKinds[:], w.Kind)
	if w.Kind != dissect.RequestWork {
		t.daemons.row(w.Daemon).add(kind, w)
	}
	t.endpoints.row(w.Endpoint).add(kind, w)
	t.callers.row(w.Address).add(kind, w)
}

func (t *workTally) clone() workTally {
	return workTally{t.daemons.clone(), t.endpoints.clone(), t.callers.clone()}
}

func (t *workTally) work() Work {
	var all sliceTally
	all.merge(&t.endpoints.others)
	for _, row := range t.endpoints.rows {
		all.merge(row)
	}
	return Work{all.fares(), t.daemons.slices(), t.endpoints.slices(), t.callers.slices()}
}
