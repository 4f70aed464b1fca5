package scope

import (
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/linked"
	"dvsniff/internal/budget"
)

const (
	// indexEntry is a scope's place in its tracker's map.
	indexEntry = 32
	// manyScopes is how many open scopes make a tracker one of the first to stop growing.
	manyScopes = 16
	// Channels and ranges of numbers are pairs of 32 bits.
	pairSize = 8
)

// Scope is a State and what its owner keeps with it. The tracker reuses it once the scope is forgotten.
type Scope[T any] struct {
	State
	Data T
	link linked.Link[Scope[T]]
}

// Pool is what all trackers share: the limits on open scopes, and spare memory, since tunnels open and finish calls all
// the time.
type Pool[T any] struct {
	Open int

	max    int
	memory *budget.Ledger
	cost   int // of one scope
	spares fifo.Free[Scope[T]]
}

// NewPool returns a Pool for up to limit open scopes.
func NewPool[T any](limit int, memory *budget.Ledger) Pool[T] {
	return Pool[T]{max: limit, memory: memory, cost: budget.SizeOf[Scope[T]]() + indexEntry}
}

// Full reports whether no more scopes may be open.
func (p *Pool[T]) Full() bool { return p.Open >= p.max || p.memory.Full() }

// fullFor is Full for a tracker that has so many open. One with few may use the last of the memory.
func (p *Pool[T]) fullFor(open int) bool {
	return p.Full() && (p.Open >= p.max || open >= manyScopes || p.memory.Spent())
}

func (p *Pool[T]) get() *Scope[T] {
	p.memory.Add(p.cost)
	s := p.spares.Get()
	if s == nil {
		return new(Scope[T])
	}
	p.memory.Add(cap(s.openChannels) * pairSize)
	return s
}

func (p *Pool[T]) put(s *Scope[T]) {
	p.memory.Add(-p.cost - cap(s.openChannels)*pairSize)
	var none T
	s.Data = none
	p.spares.Put(s)
}
