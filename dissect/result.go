package dissect

import (
	"slices"

	"dvsniff/reassembly"
)

// Verdict is the result of a run in one word.
type Verdict string

// The verdicts.
const (
	Clean      Verdict = "clean"      // all Diverge traffic was read, and none of it is a violation
	Partial    Verdict = "partial"    // no violation in what was read, but something was not
	Violations Verdict = "violations" // at least one
	Unchecked  Verdict = "unchecked"  // no Diverge frame could be checked
)

// Result sums up a run.
type Result struct {
	Verdict  Verdict
	Findings FindingCounts
	Totals   Totals
	Packets  reassembly.Stats
	Inputs   []Input

	Health       Health
	Problems     []*Problem // causes first
	Availability []Availability

	Checks []Check // what the run has exercised
}

// FindingCounts counts findings by severity. Those that Options.Ignore left out count only as Ignored.
type FindingCounts struct {
	Violations, Warnings, Notes, Ignored uint64
}

// Input is one capture file or interface.
type Input struct {
	Name        string `json:"name"`
	Format      string `json:"format,omitempty"`
	Compression string `json:"compression,omitempty"`
	Bytes       int64  `json:"bytes"`
	Packets     uint64 `json:"packets"`
	First       Time   `json:"first,omitempty"`
	Last        Time   `json:"last,omitempty"`
	SHA256      string `json:"sha256,omitempty"`
	KernelDrops uint64 `json:"kernel_drops,omitempty"`
	Truncated   bool   `json:"truncated,omitempty"`
	// ClockOffset is what to add to this input's times to get those of the first input, or of ClockReference if that
	// is set. It may be wrong by ClockUncertainty either way.
	ClockOffset      Millis `json:"clock_offset_ms,omitempty"`
	ClockUncertainty Millis `json:"clock_uncertainty_ms,omitempty"`
	ClockReference   string `json:"clock_reference,omitempty"`
	// ClockUnrelated says that the traffic does not tie this input's clock to the first input's.
	ClockUnrelated bool `json:"clock_unrelated,omitempty"`
}

// Result sums up what has been analysed so far, and changes nothing. While Read runs, only the CaughtUp hook may call it.
func (r *Reader) Result() Result {
	result := Result{Findings: r.findings.counts, Totals: r.dissector.Totals(), Packets: r.assembler.Stats()}
	result.Problems, result.Availability = r.dissector.Problems(), r.dissector.Availability()
	result.Checks = r.dissector.checks.list(r.options.Ignore)
	result.Health = HealthOf(len(result.Problems), result.Totals)
	incomplete := r.findings.partial
	for i, in := range r.source.Inputs() {
		taken := &r.taken[i]
		result.Inputs = append(result.Inputs, Input{
			Name: in.Name, Format: in.Format, Compression: in.Compression, Bytes: in.Bytes, SHA256: in.SHA256,
			Packets: taken.Packets, First: Time(taken.First), Last: Time(taken.Last), KernelDrops: in.Dropped,
			Truncated: in.Damage != nil || in.Omissions != 0,
		})
		r.describeClock(i, &result.Inputs[i])
		// Drops count before their note is due.
		incomplete = incomplete || in.Dropped > 0 && !r.findings.ignores(CaptureGap)
	}
	switch {
	case result.Findings.Violations > 0:
		result.Verdict = Violations
	case result.Totals.CheckedFrames == 0:
		result.Verdict = Unchecked
	case incomplete:
		result.Verdict = Partial
	default:
		result.Verdict = Clean
	}
	return result
}

// findingTally drops the findings of ignored rules, and counts the others on their way to the caller.
type findingTally struct {
	ignore  []RuleID
	pass    func(*Finding)
	counts  FindingCounts
	partial bool
}

// intercept returns the caller's events with the tally in front of them.
func (t *findingTally) intercept(events Events) Events {
	events.Finding = t.add
	if frame := events.Frame; frame != nil && len(t.ignore) > 0 {
		events.Frame = func(f *Frame) {
			f.Findings = slices.DeleteFunc(f.Findings, t.ignores)
			frame(f)
		}
	}
	return events
}

func (t *findingTally) ignores(rule RuleID) bool { return slices.Contains(t.ignore, rule) }

func (t *findingTally) add(f *Finding) {
	if t.ignores(f.Rule) {
		t.counts.Ignored++
		return
	}
	switch f.Severity {
	case Violation:
		t.counts.Violations++
	case Warning:
		t.counts.Warnings++
	case Note:
		t.counts.Notes++
	}
	t.partial = t.partial || f.Partial
	if t.pass != nil {
		t.pass(f)
	}
}
