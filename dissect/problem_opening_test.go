package dissect_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func problemsOf(options dissect.Options, script func(c *w.Capture)) []*dissect.Problem {
	return follow(dissect.Events{}, options, script).end().Problems()
}

func TestFailedOpenings(t *testing.T) {
	const elsewhere = "192.0.2.1:8443"
	settings := map[string]func(c *w.Capture, play func(*w.Socket)){
		"after a session":        func(c *w.Capture, play func(*w.Socket)) { c.Open(w.Connector); c.Redial(w.Provider, play) },
		"after a sealed session": func(c *w.Capture, play func(*w.Socket)) { sealedSocket(c); c.Redial(w.Provider, play) },
		"alone, with --port":     func(c *w.Capture, play func(*w.Socket)) { c.Redial(elsewhere, play) },
	}
	for name, opening := range w.FailedOpenings() {
		for setting, script := range settings {
			t.Run(name+" "+setting, func(t *testing.T) {
				var options dissect.Options
				if strings.Contains(setting, "--port") {
					options.DivergePorts = []uint16{8443}
				}
				roots := slices.DeleteFunc(problemsOf(options, func(c *w.Capture) { script(c, opening.Play); later(c, 5*time.Second) }),
					func(p *dissect.Problem) bool { return p.CausedBy != 0 })
				if len(roots) != 1 {
					t.Fatalf("%d problems without a cause", len(roots))
				}
				p := roots[0]
				if string(p.Kind) != opening.Kind || string(p.OwedBy) != opening.OwedBy || p.Count != w.Redials || !p.Ongoing ||
					!strings.Contains(p.Message, opening.Says) || strings.Contains(p.Message+p.Next, w.Secret) {
					t.Errorf("got %+v", p)
				}
			})
		}
		if found := problemsOf(dissect.Options{}, func(c *w.Capture) { c.Redial(elsewhere, opening.Play) }); len(found) > 0 {
			t.Errorf("%s, at a listener that is not known to serve Diverge: %s", name, found[0].Message)
		}
	}
}

func TestOpeningsThatAreNoProblem(t *testing.T) {
	otherHost := strings.Replace(w.UpgradeRequest, "provider.example", "chat.example", 1)
	otherPath := strings.Replace(w.UpgradeRequest, "/?", "/chat?", 1)
	flight := w.ServerHello + w.Encrypted(99)
	for name, play := range map[string]func(*w.Socket){
		"another host's 502":         w.Exchange(otherHost, w.Status(502)),
		"another path's 404":         w.Exchange(otherPath, w.Status(404)),
		"a page's 500":               w.Exchange("GET / HTTP/1.1\r\nHost: provider.example\r\n\r\n", w.Status(500)),
		"a check of TCP":             func(*w.Socket) {},
		"a check that does not wait": w.Exchange(w.ClientHello),
		"a check of TLS":             w.Exchange(w.ClientHello, flight, w.Encrypted(53)+w.Encrypted(19), w.Encrypted(19)),
		"undecrypted wss":            w.Exchange(w.ClientHello, flight, w.Encrypted(53), w.Encrypted(120), w.Encrypted(19)),
	} {
		for _, sessionFirst := range []bool{true, false} {
			found := problemsOf(dissect.Options{}, func(c *w.Capture) {
				if sessionFirst {
					c.Open(w.Connector)
				}
				c.Redial(w.Provider, play)
				later(c, 20*time.Second)
				c.Open("198.51.100.8:5000")
			})
			if len(found) > 0 {
				t.Errorf("%s: %s", name, found[0].Message)
			}
		}
	}
}

func TestAScanThatIgnoresSYNACKs(t *testing.T) {
	found := problemsOf(dissect.Options{}, func(c *w.Capture) {
		c.Dial("198.51.100.9:4000", w.Provider)
		c.Segments = c.Segments[:2]
		for _, after := range []time.Duration{1, 3, 7, 15} {
			c.Segments = append(c.Segments, c.Segments[1])
			c.Segments[len(c.Segments)-1].Time += int64(after * time.Second)
		}
	})
	if len(found) > 0 {
		t.Error(found[0].Message)
	}
}

func TestAnAnswerThatTheCaptureLacks(t *testing.T) {
	found := problemsOf(dissect.Options{}, func(c *w.Capture) {
		c.Open(w.Connector)
		c.Segments = slices.DeleteFunc(c.Segments, func(s w.Segment) bool { return s.Src.String() == w.Provider })
		later(c, 20*time.Second)
	})
	if len(found) > 0 {
		t.Error(found[0].Message)
	}
}

func TestAListenerIsBackOnlyOnceItAnswers(t *testing.T) {
	for _, answers := range []bool{true, false} {
		found := problemsOf(dissect.Options{}, func(c *w.Capture) {
			c.Redial(w.Provider, w.FailedOpenings()["frozen"].Play)
			if c.Dial("198.51.100.8:4000", w.Provider); answers {
				c.Open(w.Connector)
			}
			later(c, time.Hour)
		})
		if len(found) != 1 {
			t.Fatalf("%d problems", len(found))
		}
		if p := found[0]; p.Ongoing || strings.Contains(p.Message, "is back") != answers {
			t.Errorf("answers is %v, and the problem %+v", answers, p)
		}
	}
}
