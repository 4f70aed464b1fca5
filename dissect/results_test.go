package dissect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// The tags of some daemon endpoints, with a body, and some of their responses.
const (
	getCall, listCall, logCall = "\x01{}", "\x05{}", "\x04{}"

	found, notFound, getForbidden, getError = "\x00{}", "\x01", "\x02", "\x03{}"
)

// answer makes a call, and gives it some responses and the finish.
func answer(r *w.Relay, number uint32, call string, responses ...string) {
	r.Up(w.Request(number, call))
	for _, response := range responses {
		r.Down(w.Response(number, response))
	}
	r.Down(w.Finish(number))
}

// worded lists work as "call agents::get refused forbidden failed".
func worded(work []dissect.Work, kind dissect.WorkKind) (lines []string) {
	for _, x := range work {
		if x.Kind == kind && x.Endpoint != codec.EndpointAccept {
			line := fmt.Sprint(x.Endpoint, " ", x.Result, " ", x.Reason, " ", map[bool]string{true: "failed"}[x.Failed])
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return lines
}

func followWork(script func(c *w.Capture)) (*diagnosed, []dissect.Work) {
	var work []dissect.Work
	r := follow(dissect.Events{Work: func(x dissect.Work) { work = append(work, x) }}, dissect.Options{}, script).end()
	return r, work
}

func TestTheResultOfACall(t *testing.T) {
	for want, script := range map[string]func(c *w.Capture, r *w.Relay){
		"agents::get ok":                       func(_ *w.Capture, r *w.Relay) { answer(r, 1, getCall, found) },
		"agents::get refused not_found":        func(_ *w.Capture, r *w.Relay) { answer(r, 1, getCall, notFound) },
		"agents::get refused forbidden failed": func(_ *w.Capture, r *w.Relay) { answer(r, 1, getCall, getForbidden) },
		"agents::get error failed":             func(_ *w.Capture, r *w.Relay) { answer(r, 1, getCall, getError) },
		"agents::get unserved failed":          func(_ *w.Capture, r *w.Relay) { answer(r, 1, getCall) },
		"agents::logs ok":                      func(_ *w.Capture, r *w.Relay) { answer(r, 1, logCall) },
		"agents::logs error failed":            func(_ *w.Capture, r *w.Relay) { answer(r, 1, logCall, found, found, "\x02{}") },
		"agents::list ok": func(_ *w.Capture, r *w.Relay) {
			r.Up(w.Request(1, listCall))
			r.Down(w.Response(1, found), w.Response(1, "\x03"), w.Response(1, "\x02{}"))
		},
		"agents::get pending": func(_ *w.Capture, r *w.Relay) { r.Up(w.Request(1, getCall)) },
		"agents::get abandoned": func(_ *w.Capture, r *w.Relay) {
			r.Up(w.Request(1, getCall))
			r.Close()
		},
		"agents::get abandoned failed": func(c *w.Capture, r *w.Relay) {
			r.Up(w.Request(1, getCall))
			c.Wait(time.Second)
			r.Close()
		},
		"agents::get cut failed": func(_ *w.Capture, r *w.Relay) {
			r.Up(w.Request(1, getCall))
			r.HangUp()
			r.Connector.FromServer(w.Finish(r.Scope))
		},
		"agents::get unknown": func(c *w.Capture, r *w.Relay) {
			r.Up(w.Request(1, getCall))
			before := len(c.Segments)
			r.Down(w.Response(1, getError))
			c.Segments = c.Segments[:before]
			r.Down(w.Finish(1))
			r.Close()
		},
		// These have no row.
		"ok":             func(_ *w.Capture, r *w.Relay) { answer(r, 1, "\xf0{}", found, "\x01{}", found) },
		"refused":        func(_ *w.Capture, r *w.Relay) { answer(r, 1, "\xf0{}", "\x01") },
		"refused failed": func(_ *w.Capture, r *w.Relay) { answer(r, 1, "\xf0{}", "\x02") },
		"error failed":   func(_ *w.Capture, r *w.Relay) { answer(r, 1, "\xf0{}", "\x02{}") },
		"unknown": func(_ *w.Capture, r *w.Relay) {
			r.Up(w.Request(1, "\xf0{}"))
			r.Down(w.Response(1, "\x03")) // With no finish, it may be the end of an empty list.
		},
	} {
		r, work := followWork(func(c *w.Capture) { script(c, farmRelay(c)) })
		if got := worded(work, dissect.CallWork); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
		call, totals := r.connects()[0].Calls[0], r.Dissector.Totals().Results
		if !strings.Contains(want, strings.TrimSpace(string(call.Result)+" "+call.Reason)) || *totals.Calls.Of(call.Result) != 1 || totals.Calls.Total() != 1 {
			t.Errorf("%s: the record has %q, and the totals are %+v", want, call.Result, totals)
		}
	}
}

func TestTheResultOfAConnect(t *testing.T) {
	for want, script := range map[string]func(c *w.Capture, s *w.Socket){
		"ok":                     func(_ *w.Capture, s *w.Socket) { s.Connected(1) },
		"refused missing failed": func(_ *w.Capture, s *w.Socket) { s.Refuse(1, codec.KindMissing) },
		"error failed":           func(_ *w.Capture, s *w.Socket) { s.Refuse(1, "busy") },
		"unserved failed":        func(_ *w.Capture, s *w.Socket) { s.FromServer(w.Finish(1)) },
		"cut failed":             func(_ *w.Capture, s *w.Socket) { s.Reset(w.Listener) },
		"abandoned":              func(_ *w.Capture, s *w.Socket) { s.Reset(w.Dialer) },
		"pending":                func(*w.Capture, *w.Socket) {},
	} {
		_, work := followWork(func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			script(c, s)
		})
		if got := worded(work, dissect.ConnectWork); !slices.Equal(got, []string{codec.EndpointConnect + " " + want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAProviderIsHeldToItsPinnedRows(t *testing.T) {
	const stat, imageList = "\x04\x01v", "\x0f"
	for name, c := range map[string]struct {
		request   string
		responses []string
		result    string
		warnings  int
	}{
		"a success":                 {stat, []string{"\x00x"}, "volumes::stat ok", 0},
		"a refusal":                 {stat, []string{"\x03"}, "volumes::stat refused held failed", 0},
		"bytes after a refusal":     {stat, []string{"\x03x"}, "volumes::stat refused held failed", 0},
		"an error":                  {stat, []string{"\x05{}"}, "volumes::stat error failed", 0},
		"an unknown tag":            {stat, []string{"\x09"}, "volumes::stat refused failed", 1},
		"three answers":             {stat, []string{"\x00x", "\x00x", "\x00x"}, "volumes::stat ok", 1},
		"an answer after the error": {stat, []string{"\x05{}", "\x00x"}, "volumes::stat error failed", 1},
		"a row that is not pinned":  {imageList, []string{"\x09"}, "images::list refused failed", 0},
		"no tag":                    {"\x14", []string{`{"version":"2.3.0"}`}, "info ok", 0},
	} {
		var findings []*dissect.Finding
		var work []dissect.Work
		follow(dissect.Events{Finding: collect(&findings), Work: func(x dissect.Work) { work = append(work, x) }}, dissect.Options{}, func(capture *w.Capture) {
			s := capture.Open(w.Acceptor).Accept("farm")
			s.FromClient(w.Request(2, c.request))
			for _, response := range c.responses {
				s.FromServer(w.Response(2, response))
			}
			s.FromServer(w.Finish(2))
		}).end()
		unexpected := slices.DeleteFunc(slices.Clone(findings), func(f *dissect.Finding) bool { return f.Rule != dissect.ResponseUnexpected })
		if got := worded(work, dissect.RequestWork); !slices.Equal(got, []string{c.result}) || len(findings) != c.warnings || len(unexpected) != c.warnings {
			t.Errorf("%s: got %q and %d findings, want %q and %d", name, got, len(findings), c.result, c.warnings)
		}
	}
}

func TestWorkCountsOnceFromEveryPointOfCapture(t *testing.T) {
	var c w.Capture
	acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
	for scope := range uint32(6) {
		r := w.OpenRelay(connector, acceptor, scope+1, "farm")
		answer(r, 1, getCall, found)
		answer(r, 2, "\x01"+`{"name":"the same in every tunnel"}`, notFound)
		r.Close()
		c.Wait(400 * time.Millisecond)
	}
	for name, files := range map[string][][]w.Segment{
		"the provider's host":  {c.Segments},
		"the connector's host": {onHost(c.Segments, w.Connector)},
		"the acceptor's host":  {onHost(c.Segments, w.Acceptor)},
		"both daemons' hosts":  {onHost(c.Segments, w.Acceptor), onHost(c.Segments, w.Connector)},
	} {
		got := readHosts(t, files...).Totals.Results
		if got.Connects != (dissect.ResultCounts{OK: 6}) || got.Calls != (dissect.ResultCounts{OK: 6, Refused: 6}) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestHealthNeedsASuccess(t *testing.T) {
	r := follow(dissect.Events{}, dissect.Options{}, func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.Refuse(1, codec.KindMissing)
	}).end()
	if got := dissect.HealthOf(len(r.Problems()), r.Dissector.Totals()); got != dissect.HealthUnknown {
		t.Errorf("one refused connect is %s", got)
	}
}

func TestAReplyIsListedWithItsOwnEndpoint(t *testing.T) {
	var frames []*dissect.Frame
	follow(dissect.Events{Frame: collect(&frames)}, dissect.Options{}, func(c *w.Capture) { answer(farmRelay(c), 1, getCall, getForbidden) }).end()
	frames = slices.DeleteFunc(frames, func(f *dissect.Frame) bool { return !strings.HasSuffix(f.Meaning, " agents::get: forbidden") })
	if len(frames) != 2 {
		t.Errorf("%d frames say so, want one on each socket", len(frames))
	}
}
