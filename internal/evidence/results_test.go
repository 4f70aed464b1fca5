package evidence_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/testkit/wiretest"
)

// workIn returns a file's problems, and its scopes with their subjects and results.
func workIn(t *testing.T, path string) (problems, scopes []string, results dissect.Results) {
	t.Helper()
	result, err := dissect.ReadFiles(context.Background(), []string{path}, dissect.Events{Scope: func(s *dissect.Scope) {
		scopes = append(scopes, fmt.Sprintln(s.Scope, s.Endpoint, s.Subject, s.Result, s.Reason, len(s.Accepted)))
	}}, dissect.Options{})
	check(t, err)
	for _, p := range result.Problems {
		problems = append(problems, fmt.Sprintf("%s by %s %s: %d of %d", p.Kind, p.OwedBy, p.Daemon, p.Count, p.Total))
	}
	slices.Sort(scopes)
	return problems, scopes, result.Totals.Results
}

func TestScrubbingKeepsResults(t *testing.T) {
	const body, run = `"` + wiretest.Secret + `-account"`, 99
	// calls makes so many, each answered after a wait.
	calls := func(c *wiretest.Capture, ask, answer func(...string), count int, wait time.Duration, response string) {
		for range count {
			n := uint32(c.Count())
			ask(wiretest.Request(n, "\x01"+`{"name":`+body+`}`))
			c.Wait(wait)
			answer(wiretest.Response(n, response), wiretest.Finish(n))
		}
	}
	relay := func(c *wiretest.Capture, s *wiretest.Socket) *wiretest.Relay {
		return wiretest.OpenRelay(c.Open(wiretest.Connector), s, 1, "farm")
	}
	for name, test := range map[string]struct {
		want   string
		script func(*wiretest.Capture, *wiretest.Socket)
	}{
		"errors": {"calls-failing by acceptor farm: 12 of 12", func(c *wiretest.Capture, s *wiretest.Socket) {
			r := relay(c, s)
			calls(c, r.Up, r.Down, 12, 0, "\x03"+body)
		}},
		"forbidden": {"calls-failing by acceptor farm: 12 of 12", func(c *wiretest.Capture, s *wiretest.Socket) {
			r := relay(c, s)
			calls(c, r.Up, r.Down, 3, 0, "\x01")
			calls(c, r.Up, r.Down, 12, 0, "\x02")
		}},
		"slow": {"slowdown by acceptor farm: 12 of 12", func(c *wiretest.Capture, s *wiretest.Socket) {
			r := relay(c, s)
			calls(c, r.Up, r.Down, 40, time.Millisecond, "\x00"+body)
			calls(c, r.Up, r.Down, 12, time.Second, "\x00"+body)
		}},
		"volumes": {"requests-failing by provider : 12 of 12", func(_ *wiretest.Capture, s *wiretest.Socket) {
			for i, name := range slices.Repeat([]string{"\x04data", "\xc8\x01" + strings.Repeat("é", 20) + strings.Repeat("n", 160), "\x03a b"}, 4) {
				n := uint32(i + 2)
				s.FromClient(wiretest.Request(n, "\x05"+name+strings.Repeat(body, 12)))
				s.FromServer(wiretest.Response(n, "\x05"+body), wiretest.Finish(n))
			}
		}},
		"errors in a run": {"calls-failing by acceptor farm: 12 of 12", func(c *wiretest.Capture, s *wiretest.Socket) {
			s.RunTool(run)
			container := s.OpenContainer(run, 1)
			calls(c, container.Ask, container.Answer, 12, 0, "\x03"+body)
		}},
		"slow in a run": {"slowdown by acceptor farm: 12 of 12", func(c *wiretest.Capture, s *wiretest.Socket) {
			s.RunTool(run)
			container := s.OpenContainer(run, 1)
			calls(c, container.Ask, container.Answer, 40, time.Millisecond, "\x00"+body)
			calls(c, container.Ask, container.Answer, 12, time.Second, "\x00"+body)
		}},
		"a hang in a run": {"call-unanswered by acceptor farm: 1 of 0", func(c *wiretest.Capture, s *wiretest.Socket) {
			s.RunTool(run)
			container, gone := s.OpenContainer(run, 1), s.OpenContainer(run, 2)
			gone.Ask(wiretest.Request(1, "\x01{}"))
			gone.Leave()
			// Another channel of the run, whose secret follows what looks like a header.
			s.FromServer(wiretest.Frame(codec.ChannelRequest, run, 3, "\x06"+wiretest.Secret[:4]))
			s.FromClient(wiretest.Frame(codec.ChannelResponse, run, 3, wiretest.Response(1, body)))
			calls(c, container.Ask, container.Answer, 1, 8*time.Second, "\x00"+body)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var c wiretest.Capture
			test.script(&c, c.Open(wiretest.Acceptor).Accept("farm"))
			path := save(t, c.Segments)
			problems, scopes, results := workIn(t, path)
			if !slices.Equal(problems, []string{test.want}) {
				t.Errorf("the script gave %q", problems)
			}
			got := scrubbing.on(t, path)
			if got.expectSame(t); holdsSecret(got.file) {
				t.Error("the evidence holds a secret")
			}
			if p, s, r := workIn(t, write(t, got.file)); !slices.Equal(p, problems) || !slices.Equal(s, scopes) || r != results {
				t.Errorf("the capture has\n%q %q %+v\nand its evidence\n%q %q %+v", problems, scopes, results, p, s, r)
			}
		})
	}
}
