package dissect_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func kindsOf(problems []*dissect.Problem) (kinds []dissect.ProblemKind) {
	for _, p := range problems {
		kinds = append(kinds, p.Kind)
	}
	return kinds
}

func TestAWaitThatALimitGaveUp(t *testing.T) {
	for name, c := range map[string]struct {
		waited time.Duration
		want   []dissect.ProblemKind
	}{
		"stays a problem if it had lasted": {time.Minute, []dissect.ProblemKind{dissect.ConnectUnanswered}},
		"does not become one":              {time.Second, nil},
	} {
		problems := follow(dissect.Events{}, dissect.Options{MaxScopes: 4}, func(capture *w.Capture) {
			s := capture.Open(w.Connector)
			s.Connect(1, "farm")
			later(capture, c.waited)
			for scope := range uint32(8) {
				s.Connect(2+scope, "db")
				s.Connected(2 + scope)
			}
			later(capture, time.Minute)
		}).end().Problems()
		if !slices.Equal(kindsOf(problems), c.want) || len(problems) > 0 && problems[0].Worst.Duration().Round(time.Second) != c.waited {
			t.Errorf("%s: got %+v", name, problems)
		}
	}
}

func TestAHealthyCaptureBesideABadOneHidesNothing(t *testing.T) {
	before, after := w.Capture{ACKEvery: 1}, w.Capture{ACKEvery: 1, Dialled: 100}
	before.Open(w.Acceptor).Accept("farm")
	later(&before, 15*time.Second)
	for i := range 4 {
		after.Open(fmt.Sprint("198.51.100.9:", 43000+i)).Accept("farm").Close(w.Dialer)
		later(&after, time.Second)
	}
	paths := saveAll(t, before.Segments, w.Misdate(after.Segments, 0, math.MaxInt, 100*time.Second))
	result, err := dissect.ReadFiles(t.Context(), paths, dissect.Events{}, dissect.Options{})
	if got := kindsOf(result.Problems); err != nil || !slices.Equal(got, []dissect.ProblemKind{dissect.AcceptorFlapping}) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestMissingPacketsMakeNoProblem(t *testing.T) {
	for name, script := range map[string]func(c *w.Capture, s *w.Socket){
		"the request is not acknowledged": func(c *w.Capture, s *w.Socket) {
			s.Connect(1, "farm")
			c.Segments = c.Segments[:len(c.Segments)-1]
		},
		"another socket shows the loss later": func(c *w.Capture, s *w.Socket) {
			other := c.Open(w.Acceptor).Accept("db")
			s.Connect(1, "farm")
			before := len(c.Segments)
			s.Refuse(1, codec.KindMissing)
			other.FromClient(w.Request(5, "\x00{}"))
			c.Segments = c.Segments[:before]
			later(c, 20*time.Second)
			other.FromClient(w.Request(6, "\x00{}"))
		},
		"a reset follows in a lossy capture": func(c *w.Capture, s *w.Socket) {
			other := c.Open(w.Acceptor).Accept("db")
			s.Connect(1, "farm")
			before := len(c.Segments)
			s.Refuse(1, codec.KindMissing)
			other.FromClient(w.Request(5, "\x00{}"))
			c.Segments = c.Segments[:before]
			other.FromClient(w.Request(6, "\x00{}"))
			later(c, 10*time.Second)
			s.Reset(w.Dialer)
		},
	} {
		problems := follow(dissect.Events{}, dissect.Options{}, func(c *w.Capture) {
			script(c, c.Open(w.Connector))
			later(c, 10*time.Second)
		}).end().Problems()
		if len(problems) > 0 {
			t.Errorf("%s: got %v", name, kindsOf(problems))
		}
	}
}

// costlyOutages are scripts whose time must grow as n does.
var costlyOutages = map[string]func(c *w.Capture, n int){
	"overdue-connects-and-gaps": func(c *w.Capture, n int) {
		s := c.Open(w.Connector)
		for scope := range uint32(n) {
			s.Connect(scope+1, "farm")
		}
		later(c, 10*time.Second)
		for range n {
			s.FromClient(w.Frame(codec.ChannelFinish, 1, 9, ""))
			c.Segments = c.Segments[:len(c.Segments)-1]
			s.FromClient(w.Frame(codec.ChannelFinish, 1, 9, ""))
			c.Wait(time.Millisecond)
		}
	},
	"accept-scopes-under-one-name": func(c *w.Capture, n int) {
		s := c.Open(w.Acceptor)
		for scope := range uint32(n) {
			s.FromClient(w.Request(scope+1, "\x16"))
			s.FromServer(w.Response(scope+1, "\x00"+`{"identity":"farm"}`))
		}
		s.Close(w.Dialer)
	},
	"untaken-connects": func(c *w.Capture, n int) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		for scope := range uint32(n) {
			connector.Connect(scope+1, "farm")
			acceptor.Announce(scope+1, connector)
			c.Wait(10 * time.Millisecond)
		}
		later(c, time.Hour)
	},
}

func BenchmarkCostlyOutages(b *testing.B) {
	for name, play := range costlyOutages {
		for _, n := range []int{10_000, 40_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				var c w.Capture
				play(&c, n)
				path := filepath.Join(b.TempDir(), "costly.pcap")
				storeScript(b, path, &c)
				for b.Loop() {
					if _, err := dissect.ReadFiles(b.Context(), []string{path}, dissect.Events{}, dissect.Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
