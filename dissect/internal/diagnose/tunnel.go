package diagnose

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

var endCost = budget.SizeOf[end]()

// The directions of a tunnel, by the inner sender.
const (
	toAcceptor  = codec.Client
	toConnector = codec.Server
)

// end is what the detectors keep for a model.TunnelEnd.
type end struct {
	*model.TunnelEnd
	socket *Socket
	asks   *daemon
	// acceptor is where an announcement was made. For a connect, it is the one whose decision the answer followed.
	acceptor *acceptor
	decided  reassembly.Position
	decision endpoint.Meaning
	peers    [2]*end // the last that Pairings said, for when the end is over

	wait    *wait // for the answer or the decision, and later for the finish
	relay   *wait // for a frame that entered here
	channel *wait // of a connect that has the byte 0

	left       int64               // when its calls ceased to be waited for
	hungUp     reassembly.Position // by the acceptor
	hangUpUsed bool                // a hang-up of a tunnel without a pair accounts for this connect's end
	// carried is the provider's latest frame on the end, and entered the latest that it has to pass on.
	carried, entered reassembly.Position
	// timely says that a frame has passed in good time, and slowUntil when one that entered here last left late.
	timely    bool
	slowUntil int64
	stalled   *longWait // of a connect: what counts for the frames that are stuck in its tunnel

	// A connect is among its daemon's unanswered ones and the Engine's, and later among its acceptor's open ones.
	link, askingLink linked.Link[end]
}

func (e *Engine) endOf(m *model.TunnelEnd) *end {
	if m == nil {
		return nil
	}
	if x := e.ends.Get(m.Slot); x != nil && x.TunnelEnd == m {
		return x
	}
	return nil
}

// peer returns the certain other end that carries one direction, or nil.
func (e *Engine) peer(x *end, direction codec.Role) *end {
	if !x.Over {
		e.askPeer(x, direction)
	}
	return x.peers[direction]
}

func (e *Engine) askPeer(x *end, direction codec.Role) {
	if e.endOf(x.TunnelEnd) == nil {
		return
	}
	if m := e.pairings.Peer(x.TunnelEnd, direction); x.peers[direction] == nil || x.peers[direction].TunnelEnd != m {
		x.peers[direction] = e.endOf(m)
	}
}

// anyPeer prefers the end on which the acceptor's frames enter.
func (e *Engine) anyPeer(x *end) *end {
	if peer := e.peer(x, toConnector); peer != nil {
		return peer
	}
	return e.peer(x, toAcceptor)
}

// connectOf returns the connector's end of a tunnel, given either, or nil.
func (e *Engine) connectOf(x *end) *end {
	if x.Side == model.Connector {
		return x
	}
	return e.anyPeer(x)
}

// acceptorOf returns the accept scope that a connect has led to, or nil.
func (e *Engine) acceptorOf(connect *end) *acceptor {
	if peer := e.anyPeer(connect); peer != nil {
		return peer.acceptor
	}
	if a := connect.acceptor; a != nil && a.state != lostFromSight {
		return a
	}
	return nil
}

// daemon returns the one at the accepting end, or nil if it is not known.
func (x *end) daemon() *daemon {
	if x.asks == nil && x.acceptor != nil {
		return x.acceptor.daemon
	}
	return x.asks
}

// DaemonOf returns the name of the daemon at a tunnel's accepting end, as far as it is known or presumed, or "".
func (e *Engine) DaemonOf(m *model.TunnelEnd) string {
	x := e.endOf(m)
	if x == nil {
		return m.Daemon().Text
	}
	return e.daemonOf(x).Name()
}

func (e *Engine) daemonOf(x *end) *daemon {
	if x.daemon() == nil && x.Side == model.Connector {
		if a := e.acceptorOf(x); a != nil {
			return a.daemon
		}
	}
	return x.daemon()
}

func (x *end) open() bool {
	return !x.Over && (x.Answer == model.Connected || x.Start == model.OneChannel)
}

// EndOpened starts the wait for a connect's answer, or for the decision on an announcement.
func (e *Engine) EndOpened(m *model.TunnelEnd) {
	x := &end{TunnelEnd: m, socket: e.host.TunnelSocket(m), carried: m.Asked}
	s := x.socket
	switch {
	case m.Side == model.Connector:
		s.role, e.sawConnector = Connector, true
		s.connects++
		if m.Announced() {
			e.awaitAnswer(x)
		}
		s.call(x.asks)
	case m.Accept.Shown == model.ByFramesAfterAFinish:
		return // The accept scope may well be over, and then nobody reads this.
	default:
		x.acceptor = e.acceptor(m.Accept, m.Asked)
		if m.Announced() {
			s.role = Acceptor
			e.presumeName(x)
			e.startWait(&x.wait, debt{awaited: forDecision, from: m.Asked, on: s, end: x}, nil)
		}
	}
	if m.Announced() {
		e.noteCaller(x)
	}
	*e.ends.At(m.Slot) = x
	e.memory.Add(endCost)
}

// EndAnswered ends that wait.
func (e *Engine) EndAnswered(m *model.TunnelEnd) {
	switch x := e.endOf(m); {
	case x == nil || !m.Announced():
	case m.Side == model.Connector:
		e.answered(x, m.Answered)
	default:
		e.decided(x, m.Answered)
	}
}

// EndStreaming ends the wait for the frames channel.
func (e *Engine) EndStreaming(m *model.TunnelEnd, at reassembly.Position) {
	if x := e.endOf(m); x != nil {
		e.stopWaiting(&x.channel, at.Time)
	}
}

// EndEnding takes a hang-up, after which calls are no longer waited for, and a finish is.
func (e *Engine) EndEnding(m *model.TunnelEnd, cause model.Cause, at reassembly.Position) {
	x := e.endOf(m)
	if x == nil {
		return
	}
	if x.left == 0 && x.open() && (cause == model.ConnectorHungUp || cause == model.AcceptorHungUp || cause == model.HalfFinished) {
		x.left = at.Time
	}
	if cause.ByAcceptor() {
		x.acceptor.hungUp = at.Time
	}
	e.stopWaiting(&x.channel, at.Time)
	switch {
	case cause == model.HalfFinished && m.Answer == model.Unanswered && m.Announced():
		e.noteHeld(x.acceptor, model.Connect, m.Asked.Time, at.Time)
	case cause == model.AcceptorDeclined && m.Answer == model.Unanswered:
		e.decided(x, at)
	case cause == model.AcceptorHungUp && !scope.Seen(x.hungUp):
		x.hungUp = at
		if connect := e.anyPeer(x); connect != nil {
			e.awaitFinish(connect)
		} else if x.left == at.Time {
			x.acceptor.hangUps = append(x.acceptor.hangUps[max(0, len(x.acceptor.hangUps)-maxScan+1):], at.Time)
		}
	}
}

// EndClosed ends all of an end's waits.
func (e *Engine) EndClosed(m *model.TunnelEnd) {
	x := e.endOf(m)
	if x == nil {
		return
	}
	e.askPeer(x, toAcceptor)
	e.askPeer(x, toConnector)
	if m.Outcome == scope.Unserved && x.askingLink.Listed() {
		e.answered(x, m.Finished)
	}
	time := e.endTime(x.socket, m.Finished)
	e.stopWaiting(&x.wait, time)
	if w := x.relay; w != nil && w.long != nil {
		e.review(&w.long.symptom) // Without a pair, no event has said whether the frame left.
	}
	e.stopWaiting(&x.relay, time)
	e.stopWaiting(&x.channel, time)
	if m.Side == model.Connector {
		x.socket.connects--
		e.useHangUp(x, time)
		e.stopAsking(x)
	} else if m.Outcome == scope.Unknown && m.Conn.End == nil {
		x.socket.unfollowed = time
	}
}

// Relayed takes a frame that has entered or left the provider.
func (e *Engine) Relayed(m *model.TunnelEnd, f *model.Frame) {
	switch x := e.endOf(m); {
	case x == nil:
	case !m.Enters(f.Sender):
		e.left(x, f)
	default:
		e.entered(x, f)
	}
}

// Strayed notes a frame that may be any late tunnel's.
func (e *Engine) Strayed(by codec.Role, f *model.Frame) {
	if by == codec.Server {
		e.strayLeft = f.At.Time
	}
}

// FramesLost changes nothing, since a wait asks the audit what is stuck.
func (*Engine) FramesLost(*model.TunnelEnd, codec.Role) {}

// entered takes a frame that has entered the provider.
func (e *Engine) entered(x *end, f *model.Frame) {
	if f.Sight == model.Due {
		x.entered = f.At
	}
	e.stopWaiting(&x.channel, f.At.Time) // The connector has one, or does not wait for it.
	if e.dropStoppedRelay(x); x.relay == nil {
		e.watchRelay(x, f.At)
	}
}

// left takes a frame that has left the provider.
func (e *Engine) left(x *end, f *model.Frame) {
	switch x.carried = f.At; {
	case x.Side == model.Connector:
	case f.Sight != model.Due:
		x.socket.unfollowed = f.At.Time
	case x.Start == model.OneChannel && e.peer(x, toAcceptor) == nil:
		x.acceptor.givenUnpaired = f.At.Time
	}
}

// EndSettled implements model.SettledEvents.
func (e *Engine) EndSettled(m *model.TunnelEnd) {
	if e.endOf(m) != nil {
		*e.ends.At(m.Slot) = nil
		e.memory.Add(-endCost)
	}
}

// endTime returns when a wait ends whose scope has ended, given the frame that ended it, if any.
func (e *Engine) endTime(s *Socket, frame reassembly.Position) int64 {
	switch end := s.Conn.End; {
	case scope.Seen(frame):
		return frame.Time
	case end.Deliberate():
		return end.At.Time
	case end != nil && end.Cause == reassembly.CaptureEnded:
		return atCaptureEnd
	}
	return e.Horizon(s) // A limit or a loss has ended it, and it lasted at least until now.
}

// Paired says that what Pairings knows of a connect has changed. That may be after the connect is over.
func (e *Engine) Paired(connect *model.TunnelEnd) {
	x := e.endOf(connect)
	if x == nil {
		return
	}
	for _, direction := range [...]codec.Role{toAcceptor, toConnector} {
		e.askPeer(x, direction)
		peer := x.peers[direction]
		if peer == nil {
			continue
		}
		e.askPeer(peer, direction)
		e.learnName(peer.acceptor)
		if entry := [...]*end{toAcceptor: x, toConnector: peer}[direction]; entry.relay == nil {
			e.watchRelay(entry, reassembly.Position{Time: e.now()})
		}
	}
	e.awaitFinish(x)
}
