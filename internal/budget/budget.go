// Package budget divides a run's memory among its stages, and keeps the dissector's account of it. Everything goes by
// sizes that follow from the traffic alone, never by the runtime's figures, so that results are the same on every run.
package budget

import "reflect"

// The whole budget, in bytes.
const (
	Default = 1 << 30
	// Least leaves the program itself, and the tables of fixed size, room beside the shares.
	Least = 128 << 20
)

// perInput is ample for one file's buffers and its decompressor.
const perInput = 16 << 20

// Total is a whole budget. The stages run on different goroutines, so each has a fixed share. The shares come to
// 23/32 without evidence, which leaves room for what allocation wastes, and for the collector to work.
type Total int

// Files is the share of the readers of capture files.
func (t Total) Files() int { return int(t) / 8 }

// TCP is the share of the connection table and the queued segments.
func (t Total) TCP() int { return int(t) / 32 * 9 }

// Dissector is the share of the layers above TCP. It includes what so few inputs cannot use of theirs.
func (t Total) Dissector(inputs int) int {
	return int(t)/16*3 + t.Files() - min(inputs, t.Files()/perInput)*perInput
}

// Report is the share of the report's lists.
func (t Total) Report() int { return int(t) / 8 }

// Evidence is the share of what is kept for evidence and incidents. It is not taken from the others, so that asking for
// evidence changes no result.
func (t Total) Evidence() int { return int(t) / 8 }

// Incident is the whole budget for analysing an incident's evidence while the run goes on.
func (t Total) Incident() Total { return t / 8 }

// Heap is what the garbage collector should aim to stay below.
func (t Total) Heap() int { return int(t) / 16 * 13 }

// SizeOf returns the bytes that a T takes on the heap, where allocations are rounded up by about a sixteenth.
func SizeOf[T any]() int { return int(reflect.TypeFor[T]().Size()) * 17 / 16 }

// Ledger counts the bytes that one goroutine's structures hold. It refuses nothing: each of them asks how much is left
// before it grows, and gives up something of its own.
type Ledger struct {
	used, lists int
	sixteenth   int
}

// NewLedger returns an empty Ledger for a share.
func NewLedger(share int) *Ledger { return &Ledger{sixteenth: share / 16} }

// Add counts bytes that checking needs. A negative number gives them back.
func (l *Ledger) Add(bytes int) { l.used += bytes }

// AddList is Add for room in a list that can be shortened without loss to the checking.
func (l *Ledger) AddList(bytes int) {
	l.used += bytes
	l.lists += bytes
}

// Used returns the bytes that have not been given back.
func (l *Ledger) Used() int { return l.used }

// Roomy reports whether lists may grow.
func (l *Ledger) Roomy() bool { return l.lists < 4*l.sixteenth && l.used < 12*l.sixteenth }

// Full reports whether whoever holds much has to stop growing. The rest of the share is for newcomers.
func (l *Ledger) Full() bool { return l.used >= 14*l.sixteenth }

// Spent reports whether everyone has to.
func (l *Ledger) Spent() bool { return l.used >= 16*l.sixteenth }
