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
	loadsInFlight = 4
)

// conveyor records the calls to a Handler and its Streams in loads, and makes them on another goroutine.
//
// Loads are cut by their content alone, and the Assembler hears of an Ignore only when it takes that load back for
// reuse. So nothing depends on which goroutine is quicker.
type conveyor struct {
	handler Handler
	loads   [loadsInFlight]load
	turn    int           // the load being filled
	muted   []*connection // since the Assembler last looked
}

type load struct {
	calls   []call
	bytes   []byte
	ends    []End
	signs   []Sign
	dials   []Dial
	aliases [][2]netip.AddrPort
	ignored []*connection // by the Handler, during these calls
	done    chan struct{} // nil while it is not under way
}

type callKind uint8

const (
	openCall callKind = iota
	dataCall
	gapCall
	closeCall
	signCall
	aliasCall
	inputCall
	advanceCall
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

func (v *conveyor) reached(at Position) { v.add(call{kind: reachedCall, at: at}) }

func (v *conveyor) dialled(dial Dial) {
	v.add(call{kind: dialCall, amount: stow(&v.filling().dials, dial)})
}

func (v *conveyor) filling() *load { return &v.loads[v.turn] }

// stow adds an argument to its list, and returns its index.
func stow[T any](list *[]T, argument T) int64 {
	*list = append(*list, argument)
	return int64(len(*list) - 1)
}

func (s *conveyed) Data(from Side, data []byte, at Position) {
	l := s.conveyor.filling()
	l.bytes = append(l.bytes, data...)
	s.conveyor.add(call{s, at, int64(len(data)), dataCall, from})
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
	l := &v.loads[v.turn]
	l.calls = append(l.calls, c)
	if len(l.calls) < loadCalls && len(l.bytes) < loadBytes {
		return
	}
	previous, done := v.loads[(v.turn+loadsInFlight-1)%loadsInFlight].done, make(chan struct{})
	l.done = done
	go func() {
		if previous != nil {
			<-previous
		}
		l.deliver(v.handler)
		close(done)
	}()
	v.turn = (v.turn + 1) % loadsInFlight
	v.reclaim(&v.loads[v.turn])
}

// wait returns when every call has been made.
func (v *conveyor) wait() {
	for i := 1; i < loadsInFlight; i++ {
		v.reclaim(&v.loads[(v.turn+i)%loadsInFlight])
	}
	v.loads[v.turn].deliver(v.handler)
	v.reclaim(&v.loads[v.turn])
}

func (l *load) deliver(handler Handler) {
	bytes := l.bytes
	for i := range l.calls {
		c := &l.calls[i]
		to := c.to
		switch c.kind {
		case advanceCall:
			handler.Advance(time.Duration(c.amount))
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
}

// reclaim empties a load once it has been delivered.
func (v *conveyor) reclaim(l *load) {
	if l.done != nil {
		<-l.done
	}
	for _, c := range l.ignored {
		c.muted = true
	}
	v.muted = append(v.muted, l.ignored...)
	*l = load{calls: l.calls[:0], bytes: l.bytes[:0], ends: l.ends[:0], dials: l.dials[:0], ignored: l.ignored[:0]}
}
