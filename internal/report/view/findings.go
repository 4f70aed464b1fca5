package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Where names a finding's connection and daemon. The connection is nil if it is not listed.
func Where(f *dissect.Finding, c *report.ListedConnection) string {
	if c == nil {
		return ""
	}
	text := fmt.Sprintf("Connection %d, %s > %s", c.ID, c.Dialer, c.Listener)
	if f.Daemon != "" {
		text += ", daemon " + f.Daemon
	}
	return text
}

// Accused returns the scopes that a listed violation is about.
func Accused(doc *report.Document, scopes []*dissect.Scope) map[*dissect.Scope]bool {
	index, accused := report.IndexScopes(scopes, report.ClocksOf(doc.Inputs)), map[*dissect.Scope]bool{}
	for _, f := range doc.Findings {
		if s := index.Of(f); s != nil && f.Severity == dissect.Violation {
			accused[s] = true
		}
	}
	return accused
}

// Group is the listed findings of one fault, with the exact figures if it came more than once.
type Group struct {
	Findings []*dissect.Finding
	Repeat   *report.Repeat
}

// Others returns up to n findings after the first. Of notes, it skips those that differ from an earlier one only in
// their numbers.
func (g *Group) Others(n int) (others []*dissect.Finding) {
	wording := func(f *dissect.Finding) string {
		return strings.Join(strings.FieldsFunc(f.Message, unicode.IsDigit), "")
	}
	told := map[string]bool{wording(g.Findings[0]): true}
	for _, f := range g.Findings[1:] {
		if len(others) == n {
			break
		}
		if f.Severity != dissect.Note || !told[wording(f)] {
			told[wording(f)], others = true, append(others, f)
		}
	}
	return others
}

// Groups gathers the findings by fault, in the order of each one's first.
func Groups(doc *report.Document) []*Group {
	var groups []*Group
	byFault := map[report.Fault]*Group{}
	for _, f := range doc.Findings {
		g := byFault[report.FaultOf(f)]
		if g == nil {
			g = new(Group)
			byFault[report.FaultOf(f)], groups = g, append(groups, g)
		}
		g.Findings = append(g.Findings, f)
	}
	for i, r := range doc.Repeats {
		if g := byFault[r.Fault]; g != nil {
			g.Repeat = &doc.Repeats[i]
		}
	}
	return groups
}

// shownRepeatDaemons bounds the daemons that a sentence names.
const shownRepeatDaemons = 8

// RepeatSentence says how often a fault came, when, and for which daemons.
func RepeatSentence(r *report.Repeat) string {
	text := words.Count(r.Count, "time")
	if r.First != 0 {
		text += ", " + Period(r.First, r.Last)
	}
	names := slices.SortedFunc(maps.Keys(r.ByDaemon), func(a, b string) int { return cmp.Or(cmp.Compare(r.ByDaemon[b], r.ByDaemon[a]), cmp.Compare(a, b)) })
	var shares []string
	rest := r.Count
	for _, name := range names[:min(len(names), shownRepeatDaemons)] {
		shares = append(shares, words.Number(r.ByDaemon[name])+" for "+DaemonName(name))
		rest -= r.ByDaemon[name]
	}
	if len(shares) == 0 {
		return text + "."
	}
	if rest > 0 {
		shares = append(shares, words.Count(rest, "other"))
	}
	return text + ": " + words.List(shares) + "."
}

// Period gives a stretch of time, with dates only if it passes midnight.
func Period(from, to dissect.Time) string {
	first, last := words.ShortTime(from), words.ShortTime(to)
	if firstDay, lastDay := words.Date(from), words.Date(to); firstDay != lastDay {
		first, last = firstDay+" "+first, lastDay+" "+last
	}
	if first == last {
		return "at " + first + " UTC"
	}
	return "from " + first + " to " + last + " UTC"
}

// Record returns the record of a connection that may not be listed.
func Record(c *report.ListedConnection) *dissect.Connection {
	if c == nil {
		return nil
	}
	return c.Connection
}

// Direction says who sent a step to whom. The connection may be nil.
func Direction(from, to dissect.Party, c *dissect.Connection) string {
	return string(report.Role(from, c) + " > " + report.Role(to, c))
}

// FindingTitle gives a finding's severity, rule and blame. The connection may be nil.
func FindingTitle(f *dissect.Finding, c *dissect.Connection) string {
	title := string(f.Severity) + " " + FaultName(f)
	if f.Blame != "" {
		title += ", by the " + string(report.Blamed(f, c))
	}
	return title
}

// FaultName gives a finding's rule, and its kind of mismatch if it has one.
func FaultName(f *dissect.Finding) string {
	if f.Mismatch == "" {
		return string(f.Rule)
	}
	return fmt.Sprintf("%s (%s)", f.Rule, f.Mismatch)
}
