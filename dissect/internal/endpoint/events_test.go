package endpoint

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

var (
	answerNames = [...]string{model.Connected: "connected", model.Denied: "denied", model.Missing: "missing", model.OtherError: "error"}
	causeNames  = [model.NumCauses]string{
		model.ConnectorHungUp: "connector hung up", model.AcceptorHungUp: "acceptor hung up", model.AcceptorDeclined: "declined",
		model.AcceptorHungUpOrDeclined: "hung up or declined", model.AcceptorStopped: "stopped", model.AcceptScopeFinished: "scope finished",
		model.AcceptSocketEnded: "socket ended", model.HalfFinished: "half finished",
	}
	outcomeNames = [...]string{"open", "closed", "cut", "unknown", "refused", "unserved", "declined"}
	startNames   = [...]string{model.FromItsRequest: "opened", model.JoinedLate: "joined", model.OneChannel: "joined one channel"}
	sightNames   = [...]string{model.Due: "due", model.Optional: "optional", model.Unsized: "unsized"}
)

// journal is a reader of the model. It writes down each event, and checks the order that the interfaces promise. Its
// bench settles each end before the journal hears of the close.
type journal struct {
	*bench
	t       *testing.T
	lines   []string
	opened  []*model.TunnelEnd
	ends    map[model.Slot]*model.TunnelEnd
	accepts map[*model.AcceptScope]bool
	work    map[model.Slot]*model.Work
}

func newJournal(t *testing.T) *journal {
	j := &journal{
		bench: newBench(), t: t,
		ends: map[model.Slot]*model.TunnelEnd{}, accepts: map[*model.AcceptScope]bool{}, work: map[model.Slot]*model.Work{},
	}
	j.pool.Tunnels, j.pool.Frames, j.pool.Work = append(j.pool.Tunnels, j), append(j.pool.Frames, j), append(j.pool.Work, j)
	return j
}

func (j *journal) write(format string, args ...any) {
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *journal) require(holds bool, what string) {
	if !holds {
		j.t.Fatalf("%s, after:\n%s", what, strings.Join(j.lines, "\n"))
	}
}

func (j *journal) about(e *model.TunnelEnd, format string, args ...any) {
	j.require(j.ends[e.Slot] == e, "an event is about an end that is not open")
	j.require(TunnelOf(e).End == e && TunnelOf(e).stage != tunnelSettled, "an end does not lead to its unsettled tunnel")
	j.require(e.Accept == nil || j.accepts[e.Accept], "an end's accept scope is not open")
	j.write("end %d %s", slices.Index(j.opened, e), fmt.Sprintf(format, args...))
}

func (j *journal) AcceptScopeOpened(s *model.AcceptScope) {
	j.require(!j.accepts[s], "an accept scope opened twice")
	j.accepts[s] = true
	j.write("accept %d opened", s.Scope)
}

func (j *journal) AcceptScopeNamed(s *model.AcceptScope) {
	j.require(j.accepts[s] && s.Proven(), "a named accept scope is not open, or not proven")
	j.write("accept %d is %s since @%d", s.Scope, s.Name.Text, s.Opened.Packet)
}

func (j *journal) AcceptScopeEnded(s *model.AcceptScope) {
	j.require(j.accepts[s], "an accept scope ended that was not open")
	delete(j.accepts, s)
	j.write("accept %d ended @%d", s.Scope, s.Ended.Packet)
}

func (j *journal) EndOpened(e *model.TunnelEnd) {
	j.require(j.ends[e.Slot] == nil, "two ends share a slot")
	j.ends[e.Slot], j.opened = e, append(j.opened, e)
	j.about(e, "%s @%d", startNames[e.Start], e.Asked.Packet)
}

func (j *journal) EndAnswered(e *model.TunnelEnd) {
	j.about(e, "%s @%d", answerNames[e.Answer], e.Answered.Packet)
}

func (j *journal) EndEnding(e *model.TunnelEnd, cause model.Cause, at reassembly.Position) {
	j.require(e.Cause != model.NoCause && cause != model.NoCause, "an ending has no cause")
	j.about(e, "ending: %s @%d", causeNames[cause], at.Packet)
}

func (j *journal) EndClosed(e *model.TunnelEnd) {
	j.require(e.Over, "a closed end is not over")
	j.about(e, "over: %s @%d", outcomeNames[e.Outcome], e.Finished.Packet)
	delete(j.ends, e.Slot)
}

func (j *journal) Relayed(e *model.TunnelEnd, f *model.Frame) {
	j.about(e, "relays %s from the %s, %d bytes, %s", codec.Type(f.Header[0]), f.Sender, f.Size, sightNames[f.Sight])
}

func (*journal) Strayed(codec.Role, *model.Frame) {}

func (j *journal) FramesLost(e *model.TunnelEnd, sender codec.Role) {
	j.about(e, "lost the %s's", sender)
}

func (j *journal) WorkAsked(work *model.Work) {
	j.require(j.work[work.Slot] == nil, "two works share a slot")
	j.work[work.Slot] = work
	j.writeWork(work, "asked @%d", work.Asked.Packet)
}

func (*journal) EndStreaming(*model.TunnelEnd, reassembly.Position) {}

func (j *journal) WorkAnswered(work *model.Work) {
	j.require(j.work[work.Slot] == work, "work is answered that was not asked")
	j.writeWork(work, "over @%d", work.Answered.Packet)
}

func (j *journal) WorkEnded(work *model.Work) {
	j.require(j.work[work.Slot] == work, "work is over that was not asked")
	delete(j.work, work.Slot)
	if work.Answered.Packet == 0 {
		j.writeWork(work, "over @%d", 0)
	}
}

func (j *journal) writeWork(work *model.Work, format string, packet uint64) {
	j.require((j.pool.ExchangeOf(work) == nil) == (work.End != nil), "only a request should have an exchange")
	if work.End == nil {
		j.write("request %d "+format, work.Number, packet)
	} else {
		j.about(work.End, "call %d "+format, work.Number, packet)
	}
}

// expect checks the events since the last call.
func (j *journal) expect(want ...string) {
	j.t.Helper()
	if !slices.Equal(j.lines, want) {
		j.t.Errorf("the events are\n\t%s\nwant\n\t%s", strings.Join(j.lines, "\n\t"), strings.Join(want, "\n\t"))
	}
	j.lines = nil
}

func (j *journal) accept() {
	j.send(codec.Client, w.Request(1, "\x16"))
	j.send(codec.Server, w.Response(1, "\x00"+`{"identity":"farm"}`))
}

func (j *journal) joinLate() {
	j.Losses.Add(codec.Client)
	j.Losses.Add(codec.Server)
}

func announce(id uint32) string {
	return w.Frame(codec.ChannelRequest, 1, id, w.Announcement(id, "192.0.2.7"))
}
func take(id uint32) string {
	return w.Frame(codec.ChannelRequest, 1, id, "\x00\x00\x00\x00"+string(rune(id)))
}
func onChannel1(inner string) string     { return w.Frame(codec.ChannelResponse, 1, 1, inner) }
func finishChannel(number uint32) string { return w.Frame(codec.ChannelFinish, 1, number, "") }

func TestEventsOfAConnect(t *testing.T) {
	j := newJournal(t)
	j.send(codec.Client, w.Connect(1, "farm"))
	j.send(codec.Server, serverFrames['0'], serverFrames['c'])
	j.expect("end 0 opened @1", "end 0 connected @2")

	j.send(codec.Client, onChannel1(w.Request(4, "\x05{}")), onChannel1(w.Request(5, "\x05{}")))
	j.send(codec.Server, w.Response(1, "\x02"+w.Finish(4)))
	j.expect("end 0 relays request from the client, 12 bytes, due", "end 0 call 4 asked @4",
		"end 0 relays request from the client, 12 bytes, due", "end 0 call 5 asked @5",
		"end 0 relays finish from the server, 9 bytes, due", "end 0 call 4 over @6")

	j.send(codec.Client, w.Frame(codec.ChannelResponse, 1, 2, w.Finish(4)), finishChannel(1), onChannel1(w.Frame(codec.ChannelFinish, 5, 1, "")))
	j.send(codec.Server, w.Finish(1))
	j.expect("end 0 lost the client's", "end 0 ending: connector hung up @8", "end 0 call 5 over @0",
		"end 0 relays channel-finish from the client, 9 bytes, optional", "end 0 over: closed @10")
	if e := j.opened[0]; e.Side != model.Connector || e.Asks != model.NameOf("farm") || e.Mode == 0 || !e.HungUp || e.Conn != &j.Conn {
		t.Errorf("the end is %+v", e)
	}
}

func TestEventsOfARefusal(t *testing.T) {
	for body, answer := range map[string]string{`{"kind":"missing"}`: "missing", `{"kind":"denied"}`: "denied", `{"kind":"busy"}`: "error", "{": "error"} {
		j := newJournal(t)
		j.send(codec.Client, w.Connect(1, "farm"))
		j.send(codec.Server, w.Response(1, "\x01"+body), serverFrames['0'], w.Finish(1))
		j.expect("end 0 opened @1", "end 0 "+answer+" @2", "end 0 over: refused @4")
	}
}

func TestEventsOfARequest(t *testing.T) {
	j := newJournal(t)
	j.send(codec.Client, w.Request(1, "\x03"), w.Request(1, "\x03"), w.Request(2, "\x03"))
	j.send(codec.Server, w.Response(1, "\x00a"), w.Response(1, "\x00b"), w.Finish(1))
	j.close()
	j.expect("request 1 asked @1", "request 2 asked @3", "request 1 over @4", "request 2 over @0")
}

func TestEventsOfAnAcceptScope(t *testing.T) {
	j := newJournal(t)
	j.accept()
	j.expect("request 1 asked @1", "accept 1 opened", "accept 1 is farm since @2", "request 1 over @2")

	j.send(codec.Server, announce(1), announce(2))
	j.send(codec.Client, take(1), finishChannel(2))
	j.expect("end 0 opened @3", "end 1 opened @4", "end 0 connected @5", "end 1 ending: declined @6", "end 1 over: declined @0")

	j.send(codec.Client, w.Frame(codec.ChannelRequest, 1, 50, "\x01"), finishChannel(1), w.Frame(codec.ChannelRequest, 1, 51, "\x01"))
	j.send(codec.Server, w.Finish(1))
	j.expect("end 0 ending: stopped @7", "end 0 ending: acceptor hung up @8", "end 0 ending: scope finished @10", "end 0 over: closed @0", "accept 1 ended @10")
	e := j.opened[0]
	if e.Cause != model.AcceptorStopped || e.CauseAt.Packet != 7 || !e.HungUp || e.Accept.Stopped.Packet != 7 {
		t.Errorf("the first cause should stay in %+v, and the first stop in %+v", e, e.Accept)
	}
	if e.Side != model.Acceptor || e.ID != 1 || e.Address.String() != "192.0.2.7" || e.Daemon().Text != "farm" {
		t.Errorf("the end is %+v", e)
	}
}

func TestAnUnreadAnnouncementMovesWatchedFrom(t *testing.T) {
	j := newJournal(t)
	j.accept()
	f := &Frame{Frame: scope.Frame{At: reassembly.Position{Packet: 3, Time: 77}, Size: 100, Sender: codec.Server}}
	_ = f.Decode([]byte(w.Frame(codec.ChannelRequest, 1, 1, `{"conn`)))
	j.Take(f, &Result{})
	if s := j.latestAccept; s.WatchedFrom != 77 || len(j.opened) > 0 {
		t.Errorf("there are %d ends, and the scope is %+v", len(j.opened), s)
	}
}

func TestWhatShowsALateAcceptScope(t *testing.T) {
	j := newJournal(t)
	var shown []model.Shown
	for _, frame := range []string{onChannel1(w.Request(1, "\x05{}")), announce(2), w.Finish(1), announce(3)} {
		j.joinLate() // Otherwise a frame after the finish opens no scope.
		j.send(codec.Server, frame)
		shown = append(shown, j.latestAccept.Shown)
	}
	if want := []model.Shown{model.ByRelayedFrames, model.ByAnAnnouncement, model.ByAnAnnouncement, model.ByFramesAfterAFinish}; !slices.Equal(shown, want) {
		t.Errorf("the signs are %v, want %v", shown, want)
	}
	if channel, announced := j.opened[0], j.opened[1]; channel.Accept != announced.Accept || !channel.Carries(codec.Client) || channel.Carries(codec.Server) {
		t.Errorf("the ends are %+v and %+v", channel, announced)
	}
}

func TestALateConnectStaysOneEnd(t *testing.T) {
	j := newJournal(t)
	j.joinLate()
	j.send(codec.Server, w.Response(1, "\x02"+w.Response(4, "x")), w.Response(1, "\x02"+w.Finish(4)), w.Finish(1))
	j.expect("end 0 joined @1", "end 0 connected @0", "end 0 relays response from the server, 10 bytes, due",
		"end 0 relays finish from the server, 9 bytes, due", "end 0 over: closed @3")
	if TunnelOf(j.opened[0]) != &j.settled[0].Connect.Tunnel {
		t.Error("the settled end does not lead to the connect that adopted it")
	}
}

func TestAScopeIsReportedOnlyOnceItsEndIsSettled(t *testing.T) {
	j := newJournal(t)
	j.pool.Tunnels = []model.TunnelEvents{j}
	j.send(codec.Client, w.Connect(1, "farm"))
	j.close()
	if len(j.settled) > 0 || j.done {
		t.Error("it was reported at its close")
	}
	j.opened[0].Writer.Settle()
	if len(j.settled) != 1 || !j.done {
		t.Error("it was not reported when it was settled")
	}
}

func TestAnyFramesGiveEventsInOrder(t *testing.T) {
	frames := [...][]string{
		codec.Client: {
			w.Connect(1, "farm"), w.Request(1, "\x16"), w.Request(1, "\x03"), take(1), take(2), finishChannel(1), finishChannel(2),
			w.Frame(codec.ChannelRequest, 1, 50, "\x01"), onChannel1(w.Request(4, "\x05{}")), onChannel1(w.Response(4, "x")), onChannel1(w.Finish(4)),
		},
		codec.Server: {
			serverFrames['0'], serverFrames['1'], serverFrames['c'], w.Finish(1), w.Response(1, "\x00"+`{"identity":"farm"}`), announce(1), announce(2),
			finishChannel(1), onChannel1(w.Request(4, "\x05{}")), w.Response(1, "\x02"+w.Response(4, "x")), w.Response(1, "\x02"+w.Finish(4)),
		},
	}
	for seed := range uint64(5000) {
		j, random := newJournal(t), rand.New(rand.NewPCG(seed, 0))
		for range 30 {
			if sender := codec.Role(random.IntN(2)); random.IntN(10) == 0 {
				j.Losses.Add(sender)
			} else {
				j.send(sender, frames[sender][random.IntN(len(frames[sender]))])
			}
		}
		j.close()
		j.require(len(j.ends)+len(j.accepts)+len(j.work)+j.pool.scopes.Open == 0 && j.done, fmt.Sprint("seed ", seed, " leaves something open"))
	}
}
