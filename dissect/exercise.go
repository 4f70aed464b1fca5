package dissect

import (
	"cmp"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/stream/recognise"
)

type checkCount struct{ tried, violations, warnings uint64 }

func (c *checkCount) blame(severity Severity) {
	switch severity {
	case Violation:
		c.violations++
	case Warning:
		c.warnings++
	}
}

// checkTally counts as scopes are settled and findings are made, and never for a frame.
type checkTally struct {
	sequence [len(sequenceRows)]checkCount
	rules    [len(ruleRows)]checkCount
	// trials counts the scopes by what they have shown. There are few kinds, and list holds each against the rows.
	trials map[trial]uint64
}

// of returns nil for a note.
func (t *checkTally) of(rule RuleID) *checkCount {
	for i := range ruleRows {
		if ruleRows[i].rule == rule {
			return &t.rules[i]
		}
	}
	return nil
}

func (t *checkTally) finding(f *Finding) {
	if count := t.of(f.Rule); count != nil {
		count.blame(f.Severity)
	}
}

// connectFinding takes a finding about a connect.
func (t *checkTally) connectFinding(x *endpoint.Exchange, f *Finding) {
	if f.Blame != Server {
		return
	}
	for i := range sequenceRows {
		if slices.Contains(sequenceRows[i].rules, f.Rule) {
			t.sequence[i].blame(f.Severity)
		}
	}
	switch {
	case !slices.Contains(endingRules, f.Rule):
	case f.Severity == Violation:
		x.Ending = endpoint.EndingBroken
	default:
		x.Ending = max(x.Ending, endpoint.EndingSuspect)
	}
}

// countTrial takes a scope that is settled.
func (d *Dissector) countTrial(x *endpoint.Exchange) {
	t := trial{Shown: x.Shown}
	if x.Connect != nil && x.Shown != 0 {
		report := d.auditOf(x.Connect.End)
		t.Tried, t.cause, t.answer, t.fault = report.Tried, report.Ending.Cause, x.Connect.End.Answer, x.Ending
		t.clientLeft = t.cause == relay.SocketEnded && x.Socket.End.By == codec.Client
		if d.finishOverdue(x, report.Ending) {
			t.fault = max(t.fault, endpoint.EndingSuspect)
		}
	}
	d.checks.trials[t]++
}

// withTrials returns the counts of each row.
func (t *checkTally) withTrials() (sequence, endings, rules []checkCount) {
	sequence, endings, rules = slices.Clone(t.sequence[:]), make([]checkCount, len(endingRows)), slices.Clone(t.rules[:])
	for kind, n := range t.trials {
		for i, row := range sequenceRows {
			if row.tried(&kind) {
				sequence[i].tried += n
			}
		}
		for i, row := range ruleRows {
			if row.tried(&kind) {
				rules[i].tried += n
			}
		}
		for i, row := range endingRows {
			switch {
			case !row.began(&kind):
			case kind.fault == endpoint.EndingBroken:
				endings[i].violations += n
			case kind.fault == endpoint.EndingSuspect:
				endings[i].warnings += n
			case row.done(&kind):
				endings[i].tried += n
			}
		}
	}
	return sequence, endings, rules
}

// countGreeting takes a socket that has ended.
func (c *conn) countGreeting() {
	if c.diagnosis.Credential != 0 && c.stream.Recogniser.Build() == recognise.Checked {
		c.d.checks.of(AuthMisplaced).tried++
	}
}

// finishOverdue reports whether a connect's socket went on for the stall time after the acceptor's side had ended it.
func (d *Dissector) finishOverdue(x *endpoint.Exchange, ending relay.Ending) bool {
	by, end := ender(ending), x.Socket.End
	return (by == ByAcceptor || by == ByAcceptScope) && !scope.Seen(x.Connect.End.Finished) && end != nil &&
		end.At.Time-ending.At.Time >= int64(cmp.Or(max(d.options.Stall, 0), DefaultStall))
}

// list returns every check. Scopes that are still open have tried nothing yet.
func (t *checkTally) list(ignore []RuleID) []Check {
	checks := make([]Check, 0, len(sequenceRows)+len(endingRows)+len(ruleRows))
	add := func(group CheckGroup, name, needs string, count checkCount, breaking Severity) *Check {
		c := Check{Group: group, Name: name, Needs: needs, State: Untried, Tried: count.tried, Violations: count.violations, Warnings: count.warnings}
		switch {
		case c.Violations > 0, c.Warnings > 0 && breaking == Warning:
			c.State = Broken
		case c.Warnings > 0:
			c.State = Suspect
		case c.Tried > 0:
			c.State = Met
		}
		checks = append(checks, c)
		return &checks[len(checks)-1]
	}
	sequence, endings, rules := t.withTrials()
	for i, row := range sequenceRows {
		add(SequenceChecks, row.name, row.needs, sequence[i], Violation)
	}
	for i, row := range endingRows {
		add(EndingChecks, row.name, row.needs, endings[i], Violation)
	}
	for i, row := range ruleRows {
		rule, _ := row.rule.Rule()
		add(RuleChecks, string(row.rule), row.needs, rules[i], rule.Severity).Ignored = slices.Contains(ignore, row.rule)
	}
	return checks
}
