package report_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

// mixed has, a second apart: a quick connect, a slow one with a violation, a refusal with a frame after its finish,
// and from another host a connect that is never answered.
func mixed(c *w.Capture) {
	s := c.Open(w.Connector)
	s.Connect(1, "farm")
	s.Connected(1)
	s.FromServer(w.Finish(1))
	c.Wait(time.Second)
	s.Connect(2, "farm")
	c.Wait(300 * time.Millisecond)
	s.Connected(2)
	s.FromServer(w.Response(2, "\x00"), w.Finish(2))
	c.Wait(700 * time.Millisecond)
	s.Connect(3, "archive")
	s.Refuse(3, codec.KindMissing)
	s.FromServer(w.Finish(3))
	c.Wait(time.Second)
	c.Open("203.0.113.5:40000").Connect(4, "farm")
}

func narrowed(n report.Narrowing, script func(*w.Capture)) *report.Document {
	return reporttest.Record(report.NewRecorder(report.Options{Narrowing: n, MaxListed: 100, Lists: true, Frames: true}), script)
}

func moment(t *testing.T, text string) *report.Moment {
	t.Helper()
	m, err := report.ParseMoment(text)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestNarrowingByWholeScopesTakesTheirFindingsAndFrames(t *testing.T) {
	for _, c := range []struct {
		narrowing report.Narrowing
		want      string
	}{
		{report.Narrowing{Outcomes: []dissect.Outcome{dissect.Refused}}, "scopes [3] findings [3] frames [3] 1 out"},
		{report.Narrowing{Outcomes: []dissect.Outcome{dissect.Closed, dissect.Open}}, "scopes [1 2 4] findings [2] frames [1 2 4] 1 out"},
		{report.Narrowing{SlowerThan: 200 * time.Millisecond}, "scopes [2] findings [2] frames [2] 1 out"},
		{report.Narrowing{Outcomes: []dissect.Outcome{dissect.Cut}}, "scopes [] findings [] frames [] 2 out"},
	} {
		doc := narrowed(c.narrowing, mixed)
		var scopes, findings, frames []uint32
		for _, connection := range doc.Connections {
			for _, s := range connection.Scopes {
				scopes = append(scopes, s.Scope)
			}
		}
		for _, f := range doc.Findings {
			findings = append(findings, *f.Scope)
		}
		for _, f := range doc.Frames {
			frames = append(frames, *f.Scope)
		}
		if got := fmt.Sprintf("scopes %v findings %v frames %v %d out", scopes, findings, slices.Compact(frames), doc.Summary.NarrowedOut); got != c.want {
			t.Errorf("%+v gives %s, want %s", c.narrowing, got, c.want)
		}
		if s := doc.Summary; s.Violations != 2 || s.Outcomes.Total() != 4 || s.Selection.Scopes != uint64(len(scopes)) {
			t.Errorf("%+v gives the summary %+v", c.narrowing, s)
		}
	}
}

func TestAWindowHasTheFiguresOnEachSide(t *testing.T) {
	window := narrowed(report.Narrowing{Since: moment(t, "+0.5s"), Until: moment(t, "+2.5s")}, mixed).Summary.Window
	if got := fmt.Sprint(window.Before.Outcomes, window.Outcomes, window.After.Outcomes, window.After.Unanswered); got != "map[closed:1] map[closed:1 refused:1] map[open:1] 1" {
		t.Errorf("the outcomes are %s", got)
	}
	if before, within := window.Before.TimeToConnect.Worst, window.TimeToConnect.Worst; before > 10 || within < 300 {
		t.Errorf("connects took %v ms before and %v ms within", before, within)
	}
}

func TestAProblemIsSelectedThroughItsScopesAndBringsItsCause(t *testing.T) {
	problems := []*dissect.Problem{{ID: 2, Kind: dissect.PeerNotReading}, {ID: 3, Daemon: "archive"}, {ID: 1, Daemon: "farm", CausedBy: 2}}
	recorder := report.NewRecorder(report.Options{MaxListed: 10, Narrowing: report.Narrowing{From: []report.Caller{{Hosts: netip.MustParsePrefix("192.0.2.0/24")}}}})
	recorder.Events().Scope(&dissect.Scope{Connection: 1, Address: "192.0.2.7", Problems: []int{1}})
	recorder.Events().Scope(&dissect.Scope{Connection: 2, Address: "203.0.113.7", Problems: []int{3}})
	doc := recorder.Document(&report.Run{Result: dissect.Result{Problems: problems}})
	if !slices.Equal(doc.Problems, []*dissect.Problem{problems[0], problems[2]}) || doc.Summary.Problems != 3 || doc.Summary.Diagnosis.Problem != 2 {
		t.Errorf("%d problems are listed, with the diagnosis %+v", len(doc.Problems), doc.Summary.Diagnosis)
	}
}

func TestAScopesFramesIncludeTheAcceptorsSocket(t *testing.T) {
	doc := narrowed(report.Narrowing{Scopes: []uint32{3}}, func(c *w.Capture) {
		connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		other, wanted := w.OpenRelay(connector, acceptor, 2, "farm"), w.OpenRelay(connector, acceptor, 3, "farm")
		wanted.Up(w.Request(7, "\x05{}"))
		other.Up(w.Request(8, "\x05[]"))
		wanted.Down(w.Finish(7))
		wanted.Close()
	})
	var inner []string
	for _, f := range doc.Frames {
		if f.Inner != nil {
			inner = append(inner, fmt.Sprint(f.From, ">", f.To, ":", f.Inner.Scope))
		}
	}
	inOrder := slices.IsSortedFunc(doc.Frames, func(a, b *dissect.Frame) int { return int(a.Packet) - int(b.Packet) })
	if got := fmt.Sprint(inner); got != "[connector>provider:7 provider>acceptor:7 acceptor>provider:7 provider>connector:7]" || !inOrder {
		t.Errorf("the relayed frames are %s; in order: %v", got, inOrder)
	}
}

func TestAScopesFramesIncludeTheAcceptorsSocketAfterALateStart(t *testing.T) {
	doc := narrowed(report.Narrowing{Scopes: []uint32{3}}, func(c *w.Capture) {
		connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		other, wanted := w.OpenRelay(connector, acceptor, 2, "farm"), w.OpenRelay(connector, acceptor, 3, "farm")
		c.Segments = nil
		for call := range uint32(5) {
			for i, r := range []*w.Relay{wanted, other} {
				number := 100*uint32(i) + call
				r.Up(w.Request(number, fmt.Sprintf("\x05{\"name\":\"%060d\"}", number)))
				r.Down(w.Response(number, fmt.Sprintf("\x00\"%060d\"", number)), w.Finish(number))
			}
		}
	})
	byChannel := map[uint32]int{}
	for _, f := range doc.Frames {
		if f.Connection == 2 {
			byChannel[*f.Channel]++
		}
	}
	// The first frames are in doubt, and belong to no tunnel.
	if len(byChannel) != 2 || byChannel[103] < 3 || byChannel[3] < 8 {
		t.Errorf("the acceptor's frames by channel are %v", byChannel)
	}
}

func TestFromTakesEveryAddressOfACaller(t *testing.T) {
	inside, masqueraded := netip.MustParseAddrPort(w.Connector), netip.MustParseAddrPort("203.0.113.9:61000")
	for _, from := range []netip.AddrPort{inside, masqueraded} {
		doc := narrowed(report.Narrowing{From: []report.Caller{{Hosts: netip.PrefixFrom(from.Addr(), 32)}}}, func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.Connected(1)
			for call := range uint32(10) {
				s.Up(1, w.Request(call, "\x05{}"))
			}
			s.FromServer(w.Finish(1))
			c.Open("203.0.113.5:40000").Connect(4, "farm")
			var both []w.Segment
			for _, s := range c.Segments {
				both = append(both, s)
				switch inside {
				case s.Src:
					s.Src = masqueraded
				case s.Dst:
					s.Dst = masqueraded
				}
				both = append(both, s)
			}
			c.Segments = both
		})
		if got := doc.Summary.Selection; got.Scopes != 1 || got.Connections != 1 {
			t.Errorf("from %s there are %+v", from, got)
		}
	}
}

func TestAFindingKeepsItsPlaceAmongAScopesFrames(t *testing.T) {
	var order []string
	recorder := report.NewRecorder(report.Options{Narrowing: report.Narrowing{Scopes: []uint32{3}}, MaxListed: 100})
	recorder.Subscribe(report.Selected, dissect.Events{
		Finding: func(*dissect.Finding) { order = append(order, "finding") },
		Frame:   func(*dissect.Frame) { order = append(order, "frames") },
	})
	reporttest.Record(recorder, func(c *w.Capture) {
		connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		r := w.OpenRelay(connector, acceptor, 3, "farm")
		connector.FromServer(w.Response(3, "\x00"))
		r.Close()
	})
	if got := fmt.Sprint(slices.Compact(order)); got != "[frames finding frames]" {
		t.Errorf("the order is %s", got)
	}
}
