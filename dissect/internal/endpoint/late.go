package endpoint

import (
	"cmp"
	"maps"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// lateScopes follows tunnels whose opening was not captured, by scope number. Nothing says that their frames are relayed
// ones but their shape, so no rule is applied to them. They go to the audit, which may find their other ends, and
// their calls are waited for.
type lateScopes map[uint32]*lateScope

type lateScope struct {
	socket  *Socket
	connect *Tunnel
	accept  *model.AcceptScope
	// handedOver says that an Exchange has the accept scope too, and will end it.
	handedOver bool
	channels   map[scope.Channel]*Tunnel // each carries one direction of an accepted connection
	// unstopped has those that no stop has reached, so that a repeated stop costs nothing.
	unstopped map[scope.Channel]*Tunnel
	calls     *lateCalls // of all its channels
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
	case f.Type == codec.ChannelRequest && f.Sender == codec.Client && codec.IsStop(f.Payload) && l != nil && l.accept != nil:
		l.accept.Stopped = cmp.Or(l.accept.Stopped, f.At)
		return 0
	case t != nil && f.Type == codec.ChannelResponse:
	case shows && inner.Type.AllowedFrom(sender):
		t = k.joinChannel(x, channel, f)
	case mayConnect && relays:
		t, relayed, sender = k.joinConnect(f), f.Payload[1:], codec.Server
	case mayConnect && f.Sender == codec.Client && (shows || f.Type == codec.ChannelResponse && l != nil && l.connect != nil):
		t, sender = k.joinConnect(f), codec.Client
	case f.Doubtful && f.Type == codec.ChannelResponse && !f.Unsized:
		if err == nil && inner.Type == codec.Request {
			sender = codec.Client
		}
		k.pool.tellStrayed(f, sender)
		fallthrough
	default:
		k.late.overhear(f)
		return 0
	}
	if t == nil {
		k.late.overhear(f)
		return 0
	}
	t.belongTo(x)
	if x != nil && t.End.Side == model.Acceptor {
		k.late[f.Scope].handOver(x)
	}
	k.pool.tellRelayed(t.End, f, relayed, sender, forwarded)
	k.late[f.Scope].followCall(t, f, relayed, sender)
	if t.End.Side != model.Acceptor {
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
	t.charge(k.pool.withPair(lateCost))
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
	l.connect.open(&model.TunnelEnd{Scope: f.Scope, Start: model.JoinedLate, Asked: f.At})
	l.connect.answer(model.Connected, reassembly.Position{})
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
			l.accept = k.openAcceptScope(f.Scope, f.At)
		}
	}
	t := k.lateTunnel(Acceptor)
	t.LateChannels[channel.Opener] = f.Serial
	t.open(&model.TunnelEnd{Scope: f.Scope, Side: model.Acceptor, Start: model.OneChannel, Channel: channel.Opener, Accept: l.accept, Asked: f.At})
	t.answer(model.Connected, reassembly.Position{})
	l.channels[channel] = t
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
		t.beginEnding([...]model.Cause{codec.Client: model.HalfFinished, codec.Server: model.AcceptorHungUp}[channel.Opener], f.At)
		if channel.Opener == codec.Server {
			l.calls.hangUp(t.End)
		}
		delete(l.channels, channel)
		delete(l.unstopped, channel)
		l.end(t, scope.Closed, reassembly.Position{})
	case l.connect != nil && channel.Opener == codec.Server:
		l.connect.beginEnding(model.ConnectorHungUp, f.At)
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

// adopt hands a scope's end over to the connect that the scope has turned out to be. It reports whether there was one.
func (m lateScopes) adopt(number uint32, by *Tunnel) bool {
	l := m[number]
	if l == nil || l.connect == nil {
		return false
	}
	t := l.connect
	l.connect, t.End.Writer, by.End, by.LateChannels = nil, by, t.End, t.LateChannels
	l.socket.pool.scopes.Open--
	by.lateCalls = t.lateCalls
	t.release()
	return true
}

// handOver gives an exchange the accept scope that stands for its accepted connections so far. The scope may be nil.
func (l *lateScope) handOver(x *Exchange) {
	if l != nil && l.accept != nil {
		x.AcceptScope, l.handedOver = l.accept, true
	}
}

// inOrder keeps the order of events from depending on that of a map.
func inOrder(channels map[scope.Channel]*Tunnel) (tunnels []*Tunnel) {
	byNumber := func(a, b scope.Channel) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Opener, b.Opener))
	}
	for _, channel := range slices.SortedFunc(maps.Keys(channels), byNumber) {
		tunnels = append(tunnels, channels[channel])
	}
	return tunnels
}

// stop tells a scope's accepted connections that the acceptor has asked to end it.
func (m lateScopes) stop(number uint32, at reassembly.Position) {
	if l := m[number]; l != nil {
		for _, t := range inOrder(l.unstopped) {
			t.beginEnding(model.AcceptorStopped, at)
		}
		l.unstopped = nil
	}
}

func (m lateScopes) close(number uint32, outcome scope.Outcome, finish reassembly.Position) {
	l := m[number]
	if l == nil {
		return
	}
	channels := inOrder(l.channels)
	if l.accept != nil {
		cause, at := l.socket.acceptEnding(finish)
		l.accept.Ended = at
		for _, t := range channels {
			t.beginEnding(cause, at)
		}
	}
	delete(m, number)
	if l.connect != nil {
		l.end(l.connect, outcome, finish)
	}
	for _, t := range channels {
		l.end(t, outcome, reassembly.Position{})
	}
	if l.accept != nil && !l.handedOver {
		l.socket.endAcceptScope(l.accept)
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
