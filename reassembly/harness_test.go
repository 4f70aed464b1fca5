package reassembly_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	w "dvsniff/internal/wiretest"
	"dvsniff/reassembly"
)

// recorder keeps everything that an Assembler delivers.
type recorder struct {
	streams []*stream
	limits  []reassembly.Limit
	pin     bool
}

type stream struct {
	*reassembly.Conn
	calls []string
	data  [2][]byte // with a zero for each byte of a short gap
	total [2]int64
	end   *reassembly.End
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
