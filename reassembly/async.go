package reassembly

import (
	"net/netip"
	"slices"
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// A batch leaves with this many calls or bytes. It is large enough to make a wake-up cheap, and small enough to stay
	// in the processor's cache.
	batchCalls = 1024
	batchBytes = 256 << 10
	// batchesInFlight lets each side go on while the other is briefly held up.
	batchesInFlight = 8
	// worthBorrowing is the size from which bytes are better left in their packet than copied.
	worthBorrowing = 512
	// An Ignore takes some thousands of calls to come back, which is longer than many connections last. So after a batch's
	// worth with manyIgnores, the calls are made at once, until callsInStep of them pass with fewer.
	manyIgnores, callsInStep = 4, 4 * batchCalls
)

// asyncHandler records the calls to a Handler and its Streams in batches, and makes them on another goroutine.
//
// Batches are cut by their content alone, and the Assembler hears of an Ignore only when it takes that batch back for
// reuse. So nothing depends on which goroutine is quicker.
type asyncHandler struct {
	handler             Handler
	batches             [batchesInFlight]batch
	sent, reclaimed     uint          // counts of batches
	underWay, delivered chan *batch   // nil while there is no second goroutine
	ignored             []*connection // since the Assembler last looked

	// inStep counts down the calls that are made at once, and ignores those among them that ignored a connection.
	inStep, ignores int
	passed          int // the calls that were sent since ignores was last looked at

	segment   *decode.Segment // the Assembler's latest
	onLoan    bool            // it is of a borrowed packet
	borrowing bool            // a batch points into one
}

type batch struct {
	calls    []call
	bytes    []byte
	borrowed [][]byte
	giveBack func() // once those have been delivered
	ends     []End
	signs    []Sign
	dials    []Dial
	aliases  [][2]netip.AddrPort
	ignored  []*connection // by the Handler, during these calls
}

func (l *batch) full() bool { return len(l.calls) >= batchCalls || len(l.bytes) >= batchBytes }

// empty makes a batch ready to be filled again.
func (l *batch) empty() {
	// The other core has read these. One sweep takes the memory back far sooner than call by call.
	clear(l.calls)
	clear(l.bytes)
	l.calls = l.calls[:0]
	l.bytes = l.bytes[:0]
	l.borrowed = l.borrowed[:0]
	l.ends = l.ends[:0]
	l.signs = l.signs[:0]
	l.dials = l.dials[:0]
	l.aliases = l.aliases[:0]
	l.ignored = l.ignored[:0]
	l.giveBack = nil
}

type callKind uint8

const (
	openCall callKind = iota
	dataCall
	borrowedCall
	gapCall
	closeCall
	signCall
	aliasCall
	inputCall
	lateCall
	advanceCall
	delayCall
	reachedCall
	dialCall
	forgedCall
)

type call struct {
	to     *asyncStream
	at     Position
	amount int64 // of bytes, or the clock, or the index of the argument in its list
	kind   callKind
	from   Side
}

// asyncStream is the Stream that the Assembler sees.
type asyncStream struct {
	async *asyncHandler
	conn  *connection

	// These belong to whoever delivers.
	stream  Stream
	ignored bool
}

func (v *asyncHandler) open(c *connection) Stream {
	s := &asyncStream{async: v, conn: c}
	v.add(call{to: s, kind: openCall})
	return s
}

func (v *asyncHandler) advance(clock time.Duration) {
	v.add(call{kind: advanceCall, amount: int64(clock)})
}

func (v *asyncHandler) delayed(by time.Duration) { v.add(call{kind: delayCall, amount: int64(by)}) }

func (v *asyncHandler) reached(at Position) { v.add(call{kind: reachedCall, at: at}) }

func (v *asyncHandler) dialled(dial Dial) {
	v.add(call{kind: dialCall, amount: stow(&v.filling().dials, dial)})
}

func (v *asyncHandler) filling() *batch { return &v.batches[v.sent%batchesInFlight] }

// stow adds an argument to its list, and returns its index.
func stow[T any](list *[]T, argument T) int64 {
	*list = append(*list, argument)
	return int64(len(*list) - 1)
}

func (s *asyncStream) Data(from Side, data []byte, at Position) {
	v := s.async
	if v.inStep > 0 {
		s.stream.Data(from, data, at)
		if s.conn.ignored {
			s.ignored = true
			v.learn(s.conn)
		}
		v.stepped()
		return
	}
	// Bytes that have waited are not the segment's.
	if own := v.segment.Payload; len(data) >= worthBorrowing && v.onLoan && len(own) > 0 && &data[len(data)-1] == &own[len(own)-1] {
		v.borrowing = true
		v.add(call{s, at, stow(&v.filling().borrowed, data), borrowedCall, from})
		return
	}
	l := v.filling()
	l.bytes = append(l.bytes, data...)
	// Filling the commonest call in place spares a copy.
	l.calls = slices.Grow(l.calls, 1)[:len(l.calls)+1]
	c := &l.calls[len(l.calls)-1]
	c.to, c.at, c.amount, c.kind, c.from = s, at, int64(len(data)), dataCall, from
	if l.full() {
		v.pass()
	}
}

func (s *asyncStream) Gap(from Side, length int64, at Position) {
	s.async.add(call{s, at, length, gapCall, from})
}

func (s *asyncStream) Close(end End) {
	s.async.add(call{to: s, kind: closeCall, amount: stow(&s.async.filling().ends, end)})
}

func (s *asyncStream) Health(sign Sign) {
	s.async.add(call{to: s, kind: signCall, amount: stow(&s.async.filling().signs, sign)})
}

func (s *asyncStream) Alias(endpoints [2]netip.AddrPort) {
	s.async.add(call{to: s, kind: aliasCall, amount: stow(&s.async.filling().aliases, endpoints)})
}

func (s *asyncStream) SeenIn(input int) {
	s.async.add(call{to: s, kind: inputCall, amount: int64(input)})
}

func (s *asyncStream) Late(by time.Duration) {
	s.async.add(call{to: s, kind: lateCall, amount: int64(by)})
}

func (v *asyncHandler) add(c call) {
	l := v.filling()
	l.calls = append(l.calls, c)
	switch {
	case v.inStep > 0:
		v.wait()
		v.stepped()
	case l.full():
		v.pass()
	}
}

// pass sends a batch that is complete. Those that end with a loan may be small, so their ignores are counted together.
func (v *asyncHandler) pass() {
	v.passed += len(v.filling().calls)
	v.send()
	if v.passed >= batchCalls {
		v.keepStep()
	}
}

// stepped counts a call that was made at once.
func (v *asyncHandler) stepped() {
	if v.inStep--; v.inStep == 0 {
		v.keepStep()
	}
}

func (v *asyncHandler) keepStep() {
	if v.ignores >= manyIgnores {
		v.wait()
		v.inStep = callsInStep
	}
	v.ignores, v.passed = 0, 0
}

// endLoan gives the borrowed packets back, as soon as no batch needs them.
func (v *asyncHandler) endLoan(giveBack func()) {
	if v.borrowing {
		v.filling().giveBack = giveBack
		v.pass()
	} else {
		giveBack()
	}
	v.onLoan, v.borrowing = false, false
}

func (v *asyncHandler) send() {
	if v.underWay == nil {
		v.underWay, v.delivered = make(chan *batch, batchesInFlight), make(chan *batch, batchesInFlight)
		go func(underWay <-chan *batch, delivered chan<- *batch) {
			for l := range underWay {
				l.deliver(v.handler)
				delivered <- l
			}
		}(v.underWay, v.delivered)
	}
	sent := v.filling()
	calls, bytes := cap(sent.calls), cap(sent.bytes)
	v.underWay <- sent
	if v.sent++; v.sent < batchesInFlight { // The next will need as much, and has not been used yet.
		next := v.filling()
		next.calls, next.bytes = make([]call, 0, calls), make([]byte, 0, bytes)
	}
	if v.sent-v.reclaimed == batchesInFlight {
		v.reclaim()
	}
}

// reclaim waits for the oldest batch that is under way.
func (v *asyncHandler) reclaim() {
	v.takeBack(<-v.delivered)
	v.reclaimed++
}

func (v *asyncHandler) takeBack(delivered *batch) {
	for _, c := range delivered.ignored {
		v.learn(c)
	}
	delivered.empty()
}

// learn tells the Assembler of an Ignore.
func (v *asyncHandler) learn(c *connection) {
	c.ignoreSeen = true
	v.ignored = append(v.ignored, c)
	v.ignores++
}

// wait returns when every call has been made, and leaves no goroutine behind.
func (v *asyncHandler) wait() {
	v.borrowing = false
	if v.underWay == nil {
		v.filling().deliver(v.handler)
		v.takeBack(v.filling())
		return
	}
	v.send()
	for v.reclaimed < v.sent {
		v.reclaim()
	}
	close(v.underWay)
	v.underWay = nil
}

func (l *batch) deliver(handler Handler) {
	calls, bytes := l.calls, l.bytes
	for i := range calls {
		c := &calls[i]
		to := c.to
		switch c.kind {
		case advanceCall:
			handler.Advance(time.Duration(c.amount))
		case delayCall:
			handler.(LagHandler).Delayed(time.Duration(c.amount))
		case reachedCall:
			handler.(ProgressHandler).Reached(c.at)
		case dialCall:
			handler.(DialHandler).Dialled(l.dials[c.amount])
		case forgedCall:
			handler.(ResetHandler).ResetForged(uint64(c.amount))
		case openCall:
			to.stream = handler.Open(&to.conn.Conn)
		case dataCall:
			if !to.conn.ignored {
				to.stream.Data(c.from, bytes[:c.amount:c.amount], c.at)
			}
			bytes = bytes[c.amount:]
		case borrowedCall:
			if !to.conn.ignored {
				to.stream.Data(c.from, l.borrowed[c.amount], c.at)
			}
		case gapCall:
			if !to.conn.ignored {
				to.stream.Gap(c.from, c.amount, c.at)
			}
		case closeCall:
			to.stream.Close(l.ends[c.amount])
			to.stream = nil
		case signCall:
			if stream, wanted := to.stream.(HealthStream); wanted && !to.conn.ignored {
				stream.Health(l.signs[c.amount])
			}
		case inputCall:
			if stream, wanted := to.stream.(InputStream); wanted {
				stream.SeenIn(int(c.amount))
			}
		case lateCall:
			if stream, wanted := to.stream.(LagStream); wanted {
				stream.Late(time.Duration(c.amount))
			}
		case aliasCall:
			if stream, wanted := to.stream.(AliasStream); wanted {
				stream.Alias(l.aliases[c.amount])
			}
		}
		if to != nil && to.conn.ignored && !to.ignored {
			to.ignored, l.ignored = true, append(l.ignored, to.conn)
		}
	}
	if l.giveBack != nil {
		l.giveBack()
	}
}
