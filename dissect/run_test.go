package dissect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/testkit/wiretest"
)

const runScope = 9

func runningTool(c *wiretest.Capture) *wiretest.Socket {
	s := c.Open(wiretest.Acceptor).Accept("farm")
	s.RunTool(runScope)
	return s
}

// runConnections gives each connection of the run as its outcome and the results of its calls.
func (r *result) runConnections() (connections []string) {
	for _, s := range r.Scopes {
		if s.Scope != runScope || s.Endpoint != codec.EndpointToolsRun {
			continue
		}
		for _, a := range s.Accepted {
			text := string(a.Outcome)
			for _, call := range a.Calls {
				text += strings.TrimRight(fmt.Sprintf(", %s %s %s", call.Endpoint, call.Result, call.Reason), " ")
			}
			connections = append(connections, text)
		}
	}
	return connections
}

func TestCallsInARun(t *testing.T) {
	get := wiretest.Request(1, "\x01{}")
	r := play(t, func(c *wiretest.Capture) {
		s := runningTool(c)
		first, second, third := s.OpenContainer(runScope, 1), s.OpenContainer(runScope, 2), s.OpenContainer(runScope, 3)
		first.Ask(get, wiretest.Request(2, "\x01{}"), wiretest.Request(3, "\x01{}"))
		second.Ask(get)
		third.Ask(get)
		first.Answer(wiretest.Response(1, "\x00"+wiretest.Secret), wiretest.Finish(1), wiretest.Response(2, "\x02"), wiretest.Finish(2))
		first.Leave()
		second.HangUp()
		s.FromServer(wiretest.Finish(runScope))
	})
	want := []string{
		"closed, agents::get ok, agents::get refused forbidden, agents::get abandoned", "closed, agents::get cut", "closed, agents::get abandoned",
	}
	if got := r.runConnections(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	results := r.Totals.Results
	if calls := results.Calls; calls.OK != 1 || calls.Refused != 1 || calls.Abandoned != 2 || calls.Cut != 1 || results.Connects.OK+r.Totals.ConnectScopes != 0 || len(r.Findings) > 0 {
		t.Errorf("the totals are %+v, and the findings %s", r.Totals, r.messages())
	}
}

func TestARunIsNeverPairedWithAConnect(t *testing.T) {
	request := wiretest.Request(1, "\x01"+`{"name":"a rare frame"}`)
	r := play(t, func(c *wiretest.Capture) {
		container, connector := runningTool(c).OpenContainer(runScope, 1), c.Open(wiretest.Connector)
		connector.Connect(1, "elsewhere")
		connector.Connected(1)
		connector.Up(1, request)
		container.Ask(request)
		container.Answer(wiretest.Response(1, "\x00"+`"one answer"`))
		connector.Down(1, wiretest.Response(1, "\x00"+`"another answer"`))
	})
	if r.Totals.Relays != 0 || r.Totals.Results.Calls.OK != 2 || len(r.Findings) > 0 {
		t.Errorf("the totals are %+v, and the findings %s", r.Totals, r.messages())
	}
}

func TestAMisreadRunBreaksNoRule(t *testing.T) {
	r := play(t, func(c *wiretest.Capture) {
		s := runningTool(c)
		for id, junk := range []string{"short", wiretest.Auth(wiretest.Secret), wiretest.Frame(codec.Credit, 1, 1, "\x01"), "?" + wiretest.Secret + " and more", wiretest.Request(1, "")} {
			s.OpenContainer(runScope, uint32(id)).Answer(junk)
		}
		s.OpenContainer(runScope, 8).Answer(wiretest.Finish(4), wiretest.Finish(4), wiretest.Response(5, ""))
		s.FromServer(wiretest.Frame(codec.ChannelRequest, runScope, 9, "\x05\x00\x00\x00\x09"))
		s.FromClient(wiretest.Frame(codec.ChannelResponse, runScope, 9, "never taken"))
	})
	if got := r.runConnections(); len(r.Findings) > 0 || len(got) != 7 || !slices.Equal(got[:5], slices.Repeat([]string{"unknown"}, 5)) {
		t.Errorf("the connections are %q, and the findings %s", got, r.messages())
	}
}

func TestARunThatIsOlderThanTheCapture(t *testing.T) {
	var c wiretest.Capture
	s := runningTool(&c)
	missed := len(c.Segments)
	container := s.OpenContainer(runScope, 1)
	for n := range uint32(5) {
		container.Ask(wiretest.Request(n+1, "\x01{}"))
		container.Answer(wiretest.Response(n+1, "\x00{}"), wiretest.Finish(n+1))
	}
	container.Answer(wiretest.Finish(5), "junk")
	s.FromServer(wiretest.Finish(runScope))
	r := analyse(dissect.Options{}, c.Segments[missed:])
	r.expect(t, dissect.Violation)
	if r.Totals.DivergeConnections != 1 || slices.ContainsFunc(r.Scopes, func(s *dissect.Scope) bool { return s.Endpoint != "" }) {
		t.Errorf("the scope was named, or the totals are wrong: %+v", r.Totals)
	}
}

func TestTheTagOfAnOfferGoesByTheLayout(t *testing.T) {
	var c wiretest.Capture
	s := c.Open(wiretest.Acceptor)
	s.RunTool(runScope)
	s.OpenContainer(runScope, 1).Ask(wiretest.Request(1, "\x01{}"))
	for layout, want := range map[codec.Layout]int{codec.L23: 1, codec.L18: 0, codec.UnknownLayout: 0} {
		if got := analyse(dissect.Options{Layout: layout}, c.Segments).runConnections(); len(got) != want {
			t.Errorf("layout %q gives %q", layout, got)
		}
	}
}

func TestSubjects(t *testing.T) {
	read := func(scope uint32, name string) string {
		return wiretest.Request(scope, fmt.Sprintf("\x05%c%s\x01\x06%s", len(name), name, wiretest.Secret))
	}
	long := strings.Repeat("v", 100)
	r := play(t, func(c *wiretest.Capture) {
		c.Open("198.51.100.20:40000").FromClient(read(2, wiretest.Secret)) // no layout yet
		s := runningTool(c)
		s.FromClient(read(2, long), wiretest.Frame(codec.Request, 3, 0x01020304, "\x05\x06"+wiretest.Secret))
		c.Open(wiretest.Connector).FromClient(read(2, wiretest.Secret)) // a borrowed one
	})
	var subjects []string
	for _, s := range r.Scopes {
		if s.Subject != "" {
			subjects = append(subjects, s.Subject)
		}
	}
	if slices.Sort(subjects); !slices.Equal(subjects, []string{wiretest.RunImage, long}) {
		t.Errorf("the subjects are %q", subjects)
	}
	if !slices.ContainsFunc(r.Frames, func(f *dissect.Frame) bool { return f.Meaning == "request volumes::read "+long }) {
		t.Error("the listing does not name the volume")
	}
}
