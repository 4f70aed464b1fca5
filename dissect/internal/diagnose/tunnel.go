package diagnose

import (
	"slices"

	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

// maxProblems bounds the problems that one end lists.
const maxProblems = 8

// Answer is the first thing that a connect is told.
type Answer uint8

// The answers.
const (
	Connected Answer = iota
	Missing
	Denied
	OtherError
	Unserved
)

// stage is how far an End has come.
type stage uint8

const (
	asking stage = iota // not answered, or not decided
	joined
	declined
	gone
)

// view is how much of a tunnel an End shows.
type view uint8

const (
	bothWays view = iota
	requestsOnly
	repliesOnly
)

// End is one end of a tunnel: a connect on the connector's socket, or an announced connection on the acceptor's.
type End struct {
	Subject any
	// Asked is the request or the announcement, and Decided the answer or the acceptor's decision. Either may be zero.
	Asked, Decided reassembly.Position

	socket    *Socket
	connector bool
	stage     stage
	view      view
	mode      uint64
	daemon    *Daemon   // that a connect asks for
	acceptor  *Acceptor // where an announcement was made; for a connect, once that is known
	peer      *End      // only if the pairing is certain
	left      int64     // when the connector gave up, after which nothing is due
	hungUp    reassembly.Position

	wait     *Wait     // for the answer or the decision, and later for the finish
	relay    *Wait     // for a frame that entered here, once it is overdue
	stalled  *instance // of a connect, what counts for the frames of its tunnel that are stuck now
	unheeded *instance // of a connect, its overdue finish after the peer's hang-up, which stands or falls with the pairing
	problems []int

	pending  linked.Link[End] // a connect among its daemon's unanswered or its acceptor's open ones
	relaying linked.Link[End]
	timely   bool  // a frame that entered here has left in good time
	entered  int64 // the time of the latest frame that entered the provider here
	passed   int64 // when the latest frame that has left the provider entered it here
	checked  int64 // when it joined Engine.relaying

	// Engine.losses at its request, and at the provider's latest frame on it.
	lossesAtStart, losses uint64
}

// Socket returns the socket that the end is on.
func (end *End) Socket() *Socket { return end.socket }

// Peer returns the other end, if that is certain.
func (end *End) Peer() *End { return end.peer }

// Acceptor returns the accept scope at the far end, if that is known.
func (end *End) Acceptor() *Acceptor { return end.acceptor }

// Asking reports whether a connect waits for its answer, or an announcement for the decision.
func (end *End) Asking() bool { return end.stage == asking && end.socket != nil }

// Connector reports whether the end is a connect.
func (end *End) Connector() bool { return end.connector }

// Problems returns those that the end's waits have counted towards.
func (end *End) Problems() []int {
	copied := End{problems: slices.Clone(end.problems)}
	copied.Note(end.wait.Problem())
	copied.Note(end.relay.Problem())
	return copied.problems
}

// Note adds to the end's problems. It takes 0 for none.
func (end *End) Note(problem int) {
	if problem != 0 && len(end.problems) < maxProblems && !slices.Contains(end.problems, problem) {
		end.problems = append(end.problems, problem)
	}
}

// Daemon returns the daemon at the accepting end, or nil if it is not known.
func (end *End) Daemon() *Daemon {
	if end.daemon == nil && end.acceptor != nil {
		return end.acceptor.daemon
	}
	return end.daemon
}

// mayJoin reports whether a connect and an announced connection may be one tunnel.
func (end *End) mayJoin(far *End) bool {
	if end.peer != nil || far.peer != nil {
		return end.peer == far
	}
	asked, accepts := end.Daemon(), far.Daemon()
	return asked == nil || accepts == nil || asked == accepts
}

func (e *Engine) done(end *End, w **Wait, time int64) {
	if *w != nil {
		end.Note(e.Done(*w, time))
		*w = nil
	}
}

// Connect starts an end at its request. The mode is a digest, the same for the announcement.
func (e *Engine) Connect(end *End, s *Socket, daemon string, mode uint64, at reassembly.Position) {
	d := e.daemon(daemon)
	end.socket, end.connector, end.daemon, end.mode, end.Asked = s, true, d, mode, at
	end.lossesAtStart = e.losses
	d.resting.Leave()
	s.role = Connector
	s.connects++
	s.call(d)
	d.connects++
	d.pending.Push(&end.pending, end)
	end.wait = e.begin(ForAnswer, s, end, at)
}

// JoinConnect starts a connect that was open before it was seen.
func (e *Engine) JoinConnect(end *End, s *Socket) {
	end.socket, end.connector, end.stage, end.losses = s, true, joined, e.losses
	s.role = Connector
	s.connects++
	s.call(nil)
}

// JoinChannel starts one direction of a connection that was accepted unseen.
func (e *Engine) JoinChannel(end *End, a *Acceptor, fromAcceptor bool) {
	end.socket, end.acceptor, end.stage, end.view = a.socket, a, joined, requestsOnly
	if fromAcceptor {
		end.view = repliesOnly
	}
}

// Answer gives a connect its answer.
func (e *Engine) Answer(end *End, answer Answer, at reassembly.Position) {
	if end.stage != asking {
		return
	}
	e.done(end, &end.wait, at.Time)
	end.pending.Leave()
	end.Decided, end.stage, end.losses = at, declined, e.losses
	if end.acceptor == nil && (answer == Connected || answer == Denied) {
		end.acceptor, _ = end.daemon.claimDecision(end)
	}
	if answer == Connected {
		end.stage = joined
		e.attach(end)
	}
	e.tally(end, answer)
	e.rest(end.daemon)
}

// Muddled notes that a connect got a frame which is no answer. That breaks a rule, so it is no problem as well.
func (e *Engine) Muddled(end *End, at reassembly.Position) {
	if end.Asking() {
		e.done(end, &end.wait, at.Time)
		end.pending.Leave()
	}
}

// Announce starts an end at its announcement.
func (e *Engine) Announce(end *End, a *Acceptor, mode uint64, at reassembly.Position) {
	end.socket, end.acceptor, end.mode, end.Asked = a.socket, a, mode, at
	a.socket.role = AcceptorParty
	if a.naming != told {
		e.deduceName(a, mode, at)
	}
	end.wait = e.begin(ForDecision, a.socket, end, at)
}

// Decide notes that the acceptor took an announced connection, or declined it.
func (e *Engine) Decide(end *End, taken bool, at reassembly.Position) {
	if !end.Asking() {
		return
	}
	e.done(end, &end.wait, at.Time)
	end.Decided, end.stage = at, declined
	progress := WasDeclined
	if taken {
		end.stage, progress = joined, WasTaken
	}
	end.acceptor.decide(decision{end.mode, end.Asked.Time, at, progress}, at.Time-2*e.stall)
}

// Pair notes that two ends are one tunnel for certain. One that was joined late has an accepted end for each
// direction.
func (e *Engine) Pair(connect, accepted *End) {
	if connect.socket == nil || accepted.socket == nil {
		return
	}
	accepted.peer = connect
	if connect.peer == nil || accepted.view != requestsOnly {
		connect.peer = accepted
	}
	connect.acceptor = accepted.acceptor
	if connect.stage == joined {
		e.attach(connect)
	}
}

// Unpair takes a pairing back, which may be after its ends are over.
func (e *Engine) Unpair(connect *End) {
	if connect.peer == nil {
		return
	}
	connect.peer.peer, connect.peer = nil, nil
	if in := connect.unheeded; in != nil {
		connect.problems = slices.DeleteFunc(connect.problems, func(id int) bool { return id == in.problemID() })
		e.withdraw(in)
		connect.unheeded = nil
	}
	if w := connect.wait; w != nil && w.Kind == ForFinish && w.At != connect.acceptor.ended {
		e.Done(w, w.At.Time)
		connect.wait = nil
		e.attach(connect)
	}
}

// attach puts an open connect with its acceptor, whose leaving makes its finish due.
func (e *Engine) attach(connect *End) {
	connect.pending.Leave()
	switch a := connect.acceptor; {
	case a == nil:
	case connect.peer != nil && connect.peer.hungUp.Packet != 0:
		e.oweFinish(connect, connect.peer.hungUp)
	case a.ended.Packet != 0:
		e.oweFinish(connect, a.ended)
	default:
		a.connects.Push(&connect.pending, connect)
	}
}

// HangUp notes that the party on an end's own socket has left the tunnel.
func (e *Engine) HangUp(end *End, at reassembly.Position) {
	switch {
	case end.socket == nil:
	case end.connector:
		e.Leave(end, at)
	case end.hungUp.Packet == 0:
		end.hungUp = at
		if end.peer == nil && end.left == 0 {
			end.acceptor.abandoned = at.Time
		}
		e.Leave(end, at)
		if end.peer != nil {
			e.oweFinish(end.peer, at)
		}
	}
}

// Leave notes that the calls on an end are no longer waited for.
func (e *Engine) Leave(end *End, at reassembly.Position) {
	if end.left == 0 && end.stage == joined {
		end.left = at.Time
	}
}

func (e *Engine) oweFinish(connect *End, at reassembly.Position) {
	if connect.stage == joined && connect.wait == nil && (connect.peer == nil || e.inStep(connect.peer)) {
		connect.wait = e.begin(ForFinish, connect.socket, connect, at)
		connect.wait.losses = connect.losses // The finish may have come, unseen, before it was due.
	}
}

// Carried notes that the provider sent a frame on a connect, which shows that it had not finished it by then.
func (e *Engine) Carried(end *End) { end.losses = e.losses }

// Call starts the wait for the first frame in reply to a call. It returns nil if none is due.
func (e *Engine) Call(end *End, number uint32, tag byte, at reassembly.Position) *Wait {
	if end.stage != joined || end.left != 0 {
		return nil
	}
	kind, role := ForHandler, AcceptorParty
	if end.connector {
		kind, role = ForReply, Connector
	}
	end.socket.role = role
	w := e.begin(kind, end.socket, end, at)
	w.Number, w.Tag = number, tag
	return w
}

// Finish ends an end at a time.
func (e *Engine) Finish(end *End, time int64) {
	e.done(end, &end.wait, time)
	e.done(end, &end.relay, time)
	e.retire(end)
}

// Forget ends an end whose socket is still open, or is no longer followed.
func (e *Engine) Forget(end *End, captureEnded bool) {
	for _, w := range []**Wait{&end.wait, &end.relay} {
		if *w != nil {
			end.Note(e.Abandon(*w, captureEnded))
			*w = nil
		}
	}
	e.retire(end)
}

func (e *Engine) retire(end *End) {
	if end.connector && end.stage != gone {
		end.socket.connects--
	}
	end.stage = gone
	end.pending.Leave()
	end.relaying.Leave()
	if end.daemon != nil {
		e.rest(end.daemon)
	}
}
