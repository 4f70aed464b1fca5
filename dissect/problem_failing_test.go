package dissect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

const otherConnector = "198.51.100.77:40000"

// turn is one call of a round, in which each of two callers asks each of two daemons for two things.
type turn struct {
	c              *w.Capture
	relay          *w.Relay
	round          int
	number         uint32
	caller, daemon string
	call           string
}

func (x turn) answer(responses ...string) { answer(x.relay, x.number, x.call, responses...) }

// rounds has a fleet work for twenty rounds, and then for twenty in which trouble may take a turn over.
func rounds(trouble func(x turn) (taken bool)) func(c *w.Capture) {
	return func(c *w.Capture) {
		var turns []turn
		acceptors := map[string]*w.Socket{"farm": c.Open(w.Acceptor).Accept("farm"), "db": c.Open("198.51.100.88:40000").Accept("db")}
		for i, caller := range []string{w.Connector, otherConnector} {
			s := c.Open(caller)
			for j, daemon := range []string{"farm", "db"} {
				r := w.OpenRelay(s, acceptors[daemon], uint32(1+2*i+j), daemon)
				turns = append(turns, turn{c: c, relay: r, caller: caller, daemon: daemon})
			}
		}
		for round := range 40 {
			for i, x := range turns {
				for j, tag := range []string{getCall[:1], logCall[:1]} {
					x.round, x.number = round, uint32(1+2*round+j)
					if x.call = fmt.Sprintf(`%s{"name":"agent %d of round %d"}`, tag, i, round); round < 20 || !trouble(x) {
						x.answer(found)
					}
					c.Wait(5 * time.Millisecond)
				}
			}
		}
	}
}

func failing(when func(x turn) bool) func(c *w.Capture) {
	return rounds(func(x turn) bool {
		if when(x) {
			x.answer(map[byte]string{getCall[0]: getError, logCall[0]: "\x02{}"}[x.call[0]])
		}
		return when(x)
	})
}

// slowed has farm's agents::get wait at the daemon, or else in the provider.
func slowed(atTheDaemon bool) func(c *w.Capture) {
	return rounds(func(x turn) bool {
		if x.daemon != "farm" || x.call[0] != getCall[0] {
			return false
		}
		request := w.Request(x.number, x.call)
		if x.relay.Connector.Up(x.relay.Scope, request); !atTheDaemon {
			x.c.Wait(400 * time.Millisecond)
		}
		if x.relay.Deliver(request); atTheDaemon {
			x.c.Wait(400 * time.Millisecond)
		}
		x.relay.Down(w.Response(x.number, found), w.Finish(x.number))
		return true
	})
}

// repeated opens a tunnel for each of twelve calls, which a script then ends.
func repeated(end func(c *w.Capture, r *w.Relay)) func(c *w.Capture) {
	return func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		for scope := range uint32(12) {
			end(c, w.OpenRelay(connector, acceptor, scope+1, "farm"))
		}
	}
}

var failingScripts = map[string]struct {
	script func(c *w.Capture)
	want   string // kind, party, count/total, and what is named
	says   string
}{
	"one daemon": {failing(func(x turn) bool { return x.daemon == "farm" }),
		"calls-failing acceptor 80/80 farm", "farm answered 80 of 80 calls with an error since 09:26:5"},
	"one endpoint of one daemon": {failing(func(x turn) bool { return x.daemon == "farm" && x.call[0] == logCall[0] }),
		"calls-failing acceptor 40/40 farm agents::logs", "; agents::get is fine; db is fine"},
	"one caller": {failing(func(x turn) bool { return x.caller == otherConnector }),
		"calls-failing acceptor 80/80 198.51.100.77", "calls from 198.51.100.77 with an error"},
	"half of one daemon's": {failing(func(x turn) bool { return x.daemon == "db" && x.round%2 == 1 }), "calls-failing acceptor 40/76 db", "; farm is fine"},
	"for a while":          {failing(func(x turn) bool { return x.daemon == "db" && x.round < 25 }), "calls-failing acceptor 20/20 db", "; farm was fine"},
	"a rare error":         {script: failing(func(x turn) bool { return x.daemon == "db" && x.round%5 == 0 && x.call[0] == getCall[0] })},
	"not found": {script: rounds(func(x turn) bool {
		if x.call[0] == getCall[0] {
			x.answer(notFound)
		} else {
			x.answer()
		}
		return true
	})},
	"a slow handler": {slowed(true), "slowdown acceptor 40/40 farm agents::get", "the daemon holds the added time"},
	"a slow relay":   {slowed(false), "slowdown provider 40/40 farm agents::get", "the provider holds the added time"},
	"the acceptor hangs up": {repeated(func(_ *w.Capture, r *w.Relay) {
		r.Up(w.Request(1, getCall))
		r.HangUp()
		r.Connector.FromServer(w.Finish(r.Scope))
	}), "calls-failing acceptor 12/12 farm agents::get ADDRESS", "farm cut off 12 of 12"},
	"callers give up on the acceptor": {repeated(func(c *w.Capture, r *w.Relay) {
		r.Up(w.Request(1, getCall))
		c.Wait(2 * time.Second)
		r.Close()
	}), "calls-failing acceptor 12/12 farm agents::get ADDRESS", "until their callers gave up"},
	"callers give up on the provider": {repeated(func(c *w.Capture, r *w.Relay) {
		r.Connector.Up(r.Scope, w.Request(1, getCall))
		c.Wait(2 * time.Second)
		r.Close()
	}), "calls-failing provider 12/12 farm agents::get ADDRESS", "the provider held 12 of 12"},
	"unserved connects": {func(c *w.Capture) {
		s := c.Open(w.Connector)
		for scope := range uint32(10) {
			s.Connect(scope, "farm")
			s.FromServer(w.Finish(scope))
		}
	}, "connects-failing provider 10/10 farm ADDRESS", "without an answer"},
	"volumes": {func(c *w.Capture) {
		s := c.Open(w.Connector).Accept("farm")
		for scope := uint32(2); scope < 12; scope++ {
			s.FromClient(w.Request(scope, "\x04\x01v"))
			s.FromServer(w.Response(scope, "\x05{}"), w.Finish(scope))
		}
	}, "requests-failing provider 10/10 volumes::stat ADDRESS", "10 of 10 volumes::stat requests"},
	"a daemon dies": {func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm").Reset(w.Dialer)
		s := c.Open(w.Connector)
		for scope := range uint32(12) {
			c.Wait(time.Second)
			s.Connect(scope, "farm")
			s.Refuse(scope, codec.KindMissing)
		}
	}, "daemon-down acceptor 12/0 farm", "farm has been down"},
	"a daemon dies, and is missed before its reset is confirmed": {func(c *w.Capture) {
		s := c.Open(w.Connector)
		c.Open(w.Acceptor).Accept("farm").Reset(w.Dialer)
		s.Connect(1, "farm")
		s.Refuse(1, codec.KindMissing)
	}, "daemon-down acceptor 1/0 farm", "farm has been down"},
	"a daemon restarts": {script: func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm").Reset(w.Dialer)
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.Refuse(1, codec.KindMissing)
		c.Wait(2 * time.Second)
		c.Open("198.51.100.88:40000").Accept("farm")
	}},
	"a daemon leaves, and nobody asks for it": {script: func(c *w.Capture) { c.Open(w.Acceptor).Accept("farm").Reset(w.Dialer) }},
	"an error and no finish": {func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.FromServer(w.Response(1, missing))
	}, "finish-overdue provider 1/0 farm", "refused 1 connect"},
	"no frames channel": {func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.FromServer(w.Response(1, byteZero))
	}, "connect-unanswered provider 1/0 farm", "has not opened the frames channel"},
	"a hung read": {func(c *w.Capture) { c.Open(w.Acceptor).Accept("farm").FromClient(w.Request(2, "\x05\x01v\x00")) },
		"request-unanswered provider 1/0", "has not answered 1 request"},
}

func TestWhatIsFailingAndForWhom(t *testing.T) {
	for name, c := range failingScripts {
		problems := follow(dissect.Events{}, dissect.Options{}, func(capture *w.Capture) {
			c.script(capture)
			later(capture, 10*time.Second)
		}).end().Problems()
		var roots, messages []string
		for _, p := range problems {
			if p.CausedBy == 0 {
				roots = append(roots, fmt.Sprintf("%s %s %d/%d %s %s %s", p.Kind, p.OwedBy, p.Count, p.Total, p.Daemon, p.Endpoint, p.Address))
				messages = append(messages, p.Message)
			}
		}
		want := strings.ReplaceAll(c.want, "ADDRESS", strings.Split(w.Connector, ":")[0])
		if got := strings.Join(strings.Fields(strings.Join(roots, " + ")), " "); got != want || !strings.Contains(strings.Join(messages, "\n"), c.says) {
			t.Errorf("%s: got %q, want %q and the words %q in %q", name, got, want, c.says, messages)
		}
	}
}

func TestAMissingFinishIsWarnedOfOnce(t *testing.T) {
	var findings []*dissect.Finding
	follow(dissect.Events{Finding: collect(&findings)}, dissect.Options{}, func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.FromServer(w.Response(1, missing))
		later(c, time.Minute)
		s.Close(w.Dialer)
	}).end()
	if len(findings) != 1 || findings[0].Rule != dissect.ErrorWithoutFinish {
		t.Errorf("got %+v", findings)
	}
}

func TestAnExampleOfFailingWorkEndsWithItsReply(t *testing.T) {
	for name, want := range map[string]string{"one daemon": ": error", "volumes": "volumes::stat: error"} {
		steps := follow(dissect.Events{}, dissect.Options{}, failingScripts[name].script).end().Problems()[0].Examples[0].Context
		if last := steps[len(steps)-1]; !strings.HasSuffix(last.What, want) || last.From != dissect.Provider {
			t.Errorf("%s: it ends with %+v", name, last)
		}
	}
}
