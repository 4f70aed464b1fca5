package reassembly

import (
	"net/netip"
	"time"
)

const (
	// A load leaves with this many calls or bytes. It is large enough to make a wake-up cheap, and small enough to stay
	// in the processor's cache.
	loadCalls = 1024
	loadBytes = 256 << 10
	// loadsInFlight lets each side go on while the other is briefly held up.
	loadsInFlight = 8
	// worthBorrowing is the size from which bytes are better left in their packet than copied.
	worthBorrowing = 512
)

// conveyor records the calls to a Handler and its Streams in loads, and makes them on another goroutine.
//
// Loads are cut by their content alone, and the Assembler hears of an Ignore only when it takes that load back for
// reuse. So nothing depends on which goroutine is quicker.
type conveyor struct {
	handler             Handler
	loads               [loadsInFlight]load
	sent, reclaimed     uint          // counts of loads
	underWay, delivered chan *load    // nil while there is no second goroutine
	muted               []*connection // since the Assembler last looked

	packet    []byte // the latest, while packets are borrowed
	borrowing bool   // a load points into one
}

type load struct {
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

// empty makes a load ready to be filled again.
func (l *load) empty() {
	// The other core has read these. One sweep takes the memory back far sooner than call by call.
	clear(l.calls)
	clear(l.bytes)
	*l = load{
		calls: l.calls[:0], bytes: l.bytes[:0], borrowed: l.borrowed[:0],
		ends: l.ends[:0], signs: l.signs[:0], dials: l.dials[:0], aliases: l.aliases[:0], ignored: l.ignored[:0],
	}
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
	advanceCall
	delayCall
	reachedCall
	dialCall
)

type call struct {
	to     *conveyed
	at     Position
	amount int64 // of bytes, or the clock, or the index of the argument in its list
	kind   callKind
	from   Side
}

// conveyed is the Stream that the Assembler sees.
type conveyed struct {
	conveyor *conveyor
	conn     *connection

	// These belong to whoever delivers.
	stream  Stream
	ignored bool
}

func (v *conveyor) open(c *connection) Stream {
	s := &conveyed{conveyor: v, conn: c}
	v.add(call{to: s, kind: openCall})
	return s
}

func (v *conveyor) advance(clock time.Duration) { v.add(call{kind: advanceCall, amount: int64(clock)}) }

func (v *conveyor) delayed(by time.Duration) { v.add(call{kind: delayCall, amount: int64(by)}) }

func (v *conveyor) reached(at Position) { v.add(call{kind: reachedCall, at: at}) }

func (v *conveyor) dialled(dial Dial) {
	v.add(call{kind: dialCall, amount: stow(&v.filling().dials, dial)})
}

func (v *conveyor) filling() *load { return &v.loads[v.sent%loadsInFlight] }

// stow adds an argument to its list, and returns its index.
func stow[T any](list *[]T, argument T) int64 {
	*list = append(*list, argument)
	return int64(len(*list) - 1)
}

func (s *conveyed) Data(from Side, data []byte, at Position) {
	v := s.conveyor
	// Bytes that have waited, or came in fragments, are not the packet's.
	if len(data) >= worthBorrowing && len(v.packet) > 0 && &data[len(data)-1] == &v.packet[len(v.packet)-1] {
		v.borrowing = true
		v.add(call{s, at, stow(&v.filling().borrowed, data), borrowedCall, from})
		return
	}
	l := v.filling()
	l.bytes = append(l.bytes, data...)
	v.add(call{s, at, int64(len(data)), dataCall, from})
}

func (s *conveyed) Gap(from Side, length int64, at Position) {
	s.conveyor.add(call{s, at, length, gapCall, from})
}

func (s *conveyed) Close(end End) {
	s.conveyor.add(call{to: s, kind: closeCall, amount: stow(&s.conveyor.filling().ends, end)})
}

func (s *conveyed) Health(sign Sign) {
	s.conveyor.add(call{to: s, kind: signCall, amount: stow(&s.conveyor.filling().signs, sign)})
}

func (s *conveyed) Alias(endpoints [2]netip.AddrPort) {
	s.conveyor.add(call{to: s, kind: aliasCall, amount: stow(&s.conveyor.filling().aliases, endpoints)})
}

func (s *conveyed) SeenIn(input int) {
	s.conveyor.add(call{to: s, kind: inputCall, amount: int64(input)})
}

func (v *conveyor) add(c call) {
	l := v.filling()
	l.calls = append(l.calls, c)
	if len(l.calls) >= loadCalls || len(l.bytes) >= loadBytes {
		v.send()
	}
}

// endLoan gives the borrowed packets back, as soon as no load needs them.
func (v *conveyor) endLoan(giveBack func()) {
	if v.borrowing {
		v.filling().giveBack = giveBack
		v.send()
	} else {
		giveBack()
	}
	v.packet, v.borrowing = nil, false
}

func (v *conveyor) send() {
	if v.underWay == nil {
		v.underWay, v.delivered = make(chan *load, loadsInFlight), make(chan *load, loadsInFlight)
		go func(underWay <-chan *load, delivered chan<- *load) {
			for l := range underWay {
				l.deliver(v.handler)
				delivered <- l
			}
		}(v.underWay, v.delivered)
	}
	v.underWay <- v.filling()
	v.sent++
	if v.sent-v.reclaimed == loadsInFlight {
		v.reclaim()
	}
}

// reclaim waits for the oldest load that is under way.
func (v *conveyor) reclaim() {
	v.takeBack(<-v.delivered)
	v.reclaimed++
}

func (v *conveyor) takeBack(delivered *load) {
	for _, c := range delivered.ignored {
		c.muted = true
	}
	v.muted = append(v.muted, delivered.ignored...)
	delivered.empty()
}

// wait returns when every call has been made, and leaves no goroutine behind.
func (v *conveyor) wait() {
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

func (l *load) deliver(handler Handler) {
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
