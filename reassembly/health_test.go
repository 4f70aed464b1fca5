package reassembly_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func (s *stream) expectSigns(t *testing.T, signs ...string) {
	t.Helper()
	if !slices.Equal(s.signs, signs) {
		t.Errorf("the signs are %q, want %q", s.signs, signs)
	}
}

func zeroWindow(s *w.Segment) { s.Unread = w.MaxWindow }

// probe is a keep-alive or a window probe as Linux sends them, given the last data segment.
func probe(s *w.Segment) { s.Seq, s.Payload = s.Seq+uint32(len(s.Payload))-1, nil }

// silentPeer has the listener leave packet 6 unanswered through three timeouts, and then answer.
func silentPeer(first string) []w.Segment {
	var c w.Capture
	s := talk(&c, first, "b", "c")
	for _, timeout := range []time.Duration{200, 400, 800} {
		again(&c, 6, timeout*time.Millisecond)
	}
	s.Write(w.Listener, []byte("d"))
	return c.Segments
}

func TestSilentPeer(t *testing.T) {
	s := assemble(silentPeer("a"))[0]
	s.expectSigns(t, "< unacknowledged 6-8", "< unacknowledged 6-9", "< replied 6-10")
	if got := s.end.Health; got[w.Dialer].Retransmissions != 3 || got[w.Listener].Retransmissions != 0 {
		t.Errorf("the figures are %+v", got)
	}
}

func TestRetransmissionsInTwoFilesCountOnce(t *testing.T) {
	var r recorder
	r.read(silentPeer("a"), later(silentPeer("a"), 30*time.Millisecond))
	r.streams[0].expectSigns(t, "< unacknowledged 6-8", "< unacknowledged 6-9", "< replied 6-10")
	if got := r.streams[0].end.Health[w.Dialer].Retransmissions; got != 3 {
		t.Errorf("%d retransmissions", got)
	}
}

func TestFastRetransmit(t *testing.T) {
	var c w.Capture
	s := talk(&c, "a", "", "b", "", "c", "", "d")
	for range 3 {
		again(&c, 2, w.Step, func(s *w.Segment) { s.Flags, s.Seq = w.ACK, s.Seq+1 })
	}
	again(&c, 4, w.Step)
	s.Shut(w.Listener)
	got := assemble(c.Segments)[0]
	if got.expectSigns(t); got.end.Health[w.Dialer].Retransmissions != 1 {
		t.Errorf("the figures are %+v", got.end.Health)
	}
}

func TestZeroWindow(t *testing.T) {
	for name, update := range map[string]bool{"with its update": true, "without its update": false} {
		t.Run(name, func(t *testing.T) {
			c := w.Capture{ACKEvery: 1}
			s := talk(&c, "fills")
			zeroWindow(&c.Segments[4])
			for range 2 {
				again(&c, 4, time.Second, probe)
				again(&c, 5, w.Step)
			}
			if update {
				again(&c, 5, time.Second, func(s *w.Segment) { s.Unread = 0 })
			}
			s.Write(w.Dialer, []byte("more"))
			got := assemble(c.Segments)[0]
			got.expectSigns(t, "< zero 5-5", "< zero 5-7", "< zero 5-9", "< opened 5-10")
			if health := got.end.Health; health[w.Listener].ZeroWindows != 1 || health[w.Dialer].Retransmissions != 0 {
				t.Errorf("the figures are %+v", health)
			}
		})
	}
}

func TestASocketThatWasFullBeforeTheCapture(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	talk(&c, "fills")
	zeroWindow(&c.Segments[4])
	for range 3 {
		again(&c, 4, time.Second, probe)
		again(&c, 5, w.Step)
	}
	assemble(c.Segments[5:])[0].expectSigns(t, "< zero 2-4", "< zero 2-6")
}

func TestAWindowThatStaysLow(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	talk(&c, "fills")
	again(&c, 5, time.Second, zeroWindow)
	for _, window := range []uint16{1000, 2000, 40000, 1000} {
		again(&c, 5, time.Second, func(s *w.Segment) { s.Unread = w.MaxWindow - window })
	}
	assemble(c.Segments)[0].expectSigns(t, "< zero 6-6", "< opened 6-7", "< low 6-7", "< low 6-8", "< recovered 6-9")
}

func TestProbesAreNoRetransmissions(t *testing.T) {
	for name, edit := range map[string]func(*w.Segment){
		"an empty keep-alive":      probe,
		"a keep-alive with a byte": func(s *w.Segment) { probe(s); s.Payload = []byte{0} },
		"a window probe":           func(s *w.Segment) { s.Seq, s.Payload = s.Seq+4, []byte{0} },
	} {
		c := w.Capture{ACKEvery: 1}
		talk(&c, "data")
		if name == "a window probe" {
			zeroWindow(&c.Segments[4])
		}
		for range 5 {
			again(&c, 4, 10*time.Second, edit)
			again(&c, 5, w.Step)
		}
		s := assemble(c.Segments)[0]
		if s.end.Health[w.Dialer].Retransmissions > 0 || strings.Contains(strings.Join(s.signs, ""), "unack") {
			t.Errorf("%s gives %q and %+v", name, s.signs, s.end.Health)
		}
	}
}

func TestABadCaptureIsNoIllHealth(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		segments, _ := exchange(rng)
		addPauses(rng, segments[min(3, len(segments)):], 4, 7*time.Second)
		if seed%5 == 0 {
			segments = slices.DeleteFunc(segments, func(s w.Segment) bool { return s.Src.String() == w.Provider })
		}
		lag := []time.Duration{10 * time.Microsecond, 30 * time.Millisecond, 2 * time.Second}[seed%3]
		var r recorder
		r.read(w.Lose(rng, segments, 6, 3), later(w.Lose(rng, segments, 6, 3), lag))
		for _, s := range r.streams {
			if len(s.signs) > 0 || s.end.Health[0].Retransmissions+s.end.Health[1].Retransmissions > 0 {
				t.Fatalf("seed %d: %q, %+v", seed, s.signs, s.end.Health)
			}
		}
		if slices.ContainsFunc(r.dials, func(d reassembly.Dial) bool { return d.Outcome != reassembly.Accepted }) {
			t.Fatalf("seed %d: %+v", seed, r.dials)
		}
	}
}

func TestIgnoredConnectionGivesNoSigns(t *testing.T) {
	for first, want := range map[string]int{"x": 3, "I": 0} {
		for _, concurrent := range []bool{false, true} {
			calls := journalOf(reassembly.Options{Concurrent: concurrent}, silentPeer(first))
			if signs := slices.DeleteFunc(calls, func(call string) bool { return call[:4] != "sign" }); len(signs) != want {
				t.Errorf("%s, concurrent %v: the signs are %q", first, concurrent, signs)
			}
		}
	}
}

func TestRoundTrip(t *testing.T) {
	var c w.Capture
	s := talk(&c, "a")
	c.Wait(time.Minute)
	s.Shut(w.Listener)
	segments := slices.Concat(c.Segments[:1], later(c.Segments[1:2], time.Millisecond), later(c.Segments[2:], 21*time.Millisecond))
	end := assemble(segments[:5])[0].end
	if end.Health[w.Listener].RoundTrip != time.Millisecond+w.Step || end.Health[w.Dialer].RoundTrip != 20*time.Millisecond+w.Step {
		t.Errorf("the end is %+v", end)
	}
}

func TestDials(t *testing.T) {
	refuse := func(s *w.Segment) { s.Flags, s.Seq = w.RST|w.ACK, 0 }
	for name, test := range map[string]struct {
		script func(c *w.Capture) []w.Segment
		want   []reassembly.DialOutcome
	}{
		"accepted":     {func(c *w.Capture) []w.Segment { return c.Segments }, []reassembly.DialOutcome{reassembly.Accepted}},
		"lost SYN-ACK": {func(c *w.Capture) []w.Segment { return pick(c, 1, 3) }, []reassembly.DialOutcome{reassembly.Accepted}},
		"a copy":       {func(c *w.Capture) []w.Segment { return pick(c, 1, 1) }, nil},
		"refused": {func(c *w.Capture) []w.Segment {
			refuse(&c.Segments[1])
			return pick(c, 1, 2, 2)
		}, []reassembly.DialOutcome{reassembly.Refused}},
		"slow": {func(c *w.Capture) []w.Segment {
			again(c, 1, time.Second)
			again(c, 1, 2*time.Second)
			again(c, 2, w.Step)
			return slices.Delete(c.Segments, 1, 3)
		}, []reassembly.DialOutcome{reassembly.Unanswered, reassembly.Unanswered, reassembly.Accepted}},
	} {
		var c w.Capture
		var r recorder
		talk(&c)
		r.read(test.script(&c))
		if !slices.EqualFunc(r.dials, test.want, func(d reassembly.Dial, want reassembly.DialOutcome) bool {
			return d.Outcome == want && d.Listener.String() == w.Provider && d.Since.Packet == 1 && d.Conn == 1
		}) {
			t.Errorf("%s: the dials are %+v", name, r.dials)
		}
	}
}
