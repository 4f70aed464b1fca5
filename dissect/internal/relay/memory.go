package relay

import "dvsniff/internal/budget"

const (
	// indexEntry is a loose frame's place in the index.
	indexEntry = 32
	// shortLog is how many frames a log keeps when memory is spent.
	shortLog = 4
	// rosterEntry is an accept scope, and the connection that it keeps from being freed.
	rosterEntry = 2560
)

// What an End and its pair take, for their owners to count. The Auditor counts the logs.
var (
	EndCost  = budget.SizeOf[End]() + budget.SizeOf[group]()
	PairCost = budget.SizeOf[pair]() + recentMatches*budget.SizeOf[forwarded]()

	recordCost = budget.SizeOf[record]() + indexEntry
)

// countLog brings the ledger up to date with a log's storage. Most of that is usually empty, so it counts as a list.
func (a *Auditor) countLog(l *log) {
	a.options.Memory.AddList((l.records.Cap() - l.room) * recordCost)
	l.room = l.records.Cap()
}

// trim frees a log's unused storage if memory is short.
func (a *Auditor) trim(l *log) {
	if l.room > shortLog && !a.options.Memory.Roomy() {
		l.records.Shrink()
		a.countLog(l)
	}
}

// overLimit reports whether a log has to make room for the sake of all. In a capture that has not shown the other kind
// of socket it will hardly be compared, so it goes a step earlier.
func (e *End) overLimit(l *log) bool {
	if l.Len() < shortLog {
		return false
	}
	a := e.auditor
	memory, idle := a.options.Memory, !a.sawSide[e.side^1] && !a.timeline.SeveralClocks()
	if l.Len() >= openingFrames {
		return a.frames >= a.options.MaxFrames || memory.Full() || idle && !memory.Roomy()
	}
	return memory.Spent() || idle && memory.Full()
}

// Lapsed implements clock.Lapsing. An end that was given up may have set its timer for a second clock, minutes ahead.
func (e *End) Lapsed() bool { return e.search == retired && len(e.checks) == 0 }
