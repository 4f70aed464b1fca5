package endpoint

import (
	"fmt"
	"slices"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/violation"
	"dvsniff/internal/budget"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// bench is one socket, and what has come out of it.
type bench struct {
	Socket
	frames     uint64
	meanings   []Meaning
	violations []Violation
	settled    []*Exchange
	dropped    int
	done       bool
}

func newBench() *bench {
	b := &bench{}
	memory := budget.NewLedger(budget.Default)
	pool := &Pool{Readers: Readers{Tunnels: []model.TunnelEvents{settler{}}}, MaxCalls: 2, MaxMessage: 1 << 20}
	pool.LimitScopes(100, memory)
	b.Init(pool, observer{b})
	return b
}

// settler settles each end as soon as it closes.
type settler struct{ model.NoTunnelEvents }

func (settler) EndClosed(e *model.TunnelEnd) { e.Writer.Settle() }

type observer struct{ *bench }

func (o observer) ScopeEnded(_ *Exchange, v *Violation) {
	if v != nil {
		o.violations = append(o.violations, *v)
	}
}
func (o observer) ScopeSettled(x *Exchange)              { o.settled = append(o.settled, x) }
func (o observer) SocketSettled()                        { o.done = true }
func (o observer) CallDropped(*Tunnel, *Call)            { o.dropped++ }
func (o observer) AcceptedDropped(*Accepted)             { o.dropped++ }
func (observer) TunnelEnded(*Tunnel, scope.Outcome)      {}
func (observer) LateFrame(*Tunnel, *Frame)               {}
func (observer) CallEnded(*Tunnel, *scope.State)         {}
func (observer) LimitReached(Limit, reassembly.Position) {}

func (b *bench) send(sender codec.Role, messages ...string) {
	for _, m := range messages {
		b.frames++
		f := &Frame{Frame: scope.Frame{At: reassembly.Position{Packet: b.frames}, Size: int64(len(m)), Serial: b.frames, Sender: sender}}
		_ = f.Decode([]byte(m))
		var r Result
		b.Take(f, &r)
		b.meanings, b.violations = append(b.meanings, r.Meaning), append(b.violations, r.Violations...)
	}
}

func (b *bench) close() {
	b.End = &model.ConnEnd{Cause: reassembly.Closed}
	b.Close()
}

func (b *bench) kinds() (kinds []violation.Kind) {
	for _, f := range b.violations {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

// serverFrames has a letter for each thing that a server may send on a connect.
var serverFrames = map[rune]string{
	'0': w.Response(1, "\x00"), '1': w.Response(1, "\x01"+`{"kind":"denied"}`), '2': w.Response(1, "\x02"+w.Frame(codec.ChannelRequest, 1, 1, "")),
	'3': w.Response(1, "\x03"), 'e': w.Response(1, ""), 'j': w.Response(1, "\x01{"),
	'c': w.Frame(codec.ChannelRequest, 1, w.FramesChannel, ""), 'f': w.Finish(1),
}

func TestTheConnectSequence(t *testing.T) {
	for script, want := range map[string]struct {
		outcome   scope.Outcome
		violation violation.Kind
	}{
		"0cf": {scope.Closed, violation.None}, "1f": {scope.Refused, violation.None}, "f": {scope.Unserved, violation.None}, "0c": {scope.Cut, violation.None},
		"00f": {scope.Closed, violation.ConnectedTwice}, "01f": {scope.Closed, violation.ErrorAfterConnected},
		"10f": {scope.Refused, violation.ResponseAfterError}, "2f": {scope.Unserved, violation.RelayedBeforeConnected},
		"c0f": {scope.Closed, violation.ChannelBeforeConnected}, "0ccf": {scope.Closed, violation.SecondChannel},
		"1cf": {scope.Refused, violation.ChannelAfterError}, "30f": {scope.Closed, violation.UnknownTag}, "e0f": {scope.Closed, violation.EmptyResponse},
		"jf": {scope.Refused, violation.ErrorNotJSON}, "1": {scope.Refused, violation.ErrorWithoutFinish}, "0f0": {scope.Closed, violation.AfterFinish},
	} {
		b := newBench()
		b.send(codec.Client, w.Connect(1, "farm"))
		for _, letter := range script {
			b.send(codec.Server, serverFrames[letter])
		}
		b.close()
		got := append(b.kinds(), violation.None)[0]
		if len(b.violations) > 1 || got != want.violation || b.settled[0].Outcome() != want.outcome || !b.done {
			t.Errorf("%s: violations %v and outcome %d, want %+v", script, b.kinds(), b.settled[0].Outcome(), want)
		}
	}
}

func TestOtherEndpointsMaySendAnything(t *testing.T) {
	b := newBench()
	b.send(codec.Client, w.Request(1, "\x03"))
	for _, letter := range "200c1ejf" {
		b.send(codec.Server, serverFrames[letter])
	}
	if len(b.violations) > 0 || b.settled[0].Endpoint() != "" {
		t.Errorf("violations %v on %q", b.kinds(), b.settled[0].Endpoint())
	}
}

func TestTheSameRulesHoldInATunnel(t *testing.T) {
	b := newBench()
	b.send(codec.Client, w.Connect(1, "farm"))
	b.send(codec.Server, serverFrames['0'], serverFrames['c'])
	for call := range uint32(3) {
		b.send(codec.Client, w.Frame(codec.ChannelResponse, 1, w.FramesChannel, w.Request(call, "\x05{}")))
		b.send(codec.Server, w.Response(1, "\x02"+w.Finish(call)))
	}
	b.send(codec.Server, w.Response(1, "\x02"+w.Finish(2)), w.Response(1, "\x02"+w.Finish(9)), w.Response(1, "\x02"+w.Auth("")))
	b.close()
	if want := []violation.Kind{violation.AfterFinish, violation.NeverRequested, violation.InnerAuth}; !slices.Equal(b.kinds(), want) || b.violations[0].Tunnel == nil {
		t.Errorf("violations %v, want %v in the tunnel", b.kinds(), want)
	}
	if calls := b.settled[0].Connect.Calls(); len(calls) != 2 || calls[0].Number != 1 || b.dropped != 1 {
		t.Errorf("calls %+v, and %d dropped", calls, b.dropped)
	}
}

func TestAnAcceptScopePairsHalvesByID(t *testing.T) {
	b := newBench()
	b.send(codec.Client, w.Request(1, "\x16"))
	b.send(codec.Server, w.Response(1, "\x00"+`{"identity":"farm"}`),
		w.Frame(codec.ChannelRequest, 1, 1, w.Announcement(7, "192.0.2.7")), w.Frame(codec.ChannelRequest, 1, 2, w.Announcement(8, "192.0.2.7")))
	b.send(codec.Client, w.Frame(codec.ChannelRequest, 1, 1, "\x00\x00\x00\x00\x08"), w.Frame(codec.ChannelFinish, 1, 1, ""), w.Frame(codec.ChannelFinish, 1, 2, ""))
	b.send(codec.Server, w.Frame(codec.ChannelFinish, 1, 1, ""))
	b.close()
	if want := []Meaning{Asked, Accepting, Announced, Announced, Took, Declined, HangUp, ConnectionOver}; !slices.Equal(b.meanings, want) {
		t.Errorf("meanings %v, want %v", b.meanings, want)
	}
	var got []string
	for _, x := range b.settled[0].Accept.Connections() {
		got = append(got, fmt.Sprint(x.ID, x.Outcome))
	}
	if want := []string{fmt.Sprint(7, scope.Declined), fmt.Sprint(8, scope.Closed)}; !slices.Equal(got, want) || b.settled[0].Daemon() != "farm" {
		t.Errorf("connections %v, want %v", got, want)
	}
}

func TestALateConnectIsKnownByWhatItCarries(t *testing.T) {
	relayed := w.Response(1, "\x02"+w.Response(4, "x"))
	for frames, isConnect := range map[int]bool{1: false, 2: true} {
		b := newBench()
		b.Losses.Add(codec.Client)
		b.Losses.Add(codec.Server)
		b.send(codec.Server, slices.Repeat([]string{relayed}, frames)...)
		b.close()
		if got := b.settled[0].Endpoint() == codec.EndpointConnect; got != isConnect || len(b.violations) > 0 || !b.done || b.pool.scopes.Open != 0 {
			t.Errorf("after %d frames: connect %t, violations %v, %d scopes open", frames, got, b.kinds(), b.pool.scopes.Open)
		}
	}
}
