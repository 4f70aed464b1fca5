package reassembly_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

var (
	connector, provider = netip.MustParseAddrPort(w.Connector), netip.MustParseAddrPort(w.Provider)
	gateway, container  = netip.MustParseAddrPort("172.17.0.1:61000"), netip.MustParseAddrPort("172.17.0.2:8080")
)

func translate(from, to netip.AddrPort) func(*w.Segment) {
	return func(s *w.Segment) {
		if s.Src == from {
			s.Src = to
		}
		if s.Dst == from {
			s.Dst = to
		}
	}
}

func dnat(s *w.Segment) { translate(provider, container)(s) }

func masquerade(s *w.Segment) {
	dnat(s)
	translate(connector, gateway)(s)
}

func sidecar(s *w.Segment) {
	if s.Dst == provider {
		s.Dst = container
	}
}

func vniEachWay(s *w.Segment) { s.VNI = uint32(s.Src.Port()) }

// shift is what a middlebox does to one end's sequence numbers.
func shift(end netip.AddrPort, by uint32) func(*w.Segment) {
	return func(s *w.Segment) {
		if s.Src == end {
			s.Seq += by
		} else if s.Flags&w.ACK != 0 {
			s.Ack += by
		}
	}
}

// holds reports whether the stream has just these bytes, whichever side it takes for the first.
func (s *stream) holds(sent [2][]byte) bool {
	equal := func(first, second []byte) bool {
		return bytes.Equal(s.data[0], first) && bytes.Equal(s.data[1], second)
	}
	return equal(sent[0], sent[1]) || !s.Handshake && equal(sent[1], sent[0])
}

func payloads(segments []w.Segment) (sent [2][]byte) {
	for _, s := range segments {
		from := w.Dialer
		if s.Src == provider {
			from = w.Listener
		}
		sent[from] = append(sent[from], s.Payload...)
	}
	return sent
}

func TestOneSocketSeenTwice(t *testing.T) {
	for name, view := range map[string]struct {
		edit    func(*w.Segment)
		flows   uint64
		aliases [][2]netip.AddrPort
	}{
		"the same addresses": {func(*w.Segment) {}, 1, nil},
		"DNAT":               {dnat, 2, [][2]netip.AddrPort{{connector, container}}},
		"masquerade":         {masquerade, 2, [][2]netip.AddrPort{{gateway, container}}},
		"an overlay":         {vniEachWay, 3, nil},
	} {
		for _, lag := range []time.Duration{15 * time.Microsecond, 3 * time.Millisecond, 40 * time.Millisecond, 5 * time.Minute} {
			for seed := range uint64(12) {
				segments, sent := exchange(rand.New(rand.NewPCG(seed, 0)))
				late := seed%2 == 1
				if late {
					segments = segments[7:]
					sent = payloads(segments)
				}
				inputs := [][]w.Segment{segments, later(segments, lag, view.edit)}
				if seed%4 < 2 {
					inputs = [][]w.Segment{oneFile(inputs...)}
				}
				var r recorder
				stats, placed := r.read(inputs...)
				if len(r.streams) != 1 || !r.streams[0].holds(sent) || placed[1] != 2*len(segments) || stats.Connections != view.flows {
					t.Fatalf("%s, %v later, seed %d: %d streams, packets placed %v, %+v", name, lag, seed, len(r.streams), placed, stats)
				}
				if got := r.streams[0].aliases; !late && lag < time.Millisecond && !slices.Equal(got, view.aliases) {
					t.Fatalf("%s, seed %d: the aliases are %v", name, seed, got)
				}
			}
		}
	}
}

func TestEachDirectionInAFlowOfItsOwn(t *testing.T) {
	for name, edit := range map[string]func(*w.Segment){"sidecar": sidecar, "VNI": vniEachWay} {
		for start := range 12 {
			segments, _ := exchange(rand.New(rand.NewPCG(uint64(start), 0)))
			var r recorder
			stats, placed := r.read(later(segments[start:], 0, edit))
			if len(r.streams) != 1 || !r.streams[0].holds(payloads(segments[start:])) || len(placed) != 1 || stats.Connections != 2 {
				t.Errorf("%s, from packet %d: %d streams, packets placed %v, %+v", name, start+1, len(r.streams), placed, stats)
			}
		}
	}
}

func TestOneCopyFillsTheOthersGaps(t *testing.T) {
	for seed := range uint64(600) {
		rng := rand.New(rand.NewPCG(seed, 0))
		segments, sent := exchange(rng)
		var copies [2][]w.Segment
		for _, s := range segments {
			for i, lost := 0, rng.IntN(6); i < 2; i++ {
				if i != lost {
					copies[i] = append(copies[i], s)
				}
			}
		}
		lag := []time.Duration{15 * time.Microsecond, time.Millisecond, 30 * time.Millisecond}[seed%3]
		var r recorder
		r.read(copies[0], later(copies[1], lag, []func(*w.Segment){dnat, masquerade, vniEachWay, sidecar}[seed%4]))
		if len(r.streams) != 1 || !r.streams[0].holds(sent) {
			t.Fatalf("seed %d: %d streams, the first with the calls %q", seed, len(r.streams), r.streams[0].calls)
		}
	}
}

func TestAnotherFileFillsWhatTheSnapLengthCut(t *testing.T) {
	segments, sent := exchange(rand.New(rand.NewPCG(1, 0)))
	var r recorder
	r.read(w.Snap(segments, 96), later(segments, 50*time.Microsecond))
	if !r.streams[0].holds(sent) {
		t.Errorf("the calls are %q", r.streams[0].calls)
	}
}

func TestSecondFileBeginsFarIntoTheStream(t *testing.T) {
	c := w.Capture{ACKEvery: 2}
	var r recorder
	s := talk(&c, "a")
	s.Write(w.Listener, make([]byte, 10<<20))
	begins := len(c.Segments)
	s.Write(w.Dialer, []byte("seen twice"))
	s.Write(w.Listener, []byte("this too"))
	ends := len(c.Segments)
	c.Wait(time.Second)
	s.Write(w.Dialer, []byte(", and once"))
	r.read(c.Segments[:ends], later(c.Segments[begins:], -time.Millisecond, masquerade))
	if len(r.streams) != 1 || string(r.streams[0].data[w.Dialer]) != "aseen twice, and once" {
		t.Errorf("%d streams, the first with %q", len(r.streams), r.streams[0].data[w.Dialer])
	}
}

func TestBytesKeepThePacketThatFirstCarriedThem(t *testing.T) {
	var c w.Capture
	talk(&c, "ask", "answer")
	inside := later(c.Segments, time.Microsecond, dnat)
	inside[4].Time -= int64(2 * time.Microsecond)
	assemble(oneFile(c.Segments, inside))[0].expect(t, "> ask @7", "< answer @9")
}

// Scripted captures share initial sequence numbers, and often their first bytes.
func TestSocketsThatOnlyShareSequenceNumbersStayApart(t *testing.T) {
	for name, edit := range map[string]func(*w.Segment){
		"another dialer": translate(connector, gateway), "another listener": dnat, "another overlay": func(s *w.Segment) { s.VNI = 7 },
	} {
		for _, lag := range []time.Duration{time.Microsecond, time.Millisecond, time.Minute} {
			var scripts [2]w.Capture
			for i := range scripts {
				talk(&scripts[i], "hello", "welcome", fmt.Sprint("I am ", i), "good").Shut(w.Dialer)
			}
			streams := assemble(oneFile(scripts[0].Segments, later(scripts[1].Segments, lag, edit)))
			if len(streams) != 2 || !streams[0].holds(payloads(scripts[0].Segments)) || !streams[1].holds(payloads(scripts[1].Segments)) || !streams[1].Handshake {
				t.Errorf("%s, %v later: %d streams, the first with the calls %q", name, lag, len(streams), streams[0].calls)
			}
		}
	}
}

func TestTheSameScriptADayLaterIsAnotherSocket(t *testing.T) {
	for name, end := range map[string]func(*w.Socket){"closed": func(s *w.Socket) { s.Shut(w.Dialer) }, "left open": func(*w.Socket) {}} {
		var c w.Capture
		var r recorder
		end(talk(&c, "ask", "answer"))
		r.read(c.Segments, later(c.Segments, 24*time.Hour))
		if len(r.streams) != 2 || !r.streams[1].holds(payloads(c.Segments)) {
			t.Errorf("%s: %d streams", name, len(r.streams))
		}
	}
}

func TestTwoSetsOfSequenceNumbersInOneFlow(t *testing.T) {
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 0))
		segments, _ := exchange(rng)
		addPauses(rng, segments[min(8, len(segments)):], 5, 2*time.Second)
		if seed%2 == 1 {
			segments = segments[3:]
		}
		edits := []func(*w.Segment){shift(provider, 1<<25+rng.Uint32N(1<<32-1<<26))}
		if seed%4 > 1 {
			edits = append(edits, shift(connector, 1<<25+rng.Uint32N(1<<32-1<<26)))
		}
		streams, sent := assemble(oneFile(segments, later(segments, 20*time.Microsecond, edits...))), payloads(segments)
		if len(streams) != 2 || !streams[0].holds(sent) || !streams[1].holds(sent) {
			t.Fatalf("seed %d: %d streams, the last with the calls %q", seed, len(streams), streams[len(streams)-1].calls)
		}
	}
}

func TestAliasesComeInOrderOnTheSecondGoroutine(t *testing.T) {
	segments, _ := exchange(rand.New(rand.NewPCG(1, 0)))
	segments = oneFile(segments, later(segments, time.Microsecond, dnat))
	direct := journalOf(reassembly.Options{}, segments)
	if !slices.Contains(direct, fmt.Sprintln("alias", 1, [2]netip.AddrPort{connector, container})) || !slices.Equal(direct, journalOf(reassembly.Options{Concurrent: true}, segments)) {
		t.Error("the alias is missing, or the calls differ")
	}
}

func TestOtherTrafficDoesNotHideALateCopy(t *testing.T) {
	var c w.Capture
	talk(&c, "ask", "answer").Shut(w.Dialer)
	late := later(c.Segments, 5*time.Minute, dnat)
	for port := range 9000 {
		s := c.Dial(fmt.Sprint("203.0.113.1:", port), w.Provider)
		s.Write(w.Dialer, []byte("Ignored"))
		s.Shut(w.Dialer)
	}
	calls := journalOf(reassembly.Options{}, slices.Concat(c.Segments, late))
	if asked := slices.DeleteFunc(calls, func(call string) bool { return !strings.Contains(call, " ask ") }); len(asked) != 1 {
		t.Errorf("the request came in the calls %q", asked)
	}
}

func TestUnrelatedSocketsWithCloseNumbersStayApart(t *testing.T) {
	var c w.Capture
	talk(&c, "ask", "answer")
	other := later(c.Segments[3:], time.Millisecond, masquerade, shift(container, 1<<19), shift(gateway, 1<<19))
	if streams := assemble(oneFile(c.Segments[3:], other)); len(streams) != 2 {
		t.Errorf("%d streams, the first with the calls %q", len(streams), streams[0].calls)
	}
}
