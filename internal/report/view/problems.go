package view

import (
	"cmp"
	"fmt"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

// OwedBy follows a problem's kind with who has to act, if anyone.
func OwedBy(party dissect.Party) string {
	switch party {
	case "":
		return ""
	case dissect.FarSide:
		return ", owed by the provider or the acceptor"
	}
	return ", owed by the " + string(party)
}

// Whose follows a problem's kind with its cause if it has one, since a victim is not to be blamed.
func Whose(p *dissect.Problem) string {
	if p.CausedBy != 0 {
		return fmt.Sprint(", caused by problem ", p.CausedBy)
	}
	return OwedBy(p.OwedBy)
}

var stateWords = map[dissect.ProblemState]string{
	dissect.StateCeased: "ceased, with no recovery seen", dissect.StateOutOfSight: "then out of sight", dissect.StatePastWindow: "went on after the window",
}

// Lasting gives the date and time of a problem, and how the capture leaves it.
func Lasting(since, until dissect.Time, state dissect.ProblemState) string {
	start := words.Date(since) + " " + words.ShortTime(since)
	if until == 0 {
		return "since " + start + " UTC (ongoing)"
	}
	period := Period(since, until)
	if words.Date(since) == words.Date(until) {
		period = strings.Replace(period, words.ShortTime(since), start, 1)
	}
	return period + " (" + cmp.Or(stateWords[state], "over") + ")"
}

// Shown returns a problem as it was in the window, if there is one.
func Shown(p *dissect.Problem) *dissect.Problem { return cmp.Or(p.InWindow, p) }

// Place says where an example of a problem is.
func Place(e *dissect.Example) string {
	var parts []string
	if e.Connection != 0 {
		parts = append(parts, fmt.Sprint("connection ", e.Connection))
	}
	if e.Scope != nil {
		parts = append(parts, fmt.Sprint("scope ", *e.Scope))
	}
	if e.InnerScope != nil {
		parts = append(parts, fmt.Sprint("call ", *e.InnerScope))
	}
	if e.Dialer != "" {
		parts = append(parts, e.Dialer+" > "+e.Listener)
	}
	return strings.Join(parts, ", ")
}

func problemNumbers(ids []int) string {
	var names []string
	for _, id := range ids {
		names = append(names, fmt.Sprint("problem ", id))
	}
	return words.List(names)
}

// Chain tells what a problem held up, nearest first.
func Chain(p *dissect.Problem) []string {
	var links []string
	for _, link := range p.Chain {
		links = append(links, "As a result, "+link+".")
	}
	return links
}
