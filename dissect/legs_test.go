package dissect_test

import (
	"flag"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/internal/wire"
)

// sighted is what was reported of some segments.
type sighted struct {
	dissect.Result
	rules       []dissect.RuleID
	accused     []string // what the provider is said to have violated
	connections []*dissect.Connection
}

func readSegments(t *testing.T, segments []w.Segment) sighted {
	t.Helper()
	var s sighted
	s.Result = readSimulated(t, &sim.Result{Files: []sim.File{{Segments: segments}}}, dissect.Events{
		Finding: func(f *dissect.Finding) {
			s.rules = append(s.rules, f.Rule)
			if f.Severity == dissect.Violation && f.Blame == dissect.Server {
				s.accused = append(s.accused, f.Message)
			}
		},
		Connection: func(c *dissect.Connection) { s.connections = append(s.connections, c) },
	})
	return s
}

func twoFaultyTunnels() *w.Capture {
	c := &w.Capture{ACKEvery: 1}
	connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
	for scope := uint32(1); scope <= 2; scope++ {
		r := w.OpenRelay(connector, acceptor, scope, "farm")
		r.Up(w.Request(1, "\x05{}"))
		r.Down(w.Response(1, strings.Repeat("x", 3000*int(scope))), w.Finish(1))
		connector.FromServer(w.Response(scope, "\x00"))
		r.Close()
	}
	return c
}

func TestAProxyChangesNoCount(t *testing.T) {
	segments := twoFaultyTunnels().Segments
	direct := readSegments(t, segments)
	for seed := range uint64(4) {
		// Only one of the legs is cut anew.
		var both []w.Segment
		for _, s := range w.ThroughProxy(segments) {
			if s.Behind() == (seed%2 == 0) {
				both = append(both, w.Resegment(rand.New(rand.NewPCG(seed, 0)), []w.Segment{s}, 40)...)
			} else {
				both = append(both, s)
			}
		}
		proxied := readSegments(t, both)
		if proxied.Totals != direct.Totals || !slices.Equal(proxied.rules, direct.rules) || proxied.Packets.Connections != 2*direct.Packets.Connections {
			t.Fatalf("seed %d: %+v and %v, but without the proxy %+v and %v", seed, proxied.Totals, proxied.rules, direct.Totals, direct.rules)
		}
		for _, c := range proxied.connections {
			if c.Listener != w.Backend || c.TrueClient != w.Connector && c.TrueClient != w.Acceptor {
				t.Errorf("seed %d: the listener is %s, and the true client %s", seed, c.Listener, c.TrueClient)
			}
		}
	}
}

func TestLossOnOneLegOrALateStartDoublesNothing(t *testing.T) {
	segments := w.ThroughProxy(twoFaultyTunnels().Segments)
	for i := range segments {
		if len(segments[i].Payload) == 0 || i > len(segments)/2 { // The second tunnel is like the first.
			continue
		}
		for name, damaged := range map[string][]w.Segment{"lost": slices.Delete(slices.Clone(segments), i, i+1), "the first": segments[i:]} {
			s := readSegments(t, damaged)
			if s.Totals.DivergeConnections > 2 || s.Totals.ConnectScopes > 2 || s.Findings.Violations > 2 || slices.Contains(s.rules, dissect.RelayMismatch) {
				t.Errorf("packet %d %s: %+v and %v", i+1, name, s.Totals, s.rules)
			}
			if s.Findings.Violations < 2 && name == "lost" && !slices.Contains(s.rules, dissect.CaptureGap) {
				t.Errorf("packet %d lost: a violation went without a word: %v", i+1, s.rules)
			}
		}
	}
}

func TestALegThatGoesOnAloneIsNotClean(t *testing.T) {
	c := &w.Capture{}
	s := c.Open(w.Connector)
	s.Connect(1, "farm")
	s.Connected(1)
	shared := len(c.Segments)
	s.Connected(1)
	c.Wait(2 * time.Second)
	s.HangUp(1)
	got := readSegments(t, slices.Concat(w.ThroughProxy(c.Segments[:shared]), c.Segments[shared:]))
	if got.Verdict != dissect.Partial || !slices.Equal(got.rules, []dissect.RuleID{dissect.LegUnread}) {
		t.Errorf("got %s and %v", got.Verdict, got.rules)
	}
}

func TestAProxysIdleTimeoutIsLaidAtItsDoor(t *testing.T) {
	c := &w.Capture{}
	s := c.Open(w.Acceptor).Accept("farm")
	talk := len(c.Segments)
	c.Wait(time.Minute)
	// The proxy closes both legs: it is the dialer of one, and the listener of the other.
	s.Shut(w.Dialer)
	back := slices.DeleteFunc(w.ThroughProxy(c.Segments[talk:]), func(s w.Segment) bool { return !s.Behind() })
	var again w.Capture
	s = again.Open(w.Acceptor).Accept("farm")
	again.Wait(time.Minute + time.Millisecond)
	s.Shut(w.Listener)
	got := readSegments(t, slices.Concat(w.ThroughProxy(c.Segments[:talk]), back, again.Segments[talk:]))

	if len(got.Problems) != 1 || got.Problems[0].Count != 1 || !strings.Contains(got.Problems[0].Message, "by the proxy") {
		t.Fatalf("the problems are %+v", got.Problems)
	}
	if c := got.connections[0]; c.EndedBy != dissect.ByProxy || c.Proxy.Legs[0].ClosedFirst || !c.Proxy.Legs[1].ClosedFirst {
		t.Errorf("it was ended by %s, with the legs %+v", c.EndedBy, c.Proxy.Legs)
	}
}

func TestSimulatedProxiesCountOnce(t *testing.T) {
	for _, vantage := range []sim.Vantage{sim.Proxy, sim.Proxy | sim.Late, sim.Proxy | sim.Lossy, sim.Proxy | sim.Late | sim.Lossy} {
		t.Run(vantage.String(), func(t *testing.T) {
			var sockets, doubled, unread int
			for seed := range *proxyCases {
				truth := sim.Run(sim.Faithful(seed, vantage))
				if len(truth.Files) == 0 {
					continue
				}
				got, listed := readSegments(t, truth.Files[0].Segments), map[*sim.Socket]bool{}
				for _, c := range got.connections {
					socket := truth.SocketAt(c.Dialer)
					if listed[socket] {
						doubled++
					}
					listed[socket] = true
					if c.Proxy != nil && slices.ContainsFunc(c.Proxy.Legs, func(l dissect.ProxyLeg) bool { return truth.SocketAt(l.Dialer) != socket }) {
						t.Errorf("seed %d: connection %d has another's leg: %+v", seed, c.ID, c.Proxy.Legs)
					}
				}
				sockets += len(listed)
				if slices.Contains(got.rules, dissect.LegUnread) {
					unread++
				}
				if got.accused != nil {
					t.Errorf("seed %d: a faithful provider is accused: %q", seed, got.accused)
				}
			}
			t.Logf("%d of %d sockets are listed twice, and %d captures have an unread leg", doubled, sockets, unread)
			// Without its upgrade, a leg may show Diverge before it has anything in common with the other.
			if doubled > 0 && vantage == sim.Proxy || 10*doubled > sockets {
				t.Fail()
			}
		})
	}
}

var proxyCases = flag.Uint64("proxy.cases", 12, "how many simulated fleets are captured on both sides of a proxy")

func TestTakingWireEventsChangesNoResult(t *testing.T) {
	packets := w.Packets(w.ThroughProxy(twoFaultyTunnels().Segments), 0)
	var without, with []*dissect.Finding
	plain := run(dissect.Events{Finding: collect(&without)}, dissect.Options{}, packets)
	sockets := map[uint64]bool{}
	tapped := run(dissect.Events{Finding: collect(&with), Wire: func(e *wire.Event) { sockets[e.Connection] = true }}, dissect.Options{}, packets)
	if tapped != plain || !reflect.DeepEqual(with, without) || len(sockets) != 4 {
		t.Errorf("with the events of %d sockets there are %d findings and %+v, and without %d and %+v", len(sockets), len(with), tapped, len(without), plain)
	}
	if separate := run(dissect.Events{}, dissect.Options{SeparateLegs: true}, packets); separate.Frames != 2*plain.Frames {
		t.Errorf("the separate legs have %d frames, and the merged ones %d", separate.Frames, plain.Frames)
	}
}
