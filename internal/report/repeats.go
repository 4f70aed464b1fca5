package report

import (
	"cmp"
	"maps"
	"slices"

	"dvsniff/dissect"
)

// maxRepeatDaemons bounds the daemons that one Repeat names.
const maxRepeatDaemons = 100

// Fault is what the findings of one Repeat have in common.
type Fault struct {
	Rule     dissect.RuleID   `json:"rule"`
	Severity dissect.Severity `json:"severity"`
	Blame    dissect.Party    `json:"blame,omitempty"`
	Mismatch dissect.Mismatch `json:"mismatch,omitempty"`
}

// FaultOf returns what a finding is an instance of.
func FaultOf(f *dissect.Finding) Fault { return Fault{f.Rule, f.Severity, f.Blame, f.Mismatch} }

// Repeat sums up the selected findings of one fault that came more than once, listed or not.
type Repeat struct {
	Fault
	Count uint64 `json:"count"`
	// ByDaemon leaves out findings that name no daemon, and daemons after the first hundred.
	ByDaemon map[string]uint64 `json:"by_daemon"`
	First    dissect.Time      `json:"first,omitempty"`
	Last     dissect.Time      `json:"last,omitempty"`
}

type repeats map[Fault]*Repeat

func (all repeats) add(f *dissect.Finding, at dissect.Time) {
	r := all[FaultOf(f)]
	if r == nil {
		r = &Repeat{Fault: FaultOf(f), ByDaemon: map[string]uint64{}}
		all[r.Fault] = r
	}
	r.Count++
	if f.Daemon != "" && (len(r.ByDaemon) < maxRepeatDaemons || r.ByDaemon[f.Daemon] > 0) {
		r.ByDaemon[f.Daemon]++
	}
	if f.Time != 0 {
		r.First, r.Last = min(cmp.Or(r.First, at), at), max(r.Last, at)
	}
}

func (all repeats) list() []Repeat {
	var list []Repeat
	for _, r := range all {
		if r.Count > 1 {
			list = append(list, *r)
			list[len(list)-1].ByDaemon = maps.Clone(r.ByDaemon)
		}
	}
	slices.SortFunc(list, func(a, b Repeat) int {
		return cmp.Or(compareSeverity(a.Severity, b.Severity), cmp.Compare(a.First, b.First), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Blame, b.Blame), cmp.Compare(a.Mismatch, b.Mismatch))
	})
	return list
}
