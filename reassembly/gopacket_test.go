package reassembly_test

import (
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// stackRecorder keeps the call stack of each Data call.
type stackRecorder struct {
	recorder
	stream
	stacks []string
}

func (r *stackRecorder) Open(*reassembly.Conn) reassembly.Stream { return r }

func (r *stackRecorder) Data(reassembly.Side, []byte, reassembly.Position) {
	r.stacks = append(r.stacks, string(debug.Stack()))
}

func TestBytesInOrderComeFromGopacketsCallback(t *testing.T) {
	var c w.Capture
	var r stackRecorder
	talk(&c, "one", "two", "three")
	a := reassembly.NewAssembler(&r, reassembly.Options{})
	for _, p := range w.Packets(c.Segments, 0) {
		a.Packet(&p)
	}
	direct := func(stack string) bool {
		return !strings.Contains(stack, "gopacket/reassembly.(*Assembler).sendToConnection")
	}
	if len(r.stacks) != 3 || slices.ContainsFunc(r.stacks, direct) {
		t.Errorf("Data was called from:\n%s", strings.Join(r.stacks, "\n"))
	}
}

func TestEarlyBytesWaitInGopacket(t *testing.T) {
	var c w.Capture
	var r recorder
	talk(&c, "a", "", "b", "", "c", "", "d")
	packets := w.Packets(pick(&c, 1, 2, 3, 7, 5, 6, 4), 0)
	a := reassembly.NewAssembler(&r, reassembly.Options{})
	for i, used := range []string{3: "used: 1,", "used: 2,", "used: 3,", "used: 0,"} {
		if a.Packet(&packets[i]); used != "" && !strings.Contains(a.GopacketPages(), used) {
			t.Errorf("after packet %d, gopacket reports %q", i+1, a.GopacketPages())
		}
	}
	r.streams[0].expect(t, "> a @7", "> b @5", "> c @6", "> d @4")
}

// gopacket searches its queue from the end, which is quadratic unless the queues stay short.
func TestLongQueueInAnyOrder(t *testing.T) {
	for name, disorder := range map[string]func([]w.Segment){
		"reversed": slices.Reverse[[]w.Segment],
		"shuffled": func(s []w.Segment) {
			rand.New(rand.NewPCG(1, 0)).Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
		},
	} {
		var c w.Capture
		var r recorder
		text := strings.Repeat("0123456789", 2000)
		s := talk(&c)
		for i := range len(text) {
			s.Write(w.Listener, []byte(text[i:i+1]))
		}
		disorder(c.Segments[4:])
		a := r.feed(reassembly.Options{}, slices.Concat(c.Segments[:3], c.Segments[4:]))
		if longest := a.LongestQueue(); longest > 512 {
			t.Errorf("%s: one gopacket stream has queued %d segments", name, longest)
		}
		a.Packet(&w.Packets(c.Segments[3:4], 0)[0])
		if got := r.streams[0].data[w.Listener]; string(got) != text {
			t.Errorf("%s: %d bytes came, from %.20q", name, len(got), got)
		}
	}
}

// gopacket's sequence arithmetic is off by one at 2^32.
func TestReorderingAllAlongALongStream(t *testing.T) {
	var c w.Capture
	talk(&c, "a")
	first, data := c.Segments[3].Seq, c.Segments[3]
	ack := c.Segments[1]
	ack.Flags, ack.Seq = w.ACK, ack.Seq+1
	add := func(s w.Segment, pause time.Duration) {
		s.Time = c.Segments[len(c.Segments)-1].Time + int64(pause)
		c.Segments = append(c.Segments, s)
	}
	for step := range uint32(18) {
		edge := first + (step+1)<<28
		for i, part := range []struct {
			offset int32
			text   string
		}{{-5, "AB"}, {3, "IJ"}, {-1, "EFGH"}, {-3, "CD"}} {
			data.Seq, data.Payload = edge+uint32(part.offset), []byte(part.text)
			add(data, time.Millisecond)
			ack.Ack = edge - 3
			if i == 0 {
				add(ack, time.Millisecond)
				add(ack, time.Second)
				add(ack, time.Second)
			}
		}
	}
	streams := assemble(c.Segments)
	if got := strings.Count(string(streams[0].data[w.Dialer]), "ABCDEFGHIJ"); len(streams) != 1 || got != 18 {
		t.Errorf("%d streams, the first with the calls %q", len(streams), streams[0].calls)
	}
}

func TestCutSegmentKeepsItsPlaceInTheQueue(t *testing.T) {
	var c w.Capture
	var r recorder
	talk(&c, "a", "", "long", "", "z")
	r.feed(reassembly.Options{}, w.Snap(pick(&c, 1, 2, 3, 6, 5, 4), 55))
	r.streams[0].expect(t, "> a @6", "> l @5", "> gap 3 @5", "> z @4")
}

func TestConnectionsInTurnThroughOneGopacketStream(t *testing.T) {
	var c w.Capture
	talk(&c, "a", "", "b", "", "cut").Shut(w.Dialer)
	first := pick(&c, 1, 2, 3, 4, 5, 6, 7, 8, 9)
	first[5].Snap = 55
	talk(&c, "x", "", "y", "", "z")
	var r recorder
	r.feed(reassembly.Options{}, w.Retime(slices.Concat(first, pick(&c, 10, 11, 12, 13, 15, 14))))
	r.streams[1].expect(t, "> x @13", "> y @15", "> z @14")
}
