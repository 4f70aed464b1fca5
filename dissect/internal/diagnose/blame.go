package diagnose

// verdict says what an instance is, and whose.
type verdict struct {
	kind   Kind
	party  Party
	daemon *Daemon
	cause  *entry
}

// blame gives a wait that has lasted until a time its verdict. It returns false if the wait is no problem.
func (e *Engine) blame(in *instance, until int64) bool {
	w := in.wait
	if w.End != nil {
		in.daemon = w.End.Daemon()
	}
	switch w.Kind {
	case ForAnswer:
		e.blameConnect(in, until)
	case ForReply:
		if w.End.wait != nil || w.End.acceptor != nil && w.End.acceptor.ended.Packet != 0 {
			return false // The acceptor has gone, so it is the finish that is due.
		}
		e.blameCall(in, until)
	case ForDecision, ForHandler:
		in.kind, in.party = ConnectUntaken, AcceptorParty
		if w.Kind == ForHandler {
			in.kind = CallUnanswered
		}
		if w.hold != nil && w.hold.claimant != nil && w.hold.claimant.state == counted {
			in.leader = w.hold.claimant
		}
		if w.End.peer != nil {
			in.peer = w.End.peer.socket
		}
	case ForResponse:
		if w.Socket.Protocol == ToOther || !e.host.Prompt(w) {
			return false
		}
		in.kind, in.party = RequestUnanswered, Provider
	case ForFinish:
		in.kind, in.party = FinishOverdue, Provider
		if a := w.End.acceptor; a != nil {
			in.peer, in.facts.Up = a.socket, a.ended != w.At
		}
		if in.facts.Up {
			w.End.unheeded = in
		}
		if far := w.End.peer; far != nil && in.facts.Up && e.undelivered(far) {
			in.kind = RelayStalled // The finish waits behind frames.
			w.End.stall(in)
		}
	case ForRelay:
		in.kind, in.party, in.peer = RelayStalled, Provider, w.End.socket
		connect := w.End
		if !connect.connector {
			connect = connect.peer
		}
		in.daemon = connect.Daemon()
		connect.stall(in)
	}
	in.cause = e.causeOf(in, until)
	return true
}

// blameConnect finds where a connect waits, by what the acceptor's socket shows of connects like it.
func (e *Engine) blameConnect(in *instance, until int64) {
	w, connect := in.wait, in.wait.End
	if e.blameHold(in, ConnectUntaken) {
		return
	}
	in.kind, in.party = ConnectUnanswered, Provider
	if connect.acceptor == nil {
		connect.acceptor, in.like = connect.daemon.claimDecision(connect)
	}
	a := e.inSight(connect)
	if a != nil {
		in.peer = a.socket
	}
	switch {
	case connect.peer != nil && connect.peer.stage != asking, connect.peer == nil && connect.acceptor != nil:
		in.facts.Up = true
	case a == nil || !e.shows(a, w.losses, until) || a.opened.Time > w.At.Time:
		in.party = FarSide
	case a.ended.Packet == 0:
		in.kind = ConnectUnannounced
	}
}

// blameCall finds where a call waits. If the acceptor's socket is whole and does not hold it, the provider does.
func (e *Engine) blameCall(in *instance, until int64) {
	w, connect := in.wait, in.wait.End
	if e.blameHold(in, CallUnanswered) {
		return
	}
	in.kind, in.party = CallUnanswered, FarSide
	a, losses := connect.acceptor, connect.lossesAtStart
	if a == nil {
		return
	}
	in.peer = a.socket
	if connect.peer != nil {
		losses = w.losses
	}
	if !e.shows(a, losses, until) || connect.peer != nil && !e.inStep(connect) && !e.inStep(connect.peer) {
		return
	}
	// The calls of a tunnel that was joined late are not followed on the acceptor's socket, so the relay has to tell.
	if far := connect.peer; far != nil && far.view != bothWays && !e.undelivered(connect) && !e.undelivered(far) {
		if far.view == repliesOnly && connect.passed >= w.At.Time && far.passed >= far.entered {
			in.party = AcceptorParty
		}
		return
	}
	if connect.peer == nil && a.abandoned >= connect.Asked.Time && !e.undelivered(connect) {
		in.kind, in.party, in.facts.Up = FinishOverdue, Provider, true // It may be this tunnel that the acceptor hung up.
	} else {
		in.kind, in.party = RelayStalled, Provider
	}
	connect.stall(in)
}

func (e *Engine) undelivered(end *End) bool {
	at, ok := e.host.Undelivered(end)
	return ok && e.now-at.Time >= e.stall/2
}

// blameHold blames the acceptor if it has held a wait like this one for half the stall time. The two count once.
func (e *Engine) blameHold(in *instance, kind Kind) bool {
	h, searched := e.holds.claim(in.wait)
	if !searched {
		in.kind, in.party = kind, FarSide
		if kind == ConnectUntaken {
			in.kind = ConnectUnanswered
		}
		return true
	}
	if h == nil {
		return false
	}
	in.kind, in.party, in.peer = kind, AcceptorParty, h.end.socket
	if kind == ConnectUntaken {
		in.like = Likeness{h.end.socket, h.end.Asked, WasAnnounced}
	}
	if in.daemon == nil || h.end.Daemon() == nil {
		in.daemon = h.end.Daemon()
	}
	h.claimant = in
	if h.wait != nil && h.wait.instance != nil {
		in.leader = h.wait.instance
	}
	return true
}

// shows reports whether the capture has all of an accept scope's socket, from a count of losses until a time.
func (e *Engine) shows(a *Acceptor, losses uint64, until int64) bool {
	return !a.socket.lostSince(losses) && e.Horizon(a.socket) >= until-e.stall/2
}

// stall counts what is stuck in one tunnel at one time once.
func (end *End) stall(in *instance) {
	if first := end.stalled; first != nil && first.wait != nil && first.state == counted {
		in.leader = first
	} else {
		end.stalled = in
	}
}

// causeOf returns the problem that explains a wait, or nil.
func (e *Engine) causeOf(in *instance, until int64) *entry {
	for _, s := range [2]*Socket{in.socket, in.peer} {
		for t := range s.troubles {
			if cause := e.explain(t, in.since, until); cause != nil {
				return cause
			}
		}
	}
	if in.party == AcceptorParty {
		return nil
	}
	if cause := e.coupledTrouble(in.socket, in.peer, in.since, until); cause != nil {
		return cause
	}
	if d := in.daemon; d != nil && d.held != nil && d.held.ended == 0 {
		return d.held.entry
	}
	switch {
	case in.party == FarSide:
		return e.farCause(in.daemon)
	case in.kind == FinishOverdue && in.daemon != nil:
		return e.firstRecent(in.daemon.problems, func(p *entry) bool { return p.kind == RelayStalled })
	}
	return nil
}

// farCause returns a problem that is known to hold up a daemon, which then explains a wait whose far end cannot be
// seen. Nil stands for any daemon.
func (e *Engine) farCause(d *Daemon) *entry {
	if d != nil {
		return e.firstRecent(d.problems, (*entry).holdsUpTunnels)
	}
	return e.firstRecent(e.all[max(0, len(e.all)-maxScan):], (*entry).holdsUpTunnels)
}

// recent reports whether a problem is ongoing, or was so while a wait that is judged now went on.
func (e *Engine) recent(p *entry) bool {
	return p.open.Len() > 0 || p.count > 0 && e.now-p.lastOpen < 2*e.stall
}

func (e *Engine) firstRecent(entries []*entry, fits func(*entry) bool) *entry {
	for _, p := range entries {
		if e.recent(p) && fits(p) {
			return p
		}
	}
	return nil
}

func (p *entry) holdsUpTunnels() bool {
	switch p.kind {
	case ConnectUnannounced, ConnectUntaken, ConnectUnanswered, CallUnanswered, RelayStalled, FinishOverdue, PeerUnreachable, PeerNotReading, IdentityHeld:
		return p.party != FarSide && p.party != Connector
	}
	return false
}
