package dissect

import (
	"cmp"
	"slices"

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
	endings  [len(endingRows)]checkCount
	rules    [len(ruleRows)]checkCount
	// plain counts the scopes other than connects by what they have shown, which is all that a row can ask of them.
	plain [endpoint.ShownResponse]uint64
	trial trial // of the connect being counted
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
	tally := &d.checks
	if x.Connect == nil || x.Shown == 0 {
		tally.plain[x.Shown]++
		return
	}
	report, t := d.auditOf(x.Connect.End), &tally.trial
	*t = trial{x.Shown, report.Tried, report.Ending.Cause, x.Connect.End.Answer, x.Socket.End}
	for i := range sequenceRows {
		if sequenceRows[i].tried(t) {
			tally.sequence[i].tried++
		}
	}
	for i := range ruleRows {
		if ruleRows[i].tried(t) {
			tally.rules[i].tried++
		}
	}
	for i := range endingRows {
		switch row, count := &endingRows[i], &tally.endings[i]; {
		case !row.began(t):
		case x.Ending == endpoint.EndingBroken:
			count.violations++
		case x.Ending == endpoint.EndingSuspect || d.finishOverdue(x, report.Ending):
			count.warnings++
		case row.done(t):
			count.tried++
		}
	}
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
	for i, row := range sequenceRows {
		add(SequenceChecks, row.name, row.needs, t.sequence[i], Violation)
	}
	for i, row := range endingRows {
		add(EndingChecks, row.name, row.needs, t.endings[i], Violation)
	}
	var plain trial
	for i, row := range ruleRows {
		count := t.rules[i]
		for shown, n := range t.plain {
			if plain.Shown = endpoint.Shown(shown); row.tried(&plain) {
				count.tried += n
			}
		}
		rule, _ := row.rule.Rule()
		add(RuleChecks, string(row.rule), row.needs, count, rule.Severity).Ignored = slices.Contains(ignore, row.rule)
	}
	return checks
}
