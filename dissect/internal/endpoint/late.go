package endpoint

import (
	"cmp"
	"maps"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// lateScopes follows tunnels whose opening was not captured, by scope number. Nothing says that their frames are relayed
// ones but their shape, so no rule is applied to them. They only go to the audit, which may find their other ends.
type lateScopes map[uint32]*lateScope

type lateScope struct {
	socket   *Socket
	connect  *Tunnel
	accept   *relay.AcceptScope
	channels map[scope.Channel]*Tunnel // each carries one direction of an accepted connection
	// unstopped has those that no stop has reached, so that a repeated stop costs nothing.
	unstopped map[scope.Channel]*Tunnel
}

// LateChannel names a channel whose opening was not captured, by the serial of its first frame. Zero is none.
type LateChannel = uint64

// takeLate takes a frame that no grammar had a use for, on a socket that has lost some.
func (k *Socket) takeLate(f *Frame) LateChannel {
	var x *Exchange
	if s := k.tracker.Find(f.Scope); s != nil {
		x = s.Data.exchange
		if s.Phase == scope.Finished || x.Connect != nil || x.Accept == nil && x.clues.request == read {
			return 0
		}
	}
	l, channel := k.late[f.Scope], scope.Channel{Opener: f.Sender.Peer(), Number: f.Channel}
	var t *Tunnel
	if l != nil {
		t = l.channels[channel]
	}
	relayed, sender := f.Payload, channel.Opener
	_, relays := f.Relayed()
	inner, err := codec.DecodeFrame(f.Payload)
	// Only requests, responses and finishes show which way a channel's frames go.
	shows := f.Type == codec.ChannelResponse && err == nil && inner.Type >= codec.Request && inner.Type <= codec.Finish && !f.Doubtful
	mayConnect := x == nil || x.Accept == nil
	switch {
	case f.Type == codec.ChannelFinish:
		l.finish(channel, f)
		if t == nil {
			return 0
		}
		return t.LateChannels[sender]
	case t != nil && f.Type == codec.ChannelResponse:
	case shows && inner.Type.AllowedFrom(sender):
		t = k.joinChannel(x, channel, f)
	case mayConnect && relays:
		t, relayed, sender = k.joinConnect(f), f.Payload[1:], codec.Server
	case mayConnect && f.Sender == codec.Client && (shows || f.Type == codec.ChannelResponse && l != nil && l.connect != nil):
		t, sender = k.joinConnect(f), codec.Client
	case f.Doubtful && f.Sender == codec.Server && f.Type == codec.ChannelResponse && !f.Unsized:
		k.pool.Auditor.MayHaveLeft(sender, relay.Frame{At: f.At, Size: f.Size - codec.HeaderSize}, f.Digest)
		return 0
	default:
		return 0
	}
	if t == nil {
		return 0
	}
	t.belongTo(x)
	if x != nil && t.End.Side() == relay.Acceptor {
		x.AcceptScope = t.End.AcceptScope()
	}
	t.log(f, relayed, sender, forwarded)
	k.observer.LateFrame(t, f)
	if t.End.Side() != relay.Acceptor {
		return 0
	}
	return t.LateChannels[sender]
}

// PairWith tells a connect's tunnel of a far end that is certainly its own.
func (t *Tunnel) PairWith(far *Tunnel) {
	for sender, channel := range far.LateChannels {
		t.LateChannels[sender] = cmp.Or(channel, t.LateChannels[sender])
	}
}

// Unpair undoes PairWith.
func (t *Tunnel) Unpair() { t.LateChannels = [2]LateChannel{} }

// lateScope returns nil if there is no room for another tunnel.
func (k *Socket) lateScope(f *Frame) *lateScope {
	if k.pool.scopes.Full() {
		k.observer.LimitReached(TooManyScopes, f.At)
		return nil
	}
	if k.late == nil {
		k.late = lateScopes{}
	}
	if k.late[f.Scope] == nil {
		k.late[f.Scope] = &lateScope{socket: k}
	}
	return k.late[f.Scope]
}

func (k *Socket) lateTunnel(client Client) *Tunnel {
	t := &Tunnel{}
	t.init(k, nil, &Trail{Client: client}, k.Losses.Mark())
	t.charge(lateCost)
	k.pool.scopes.Open++
	return t
}

func (k *Socket) joinConnect(f *Frame) *Tunnel {
	if l := k.late[f.Scope]; l != nil && l.connect != nil {
		return l.connect
	}
	l := k.lateScope(f)
	if l == nil {
		return nil
	}
	l.connect = k.lateTunnel(Connector)
	l.connect.End = k.pool.Auditor.JoinConnect(l.connect, &k.Socket, f.Scope, f.At)
	l.connect.End.Answered(relay.Connected, reassembly.Position{})
	return l.connect
}

func (k *Socket) joinChannel(x *Exchange, channel scope.Channel, f *Frame) *Tunnel {
	l := k.lateScope(f)
	if l == nil {
		return nil
	}
	if l.accept == nil {
		l.channels = map[scope.Channel]*Tunnel{}
		if x != nil && x.AcceptScope != nil {
			l.accept = x.AcceptScope
		} else {
			l.accept = k.pool.Auditor.AcceptScope(&k.Socket, f.Scope, f.At)
		}
	}
	t := k.lateTunnel(Acceptor)
	t.LateChannels[channel.Opener] = f.Serial
	t.End, l.channels[channel] = l.accept.JoinChannel(t, channel.Opener, f.At), t
	if l.unstopped == nil {
		l.unstopped = map[scope.Channel]*Tunnel{}
	}
	l.unstopped[channel] = t
	return t
}

// finish takes a channel's finish. The scope may be nil.
func (l *lateScope) finish(channel scope.Channel, f *Frame) {
	if l == nil {
		return
	}
	switch t := l.channels[channel]; {
	case t != nil:
		t.End.Begin([...]relay.Cause{codec.Client: relay.HalfFinished, codec.Server: relay.AcceptorHungUp}[channel.Opener], f.At)
		l.socket.observer.LateFrame(t, f)
		delete(l.channels, channel)
		delete(l.unstopped, channel)
		l.end(t, scope.Closed, reassembly.Position{})
	case l.connect != nil && channel.Opener == codec.Server:
		l.connect.End.Begin(relay.ConnectorHungUp, f.At)
		l.socket.observer.LateFrame(l.connect, f)
	}
}

func (l *lateScope) end(t *Tunnel, outcome scope.Outcome, finish reassembly.Position) {
	l.socket.pool.scopes.Open--
	t.close(outcome, finish)
}

// hasConnect reports whether a scope has carried what only a connect's tunnel would.
func (m lateScopes) hasConnect(number uint32) bool {
	return m[number] != nil && m[number].connect != nil
}

// adopt hands a scope's end over to the connect that the scope has turned out to be. It returns nil if there is none.
func (m lateScopes) adopt(number uint32, by *Tunnel) *relay.End {
	l := m[number]
	if l == nil || l.connect == nil {
		return nil
	}
	t := l.connect
	l.connect, t.End.Owner, by.LateChannels = nil, by, t.LateChannels
	l.socket.pool.scopes.Open--
	l.socket.observer.TunnelEnded(t, scope.Unknown)
	t.Settled()
	return t.End
}

// acceptScope returns what stands for a scope's accepted connections so far, or nil.
func (m lateScopes) acceptScope(number uint32) *relay.AcceptScope {
	if l := m[number]; l != nil {
		return l.accept
	}
	return nil
}

// stop tells a scope's accepted connections that the acceptor has asked to end it.
func (m lateScopes) stop(number uint32, at reassembly.Position) {
	if l := m[number]; l != nil {
		for _, t := range l.unstopped {
			t.End.Begin(relay.AcceptorStopped, at)
		}
		l.unstopped = nil
	}
}

func (m lateScopes) close(number uint32, outcome scope.Outcome, finish reassembly.Position) {
	l := m[number]
	if l == nil {
		return
	}
	if l.accept != nil {
		cause, at := l.socket.acceptEnding(finish)
		l.accept.Ended = at
		for _, t := range l.channels {
			t.End.Begin(cause, at)
		}
	}
	delete(m, number)
	if l.connect != nil {
		l.end(l.connect, outcome, finish)
	}
	inOrder := func(a, b scope.Channel) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Opener, b.Opener))
	}
	for _, channel := range slices.SortedFunc(maps.Keys(l.channels), inOrder) {
		l.end(l.channels[channel], outcome, reassembly.Position{})
	}
}

func (m lateScopes) closeAll(outcome scope.Outcome) {
	if len(m) == 0 {
		return
	}
	for _, number := range slices.Sorted(maps.Keys(m)) {
		m.close(number, outcome, reassembly.Position{})
	}
}
