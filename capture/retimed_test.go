package capture_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dvsniff/capture"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

const (
	ms   = time.Millisecond
	rest = math.MaxInt
	// The script has 43 packets before its pause. Its odd ones from index 3 are data, and the next acknowledges each.
	someData, someAck, afterPause = 21, 22, 43
)

// script is one socket with 20 messages a millisecond apart, a pause, and 20 more.
func script(pause time.Duration) []w.Segment {
	c := w.Capture{ACKEvery: 1}
	s := c.Dial(w.Connector, w.Provider)
	for i := range 40 {
		if c.Wait(ms); i == 20 {
			c.Wait(pause)
		}
		s.Write(reassembly.Side(i%2), []byte("a message"))
	}
	return c.Segments
}

// senderClock gives a segment's TCP timestamp from its true time.
type senderClock func(s *w.Segment) uint32

func ticking(tick time.Duration) senderClock {
	return func(s *w.Segment) uint32 { return uint32(s.Time / int64(tick)) }
}

// stamped adds the timestamps option to the packets of a script, unless the clock is nil.
func stamped(captured, truth []w.Segment, clock senderClock) []reassembly.Packet {
	const lengthInIP, offsetInTCP, options = 16, 46, 54
	packets := w.Packets(captured, 0)
	for i := 0; clock != nil && i < len(packets); i++ {
		p, be := &packets[i], binary.BigEndian
		p.Data = slices.Insert(p.Data, options, be.AppendUint64([]byte{1, 1, 8, 10}, uint64(clock(&truth[i]))<<32)...)
		be.PutUint16(p.Data[lengthInIP:], be.Uint16(p.Data[lengthInIP:])+12)
		p.Data[offsetInTCP], p.Length = 8<<4, len(p.Data)
	}
	return packets
}

// batches is a source that lends each of its batches in one buffer.
type batches struct {
	list []capture.Batch
	lent []reassembly.Packet
}

func (b *batches) Inputs() []capture.Input { return make([]capture.Input, 1) }
func (b *batches) Close() error            { return nil }

func (b *batches) Next(context.Context) (*capture.Batch, error) {
	for i := range b.lent {
		clear(b.lent[i].Data)
	}
	if len(b.list) == 0 {
		return nil, io.EOF
	}
	batch := b.list[0]
	b.list, b.lent = b.list[1:], b.lent[:0]
	for _, p := range batch.Packets {
		p.Data = bytes.Clone(p.Data)
		b.lent = append(b.lent, p)
	}
	batch.Packets = b.lent
	return &batch, nil
}

func oneByOne(packets []reassembly.Packet) (list []capture.Batch) {
	for i := range packets {
		list = append(list, capture.Batch{Packets: packets[i : i+1]})
	}
	return list
}

func asFile(t *testing.T, packets []reassembly.Packet) capture.Source {
	t.Helper()
	var file bytes.Buffer
	out := capture.NewWriter(&file)
	for i := range packets {
		_ = out.WritePacket(&packets[i])
	}
	_ = out.Flush()
	name := filepath.Join(t.TempDir(), "x.pcapng")
	if err := os.WriteFile(name, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	files, err := capture.Open([]string{name}, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

var jumpNames = map[capture.JumpKind]string{capture.StrayTime: "stray", capture.ClockStep: "step", capture.PossibleStep: "unsure", capture.Restart: "restart"}

// corrected returns a source's times on the timeline, and its jumps as "kind index". It checks that no packet changes.
func corrected(t *testing.T, source capture.Source, want []reassembly.Packet) (times []int64, jumps []string) {
	t.Helper()
	defer source.Close()
	for {
		batch, err := source.Next(t.Context())
		if err != nil {
			return times, jumps
		}
		if batch.Jump.Kind != capture.NoJump {
			jumps = append(jumps, fmt.Sprint(jumpNames[batch.Jump.Kind], " ", len(times)))
		}
		for _, p := range batch.Packets {
			if own := want[len(times)]; p.At.Time != own.At.Time || !bytes.Equal(p.Data, own.Data) {
				t.Fatalf("packet %d was changed", len(times))
			}
			times = append(times, p.At.Time+int64(batch.Offset))
		}
	}
}

func TestJumpsInTime(t *testing.T) {
	const to1970, last = -time.Duration(w.Start) + time.Second, 82
	constant := func(*w.Segment) uint32 { return 1 }
	suspended := func(s *w.Segment) uint32 {
		if s.Src.String() == w.Connector && s.Time > w.Start+int64(time.Minute) {
			return uint32(s.Time/1e6 - 60_000)
		}
		return uint32(s.Time / 1e6)
	}
	delayed := func(s *w.Segment) uint32 {
		if s.Src.String() == w.Connector && s.Time > w.Start+int64(time.Second) {
			return uint32(s.Time/1e6 - 2000)
		}
		return uint32(s.Time / 1e6)
	}
	for _, c := range []struct {
		name        string
		pause, by   time.Duration
		from, until int
		clock       senderClock
		jumps       []string
		keeps       bool // the times stay as captured, and do not become the true ones
	}{
		{name: "a silence", pause: time.Hour},
		{name: "a silence with timestamps", pause: time.Hour, clock: ticking(ms)},
		{name: "a silence with slow timestamps", pause: time.Minute, clock: ticking(4 * ms)},
		{name: "a silence with constant timestamps", pause: time.Hour, clock: constant},
		{name: "a silence in which one host slept", pause: time.Minute, clock: suspended},
		{name: "one packet in 1970", by: to1970, from: someData, until: someData + 1, jumps: []string{"stray 21"}},
		{name: "one packet ahead", by: time.Hour, from: someAck, until: someAck + 1, jumps: []string{"stray 22"}},
		{name: "two packets ahead", by: time.Hour, from: someData, until: someData + 2, jumps: []string{"stray 21", "stray 22"}},
		{name: "a stray before a silence", pause: time.Minute, by: time.Hour, from: afterPause - 1, until: afterPause, jumps: []string{"stray 42"}},
		{name: "a stray after a silence", pause: time.Minute, by: to1970, from: afterPause, until: afterPause + 1, jumps: []string{"stray 43"}},
		{name: "the first in 1970", by: to1970, until: 1, jumps: []string{"stray 0"}},
		{name: "the first ahead", by: time.Hour, until: 1, jumps: []string{"stray 0"}},
		{name: "the second in 1970", by: to1970, from: 1, until: 2, jumps: []string{"stray 1"}},
		{name: "the last in 1970", by: to1970, from: last, until: rest, jumps: []string{"stray 82"}},
		{name: "the last ahead", by: time.Hour, from: last, until: rest, jumps: []string{"stray 82"}},
		{name: "a step back", by: -time.Hour, from: someData, until: rest, jumps: []string{"step 21"}},
		{name: "a short step back", by: -200 * ms, from: someData, until: rest, jumps: []string{"step 21"}},
		{name: "a step back in a silence", pause: 20 * time.Second, by: -time.Minute, from: afterPause, until: rest, clock: ticking(ms), jumps: []string{"step 43"}},
		{name: "a step forward before an ACK", by: time.Minute, from: someAck, until: rest, jumps: []string{"step 22"}},
		{name: "a step forward with timestamps", by: 30 * time.Second, from: someData, until: rest, clock: ticking(ms), jumps: []string{"step 21"}},
		{name: "a short step forward", by: 2 * time.Second, from: someData, until: rest, clock: ticking(ms), jumps: []string{"step 21"}},
		{name: "a short silence", pause: 2 * time.Second, clock: ticking(ms)},
		{name: "a short delay in one sender's queue", pause: 2 * time.Second, clock: delayed},
		{name: "a step forward in a silence", pause: 8 * time.Second, by: time.Hour, from: afterPause, until: rest, clock: ticking(ms), jumps: []string{"step 43"}},
		{name: "a step forward that nothing shows", by: time.Minute, from: someData, until: rest, keeps: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			truth := script(c.pause)
			captured := w.Misdate(truth, c.from, c.until, c.by)
			packets := stamped(captured, truth, c.clock)
			if c.keeps {
				truth = captured
			}
			times, jumps := corrected(t, asFile(t, packets), packets)
			if !slices.Equal(jumps, c.jumps) || len(times) != len(truth) {
				t.Fatalf("%d packets have the jumps %q, want %q", len(times), jumps, c.jumps)
			}
			for i := range times {
				if miss := time.Duration(times[i] - truth[i].Time); miss.Abs() > 3*ms {
					t.Fatalf("packet %d is off by %v", i, miss)
				}
			}
			if again, _ := corrected(t, capture.Retimed(&batches{list: oneByOne(packets)}), packets); !slices.Equal(again, times) {
				t.Error("the times depend on the size of the batches")
			}
		})
	}
}

func TestWhatIsNoStep(t *testing.T) {
	var c w.Capture
	sockets := [...]*w.Socket{c.Dial(w.Connector, w.Provider), c.Dial(w.Acceptor, w.Provider)}
	for i := range 600 {
		c.Wait(50 * ms)
		sockets[i%2].Write(reassembly.Side(i/2%2), []byte("a message"))
	}
	var byQueue, twoClocks []w.Segment
	for block := range slices.Chunk(c.Segments, 100) {
		for _, dialer := range []string{w.Connector, w.Acceptor} {
			byQueue = append(byQueue, slices.DeleteFunc(slices.Clone(block), func(s w.Segment) bool { return s.Src.String() != dialer && s.Dst.String() != dialer })...)
		}
	}
	for _, s := range c.Segments {
		if s.Src.String() == w.Provider {
			s.Time += int64(time.Second)
		}
		twoClocks = append(twoClocks, s)
	}
	lostAck := slices.Delete(script(time.Minute), afterPause-1, afterPause)
	for name, test := range map[string]struct {
		segments []w.Segment
		jumps    []string
	}{
		"two queues in blocks of five seconds": {byQueue, nil},
		"a clock for each direction":           {twoClocks, nil},
		"a second capture of the same traffic": {slices.Concat(c.Segments, c.Segments), []string{"restart 606"}},
		"an ACK lost before a silence":         {lostAck, []string{"unsure 42"}},
		"a last packet that nothing explains":  {script(time.Hour)[:afterPause+1], []string{"unsure 43"}},
	} {
		packets := w.Packets(test.segments, 0)
		times, jumps := corrected(t, asFile(t, packets), packets)
		if !slices.Equal(jumps, test.jumps) || !slices.EqualFunc(times, test.segments, func(at int64, s w.Segment) bool { return at == s.Time }) {
			t.Errorf("%s: the jumps are %q, want %q and the times as they were", name, jumps, test.jumps)
		}
	}
}

func TestALivePacketIsHeldOnlyAfterAnUnexplainedJump(t *testing.T) {
	packets := w.Packets(script(time.Minute), 0)
	for idle, want := range map[time.Duration]int{time.Minute: 1, time.Second: 0} {
		live := &batches{list: []capture.Batch{
			{Packets: packets[:afterPause]}, {Idle: idle}, {Packets: packets[afterPause : afterPause+1]}, {Idle: 25 * ms, Dropped: 3},
		}}
		source := capture.Retimed(live)
		var batch *capture.Batch
		for range 3 {
			batch, _ = source.Next(t.Context())
		}
		if len(batch.Packets) != 1 || len(live.list) != want || want == 0 && batch.Dropped != 3 {
			t.Errorf("after %v of idle time, the batch is %+v, and %d more have yet to come", idle, batch, len(live.list))
		}
	}
}
