package websocket

import (
	"sync/atomic"

	"dvsniff/internal/budget"
)

// The limits that cannot be adjusted.
const (
	MaxHead  = 1 << 20 // of an HTTP request or response
	MaxFrame = 1 << 40 // a frame that claims more is taken for damage
)

// maxSpareSockets bounds the closed sockets that wait to be used again.
const maxSpareSockets = 1024

// Pool holds what the sockets of one capture share: scratch space and the memory budget.
type Pool struct {
	// MaxMessage bounds a compressed message, both as sent and inflated.
	MaxMessage int
	// MaxBuffered bounds heads, kept payloads and deflate state, over all sockets.
	MaxBuffered int
	// Memory counts them too.
	Memory *budget.Ledger

	spare     []*Socket
	buffered  int
	unmasked  []byte
	candidate []byte
	whole     Message // lent to the Handler
	heads     headParser
	inflater  inflater

	interrupted atomic.Bool
}

// Interrupt makes every socket take its further bytes for lost, which costs next to nothing. Any goroutine may call it.
func (p *Pool) Interrupt() { p.interrupted.Store(true) }

var interruption = Obstacle{Reason: "the run was stopped before its last messages were read", Limit: true}

// buffer is a byte slice whose length counts against the Pool's budget.
type buffer []byte

const (
	// firstCapacity holds an ordinary connect request.
	firstCapacity = 128
	// keptCapacity is the largest allocation that an emptied buffer holds on to.
	keptCapacity = 512
)

func (p *Pool) hasRoom(bytes int) bool { return p.buffered+bytes <= p.MaxBuffered && !p.Memory.Full() }

// extend appends data, unless the budget is spent.
func (b *buffer) extend(p *Pool, data []byte) bool {
	if len(*b)+len(data) > keptCapacity && !p.hasRoom(len(data)) {
		return false
	}
	if cap(*b) == 0 {
		*b = make(buffer, 0, max(len(data), firstCapacity))
	}
	p.count(len(data))
	*b = append(*b, data...)
	return true
}

func (b *buffer) reset(p *Pool) {
	p.count(-len(*b))
	*b = (*b)[:0]
	if cap(*b) > keptCapacity {
		*b = nil
	}
}

// count allows for the quarter by which append overshoots.
func (p *Pool) count(bytes int) {
	before := p.buffered
	p.buffered += bytes
	p.Memory.Add(bytes + p.buffered/4 - before/4)
}

var overBudget = Obstacle{Reason: "the messages being buffered on all connections together passed --max-buffered, or what --max-memory leaves them", Limit: true}
