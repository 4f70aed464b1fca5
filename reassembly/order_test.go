package reassembly_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func TestAnswerCapturedFirstWaitsForItsRequest(t *testing.T) {
	var c w.Capture
	talk(&c, "ask", "answer")
	assemble(pick(&c, 1, 2, 3, 5, 4))[0].expect(t, "> ask @5", "< answer @4")
}

func TestHandshakeCapturedLate(t *testing.T) {
	var c w.Capture
	talk(&c, "ask", "answer")
	s := assemble(pick(&c, 5, 4, 2, 1, 3))[0]
	if s.expect(t, "> ask @2", "< answer @1"); !s.Handshake || s.Endpoints[reassembly.First].String() != w.Connector {
		t.Errorf("the connection is %+v", s.Conn)
	}
}

// gopacket holds a hole until it is flushed, even when the peer has acknowledged it.
func TestAcknowledgedHoleIsGivenUpOnAQuietLink(t *testing.T) {
	var c w.Capture
	var r recorder
	talk(&c, "lost", "", "kept", "answer")
	a := r.feed(reassembly.Options{}, pick(&c, 1, 2, 3, 5, 6))
	if a.Idle(50 * time.Millisecond); len(r.streams) > 0 {
		t.Fatalf("%q came before the missing bytes had their time", r.streams[0].calls)
	}
	a.Idle(60 * time.Millisecond)
	r.streams[0].expect(t, "> gap 4 @4", "> kept @4", "< answer @5")
}

func TestEachAnswerFollowsTheLossThatExplainsIt(t *testing.T) {
	var c w.Capture
	talk(&c, "one", "1", "three", "3")
	assemble(pick(&c, 1, 2, 3, 5, 7))[0].expect(t, "> gap 3 @4", "< 1 @4", "> gap 5 @5", "< 3 @5")
}

// gopacket lets a later copy overwrite queued bytes.
func TestFirstCopyOfAByteWins(t *testing.T) {
	var c w.Capture
	talk(&c, "ab", "", "cd")
	segments := pick(&c, 1, 2, 3, 5, 5, 4)
	segments[4].Payload = []byte("XXef")
	assemble(segments)[0].expect(t, "> ab @6", "> cd @4", "> ef @5")
}

// gopacket's CaptureInfo panics past byte 1,900 of a queued segment.
func TestLargeQueuedSegmentKeepsItsPosition(t *testing.T) {
	var c w.Capture
	talk(&c, "first", "", "x")
	segments, large := pick(&c, 1, 2, 3, 5, 4), strings.Repeat("0123456789", 6000)
	segments[3].Payload = []byte(large)
	s := assemble(segments)[0]
	if s.expect(t, "> first @5", "> 01234567 @4"); string(s.data[w.Dialer]) != "first"+large {
		t.Error("the bytes differ")
	}
}

func TestSnapLengthIsAGap(t *testing.T) {
	var c w.Capture
	talk(&c, "request", "ok")
	assemble(w.Snap(c.Segments, 57))[0].expect(t, "> req @4", "> gap 4 @4", "< ok @5")
}

// gopacket's sequence arithmetic is off by one at 2^32.
func TestStreamPast4GiB(t *testing.T) {
	var c w.Capture
	talk(&c, "a", "b")
	data, ack := c.Segments[3], c.Segments[4]
	ack.Payload, ack.Seq, data.Ack = nil, ack.Seq+1, ack.Seq+1
	for range 10 {
		early := data
		data.Seq += 1 << 29
		early.Seq, ack.Ack = data.Seq-1, data.Seq+1
		for _, s := range []w.Segment{data, early, ack} {
			s.Time = c.Segments[len(c.Segments)-1].Time + int64(time.Second)
			c.Segments = append(c.Segments, s)
		}
	}
	streams := assemble(c.Segments)
	if len(streams) != 1 || streams[0].total[w.Dialer] != 10<<29+1 || bytes.Count(streams[0].data[w.Dialer], []byte("a")) != 21 {
		t.Errorf("%d streams, the first with the calls %q", len(streams), streams[0].calls)
	}
}

// exchange scripts random bytes other than zero both ways. The listener's sequence numbers wrap among them.
func exchange(rng *rand.Rand) (segments []w.Segment, sent [2][]byte) {
	c := w.Capture{ACKEvery: rng.IntN(3)}
	s := talk(&c)
	for range 12 {
		from, data := reassembly.Side(rng.IntN(2)), make([]byte, 1+rng.IntN(3000))
		for i := range data {
			data[i] = byte(1 + rng.IntN(255))
		}
		s.Write(from, data)
		sent[from] = append(sent[from], data...)
	}
	s.Shut(w.Dialer)
	return c.Segments, sent
}

func TestEveryByteArrivesInItsPlaceOrAsAGap(t *testing.T) {
	for seed := range uint64(1000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		segments, sent := exchange(rng)
		middle, lossy := segments[3:len(segments)-3], seed%2 == 1
		middle = w.Reorder(rng, w.Duplicate(rng, w.Resegment(rng, middle, 3000), 4), 2, 20)
		if lossy {
			middle = w.Lose(rng, middle, 8, 3)
		}
		streams := assemble(w.Retime(slices.Concat(segments[:3], middle, segments[len(segments)-3:])))
		for from, want := range sent {
			if len(streams) != 1 || !slices.EqualFunc(streams[0].data[from], want, func(got, want byte) bool { return got == want || lossy && got == 0 }) {
				t.Fatalf("seed %d: %d streams, the first with the calls %q", seed, len(streams), streams[0].calls)
			}
		}
	}
}
