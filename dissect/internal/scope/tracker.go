// Package scope follows the scopes of one socket or one tunnel, applies the rules that hold for every endpoint, and
// remembers what may have been lost since when.
package scope

import (
	"iter"

	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/violation"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

const (
	// rememberedFinishes is how many finished scopes a tracker keeps whole. Of older ones it keeps only the number.
	rememberedFinishes = 8
	// fewFinishes is how many it keeps when memory is short.
	fewFinishes = 1
	// unindexedScopes is how many scopes a tracker searches one by one. Most tunnels never need a map.
	unindexedScopes = 2 * rememberedFinishes
)

// Owner is the socket or tunnel that a Tracker works for.
type Owner[T any] interface {
	ScopeOpened(s *Scope[T])
	// ScopeEnded comes once for each scope.
	ScopeEnded(s *Scope[T], outcome Outcome)
	// TooManyScopes comes before the oldest scope is given up to stay within the Pool's limit.
	TooManyScopes(at reassembly.Position)
}

// Tracker follows one set of scope numbers. T is what the Owner keeps with each scope.
type Tracker[T any] struct {
	// ForgottenFinish is the time of the latest finish whose scope Find no longer has.
	ForgottenFinish int64
	Losses          timeline.Losses
	// Retained is the bytes that a finished scope keeps from being freed.
	Retained int

	owner          Owner[T]
	pool           *Pool[T]
	index          map[uint32]*Scope[T]
	highest        uint32 // clients count upwards, so a new number is seldom looked for
	recent         *Scope[T]
	open, finished linked.List[Scope[T]]
	past           *pastNumbers // nil until there is one
}

// pastNumbers has the numbers that were used, and have no scope now.
type pastNumbers struct {
	done      numberSet // finished for certain
	forgotten numberSet // these may or may not be open
	aside     numberSet // these may be payload, and were given no scope
	cost      int       // in the ledger
}

var pastCost = budget.SizeOf[pastNumbers]()

// Init prepares the zero Tracker.
func (t *Tracker[T]) Init(owner Owner[T], pool *Pool[T]) { t.owner, t.pool = owner, pool }

// Find returns the open or lately finished scope with a number, or nil.
func (t *Tracker[T]) Find(number uint32) *Scope[T] {
	if t.recent == nil || t.recent.Number != number {
		t.lookUp(number)
	}
	return t.recent
}

// lookUp sets recent.
func (t *Tracker[T]) lookUp(number uint32) {
	switch {
	case number > t.highest:
		t.recent = nil
	case t.index != nil:
		t.recent = t.index[number]
	default:
		t.recent = search(&t.open, number)
		if t.recent == nil {
			t.recent = search(&t.finished, number)
		}
	}
}

func search[T any](scopes *linked.List[Scope[T]], number uint32) *Scope[T] {
	for s := range scopes.Newest(scopes.Len()) {
		if s.Number == number {
			return s
		}
	}
	return nil
}

// Knows reports whether a number is, or for certain has been, that of a scope.
func (t *Tracker[T]) Knows(number uint32) bool { return t.Find(number) != nil || t.isDone(number) }

func (t *Tracker[T]) isDone(number uint32) bool { return t.past != nil && t.past.done.has(number) }

// MayHaveMissed reports whether a number that Find lacks may have been requested all the same.
func (t *Tracker[T]) MayHaveMissed(number uint32) bool {
	return t.Losses.Ever(codec.Client) || t.past != nil && (t.past.forgotten.has(number) || t.past.aside.has(number))
}

// PutAside remembers a number that may have been requested, without opening a scope.
func (t *Tracker[T]) PutAside(number uint32) {
	t.numbers().aside.cover(number)
	t.countNumbers()
}

// IsAside reports whether a number was put aside. When there are many, it also holds for some between them.
func (t *Tracker[T]) IsAside(number uint32) bool { return t.past != nil && t.past.aside.has(number) }

// Empty reports whether the tracker has never had a scope or a loss.
func (t *Tracker[T]) Empty() bool {
	return t.open.Len()+t.finished.Len() == 0 && !t.Losses.AnySince(timeline.Mark{})
}

// Open lists the open scopes, oldest first.
func (t *Tracker[T]) Open() iter.Seq[*Scope[T]] { return t.open.Oldest }

// Request returns the scope that a request opens. With a violation, it returns the open one that makes the server ignore
// the request.
func (t *Tracker[T]) Request(f *Frame) (*Scope[T], *violation.Violation) {
	old := t.Find(f.Scope)
	inUse := old != nil && old.Phase != Finished
	// A scope that only the server has used may have been opened by a frame that was meant for another.
	if inUse && old.Confidence == Observed && old.Origin != Unseen && !t.MayHaveMovedOn(&old.State) {
		old.requests = 2
		b := f.Violation(violation.RequestedWhileOpen)
		b.After = old.First
		return old, b
	}
	s := t.Start(f)
	s.Origin, s.Tag, s.requests = Requested, TagOf(f.Payload), 1
	if inUse {
		s.Confidence = Guessed // If the old scope's finish is not in the lost bytes after all, its frames will go on.
	}
	s.count(f, t.pool.memory)
	return s, nil
}

// MayHaveMovedOn reports whether the server's next frames on a scope may be among lost bytes.
func (t *Tracker[T]) MayHaveMovedOn(s *State) bool { return t.Losses.Since(s.latest, codec.Server) }

// ClientFrame returns the open scope of a client's channel frame, or nil. Such frames may cross a finish, so they
// never break a rule and never show that a scope exists.
func (t *Tracker[T]) ClientFrame(f *Frame) *Scope[T] {
	s := t.Find(f.Scope)
	if s == nil || s.Phase == Finished {
		return nil
	}
	s.count(f, t.pool.memory)
	return s
}

// Placement says what a server's frame does to the scopes.
type Placement uint8

// The placements.
const (
	OnOpenScope Placement = iota
	OnNewScope            // its request may have gone by unseen; the caller calls Start
	Nowhere               // it broke a rule, and changes nothing
)

// Place judges a server's frame without acting on it. It returns the scope that has the frame's number, if any.
func (t *Tracker[T]) Place(f *Frame) (Placement, *Scope[T], *violation.Violation) {
	s := t.Find(f.Scope)
	switch {
	case s != nil && s.Phase != Finished:
		return OnOpenScope, s, nil
	case s != nil:
		placement, downgrade := t.afterFinish(&s.State)
		b := f.Violation(violation.AfterFinish)
		b.After, b.Downgrade = s.Finish, downgrade
		return placement, s, b
	case t.MayHaveMissed(f.Scope):
		return OnNewScope, nil, nil
	case t.isDone(f.Scope):
		return Nowhere, nil, f.Violation(violation.LongAfterFinish)
	}
	return Nowhere, nil, f.Violation(violation.NeverRequested)
}

func (t *Tracker[T]) afterFinish(s *State) (Placement, violation.Downgrade) {
	lostRequest := t.Losses.Since(s.Opening, codec.Client)
	switch {
	case s.contested():
		return OnNewScope, violation.CrossedFinish
	case s.AfterFinish == MayGoOn && lostRequest:
		return OnNewScope, violation.ReferenceDoesIt
	case s.AfterFinish == MayGoOn:
		return Nowhere, violation.ReferenceDoesIt
	case lostRequest:
		return OnNewScope, violation.LostRequest
	case s.Confidence == Guessed:
		return OnNewScope, violation.GuessedState
	case s.Origin == Unseen:
		return Nowhere, violation.UnseenRequest
	}
	return Nowhere, violation.NoDowngrade
}

// ServerFrame records a server's frame on its open scope, and acts on a finish.
func (t *Tracker[T]) ServerFrame(s *Scope[T], f *Frame) {
	s.count(f, t.pool.memory)
	if s.Phase, s.latest = Answered, t.Losses.Mark(); f.Type == codec.Finish {
		t.finish(s, f)
	}
}

func (t *Tracker[T]) finish(s *Scope[T], f *Frame) {
	s.Phase, s.Finish = Finished, f.At
	if f.Doubtful {
		s.Confidence = Guessed
	}
	t.end(s, Closed)
	t.finished.Push(&s.link, s)
	t.countFinished(1)
	for t.finished.Len() > rememberedFinishes || t.finished.Len() > fewFinishes && !t.pool.memory.Roomy() {
		t.ForgottenFinish = t.finished.First().Finish.Time
		t.forget(t.finished.First())
	}
}

// countFinished moves scopes into the ledger's lists, or with a negative number out of them.
func (t *Tracker[T]) countFinished(n int) {
	t.pool.memory.Add(-n * t.pool.cost)
	t.pool.memory.AddList(n * (t.pool.cost + t.Retained))
}

// numbers returns the past numbers, to add to them.
func (t *Tracker[T]) numbers() *pastNumbers {
	if t.past == nil {
		t.past = new(pastNumbers)
	}
	return t.past
}

// countNumbers brings the ledger up to date with them.
func (t *Tracker[T]) countNumbers() {
	p := t.past
	cost := pastCost + (cap(p.done)+cap(p.forgotten)+cap(p.aside))*pairSize
	t.pool.memory.Add(cost - p.cost)
	p.cost = cost
}

// forget keeps only the number of a finished scope.
func (t *Tracker[T]) forget(old *Scope[T]) {
	certain := old.Origin != Unseen && !old.contested() && old.Confidence == Observed && old.AfterFinish == FallsSilent
	remembered := certain && t.numbers().done.add(old.Number)
	if !remembered {
		t.numbers().forgotten.cover(old.Number)
	}
	t.countNumbers()
	t.discard(old)
}

// Start opens a scope at a frame, in place of any that has the number.
func (t *Tracker[T]) Start(f *Frame) *Scope[T] {
	if old := t.Find(f.Scope); old != nil {
		t.discard(old)
	}
	// Up to two go, since the new scope may take more memory than the oldest gives back.
	for gone := 0; gone < 2 && t.open.Len() > 0 && t.pool.fullFor(t.open.Len()); gone++ {
		t.GiveUp(t.open.First(), f.At)
	}
	s := t.pool.get()
	s.State = State{
		Summary: Summary{Number: f.Scope, Serial: f.Serial, First: f.At, Last: f.At},
		Opening: t.Losses.Mark(), latest: t.Losses.Mark(), openChannels: s.openChannels[:0],
	}
	t.open.Push(&s.link, s)
	t.pool.Open++
	t.remember(s)
	t.owner.ScopeOpened(s)
	return s
}

// GiveUp stops following an open scope, to stay within the Pool's limits.
func (t *Tracker[T]) GiveUp(s *Scope[T], at reassembly.Position) {
	t.owner.TooManyScopes(at)
	t.numbers().forgotten.cover(s.Number)
	t.countNumbers()
	t.discard(s)
}

func (t *Tracker[T]) remember(s *Scope[T]) {
	t.recent, t.highest = s, max(t.highest, s.Number)
	switch {
	case t.index != nil:
		t.index[s.Number] = s
	case t.open.Len()+t.finished.Len() > unindexedScopes:
		t.index = map[uint32]*Scope[T]{}
		for _, scopes := range [...]*linked.List[Scope[T]]{&t.open, &t.finished} {
			for s := range scopes.Oldest {
				t.index[s.Number] = s
			}
		}
	}
}

func (t *Tracker[T]) end(s *Scope[T], outcome Outcome) {
	s.link.Leave()
	t.pool.Open--
	t.owner.ScopeEnded(s, outcome)
}

// discard forgets a scope. An open one ends as Unknown.
func (t *Tracker[T]) discard(s *Scope[T]) {
	if s.Phase == Finished {
		s.link.Leave()
		t.countFinished(-1)
	} else {
		t.end(s, Unknown)
	}
	delete(t.index, s.Number)
	t.recent = nil
	t.pool.put(s)
}

// OutcomeOf returns the outcome of an open scope when its socket or tunnel ends in the given way.
func (t *Tracker[T]) OutcomeOf(s *State, ending Outcome) Outcome {
	if t.MayHaveMovedOn(s) {
		return Unknown
	}
	return ending
}

// Close ends the open scopes, oldest first, and forgets them all.
func (t *Tracker[T]) Close(ending Outcome) {
	for s := t.open.First(); s != nil; s = t.open.First() {
		t.end(s, t.OutcomeOf(&s.State, ending))
		t.pool.put(s)
	}
	t.countFinished(-t.finished.Len())
	for s := t.finished.First(); s != nil; s = t.finished.First() {
		s.link.Leave()
		t.pool.put(s)
	}
	t.index, t.recent = nil, nil
	if t.past != nil {
		t.pool.memory.Add(-t.past.cost)
		t.past.cost = 0
	}
}

// AwaitsFirstAnswer reports whether a scope was requested after the frame with the given serial, and has had no answer.
// Nothing inside an older payload can know of such a scope.
func (t *Tracker[T]) AwaitsFirstAnswer(number uint32, after uint64) bool {
	s := t.Find(number)
	return s != nil && s.Origin == Requested && s.Phase == Waiting && s.Serial > after
}
