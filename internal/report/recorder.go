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
	// OneByOne promises that a Document's connections are read only through EachConnection, so that long lists can stay packed.
	OneByOne bool
	// Latest makes a full list give up its older half, where it would otherwise take no more. It is for a run without end.
	Latest bool
	// Memory is the bytes that the lists may take, or zero for their share of the default budget.
	Memory int
	// NoLimitNote leaves out the note that they had too little.
	NoLimitNote bool
}

// Recorder counts a run's events, passes them on, and keeps those that the Document lists.
type Recorder struct {
	options  Options
	clocks   Clocks
	tally    tally
	lists    lists
	repeats  repeats
	ownNotes uint64
	// subscribers has, by Selectivity, the functions that call them all in order.
	subscribers [2]dissect.Events

	// The rest is used only with narrowing.
	held        *held // nil unless it selects among scopes
	selection   Selection
	narrowedOut uint64
	// selected holds the open connections that have a selected scope or finding.
	selected map[uint64]bool
	// selectedProblems holds those that a selected scope counts towards, or that were passed on when they began.
	selectedProblems map[int]bool
	// droppedMatches holds the open scopes whose lists have dropped a call with a wanted result, and when that call began.
	droppedMatches map[scopeKey]dissect.Time
}

// NewRecorder returns an empty Recorder.
func NewRecorder(options Options) *Recorder {
	r := &Recorder{
		options: options, tally: newTally(options.MaxListed), lists: newLists(options), repeats: repeats{},
		selected: map[uint64]bool{}, selectedProblems: map[int]bool{}, droppedMatches: map[scopeKey]dissect.Time{},
	}
	n := &options.Narrowing
	r.tally.window = newWindowTally(n, options.MaxListed)
	if len(n.Scopes) > 0 || n.byWholeScope() {
		r.held = newHeld(r.lists.rooms.frames)
	}
	return r
}

// Begin gives the time of the first packet on the common clock, and the inputs with their offsets, before any event.
func (r *Recorder) Begin(start dissect.Time, inputs []dissect.Input) {
	r.options.Narrowing.begin(start)
	r.clocks = ClocksOf(inputs)
}

// Window returns the times of --since and --until, or zeros, once Begin has been called.
func (r *Recorder) Window() (since, until dissect.Time) {
	return r.options.Narrowing.Since.time(), r.options.Narrowing.Until.time()
}

// End follows the last event. It passes on what narrowing has held back.
func (r *Recorder) End() {
	if r.held != nil {
		r.held.settle()
		r.release()
	}
	r.noteShortened()
}

// Events returns the input of the Recorder and its subscribers. It asks only for the events that someone takes.
func (r *Recorder) Events() dissect.Events {
	events := dissect.Events{
		Finding: r.Finding, Scope: r.scope, Connection: r.connection,
		ProblemBegan: r.problemBegan, ProblemEnded: r.problemEnded, Acceptor: r.acceptor,
		Work: r.tally.work, CallAnswered: r.tally.call, Relayed: r.tally.relayed,
	}
	all, selected := &r.subscribers[Everything], &r.subscribers[Selected]
	if r.options.Frames || selected.Frame != nil {
		events.Frame = r.frame
	}
	if selected.Overflow != nil || len(r.options.Narrowing.Results) > 0 {
		events.Overflow = r.overflow
	}
	// What the Recorder would only count, a subscriber may read in full.
	takesRecords := all.Scope != nil || all.Connection != nil || selected.Scope != nil || selected.Connection != nil
	events.Borrows = !takesRecords // The lists keep copies.
	if r.options.Lists && !r.options.Latest && !r.options.Narrowing.Active() && !takesRecords {
		events.ListsScope = func(s *dissect.Scope) bool { return r.lists.placeOf(r.lists.opened(s.Connection), s) != noPlace }
		events.ListsConnection = func(id uint64) bool { return r.lists.opened(id).listed }
	}
	extend(&events, *all)
	return events
}

// Finding records a finding.
func (r *Recorder) Finding(f *dissect.Finding) {
	n, at := &r.options.Narrowing, r.clocks.Common(f.Input, f.Time)
	r.tally.finding(f, at)
	switch {
	case !n.finding(f, at):
		r.narrowedOut++
	case f.Severity == dissect.Note:
		r.listFinding(f)
	case !n.byWholeScope() && r.held != nil && r.subscribers[Selected].Frame != nil:
		// It keeps its place among the frames, which wait for their tunnel's pairing.
		r.held.pass(heldEvent{finding: f, at: at})
		r.releaseIfDue()
	case !n.byWholeScope():
		r.listFinding(f)
	case f.Scope == nil:
		r.narrowedOut++
	default:
		r.held.hold(subject{scopeKey: scopeKey{f.Connection, *f.Scope}}, heldEvent{finding: f, at: at})
	}
}

func (r *Recorder) listFinding(f *dissect.Finding) {
	if f.Severity != dissect.Note {
		r.selection.Findings++
		r.selectConnection(f.Connection)
	}
	r.repeats.add(f, r.clocks.Common(f.Input, f.Time))
	notify(r.subscribers[Selected].Finding, f)
	if r.options.Lists {
		r.lists.finding(f)
	}
}

func (r *Recorder) selectConnection(id uint64) {
	if r.options.Narrowing.Active() {
		r.selected[id] = true
	}
}

func (r *Recorder) scope(s *dissect.Scope) {
	start := r.clocks.Common(s.Input, s.Start)
	r.tally.scope(s, start)
	selected := r.hasResult(s) && r.options.Narrowing.scope(s, start)
	if r.held != nil {
		r.held.scope(s, start, selected)
		r.releaseIfDue()
	}
	if !selected {
		return
	}
	r.selection.Scopes++
	r.selectConnection(s.Connection)
	for _, id := range s.Problems {
		r.selectedProblems[id] = true
	}
	notify(r.subscribers[Selected].Scope, s)
	if r.options.Lists {
		r.lists.scope(s)
	}
}

// hasResult reports whether a scope, or any call that it carried, has a wanted result.
func (r *Recorder) hasResult(s *dissect.Scope) bool {
	key := scopeKey{s.Connection, s.Scope}
	// An earlier use of the number may be reported late.
	if began, dropped := r.droppedMatches[key]; dropped && began <= End(&s.Span) {
		delete(r.droppedMatches, key)
		return true
	}
	return r.options.Narrowing.result(s)
}

func (r *Recorder) connection(c *dissect.Connection) {
	r.tally.connection(c)
	selected := r.selected[c.ID] || r.options.Narrowing.connection(c, r.clocks.Common(c.Input, c.Start))
	delete(r.selected, c.ID)
	if selected {
		r.selection.Connections++
		notify(r.subscribers[Selected].Connection, c)
	}
	if r.options.Lists {
		r.lists.connection(c, selected)
	}
}

func (r *Recorder) frame(f *dissect.Frame) {
	n := &r.options.Narrowing
	e := heldEvent{frame: f, at: r.clocks.Common(f.Input, f.Time)}
	matches := n.frame(f, e.at)
	switch {
	case r.held == nil:
		if matches {
			r.listFrame(f)
		}
	case f.Scope == nil:
	case matches && !n.byWholeScope():
		r.held.pass(e)
		r.releaseIfDue()
	case (f.ConnectionID != nil || f.LateChannel != 0) && n.during(e.at, 0):
		r.held.hold(farSubject(f), e)
	case matches:
		r.held.hold(subject{scopeKey: scopeKey{f.Connection, *f.Scope}}, e)
	}
}

func (r *Recorder) listFrame(f *dissect.Frame) {
	notify(r.subscribers[Selected].Frame, f)
	if r.options.Frames {
		r.lists.frame(f)
	}
}

// releaseIfDue keeps the order of events where it can: a run without end cannot wait for the earlier ones.
func (r *Recorder) releaseIfDue() {
	if h := r.held; h.nWaiting == 0 || len(h.ready) >= maxHeld || h.room.full() || r.options.Latest {
		r.release()
	}
}

func (r *Recorder) release() {
	for _, e := range r.held.take() {
		if e.finding != nil {
			r.listFinding(e.finding)
		} else {
			r.listFrame(e.frame)
		}
	}
}

func (r *Recorder) overflow(o *dissect.Overflow) {
	n := &r.options.Narrowing
	if began, wanted := n.droppedResult(o); wanted {
		r.droppedMatches[scopeKey{o.Connection, o.Scope}] = began
	}
	if n.overflow(o) {
		notify(r.subscribers[Selected].Overflow, o)
	}
}

func (r *Recorder) acceptor(a *dissect.AcceptorChange) {
	if r.options.Narrowing.acceptor(a, r.clocks.Common(a.Input, a.Time)) {
		notify(r.subscribers[Selected].Acceptor, a)
	}
}

func (r *Recorder) problemBegan(p *dissect.Problem) {
	if !r.selectsProblem(p) {
		return
	}
	r.selectedProblems[p.ID] = true
	notify(r.subscribers[Selected].ProblemBegan, p)
	if r.options.Lists {
		r.lists.problem(p)
	}
}

func (r *Recorder) problemEnded(p *dissect.Problem) {
	if r.selectsProblem(p) {
		notify(r.subscribers[Selected].ProblemEnded, p)
	}
}

func (r *Recorder) selectsProblem(p *dissect.Problem) bool {
	return r.selectedProblems[p.ID] || r.options.Narrowing.problem(p)
}

// listProblems returns the selected ones, with the causes that they name.
func (r *Recorder) listProblems(all []*dissect.Problem) []*dissect.Problem {
	causes, listed := causesOf(all), map[int]bool{}
	for _, p := range all {
		// What was ongoing when it began may have ended before the window, or paused for all of it.
		if !r.selectsProblem(p) || r.tally.window != nil && p.InWindow == nil {
			continue
		}
		for id := p.ID; id != 0 && !listed[id]; id = causes[id] {
			listed[id] = true
		}
	}
	return slices.DeleteFunc(append([]*dissect.Problem{}, all...), func(p *dissect.Problem) bool { return !listed[p.ID] })
}

// Document returns the report as it stands. It changes nothing, and the result shares nothing that will change, so
// another goroutine may write it while the run goes on.
func (r *Recorder) Document(run *Run) *Document {
	now := r.withOpen(run)
	doc := &Document{SchemaVersion: SchemaVersion, Summary: now.tally.summarise(run), Tool: run.Tool, Command: run.Command, Inputs: run.Inputs, Repeats: r.repeats.list()}
	now.lists.fill(doc, r.clocks)
	if r.options.Frames && doc.Frames == nil {
		doc.Frames = []*dissect.Frame{}
	}
	// With narrowing, the scopes have a say in which problems are listed.
	if listing := now.lists.listing(run.Problems); r.options.OneByOne && !r.options.Narrowing.Active() && r.lists.packed.Len() > fewRecords {
		doc.packed = listing
	} else {
		doc.Connections = listing.all(func(problem int) { now.selectedProblems[problem] = true })
	}
	problems := now.listProblems(run.Problems)
	doc.Problems = problems[:min(len(problems), r.options.MaxListed)]
	doc.ProblemsOmitted = uint64(len(problems) - len(doc.Problems))

	doc.Summary.NarrowedOut = r.narrowedOut
	doc.Summary.Notes += r.ownNotes
	if r.held != nil {
		doc.Summary.NarrowedOut += r.held.findingsDropped
		doc.FramesOmitted += r.held.framesOmitted
	}
	if r.options.Narrowing.Active() {
		doc.Summary.Selection = new(now.selection)
		doc.Summary.Selection.Problems = uint64(len(problems))
	}
	return doc
}

// withOpen returns a copy that tells nobody, and has recorded what is still open.
func (r *Recorder) withOpen(run *Run) *Recorder {
	now := &Recorder{
		options: r.options, clocks: r.clocks, tally: r.tally, lists: r.lists.clone(),
		selection: r.selection, selected: maps.Clone(r.selected), selectedProblems: maps.Clone(r.selectedProblems),
		droppedMatches: maps.Clone(r.droppedMatches),
	}
	if len(run.OpenScopes)+len(run.OpenConnections) > 0 {
		now.tally = r.tally.clone()
	}
	for _, s := range run.OpenScopes {
		now.scope(s)
	}
	for _, c := range run.OpenConnections {
		now.connection(c)
	}
	return now
}
