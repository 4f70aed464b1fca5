package dissect_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// readHosts reads files as the command does, so that their clocks are aligned first.
func readHosts(t *testing.T, files ...[]w.Segment) *result {
	t.Helper()
	r := &result{}
	read, err := dissect.ReadFiles(t.Context(), saveAll(t, files...), dissect.Events{Finding: collect(&r.Findings), Scope: collect(&r.Scopes)}, dissect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if r.Totals = read.Totals; len(read.Problems) > 0 {
		t.Errorf("the problems are %+v", read.Problems)
	}
	return r
}

// onHost returns the segments of the sockets that some addresses dialled.
func onHost(segments []w.Segment, dialers ...string) []w.Segment {
	return slices.DeleteFunc(slices.Clone(segments), func(s w.Segment) bool {
		return !slices.Contains(dialers, s.Src.String()) && !slices.Contains(dialers, s.Dst.String())
	})
}

func (r *result) expectNoFinding(t *testing.T, connects int) {
	t.Helper()
	if len(r.Findings) > 0 || len(r.connects()) != connects {
		t.Errorf("%d connects, want %d without a finding\n%s", len(r.connects()), connects, r.messages())
	}
}

func numberedCall(n uint32) string {
	return w.Request(n, fmt.Sprintf("\x05"+`{"job":"nightly-build-of-the-compiler","step":%d}`, n))
}

func numberedReply(n uint32, text string) string {
	return w.Response(n, "\x00"+fmt.Sprintf(`{"step":%d,"state":"finished without errors","detail":%q}`, n, text))
}

// The host shows one end of each tunnel, and those two ends carry the same frames at the same time.
func TestDaemonsThatCheckEachOtherAreNotOneTunnel(t *testing.T) {
	const eastOut, eastIn, westOut, westIn = "198.51.100.7:41000", "198.51.100.7:41001", "198.51.100.9:42000", "198.51.100.9:42001"
	for _, rounds := range []uint32{1, 4} {
		var c w.Capture
		names := [2]string{"west", "east"}
		acceptors := [2]*w.Socket{c.Open(westIn).Accept(names[0]), c.Open(eastIn).Accept(names[1])}
		connectors := [2]*w.Socket{c.Open(eastOut), c.Open(westOut)}
		for scope := uint32(1); scope <= rounds; scope++ {
			var relays [2]w.Relay
			for _, act := range []func(i int, r *w.Relay){
				func(i int, _ *w.Relay) { connectors[i].Connect(scope, names[i]) },
				func(i int, r *w.Relay) {
					*r = w.Relay{Half: acceptors[i].Announce(scope, connectors[i]).Take(), Connector: connectors[i], Scope: scope}
				},
				func(_ int, r *w.Relay) { r.Connector.Connected(scope) },
				func(_ int, r *w.Relay) { r.Connector.Up(scope, numberedCall(scope)) },
				func(_ int, r *w.Relay) { r.Deliver(numberedCall(scope)) },
				func(_ int, r *w.Relay) { r.Answer(numberedReply(scope, "healthy")) },
				func(_ int, r *w.Relay) { r.Connector.Down(scope, numberedReply(scope, "healthy")) },
				func(i int, r *w.Relay) { r.Down(numberedReply(scope, names[i]), w.Finish(scope)) },
				func(_ int, r *w.Relay) { r.Close() },
			} {
				act(0, &relays[0])
				act(1, &relays[1])
			}
			c.Wait(time.Second)
		}
		readHosts(t, onHost(c.Segments, eastOut, eastIn)).expectNoFinding(t, int(rounds))
	}
}

func TestAGatewayThatForwardsCallsIsNoMisroute(t *testing.T) {
	const gatewayIn, gatewayOut = "198.51.100.8:43000", "198.51.100.8:43001"
	var c w.Capture
	farm, gateway := c.Open(w.Acceptor).Accept("farm"), c.Open(gatewayIn).Accept("gateway")
	connector, forwarder := c.Open(w.Connector), c.Open(gatewayOut)
	for scope := uint32(1); scope <= 3; scope++ {
		connector.Connect(scope, "gateway")
		half := gateway.Announce(scope, connector)
		back := w.OpenRelay(forwarder, farm, scope, "farm")
		front := &w.Relay{Half: half.Take(), Connector: connector, Scope: scope}
		connector.Connected(scope)
		for call := 10 * scope; call < 10*scope+3; call++ {
			front.Up(numberedCall(call))
			back.Up(numberedCall(call))
			back.Down(numberedReply(call, "ok"), w.Finish(call))
			front.Down(numberedReply(call, "ok"), w.Finish(call))
		}
		front.Close()
		back.Close()
		c.Wait(time.Second)
	}
	for name, v := range map[string]struct {
		files    [][]w.Segment
		connects int
	}{
		"the provider's host":   {[][]w.Segment{c.Segments}, 6},
		"the gateway's host":    {[][]w.Segment{onHost(c.Segments, gatewayIn, gatewayOut)}, 3},
		"the outer hosts":       {[][]w.Segment{onHost(c.Segments, w.Connector), onHost(c.Segments, w.Acceptor)}, 3},
		"the outer hosts, as 1": {[][]w.Segment{onHost(c.Segments, w.Connector, w.Acceptor)}, 3},
	} {
		t.Run(name, func(t *testing.T) { readHosts(t, v.files...).expectNoFinding(t, v.connects) })
	}
}

func TestTwoRunsOfOneJobAreNoViolation(t *testing.T) {
	job := func(run uint32, start time.Duration) []w.Segment {
		c := w.Capture{Dialled: 10 * run}
		c.Wait(start)
		acceptor := c.Open(w.Acceptor).Accept("farm")
		r := w.OpenRelay(c.Open(w.Connector), acceptor, 1, "farm")
		for call := uint32(1); call <= 8; call++ {
			detail := "ok"
			if call == 6 {
				detail = fmt.Sprint("run ", run)
			}
			r.Up(numberedCall(call))
			r.Down(numberedReply(call, detail), w.Finish(call))
			c.Wait(50 * time.Millisecond)
		}
		r.Close()
		return c.Segments
	}
	for _, apart := range []time.Duration{-time.Minute, 3 * time.Second, time.Minute, time.Hour} {
		t.Run(apart.String(), func(t *testing.T) {
			r := readHosts(t, onHost(job(1, time.Minute), w.Connector), onHost(job(2, time.Minute+apart), w.Acceptor))
			if r.expect(t, dissect.Violation); len(r.connects()) != 1 {
				t.Errorf("%d connects", len(r.connects()))
			}
		})
	}
}

func TestAConnectThatWasNeverAnnouncedIsConnectedEarly(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		first, _ := openRelay(c)
		c.Wait(time.Second)
		first.Connector.Connect(2, "farm")
		first.Connector.Connected(2)
		c.Wait(time.Second)
		first.Down(w.Finish(1))
		first.Close()
	})
	r.expect(t, dissect.Violation)
	r.expect(t, dissect.Warning, "connected-early 2 server")
}

func TestFramesThatAreInventedWhileTheAcceptorIsQuiet(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		relay, _ := openRelay(c)
		for i := range 3 {
			c.Wait(time.Second)
			relay.Connector.Down(1, numberedReply(1, fmt.Sprint("invented ", i)))
		}
	})
	r.expectMismatchOn(t, 1)
}

// expectMismatchOn wants a relay-mismatch on one scope, as a warning or a violation, and neither for anything else.
func (r *result) expectMismatchOn(t *testing.T, scope uint32) {
	t.Helper()
	found := slices.Concat(r.brief(dissect.Violation), r.brief(dissect.Warning))
	if want := fmt.Sprint("relay-mismatch ", scope, " "); len(found) == 0 || slices.ContainsFunc(found, func(f string) bool { return !strings.HasPrefix(f, want) }) {
		t.Errorf("want only a relay-mismatch on scope %d\n%s", scope, r.messages())
	}
}

func TestAnAlteredCallInATunnelThatIsOlderThanTheCapture(t *testing.T) {
	capture := func(altered uint32) *result {
		var c w.Capture
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		relays := []*w.Relay{w.OpenRelay(connector, acceptor, 1, "farm"), w.OpenRelay(connector, acceptor, 2, "farm")}
		late := len(c.Segments)
		for call := uint32(1); call <= 20; call++ {
			for _, r := range relays {
				c.Wait(700 * time.Millisecond)
				delivered := numberedCall(call)
				if call == altered && r.Scope == 2 {
					delivered = strings.Replace(delivered, "nightly", "NIGHTLY", 1)
				}
				connector.Up(r.Scope, numberedCall(call))
				r.Deliver(delivered)
				r.Down(numberedReply(call, fmt.Sprint("for tunnel ", r.Scope)), w.Finish(call))
			}
		}
		return readHosts(t, c.Segments[late:])
	}
	capture(12).expectMismatchOn(t, 2)
	faithful := capture(0)
	faithful.expect(t, dissect.Violation)
	faithful.expect(t, dissect.Warning)
}

// A second finish leaves the provider. Whose fault that is depends on what the acceptor's socket shows of it.
func TestAnInnerViolationThatIsSeenOnlyWhereItLeaves(t *testing.T) {
	var c w.Capture
	acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
	relay := w.OpenRelay(connector, acceptor, 1, "farm")
	late := len(c.Segments)
	var lost int
	for call := uint32(1); call <= 8; call++ {
		c.Wait(time.Second)
		relay.Up(numberedCall(call))
		relay.Down(numberedReply(call, "done"), w.Finish(call))
		if call == 6 {
			lost = len(c.Segments)
			relay.Down(w.Finish(call))
		}
	}
	alone := readHosts(t, onHost(c.Segments, w.Connector))
	alone.expect(t, dissect.Violation, "frame-after-finish 1/6 acceptor")

	// The acceptor's socket is older than the capture, so no rule is applied there.
	whole := slices.Concat(onHost(c.Segments[:late], w.Connector), c.Segments[late:])
	readHosts(t, whole).expect(t, dissect.Violation, "frame-after-finish 1/6 acceptor")

	lossy := readHosts(t, slices.Concat(onHost(c.Segments[:late], w.Connector), c.Segments[late:lost], c.Segments[lost+1:]))
	lossy.expect(t, dissect.Violation)
	lossy.expect(t, dissect.Warning, "frame-after-finish 1/6 acceptor")
}

func TestCallsAtTwoProvidersAreCountedApart(t *testing.T) {
	var c w.Capture
	acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
	relay := w.OpenRelay(connector, acceptor, 1, "farm")
	connector.Up(1, numberedCall(1))
	relay.Deliver(numberedCall(2))
	relay.Answer(numberedReply(2, "here"))
	connector.Down(1, numberedReply(1, "there"))
	relay.Close()
	for i := range c.Segments {
		switch s, other := &c.Segments[i], netip.MustParseAddrPort("198.51.100.7:14979"); w.Acceptor {
		case s.Src.String():
			s.Dst = other
		case s.Dst.String():
			s.Src = other
		}
	}
	if got := readHosts(t, c.Segments).Totals.Results.Calls.OK; got != 2 {
		t.Errorf("%d calls succeeded, want 2", got)
	}
}
