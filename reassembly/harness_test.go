package reassembly_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// recorder keeps everything that an Assembler delivers.
type recorder struct {
	streams []*stream
	limits  []reassembly.Limit
	dials   []reassembly.Dial
	pin     bool
}

type stream struct {
	*reassembly.Conn
	calls   []string
	data    [2][]byte // with a zero for each byte of a short gap
	total   [2]int64
	end     *reassembly.End
	signs   []string
	aliases [][2]netip.AddrPort
	late    []time.Duration
}

func (r *recorder) Open(c *reassembly.Conn) reassembly.Stream {
	if r.pin {
		c.Pin()
	}
	r.streams = append(r.streams, &stream{Conn: c})
	return r.streams[len(r.streams)-1]
}

func (r *recorder) LimitReached(limit reassembly.Limit, _ *reassembly.Conn, _ reassembly.Position) {
	r.limits = append(r.limits, limit)
}

func (r *recorder) Advance(time.Duration) {}

var arrows = [...]string{w.Dialer: ">", w.Listener: "<"}

func (s *stream) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	s.calls = append(s.calls, fmt.Sprintf("%s %.8s @%d", arrows[from], data, at.Packet))
	s.data[from] = append(s.data[from], data...)
	s.total[from] += int64(len(data))
}

func (s *stream) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	s.calls = append(s.calls, fmt.Sprintf("%s gap %d @%d", arrows[from], length, at.Packet))
	s.data[from] = append(s.data[from], make([]byte, min(length, 1<<16))...)
	s.total[from] += length
}

func (s *stream) Late(by time.Duration) { s.late = append(s.late, by) }

var signNames = [...]string{"unacknowledged", "replied", "zero", "opened", reassembly.WindowLow: "low", reassembly.WindowRecovered: "recovered", reassembly.LargeRepeated: "large", reassembly.LargeMissing: "hole", reassembly.LargeArrived: "arrived", reassembly.Lossy: "lossy", reassembly.TooBig: "too big"}

func (s *stream) Health(sign reassembly.Sign) {
	if sign.Kind == reassembly.Resent || sign.Kind == reassembly.Sending {
		return // These only account for time.
	}
	s.signs = append(s.signs, fmt.Sprintf("%s %s %d-%d", arrows[sign.Side], signNames[sign.Kind], sign.Since.Packet, sign.At.Packet))
}

func (s *stream) Alias(ends [2]netip.AddrPort) { s.aliases = append(s.aliases, ends) }

func (r *recorder) Dialled(dial reassembly.Dial) { r.dials = append(r.dials, dial) }

func (s *stream) Close(end reassembly.End) { s.end = &end }

func (s *stream) expect(t *testing.T, calls ...string) {
	t.Helper()
	if !slices.Equal(s.calls, calls) {
		t.Errorf("the calls are %q, want %q", s.calls, calls)
	}
}

// feed gives the segments to a new Assembler, which it leaves open.
func (r *recorder) feed(options reassembly.Options, segments []w.Segment) *reassembly.Assembler {
	a := reassembly.NewAssembler(r, options)
	for _, p := range w.Packets(segments, 0) {
		a.Packet(&p)
	}
	return a
}

func assemble(segments []w.Segment) []*stream {
	var r recorder
	r.feed(reassembly.Options{}, segments).Close()
	return r.streams
}

// talk has the ends take turns, the dialer first. An empty text passes. The first text is in packet 4.
func talk(c *w.Capture, texts ...string) *w.Socket {
	s := c.Dial(w.Connector, w.Provider)
	for i, text := range texts {
		s.Write(reassembly.Side(i%2), []byte(text))
	}
	return s
}

// pick returns the packets with the given numbers, in that order.
func pick(c *w.Capture, numbers ...int) []w.Segment {
	var segments []w.Segment
	for _, n := range numbers {
		segments = append(segments, c.Segments[n-1])
	}
	return w.Retime(segments)
}

// addPauses puts a pause before one in so many segments.
func addPauses(rng *rand.Rand, segments []w.Segment, oneIn int, pause time.Duration) {
	var paused time.Duration
	for i := range segments {
		if rng.IntN(oneIn) == oneIn-1 {
			paused += pause
		}
		segments[i].Time += int64(paused)
	}
}

// again repeats a packet after a pause, with the changes that edit makes.
func again(c *w.Capture, number int, pause time.Duration, edit ...func(*w.Segment)) {
	s := c.Segments[number-1]
	s.Time = c.Segments[len(c.Segments)-1].Time + int64(pause)
	for _, change := range edit {
		change(&s)
	}
	c.Wait(pause)
	c.Segments = append(c.Segments, s)
}

// later returns the segments as they would be captured after a lag, with the changes that edit makes.
func later(segments []w.Segment, lag time.Duration, edit ...func(*w.Segment)) []w.Segment {
	segments = slices.Clone(segments)
	for i := range segments {
		segments[i].Time += int64(lag)
		for _, change := range edit {
			change(&segments[i])
		}
	}
	return segments
}

// oneFile merges captures by time.
func oneFile(captures ...[]w.Segment) []w.Segment {
	merged := slices.Concat(captures...)
	slices.SortStableFunc(merged, func(a, b w.Segment) int { return cmp.Compare(a.Time, b.Time) })
	return merged
}

// read gives each capture to an Assembler as an input of its own, all on one timeline, and closes it.
func (r *recorder) read(inputs ...[]w.Segment) (stats reassembly.Stats, placed map[uint64]int) {
	var packets []reassembly.Packet
	for i, segments := range inputs {
		packets = append(packets, w.Packets(segments, i)...)
	}
	slices.SortStableFunc(packets, func(a, b reassembly.Packet) int { return cmp.Compare(a.At.Time, b.At.Time) })
	a := reassembly.NewAssembler(r, reassembly.Options{})
	placed = map[uint64]int{}
	for _, p := range packets {
		placed[a.Packet(&p).Conn]++
		clear(p.Data) // It was only lent.
	}
	a.Close()
	return a.Stats(), placed
}
