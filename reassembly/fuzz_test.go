package reassembly_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func FuzzSegments(f *testing.F) {
	f.Add([]byte{0, w.SYN, 0, 0, 0, 0, 1, w.SYN | w.ACK, 0, 1, 0, 0, 0, w.ACK, 9, 1, 4, 0, 1, w.FIN | w.ACK, 1, 13, 2, 200})
	f.Fuzz(survives)
}

// Numbers from a small range make flows meet as copies, or share a tuple, far more often than the fuzzer does.
func TestAnySegmentsLeaveNothingBehind(t *testing.T) {
	flags := []byte{w.SYN, w.SYN | w.ACK, w.RST, w.RST | w.ACK, w.FIN | w.ACK, w.ACK, w.ACK, w.ACK, w.ACK, w.ACK, w.ACK}
	for seed := range uint64(1000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		small := func(n uint) byte { return byte(rng.UintN(n)) }
		var script []byte
		for range 80 {
			script = append(script, small(255)&^(small(2)*6), flags[rng.IntN(len(flags))], small(6), small(6), small(5), small(2)*small(60))
		}
		if survives(t, script); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

// survives reads six bytes as one segment of a single pair of ports, in one of four overlays.
func survives(t *testing.T, script []byte) {
	var c w.Capture
	talk(&c)
	var segments []w.Segment
	now := w.Start
	for b := range slices.Chunk(script[:len(script)/6*6], 6) {
		s, scale := c.Segments[b[0]&1], []int{0, 0, 6, 24}[b[0]>>1&3]
		now += int64(b[5]) * int64(time.Millisecond)
		s.Flags, s.Seq, s.Ack, s.Time = b[1], uint32(b[2])<<scale, uint32(b[3])<<scale, now
		s.Payload, s.Snap = bytes.Repeat([]byte{b[0] >> 3 & 1}, int(b[4])<<min(scale, 6)), int(b[0]>>7)*56
		s.VNI, s.Unread = uint32(b[0]>>4&3), uint16(b[0]>>6&1)*w.MaxWindow
		segments = append(segments, s)
	}
	var r recorder
	a := r.feed(reassembly.Options{MaxQueuedSegments: 16, MaxConnections: 6}, segments)
	a.Close()
	if open := a.Stats().OpenConnections; open != 0 || slices.ContainsFunc(r.streams, func(s *stream) bool { return s.end == nil }) {
		t.Errorf("%d connections are left open, or a stream is", open)
	}
	if queued, leaked := a.QueuedSegments(), a.LeakedBytes(); queued != 0 || leaked != 0 {
		t.Errorf("%d segments are left in queues, and %d held bytes are not accounted for", queued, leaked)
	}
}
