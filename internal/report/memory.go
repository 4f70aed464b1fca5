package report

import (
	"cmp"

	"dvsniff/dissect"
	"dvsniff/internal/budget"
)

// keptFindings of each kind are listed whatever the room, so that a flood of one kind hides no other.
const keptFindings = 100

const sayListsShortened = "the report's lists had no room for all that --max-listed allows (--max-memory), so they leave more out; the summary is exact, and NDJSON has every entry"

// The sizes of records, with the small values that they point to.
var (
	scopeCost    = budget.SizeOf[dissect.Scope]() + budget.SizeOf[dissect.Relay]() + 128
	acceptedCost = budget.SizeOf[dissect.Accepted]() + 64
	callCost     = budget.SizeOf[dissect.Call]() + 48
	findingCost  = budget.SizeOf[dissect.Finding]() + 128
	stepCost     = budget.SizeOf[dissect.Step]()
	frameCost    = budget.SizeOf[dissect.Frame]() + 64
)

// room is the bytes that one list may take.
type room struct{ used, limit int }

func (r room) full() bool { return r.used >= r.limit }

// rooms divides Options.Memory.
type rooms struct{ findings, scopes, spare, frames room }

func newRooms(memory int) rooms {
	sixteenth := cmp.Or(memory, budget.Total(budget.Default).Report()) / 16
	return rooms{
		findings: room{limit: 4 * sixteenth}, scopes: room{limit: 6 * sixteenth}, spare: room{limit: sixteenth}, frames: room{limit: 5 * sixteenth},
	}
}

func scopeSize(s *dissect.Scope) int {
	size := scopeCost + len(s.Daemon) + len(s.Subject) + cap(s.Error) + len(s.ErrorText) + len(s.Ending) + CountCalls(s)*callCost
	for _, a := range s.Accepted {
		size += acceptedCost + len(a.Connector)
	}
	return size
}

func findingSize(f *dissect.Finding) int {
	size := findingCost + len(f.Message) + len(f.Daemon) + len(f.Filter)
	for i := range f.Context {
		size += stepCost + len(f.Context[i].What)
	}
	return size
}

func frameSize(f *dissect.Frame) int {
	size := frameCost + len(f.Meaning) + len(f.Daemon)
	if p := f.Payload; p != nil {
		size += cap(p.JSON) + len(p.Hex)
	}
	return size
}

func sizeOfAll[T any](records []T, size func(T) int) (sum int) {
	for _, record := range records {
		sum += size(record)
	}
	return sum
}

// fit returns as much of a scope as there is room for, and counts it.
func (l *lists) fit(s *dissect.Scope, r *room) *dissect.Scope {
	size := scopeSize(s)
	if r.used+size > r.limit/4*3 && CountCalls(s)+len(s.Accepted) > 0 {
		l.shortened = l.shortened || r == &l.rooms.scopes
		s = withoutFinishedCalls(s)
		if r.used+scopeSize(s) > r.limit {
			s = withoutDetail(s)
		}
		size = scopeSize(s)
	}
	r.used += size
	return s
}

// withoutDetail returns a scope that lists no calls and no accepted connections. It leaves s as it is.
func withoutDetail(s *dissect.Scope) *dissect.Scope {
	bare := *s
	if len(s.Calls) > 0 {
		bare.Calls, bare.CallsOmitted = []dissect.Call{}, s.CallsOmitted+uint64(len(s.Calls))
	}
	if len(s.Accepted) > 0 {
		bare.Accepted, bare.AcceptedOmitted = []*dissect.Accepted{}, s.AcceptedOmitted+uint64(len(s.Accepted))
	}
	return &bare
}

// lacks reports whether a room is full. It is asked only for an entry that the caps would let in.
func (l *lists) lacks(r room) bool {
	l.shortened = l.shortened || r.full()
	return r.full()
}

// noteShortened adds the one finding that is the Recorder's own.
func (r *Recorder) noteShortened() {
	if r.lists.shortened && !r.options.NoLimitNote {
		r.ownNotes++
		r.Finding(&dissect.Finding{Rule: dissect.LimitReached, Severity: dissect.Note, Message: sayListsShortened, Related: []dissect.Related{}})
	}
}
