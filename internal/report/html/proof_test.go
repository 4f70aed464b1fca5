package html

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

func diagramOf(t *testing.T, kind dissect.ProblemKind, script func(*w.Capture)) *diagram {
	t.Helper()
	for _, entry := range newAtlas(document(report.DefaultMaxListed, script)).articles() {
		if entry.Name == string(kind) && entry.Diagram != nil {
			return entry.Diagram
		}
	}
	t.Fatalf("%s has no diagram", kind)
	return nil
}

func TestAHeldIdentityIsDrawnWithoutAConnector(t *testing.T) {
	d := diagramOf(t, dissect.IdentityHeld, func(c *w.Capture) {
		c.Open(w.Acceptor).Accept("farm").Reset(w.Dialer)
		again := c.Open("198.51.100.10:43999")
		for scope := range uint32(8) {
			c.Wait(time.Second)
			again.FromClient(w.Request(scope+1, "\x16"))
			again.Refuse(scope+1, codec.KindHeld)
		}
	})
	if got := fmt.Sprint(d.Lanes, d.Sockets[0].Text); got != "[provider acceptor]connection 2" || !strings.HasSuffix(d.Arrows[0].What, "ends, on connection 1") {
		t.Errorf("it is drawn on %s, and begins with %+v", got, d.Arrows[0])
	}
}

func TestOnlyARecoveryIsDrawnAsOne(t *testing.T) {
	hang := func(then func(connector *w.Socket, half *w.Half)) func(*w.Capture) {
		return func(c *w.Capture) {
			acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
			connector.Connect(1, "farm")
			half := acceptor.Announce(1, connector)
			c.Wait(8 * time.Second)
			c.Open("192.0.2.11:50000")
			c.Wait(time.Second)
			then(connector, half)
		}
	}
	for _, c := range []struct {
		kind   dissect.ProblemKind
		script func(*w.Capture)
		last   string
		as     beatKind
	}{
		{dissect.ConnectUntaken, hang(func(s *w.Socket, h *w.Half) { h.Take(); s.Connected(1) }), "connected (byte 0)", recovered},
		{dissect.ConnectUntaken, hang(func(s *w.Socket, _ *w.Half) { s.Close(w.Dialer) }), "the scope ends: cut", ""},
		{dissect.ConnectUntaken, hang(func(*w.Socket, *w.Half) {}), "connection taken", overdue},
		{dissect.DaemonDown, reporttest.Outage, "accepting", recovered},
	} {
		arrows := diagramOf(t, c.kind, c.script).Arrows
		if last := arrows[len(arrows)-1]; !strings.HasPrefix(last.What, c.last) || last.Kind != c.as {
			t.Errorf("%s ends with %+v, want %q as %q", c.kind, last, c.last, c.as)
		}
	}
}

func TestADiagramSaysWhatItLeavesOut(t *testing.T) {
	d := newAtlas(document(10, func(c *w.Capture) {
		connector := c.Open(w.Connector)
		r := w.OpenRelay(connector, c.Open(w.Acceptor).Accept("farm"), 1, "farm")
		for call := range uint32(10) {
			r.Up(w.Request(call+1, "\x05{}"))
		}
		connector.FromServer(w.Response(1, "\x00"))
		r.Close()
	})).articles()[0].Diagram
	if !slices.ContainsFunc(d.Arrows, func(a arrow) bool { return a.Skipped == "5 earlier frames on connection 1 left out" }) || len(d.LeftOut) != 2 {
		t.Errorf("the arrows are %+v, and then it says %q", d.Arrows, d.LeftOut)
	}
}

func TestEveryKindOfProblemStatesItsProofWhereItHasNoFrames(t *testing.T) {
	doc := document(10, reporttest.HostileRelay)
	for _, rule := range dissect.ProblemRules() {
		p := &dissect.Problem{ID: 1, Kind: rule.Kind, Message: "it fails", Examples: []dissect.Example{{Connection: 1, Input: doc.Inputs[0].Name, Packet: 7}}}
		if entry := newAtlas(doc).problem(p); !strings.Contains(entry.Proof, "packet 7") || !strings.Contains(entry.Proof, rule.Meaning) {
			t.Errorf("%s does not point to its packet", rule.Kind)
		}
	}
}

func TestOneOfAKindIsNoPlural(t *testing.T) {
	doc := document(10, reporttest.HostileRelay)
	doc.Summary.Capture.Gaps, doc.Summary.Capture.KernelDrops = 1, 2
	if page := written(t, doc); !strings.Contains(page, "<b>1</b> gap<") || !strings.Contains(page, "<b>2</b> kernel drops<") {
		t.Error("it does not say 1 gap and 2 kernel drops")
	}
}
