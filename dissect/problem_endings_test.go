package dissect_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func daemonPort(i int) string { return fmt.Sprint("198.51.100.9:", 42000+i) }

// repeatedly opens a socket four times from one host, and ends each.
func repeatedly(open func(c *w.Capture, from string) *w.Socket, end func(c *w.Capture, s *w.Socket)) func(*w.Capture) {
	return func(c *w.Capture) {
		for i := range 4 {
			end(c, open(c, daemonPort(i)))
			later(c, 2*time.Second)
		}
	}
}

func accepting(c *w.Capture, from string) *w.Socket { return c.Open(from).Accept("farm") }

func connected(c *w.Capture, from string) *w.Socket {
	s := c.Open(from)
	s.Connect(1, "farm")
	s.Connected(1)
	return s
}

func tlsRecord(size int) []byte {
	return append([]byte{0x17, 3, 3, 0, byte(size)}, strings.Repeat("\xa5", size)...)
}

// undecrypted is wss that has been open for some seconds.
func undecrypted(c *w.Capture, from string) *w.Socket {
	start := len(c.Segments)
	s := c.Dial(from, "198.51.100.1:443")
	c.Segments = c.Segments[:start]
	for range 4 {
		s.Write(w.Dialer, tlsRecord(100))
		s.Write(w.Listener, tlsRecord(100))
		c.Wait(time.Second)
	}
	return s
}

func failWith(code uint16) func(*w.Capture, *w.Socket) {
	return func(_ *w.Capture, s *w.Socket) { s.Fail(w.Listener, code) }
}

func resetByListener(_ *w.Capture, s *w.Socket) { s.Reset(w.Listener) }

// talkOn has the dialer send more after a reset in its name, which the listener has obeyed.
func talkOn(pause time.Duration) func(*w.Capture, *w.Socket) {
	return func(c *w.Capture, s *w.Socket) {
		s.Reset(w.Dialer)
		later(c, pause)
		s.FromClient(w.Request(7, "\x00{}"))
		c.Segments = c.Segments[:len(c.Segments)-1]
		s.Reset(w.Listener)
	}
}

// startFrame sends the first bytes of a frame.
func startFrame(s *w.Socket, from reassembly.Side, frame string, sent int) (rest []byte) {
	wire := w.AppendWebSocket(nil, from, 0x82, 7, []byte(frame))
	s.Write(from, wire[:sent])
	return wire[sent:]
}

var endingScripts = map[string]struct {
	script func(c *w.Capture)
	want   string // the one problem without a cause
	says   string // a pattern for its message, advice and chain
}{
	"1009":                       {repeatedly(connected, failWith(1009)), "sockets-cut provider", `closed 4 sockets of 198.51.100.9 with code 1009 \(message too big\).*Raise the limit`},
	"1011 explains the flapping": {repeatedly(accepting, failWith(1011)), "sockets-cut provider", `code 1011 .*for the error behind.*dropped farm 3 times`},
	"a code of the daemon's":     {repeatedly(connected, func(_ *w.Capture, s *w.Socket) { s.Fail(w.Dialer, 4001) }), "sockets-cut connector", `code 4001`},
	"a restart is no error":      {script: repeatedly(connected, failWith(1012))},
	"no pong": {repeatedly(accepting, func(c *w.Capture, s *w.Socket) {
		s.Ping(w.Listener)
		c.Wait(40 * time.Second)
		s.Fail(w.Listener, 1011)
	}), "sockets-cut provider", `a ping to the acceptor had no pong \| Find out why`},
	"a pong": {repeatedly(accepting, func(c *w.Capture, s *w.Socket) {
		s.Ping(w.Listener)
		s.Pong(w.Dialer)
		c.Wait(20 * time.Second)
		s.Fail(w.Listener, 1011)
	}), "sockets-cut provider", `\(internal error\) \|`},
	"ping inside a frame": {repeatedly(connected, func(_ *w.Capture, s *w.Socket) {
		rest := startFrame(s, w.Listener, w.Response(1, "\x02"+w.Response(1, strings.Repeat("x", 900))), 500)
		s.Ping(w.Listener)
		s.Write(w.Listener, rest)
		s.Fail(w.Dialer, 1002)
	}), "sockets-cut connector", `code 1002 .*the provider had written a ping or pong inside another frame \| Mend the provider`},
	"over the limit without a word": {repeatedly(connected, func(_ *w.Capture, s *w.Socket) {
		startFrame(s, w.Dialer, w.Request(2, strings.Repeat("\x00", 2<<20)), 1000)
		s.Shut(w.Listener)
	}), "sockets-cut provider", `was sending a message of 2097161 bytes.*Raise the limit`},
	"resets":                 {repeatedly(accepting, resetByListener), "sockets-cut provider", `4 sockets .* reset from the provider's side`},
	"a daemon's own crashes": {repeatedly(accepting, func(_ *w.Capture, s *w.Socket) { s.Reset(w.Dialer) }), "acceptor-flapping acceptor", `crash loop`},
	"resets far apart": {script: repeatedly(connected, func(c *w.Capture, s *w.Socket) {
		s.Reset(w.Listener)
		later(c, 6*time.Minute)
	})},
	"resets of sealed sockets": {repeatedly(sealed, resetByListener), "sockets-cut provider", `reset`},
	"resets of wss":            {repeatedly(undecrypted, resetByListener), "sockets-cut provider", `reset`},
	"wss that resets after its alert": {script: repeatedly(undecrypted, func(_ *w.Capture, s *w.Socket) {
		s.Write(w.Listener, tlsRecord(19))
		s.Reset(w.Dialer)
	})},
	"resets with another TTL": {repeatedly(undecrypted, func(c *w.Capture, s *w.Socket) {
		s.Reset(w.Listener)
		c.Segments[len(c.Segments)-1].Hops = 3
	}), "sockets-cut network", `in the provider's name.*conntrack`},
	"talking on at once": {repeatedly(accepting, talkOn(time.Millisecond)), "sockets-cut network", `4 sockets .* in the acceptor's name`},
	"talking on later":   {repeatedly(accepting, talkOn(time.Second)), "sockets-cut network", `4 sockets .* in the acceptor's name`},
	"crash loop": {func(c *w.Capture) {
		for i := range 4 {
			farm, render := accepting(c, daemonPort(i)), c.Open(fmt.Sprint("198.51.100.10:", 42000+i)).Accept("render")
			later(c, time.Second)
			farm.Shut(w.Listener)
			render.Shut(w.Listener)
			later(c, 2*time.Second)
		}
	}, "acceptor-flapping provider", `dropped farm 3 times.*other daemons.*provider is crashing.*dropped render`},
	"down after a drop": {func(c *w.Capture) {
		accepting(c, w.Acceptor).Fail(w.Listener, 1009)
		later(c, 8*time.Second)
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.Refuse(1, codec.KindMissing)
	}, "daemon-down acceptor", `its socket was closed from the provider's side with code 1009`},
	"a quiet daemon stops": {script: func(c *w.Capture) {
		s := accepting(c, w.Acceptor)
		c.Wait(time.Minute)
		s.Close(w.Dialer)
	}},
	"a quiet daemon stops under TLS": {script: func(c *w.Capture) {
		s := undecrypted(c, w.Acceptor)
		c.Wait(time.Minute)
		s.Write(w.Dialer, tlsRecord(25))
		s.Write(w.Listener, tlsRecord(21))
		s.Shut(w.Dialer)
	}},
	"idle after a ping": {func(c *w.Capture) {
		s := accepting(c, w.Acceptor)
		s.Ping(w.Listener)
		c.Wait(time.Minute)
		s.Shut(w.Listener)
	}, "idle-cut ", `had no pong; no reconnection has been seen \| Find out why`},
	"a ping that is answered with a reset": {func(c *w.Capture) {
		s := accepting(c, w.Acceptor)
		c.Wait(time.Minute)
		s.Ping(w.Dialer)
		s.Reset(w.Listener)
	}, "idle-cut ", `a ping from the acceptor had no pong.*Check that the provider answers pings`},
	"idle cuts from both sides": {func(c *w.Capture) {
		first, second := connected(c, daemonPort(0)), connected(c, daemonPort(1))
		c.Wait(time.Minute)
		first.Reset(w.Dialer)
		second.Shut(w.Listener)
	}, "idle-cut ", `2 sockets with open scopes were ended after up to 60.0 s of silence, 1 of them from`},
	"a code that is split between segments": {repeatedly(connected, func(_ *w.Capture, s *w.Socket) {
		for _, b := range w.AppendWebSocket(nil, w.Dialer, 0x88, 0x01020304, []byte("\x03\xf0"+w.Secret)) {
			s.Write(w.Dialer, []byte{b})
		}
		s.Shut(w.Dialer)
	}), "sockets-cut connector", `code 1008 \(policy violation\)`},
	"a reason without a code": {script: repeatedly(connected, func(_ *w.Capture, s *w.Socket) {
		s.Write(w.Listener, w.AppendWebSocket(nil, w.Listener, 0x88, 0, []byte(w.Secret)))
		s.Shut(w.Listener)
	})},
	"some calls still wait": {func(c *w.Capture) {
		r := farmRelay(c)
		r.Up(w.Request(1, aCall))
		later(c, 20*time.Second)
		r.Down(w.Response(1, "\x00"))
		r.Up(w.Request(2, aCall))
	}, "call-unanswered acceptor", `given 1 call and has not answered it; it has waited 10.0 s; 1 more had waited too long`},
	"the far side is out of sight": {func(c *w.Capture) { connected(c, w.Connector).Up(1, w.Request(1, aCall)) }, "call-unanswered far-side", `the capture lacks it`},
	"the far side has no name": {func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		c.Segments = nil
		acceptor.Announce(1, connector).Take()
		acceptor.Announce(2, connector).Take()
		later(c, 2*time.Second)
		c.Open("198.51.100.30:4000").Connect(1, "farm")
	}, "connect-unanswered far-side", `began too late`},
}

func TestEndings(t *testing.T) {
	for name, c := range endingScripts {
		t.Run(name, func(t *testing.T) {
			r := follow(dissect.Events{}, dissect.Options{DivergePorts: []uint16{443}}, func(capture *w.Capture) {
				c.script(capture)
				later(capture, 10*time.Second)
			}).end()
			var roots, said []string
			for _, p := range r.Problems() {
				if rule, _ := p.Kind.Rule(); p.OwedBy != "" && !slices.Contains(rule.OwedBy, p.OwedBy) {
					t.Errorf("%s cannot be owed by the %s", p.Kind, p.OwedBy)
				}
				if p.CausedBy == 0 {
					roots = append(roots, fmt.Sprint(p.Kind, " ", p.OwedBy))
					said = append(append(said, p.Message, p.Next), p.Chain...)
				}
			}
			if text := strings.Join(said, " | "); strings.Join(roots, ", ") != c.want || !regexp.MustCompile(c.says).MatchString(text) {
				t.Errorf("got %q: %s", roots, text)
			}
			if text, _ := json.Marshal(r.Problems()); strings.Contains(string(text), w.Secret) || strings.Contains(string(text), "%!") {
				t.Errorf("got %s", text)
			}
		})
	}
}

func TestWhatFollowsAForgedResetIsNoConnection(t *testing.T) {
	r := follow(dissect.Events{}, dissect.Options{}, repeatedly(accepting, talkOn(time.Second))).end()
	if len(r.Connections) != 4 {
		t.Errorf("got %d connections", len(r.Connections))
	}
}

func TestAnIdleCutLastsUntilTheDaemonIsBack(t *testing.T) {
	for name, open := range map[string]func(*w.Capture, string) *w.Socket{"named": accepting, "sealed": sealed, "wss": undecrypted} {
		for _, back := range []bool{false, true} {
			problems := follow(dissect.Events{}, dissect.Options{DivergePorts: []uint16{443}}, func(c *w.Capture) {
				s := open(c, daemonPort(0))
				c.Wait(time.Minute)
				s.Shut(w.Listener)
				for range 12 {
					later(c, 5*time.Minute)
				}
				if back {
					open(c, daemonPort(1))
				}
			}).end().Problems()
			if len(problems) != 1 || problems[0].Ongoing == back || problems[0].Worst > 62_000 {
				t.Errorf("%s, back %v: got %+v", name, back, problems)
			}
		}
	}
}
