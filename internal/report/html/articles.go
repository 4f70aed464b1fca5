package html

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

const (
	// maxProblems keeps the page small enough to open. It counts the rest.
	maxProblems  = 200
	maxInstances = 10 // besides the one with the diagram
)

// article is one fault with all its repeats, or one problem.
type article struct {
	ID                    string
	Tone                  view.Tone
	Label, Name, Whose    string
	Paragraphs            []string
	Where                 string
	Links                 []link
	Diagram               *diagram
	Proof                 string // where there are no frames to draw
	Next, Related, Filter string
	Instances             []link
	Omitted               string
	Scopes                int // how many listed scopes it is about
}

// articles returns the violations, then the problems, then the warnings.
func (a *atlas) articles() []*article {
	var violations, problems, warnings []*article
	for _, g := range a.faults {
		if g.Findings[0].Severity == dissect.Violation {
			violations = append(violations, a.fault(g))
		} else {
			warnings = append(warnings, a.fault(g))
		}
	}
	for _, p := range a.doc.Problems {
		if a.problems[p.ID] != nil {
			problems = append(problems, a.problem(view.Shown(p)))
		}
	}
	all, scopes := slices.Concat(violations, problems, warnings), map[string]int{}
	for _, s := range a.scopes {
		for _, id := range a.about(s) {
			scopes[id]++
		}
	}
	for _, entry := range all {
		entry.Scopes = scopes[entry.ID]
	}
	return all
}

// about returns the ids of the articles that are about a scope.
func (a *atlas) about(s *dissect.Scope) (ids []string) {
	for _, f := range a.findingsOn[s] {
		ids = append(ids, faultID(f))
	}
	for _, id := range a.problemsOn[s] {
		ids = append(ids, problemID(id))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func severityTone(f *dissect.Finding) view.Tone {
	if f.Severity == dissect.Violation {
		return view.Bad
	}
	return view.Caution
}

func (a *atlas) fault(g *view.Group) *article {
	f := g.Findings[0]
	rule, _ := f.Rule.Rule()
	s := a.index.Of(f)
	entry := &article{
		ID: faultID(f), Tone: severityTone(f), Label: string(f.Severity), Name: view.FaultName(f),
		Paragraphs: []string{words.Sentence(f.Message)}, Links: append(a.places(s, f.Connection, f.PeerConnection), link{"timeline", laneID(faultID(f))}),
		Where:   "Packet " + view.Packet(a.doc, f.Input, f.Packet) + ", " + words.DateAndTime(f.Time) + " UTC" + forDaemon(f.Daemon),
		Diagram: a.findingDiagram(f, s, rule.Meaning), Next: rule.Next, Filter: f.Filter,
	}
	if f.Blame != "" {
		entry.Whose = " by the " + string(report.Blamed(f, view.Record(a.connections[f.Connection])))
	}
	for _, r := range f.Related {
		entry.Related += fmt.Sprintf(" Packet %s is %s.", view.Packet(a.doc, r.Input, r.Packet), r.What)
	}
	if g.Repeat == nil {
		return entry
	}
	entry.Paragraphs = []string{view.RepeatSentence(g.Repeat), "The first listed: " + f.Message + "."}
	for _, other := range g.Others(maxInstances) {
		text := fmt.Sprintf("Packet %s, %s, connection %d: %s.", view.Packet(a.doc, other.Input, other.Packet), words.ShortTime(other.Time), other.Connection, other.Message)
		entry.Instances = append(entry.Instances, a.instance(text, a.index.Of(other), other.Connection))
	}
	entry.Omitted = omitted(g.Repeat.Count-1-uint64(len(entry.Instances)), "more finding")
	return entry
}

func problemTone(p *dissect.Problem) view.Tone {
	if p.CausedBy != 0 {
		return view.Caution
	}
	return view.Bad
}

func (a *atlas) problem(p *dissect.Problem) *article {
	entry := &article{
		ID: problemID(p.ID), Tone: problemTone(p), Label: fmt.Sprint("problem ", p.ID), Name: string(p.Kind), Whose: view.Whose(p),
		Paragraphs: append([]string{words.ProblemSentence(p.Message, p.Daemon)}, view.Chain(p)...), Where: a.when(p), Filter: p.Filter,
	}
	if a.problems[p.CausedBy] != nil {
		entry.Links = append(entry.Links, link{fmt.Sprint("its cause: problem ", p.CausedBy), problemID(p.CausedBy)})
	} else {
		entry.Next = p.Next
	}
	for i := range p.Examples {
		e := &p.Examples[i]
		if i == 0 {
			entry.Links = append(entry.Links, a.places(a.scopeOf(e), e.Connection, e.PeerConnection)...)
			entry.Diagram = a.problemDiagram(p, e)
		}
		if i > 0 {
			text := fmt.Sprintf("Packet %s, %s: %s.", view.Packet(a.doc, e.Input, e.Packet), words.ShortTime(e.Time), view.Place(e))
			entry.Instances = append(entry.Instances, a.instance(text, a.scopeOf(e), e.Connection))
		}
	}
	if len(p.Examples) == 0 || len(p.Examples[0].Context) == 0 {
		entry.Proof = a.proof(p)
	}
	entry.Links = append(entry.Links, link{"timeline", laneID(entry.ID)})
	return entry
}

// when dates a problem where the capture has more than one day.
func (a *atlas) when(p *dissect.Problem) string {
	text := view.Lasting(p.Since, p.Until, p.State)
	if a.severalDays && !strings.Contains(text, words.Date(p.Since)) {
		return words.Date(p.Since) + ", " + text
	}
	return words.Capital(text)
}

// instance leads to a scope, or failing that to its connection.
func (a *atlas) instance(text string, s *dissect.Scope, connection uint64) link {
	if s != nil {
		return link{text, scopeID(s)}
	}
	return link{text, a.connectionLink(connection).Target}
}

func forDaemon(name string) string {
	if name == "" {
		return ""
	}
	return ", daemon " + name
}

func omitted(n uint64, noun string) string {
	if n == 0 {
		return ""
	}
	return words.Count(n, noun) + " not listed"
}
