package html

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// maxConnectLanes is the most connects that get a lane each. With more, the series alone shows them.
const maxConnectLanes = 30

// atlas knows what is on the page and under which id, so that every link has a target.
type atlas struct {
	doc         *report.Document
	clocks      report.Clocks
	severalDays bool // A time of day is then not enough.
	connections map[uint64]*report.ListedConnection
	scopes      []*dissect.Scope
	index       report.ScopeIndex
	faults      []*view.Group // of violations and warnings
	problems    map[int]*dissect.Problem
	findingsOn  map[*dissect.Scope][]*dissect.Finding
	problemsOn  map[*dissect.Scope][]int
	connectsVia map[*dissect.Scope][]*dissect.Scope // by their accept scope
	lanes       []*dissect.Scope                    // the connects that have one
}

// link leads to an id on the page. One without a target is only text.
type link struct{ Text, Target string }

func newAtlas(doc *report.Document) *atlas {
	a := &atlas{
		doc: doc, clocks: report.ClocksOf(doc.Inputs), connections: view.ConnectionsByID(doc), problems: map[int]*dissect.Problem{},
		findingsOn: map[*dissect.Scope][]*dissect.Finding{}, problemsOn: map[*dissect.Scope][]int{},
		connectsVia: map[*dissect.Scope][]*dissect.Scope{},
	}
	first, last := view.Extent(doc)
	a.severalDays = words.Date(first) != words.Date(last)
	for _, c := range doc.Connections {
		a.scopes = append(a.scopes, c.Scopes...)
	}
	a.index = report.IndexScopes(a.scopes, a.clocks)
	for _, g := range view.Groups(doc) {
		if g.Findings[0].Severity == dissect.Note {
			continue
		}
		a.faults = append(a.faults, g)
		for _, f := range g.Findings {
			if s := a.index.Of(f); s != nil {
				a.findingsOn[s] = append(a.findingsOn[s], f)
			}
		}
	}
	for _, p := range doc.Problems[:min(len(doc.Problems), maxProblems)] {
		a.problems[p.ID] = p
	}
	for _, s := range a.scopes {
		for _, id := range s.Problems {
			a.addProblem(s, id)
		}
		if accept := a.acceptScope(s); accept != nil {
			a.connectsVia[accept] = append(a.connectsVia[accept], s)
		}
	}
	for _, p := range doc.Problems {
		for i := range p.Examples {
			a.addProblem(a.scopeOf(&p.Examples[i]), p.ID)
		}
	}
	// Lanes for only the listed ones would show the rest as calm.
	if connects := view.ScopesOf(doc, codec.EndpointConnect); len(connects) <= maxConnectLanes && doc.ScopesOmitted == 0 {
		a.lanes = connects
	}
	return a
}

func (a *atlas) addProblem(s *dissect.Scope, id int) {
	if s != nil && a.problems[id] != nil && !slices.Contains(a.problemsOn[s], id) {
		a.problemsOn[s] = append(a.problemsOn[s], id)
	}
}

func (a *atlas) start(s *dissect.Scope) dissect.Time { return a.clocks.Common(s.Input, s.Start) }

func (a *atlas) end(s *dissect.Scope) dissect.Time {
	return a.start(s) + dissect.Time(s.Duration.Duration())
}

func (a *atlas) scopeOf(e *dissect.Example) *dissect.Scope {
	return a.index.Find(e.Connection, e.Scope, a.clocks.Common(e.Input, e.Time))
}

// acceptScope returns the scope that carries a connect's tunnel on the other socket, or nil if that is not certain or
// not listed.
func (a *atlas) acceptScope(s *dissect.Scope) *dissect.Scope {
	if s == nil || s.Relay == nil || s.Relay.Pairing != dissect.Certain {
		return nil
	}
	return a.index.Near(s.Relay.Connection, s.Relay.Scope, a.start(s))
}

func scopeID(s *dissect.Scope) string {
	return fmt.Sprintf("scope-%d-%d-%d", s.Connection, s.Scope, s.Order)
}
func connectionID(id uint64) string { return fmt.Sprint("connection-", id) }
func problemID(id int) string       { return fmt.Sprint("problem-", id) }
func laneID(of string) string       { return "lane-" + of }

func faultID(f *dissect.Finding) string {
	return strings.Join(strings.Fields(fmt.Sprintln(f.Severity, f.Rule, f.Mismatch, f.Blame)), "-")
}

func scopeLink(label string, s *dissect.Scope) link {
	return link{fmt.Sprintf("%sconnection %d, scope %d", label, s.Connection, s.Scope), scopeID(s)}
}

func (a *atlas) connectionLink(id uint64) link {
	c := a.connections[id]
	if c == nil {
		return link{Text: fmt.Sprint("connection ", id)}
	}
	return link{fmt.Sprintf("connection %d (%s > %s)", id, c.Dialer, c.Listener), connectionID(id)}
}

// places links to a scope, the other end of its tunnel, and their sockets. The scope may be nil, and an ID zero.
func (a *atlas) places(s *dissect.Scope, connection, peer uint64) (links []link) {
	if s != nil {
		links = append(links, scopeLink("", s))
	}
	links = append(links, a.acceptorSide(s)...)
	for _, id := range slices.Compact([]uint64{connection, peer}) {
		if id != 0 {
			links = append(links, a.connectionLink(id))
		}
	}
	return links
}
