package websocket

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

	spare    []*Socket
	buffered int
	unmasked []byte
	hunted   []byte
	heads    headParser
	inflater inflater
}

// buffer is a byte slice whose length counts against the Pool's budget.
type buffer []byte

const (
	// firstCapacity holds an ordinary connect request.
	firstCapacity = 128
	// keptCapacity is the largest allocation that an emptied buffer holds on to.
	keptCapacity = 512
)

// extend appends data, unless the budget is spent.
func (b *buffer) extend(p *Pool, data []byte) bool {
	if p.buffered+len(data) > p.MaxBuffered && len(*b)+len(data) > keptCapacity {
		return false
	}
	if cap(*b) == 0 {
		*b = make(buffer, 0, max(len(data), firstCapacity))
	}
	p.buffered += len(data)
	*b = append(*b, data...)
	return true
}

func (b *buffer) reset(p *Pool) {
	p.buffered -= len(*b)
	if *b = (*b)[:0]; cap(*b) > keptCapacity {
		*b = nil
	}
}

var overBudget = Obstacle{Reason: "the messages being buffered on all connections together passed --max-buffered", Limit: true}
