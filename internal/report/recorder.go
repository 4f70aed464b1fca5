package report

import (
	"maps"
	"slices"

	"dvsniff/dissect"
)

// DefaultMaxListed is how many ordinary connections, ordinary scopes and findings per rule a Document lists.
const DefaultMaxListed = 10_000

// Options configures a Recorder.
type Options struct {
	Narrowing Narrowing
	MaxListed int
	Lists     bool // the Document's lists are wanted, and not only its summary
	Frames    bool // and frames among them
	// Latest makes a full list give up its older half, where it would otherwise take no more. It is for a run without end.
	Latest bool
}

// Recorder counts a run's events, passes them on, and keeps those that the Document lists.
type Recorder struct {
	options   Options
	tally     tally
	lists     lists
	observers []dissect.Events // get every event
	listeners []dissect.Events // get what narrowing selects
	// selected holds the open connections that have a selected scope or finding.
	selected map[uint64]bool
}

// NewRecorder returns an empty Recorder.
func NewRecorder(options Options) *Recorder {
	return &Recorder{options: options, tally: newTally(options.MaxListed), lists: newLists(options.MaxListed, options.Latest), selected: map[uint64]bool{}}
}

// Observe passes on findings, scopes and connections whatever the narrowing.
func (r *Recorder) Observe(events dissect.Events) { r.observers = append(r.observers, events) }

// Listen passes on the events that narrowing selects.
func (r *Recorder) Listen(events dissect.Events) { r.listeners = append(r.listeners, events) }

// Begin gives the time of the first packet, before any event.
func (r *Recorder) Begin(start dissect.Time) { r.options.Narrowing.begin(start) }

// Events returns the Recorder's input. Call it after Listen, since it asks only for the events that someone takes.
func (r *Recorder) Events() dissect.Events {
	events := dissect.Events{Finding: r.Finding, Scope: r.scope, Connection: r.connection}
	if r.options.Frames || slices.ContainsFunc(r.listeners, func(l dissect.Events) bool { return l.Frame != nil }) {
		events.Frame = r.frame
	}
	if slices.ContainsFunc(r.listeners, func(l dissect.Events) bool { return l.Overflow != nil }) {
		events.Overflow = r.overflow
	}
	return events
}

func notify[T any](to []dissect.Events, handler func(*dissect.Events) func(*T), event *T) {
	for i := range to {
		if handle := handler(&to[i]); handle != nil {
			handle(event)
		}
	}
}

func onFinding(e *dissect.Events) func(*dissect.Finding) { return e.Finding }
func onScope(e *dissect.Events) func(*dissect.Scope)     { return e.Scope }

func onConnection(e *dissect.Events) func(*dissect.Connection) { return e.Connection }

// Finding records a finding.
func (r *Recorder) Finding(f *dissect.Finding) {
	r.tally.finding(f)
	notify(r.observers, onFinding, f)
	if !r.options.Narrowing.finding(f) {
		r.tally.summary.NarrowedOut++
		return
	}
	if f.Severity != dissect.Note {
		r.selectConnection(f.Connection)
	}
	notify(r.listeners, onFinding, f)
	if r.options.Lists {
		r.lists.finding(f)
	}
}

func (r *Recorder) selectConnection(id uint64) {
	if r.options.Narrowing.active() {
		r.selected[id] = true
	}
}

func (r *Recorder) scope(s *dissect.Scope) {
	r.tally.scope(s)
	notify(r.observers, onScope, s)
	if !r.options.Narrowing.scope(s) {
		return
	}
	r.selectConnection(s.Connection)
	notify(r.listeners, onScope, s)
	if r.options.Lists {
		r.lists.scope(s)
	}
}

func (r *Recorder) connection(c *dissect.Connection) {
	r.tally.connection(c)
	notify(r.observers, onConnection, c)
	selected := r.selected[c.ID] || r.options.Narrowing.connection(c)
	delete(r.selected, c.ID)
	if selected {
		notify(r.listeners, onConnection, c)
	}
	if r.options.Lists {
		r.lists.connection(c, selected)
	}
}

func (r *Recorder) frame(f *dissect.Frame) {
	if !r.options.Narrowing.frame(f) {
		return
	}
	notify(r.listeners, func(e *dissect.Events) func(*dissect.Frame) { return e.Frame }, f)
	if r.options.Frames {
		r.lists.frame(f)
	}
}

func (r *Recorder) overflow(o *dissect.Overflow) {
	if r.options.Narrowing.overflow(o) {
		notify(r.listeners, func(e *dissect.Events) func(*dissect.Overflow) { return e.Overflow }, o)
	}
}

// Document returns the report as it stands. It changes nothing, and the result shares nothing that will change, so
// another goroutine may write it while the run goes on.
func (r *Recorder) Document(run *Run) *Document {
	// What is open is recorded in a copy that tells nobody.
	now := &Recorder{options: r.options, tally: r.tally.clone(), lists: r.lists.clone(), selected: maps.Clone(r.selected)}
	for _, s := range run.OpenScopes {
		now.scope(s)
	}
	for _, c := range run.OpenConnections {
		now.connection(c)
	}
	doc := &Document{SchemaVersion: SchemaVersion, Summary: now.tally.summarise(run), Tool: run.Tool, Inputs: run.Inputs}
	now.lists.fill(doc)
	if r.options.Frames && doc.Frames == nil {
		doc.Frames = []*dissect.Frame{}
	}
	return doc
}
