package reassembly_test

import (
	"fmt"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// sink is a Handler and a Stream that takes everything and does nothing.
type sink struct{}

func (s sink) Open(*reassembly.Conn) reassembly.Stream                            { return s }
func (sink) LimitReached(reassembly.Limit, *reassembly.Conn, reassembly.Position) {}
func (sink) Advance(time.Duration)                                                {}
func (sink) Dialled(reassembly.Dial)                                              {}
func (sink) Data(reassembly.Side, []byte, reassembly.Position)                    {}
func (sink) Gap(reassembly.Side, int64, reassembly.Position)                      {}
func (sink) Close(reassembly.End)                                                 {}

// turns has each of the sockets exchange messages of one size, in turn, and then close.
func turns(c *w.Capture, first, sockets, messages, size int) {
	open := make([]*w.Socket, sockets)
	for i := range open {
		open[i] = c.Dial(fmt.Sprint("203.0.113.2:", 20_000+first+i), w.Provider)
	}
	data := make([]byte, size)
	for message := range messages {
		for _, s := range open {
			s.Write(reassembly.Side(message%2), data)
		}
	}
	for _, s := range open {
		s.Shut(w.Dialer)
	}
}

func BenchmarkAssembler(b *testing.B) {
	shortSockets := func(c *w.Capture) {
		for i := range 20_000 {
			turns(c, i, 1, 8, 80)
		}
	}
	for _, shape := range []struct {
		name   string
		script func(c *w.Capture)
	}{
		{"short sockets", shortSockets},
		{"short sockets through NAT", func(c *w.Capture) {
			shortSockets(c)
			c.Segments = oneFile(c.Segments, later(c.Segments, time.Microsecond, dnat))
		}},
		{"small messages", func(c *w.Capture) { turns(c, 0, 40, 3000, 80) }},
		{"full segments", func(c *w.Capture) { turns(c, 0, 1, 100, 500*w.MSS) }},
	} {
		b.Run(shape.name, func(b *testing.B) {
			c := w.Capture{ACKEvery: 2}
			shape.script(&c)
			packets := w.Packets(c.Segments, 0)
			b.ReportAllocs()
			for b.Loop() {
				a := reassembly.NewAssembler(sink{}, reassembly.Options{})
				for i := range packets {
					a.Packet(&packets[i])
				}
				a.Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(packets)), "ns/packet")
		})
	}
}
