package dissect_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

const aCall = "\x05{}"

// diagnosed is a script's run, with its Dissector still at hand.
type diagnosed struct {
	*dissect.Dissector
	result
	assembler *reassembly.Assembler
}

// follow plays a script, and leaves the capture running.
func follow(events dissect.Events, options dissect.Options, script func(c *w.Capture)) *diagnosed {
	c := w.Capture{ACKEvery: 1}
	script(&c)
	r := &diagnosed{}
	events.Scope, events.Connection = collect(&r.Scopes), collect(&r.Connections)
	r.Dissector = dissect.New(events, options)
	r.assembler = reassembly.NewAssembler(r.Dissector, reassembly.Options{})
	for _, p := range w.Packets(c.Segments, 0) {
		r.assembler.Packet(&p)
	}
	return r
}

func (r *diagnosed) end() *diagnosed {
	r.assembler.Close()
	_ = r.Close() // It has no key log to close.
	return r
}

// later lets time pass, and shows that the capture still runs.
func later(c *w.Capture, span time.Duration) {
	c.Wait(span)
	c.Dial("198.51.100.50:5000", "198.51.100.51:22")
}

func refuseDial(c *w.Capture, port uint16) {
	dialer, listener := netip.AddrPortFrom(netip.MustParseAddr("198.51.100.7"), port), netip.MustParseAddrPort(w.Provider)
	at := c.Segments[len(c.Segments)-1].Time
	c.Segments = append(c.Segments,
		w.Segment{Src: dialer, Dst: listener, Seq: 9, Flags: w.SYN, Time: at}, w.Segment{Src: listener, Dst: dialer, Ack: 10, Flags: w.RST | w.ACK, Time: at})
}

// stopReading has the last sender's peer advertise a zero window, and answer probes for some seconds.
func stopReading(c *w.Capture) {
	ack := &c.Segments[len(c.Segments)-1]
	ack.Unread = w.MaxWindow
	reply := *ack
	for _, pause := range []time.Duration{1, 2, 4} {
		reply.Time += int64(pause * time.Second)
		c.Segments = append(c.Segments, reply)
	}
	c.Wait(7 * time.Second)
}

func sealedSocket(c *w.Capture) *w.Socket { return sealed(c, w.Connector) }

func sealed(c *w.Capture, from string) *w.Socket {
	s, key := c.Dial(from, w.Provider).Upgrade(false), strings.Repeat("\xa5", 32)
	token := "eyJhbGciOiJFZERTQSJ9.eyJpc3MiOiJhIiwic3ViIjoiYiJ9." + w.Secret
	s.FromClient(w.Auth(key + token))
	s.FromServer(w.Auth(key + key + key + token))
	s.FromClient(w.Auth(key+key), "\x02"+key)
	s.FromServer("\x01" + key)
	return s
}

func undecryptedSocket(c *w.Capture) {
	s := c.Dial(w.Connector, "198.51.100.1:443")
	s.Write(w.Dialer, []byte("\x17\x03\x03\x00\x40"+strings.Repeat("\xa5", 0x40)))
	c.Segments = c.Segments[3:]
}

var problemScripts = map[string]struct {
	script func(c *w.Capture)
	ports  []uint16
	want   []string
}{
	"unannounced": {script: func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm")
		c.Open(w.Connector).Connect(1, "farm")
	}, want: []string{"connect-unannounced provider farm"}},
	"untaken": {script: func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		connector.Connect(1, "farm")
		acceptor.Announce(1, connector)
	}, want: []string{"connect-untaken acceptor farm"}},
	"declined and not refused": {script: func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		connector.Connect(1, "farm")
		acceptor.Announce(1, connector).HangUp()
	}, want: []string{"connect-unanswered provider farm"}},
	"one socket": {script: func(c *w.Capture) { c.Open(w.Connector).Connect(1, "farm") }, want: []string{"connect-unanswered far-side farm"}},
	"answer lost by the capture": {script: func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		before := len(c.Segments)
		s.Refuse(1, codec.KindMissing)
		c.Segments = c.Segments[:before]
		later(c, time.Minute)
		s.FromClient(w.Request(2, "\x00{}"))
	}},
	"announcement after the finish, captured late": {script: func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		c.Segments = nil
		acceptor.Announce(1, connector).Take()
		acceptor.FromServer(w.Finish(w.AcceptScope))
		acceptor.Announce(2, connector)
	}},
	"silent handler": {script: func(c *w.Capture) { farmRelay(c).Up(w.Request(1, aCall)) }, want: []string{"call-unanswered acceptor farm"}},
	"quiet stream": {script: func(c *w.Capture) {
		r := farmRelay(c)
		r.Up(w.Request(1, aCall))
		r.Down(w.Response(1, "\x00"))
	}},
	"stream stuck in the provider": {script: func(c *w.Capture) {
		r := farmRelay(c)
		r.Up(w.Request(1, aCall))
		r.Down(w.Response(1, "\x00"))
		r.Answer(w.Response(1, "\x00more"))
		for range 20 {
			later(c, 500*time.Millisecond)
		}
	}, want: []string{"relay-stalled provider farm"}},
	"unfinished": {script: func(c *w.Capture) {
		r := farmRelay(c)
		r.HangUp()
		later(c, time.Second)
	}, want: []string{"finish-overdue provider farm"}},
	"accept unanswered":  {script: func(c *w.Capture) { c.Open(w.Acceptor).FromClient(w.Request(1, "\x16")) }, want: []string{"request-unanswered provider"}},
	"container starting": {script: func(c *w.Capture) { c.Open(w.Acceptor).Accept("farm").FromClient(w.Request(2, "\x00{}")) }},
	"held": {script: func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm").Reset(w.Dialer)
		s := c.Open("198.51.100.9:42001")
		s.FromClient(w.Request(1, "\x16"))
		s.Refuse(1, codec.KindHeld)
	}, want: []string{"identity-held provider farm"}},
	"flapping": {script: func(c *w.Capture) {
		for i := range 4 {
			c.Open(fmt.Sprint("198.51.100.9:", 42000+i)).Accept("farm").Close(w.Dialer)
			later(c, time.Second)
		}
	}, want: []string{"acceptor-flapping acceptor farm"}},
	"missing": {script: func(c *w.Capture) {
		s := c.Open(w.Connector)
		for scope := range uint32(10) {
			s.Connect(scope, "farm")
			s.Refuse(scope, codec.KindMissing)
		}
	}, want: []string{"connects-refused farm"}},
	"bad key": {script: func(c *w.Capture) {
		for i := range 3 {
			c.Open(fmt.Sprint("198.51.100.9:", 42000+i)).Close(w.Listener)
		}
	}, want: []string{"logins-rejected"}},
	"provider gone": {script: func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm").Reset(w.Listener)
		refuseDial(c, 5000)
	}, want: []string{"listener-down provider"}},
	"provider gone behind a proxy": {script: func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm").Shut(w.Listener)
		s := c.Dial(w.Connector, w.Provider)
		s.Write(w.Dialer, []byte(w.UpgradeRequest))
		s.Write(w.Listener, []byte("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n"))
	}, want: []string{"listener-down provider"}},
	"upgrades refused": {script: func(c *w.Capture) {
		c.Open(w.Connector)
		c.Redial(w.Provider, w.Exchange(w.UpgradeRequest, w.Status(429)))
	}, want: []string{"handshakes-failing provider"}},
	"retransmissions": {script: func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm")
		c.Segments = c.Segments[:len(c.Segments)-1]
		answer := c.Segments[len(c.Segments)-1]
		for _, pause := range []time.Duration{1, 2, 4} {
			answer.Time += int64(pause * time.Second)
			c.Segments = append(c.Segments, answer)
		}
	}, want: []string{"peer-unreachable acceptor farm"}},
	"sealed and full": {script: func(c *w.Capture) {
		sealedSocket(c)
		stopReading(c)
	}, want: []string{"peer-not-reading dialer"}},
	"sealed and idle": {script: func(c *w.Capture) {
		s := sealedSocket(c)
		c.Wait(time.Minute)
		s.Close(w.Listener)
	}, want: []string{"idle-cut"}},
	"wss on a named port": {script: func(c *w.Capture) {
		undecryptedSocket(c)
		stopReading(c)
	}, ports: []uint16{443}, want: []string{"peer-not-reading provider"}},
	"TLS on another port": {script: func(c *w.Capture) {
		undecryptedSocket(c)
		stopReading(c)
	}},
	"health check that idles out": {script: func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm")
		s := c.Dial(w.Connector, w.Provider)
		s.Write(w.Dialer, []byte("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"))
		s.Write(w.Listener, []byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"))
		c.Wait(time.Minute)
		s.Shut(w.Listener)
	}},
}

func farmRelay(c *w.Capture) *w.Relay {
	acceptor := c.Open(w.Acceptor).Accept("farm")
	return w.OpenRelay(c.Open(w.Connector), acceptor, 1, "farm")
}

func TestProblems(t *testing.T) {
	for name, c := range problemScripts {
		t.Run(name, func(t *testing.T) {
			problems := follow(dissect.Events{}, dissect.Options{DivergePorts: c.ports}, func(capture *w.Capture) {
				c.script(capture)
				later(capture, 10*time.Second)
			}).end().Problems()
			var got []string
			for _, p := range problems {
				got = append(got, strings.Join(strings.Fields(fmt.Sprint(p.Kind, " ", p.OwedBy, " ", p.Daemon)), " "))
				rule, _ := p.Kind.Rule()
				if p.OwedBy != "" && !slices.Contains(rule.OwedBy, p.OwedBy) || len(p.Examples) == 0 || p.Examples[0].Packet == 0 || p.Filter == "" || p.Next == "" {
					t.Errorf("it is incomplete, or does not fit its table: %+v", p)
				}
			}
			text, err := json.Marshal(problems)
			if !slices.Equal(got, c.want) || err != nil || strings.Contains(string(text), w.Secret) || strings.Contains(string(text), "%!") {
				t.Errorf("got %q, want %q and no secret: %s %v", got, c.want, text, err)
			}
		})
	}
}

func TestEveryKindOfProblemHasAScript(t *testing.T) {
	shown := map[dissect.ProblemKind]bool{}
	for _, c := range problemScripts {
		for _, want := range c.want {
			shown[dissect.ProblemKind(strings.Fields(want)[0])] = true
		}
	}
	for _, c := range failingScripts {
		kind, _, _ := strings.Cut(c.want, " ")
		shown[dissect.ProblemKind(kind)] = true
	}
	for _, c := range endingScripts {
		kind, _, _ := strings.Cut(c.want, " ")
		shown[dissect.ProblemKind(kind)] = true
	}
	for _, c := range pathScripts {
		shown[c.want] = true
	}
	for _, rule := range dissect.ProblemRules() {
		if !shown[rule.Kind] {
			t.Errorf("%s has none", rule.Kind)
		}
	}
}

func TestAnIgnoredKindTakesItsVictimsAlong(t *testing.T) {
	script := func(c *w.Capture) {
		connector := c.Open(w.Connector)
		c.Open(w.Acceptor).Accept("farm")
		full := len(c.Segments) - 1
		connector.Connect(1, "farm")
		c.Segments = append(c.Segments, c.Segments[full])
		stopReading(c)
	}
	all := follow(dissect.Events{}, dissect.Options{}, script).end()
	if p := all.Problems(); len(p) != 2 || p[1].CausedBy != p[0].ID || len(p[0].Chain) != 1 || !slices.Equal(all.connects()[0].Problems, []int{p[1].ID, p[0].ID}) {
		t.Fatalf("got %+v", p)
	}
	began := func(p *dissect.Problem) { t.Errorf("%s was announced", p.Kind) }
	r := follow(dissect.Events{ProblemBegan: began}, dissect.Options{IgnoreProblems: []dissect.ProblemKind{dissect.PeerNotReading}}, script).end()
	if len(r.Problems()) != 0 || r.Dissector.Totals().IgnoredProblems != 2 || r.connects()[0].Problems != nil {
		t.Errorf("got %+v and %+v", r.Problems(), r.Dissector.Totals())
	}
}

func TestAQuietLinkStillAges(t *testing.T) {
	var began []*dissect.Problem
	r := follow(dissect.Events{ProblemBegan: collect(&began)}, dissect.Options{Live: true}, problemScripts["untaken"].script)
	for range 49 {
		r.assembler.Idle(100 * time.Millisecond)
	}
	if g := r.Gauges(); len(began) != 0 || g.PendingConnects != 1 || g.AcceptorsUp != 1 || g.OldestWait < 4700*time.Millisecond {
		t.Errorf("before the stall time, %d problems began and the gauges are %+v", len(began), g)
	}
	for range 5 {
		r.assembler.Idle(100 * time.Millisecond)
	}
	if len(began) != 1 || !began[0].Ongoing {
		t.Errorf("after it, these began: %+v", began)
	}
}

func TestAWaitInTheFirstPacketsOfALiveCaptureAges(t *testing.T) {
	var began []*dissect.Problem
	a := reassembly.NewAssembler(dissect.New(dissect.Events{ProblemBegan: collect(&began)}, dissect.Options{Live: true}), reassembly.Options{})
	a.Idle(time.Second)
	c := w.Capture{ACKEvery: 1}
	c.Open(w.Connector).Connect(1, "farm")
	for _, p := range w.Packets(c.Segments, 0) {
		a.Packet(&p)
	}
	for range 60 {
		a.Idle(100 * time.Millisecond)
	}
	if len(began) != 1 {
		t.Errorf("these began: %+v", began)
	}
}

func TestWaitsAreSplitByWhoHeldThem(t *testing.T) {
	var latencies []dissect.CallLatency
	r := follow(dissect.Events{CallAnswered: func(l dissect.CallLatency) { latencies = append(latencies, l) }}, dissect.Options{}, func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		pause := func(tenths time.Duration) { c.Wait(tenths * 100 * time.Millisecond) }
		connector.Connect(1, "farm")
		pause(1)
		half := acceptor.Announce(1, connector)
		pause(2)
		half.Take()
		pause(3)
		connector.Connected(1)
		connector.Up(1, w.Request(1, aCall))
		pause(4)
		half.Deliver(w.Request(1, aCall))
		pause(5)
		half.Answer(w.Response(1, "\x07"))
		pause(6)
		connector.Down(1, w.Response(1, "\x07"))
		later(c, 10*time.Second)
	}).end()
	s := r.connects()[0]
	call := s.Calls[0]
	near := cmp.Comparer(func(a, b dissect.Millis) bool { return a-b < 5 && b-a < 5 })
	got := []any{s.Split, call.Split, s.Duration, s.Idle, call.Age, call.LastResponseTag}
	want := []any{
		&dissect.ConnectSplit{Announcing: 100, Deciding: 200, Answering: new(dissect.Millis(300))},
		&dissect.CallSplit{ToAcceptor: 400, Acceptor: 500, ToConnector: 600},
		dissect.Millis(12100), new(dissect.Millis(10000)), new(dissect.Millis(11500)), new(uint8(7)),
	}
	if diff := cmp.Diff(want, got, near); diff != "" {
		t.Error(diff)
	}
	if len(latencies) != 1 || latencies[0].Daemon != "farm" || latencies[0].Latency.Round(100*time.Millisecond) != 1500*time.Millisecond {
		t.Errorf("the latencies are %+v", latencies)
	}
}

func TestTimeBehindAFullSocketIsNotTheProviders(t *testing.T) {
	var slowest time.Duration
	r := follow(dissect.Events{Relayed: func(d dissect.RelayDelay) { slowest = max(slowest, d.Delay) }}, dissect.Options{}, func(c *w.Capture) {
		relay := farmRelay(c)
		full := c.Segments[len(c.Segments)-1]
		relay.Up(w.Request(1, aCall))
		relay.Answer(w.Response(1, "\x00"))
		full.Seq, full.Time = full.Seq+uint32(len(c.Segments[len(c.Segments)-6].Payload)), c.Segments[len(c.Segments)-1].Time
		c.Segments = append(c.Segments, full)
		stopReading(c)
		relay.Connector.Down(1, w.Response(1, "\x00"))
	}).end()
	s := r.connects()[0]
	if split := s.Calls[0].Split; split == nil || split.Blocked < 6990 || split.ToConnector > 10 || s.Relay.ToConnector.Delay.Worst > 10 || slowest > 10*time.Millisecond {
		t.Errorf("the split is %+v, the delay %+v and the slowest frame took %v", split, s.Relay.ToConnector.Delay, slowest)
	}
	if tcp := r.Connections[slices.IndexFunc(r.Connections, func(c *dissect.Connection) bool { return c.Dialer == w.Connector })].TCP; tcp.Dialer.ZeroWindows != 1 || tcp.Dialer.Full < 6990 {
		t.Errorf("the TCP health is %+v", tcp)
	}
}

func TestAvailability(t *testing.T) {
	var changes []*dissect.AcceptorChange
	r := follow(dissect.Events{Acceptor: collect(&changes)}, dissect.Options{}, func(c *w.Capture) {
		connector := c.Open(w.Connector)
		c.Open(w.Acceptor).Accept("farm").Shut(w.Dialer)
		later(c, 3*time.Second)
		connector.Connect(1, "farm")
		connector.Refuse(1, codec.KindMissing)
		c.Open("198.51.100.9:42001").Accept("farm")
	}).end()
	if a := r.Availability()[0]; a.State != dissect.AcceptorUp || a.Reconnects != 1 || a.Refused != 1 || int(a.Down)/100 != 30 || len(a.Outages) != 1 {
		t.Errorf("got %+v", a)
	}
	var said []string
	for _, c := range changes {
		said = append(said, c.Message)
	}
	if want := []string{"farm accepts", "farm no longer accepts", "farm accepts again, after 3.0 s"}; !slices.Equal(said, want) {
		t.Errorf("got %q, want %q", said, want)
	}
}
