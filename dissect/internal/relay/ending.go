package relay

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// The causes that follow from how a connect's scope or socket ended.
const (
	SocketEnded Cause = model.NumCauses + iota
	SocketReplaced
	NotServed
)

// The causes that take both sockets to tell apart.
const (
	FinishedUnprompted Cause = NotServed + 1 + iota // neither socket shows a reason
	FinishedFromAfar                                // the connector's socket shows none
	EndedAfar                                       // every announcement that may be the connect's had ended
	EndedEitherSide                                 // some had, before the connector's side ended it too
	EndedAfarUnseen                                 // by the acceptor's side, where lost bytes hide how
	EndedAfarTwice                                  // by a hang-up and by the end of its socket, on clocks too coarse to order them
	DeniedFromAfar
	EndedUnseen // lost bytes hide it
	RefusedOtherwise
	NoAcceptScope
	AcceptScopeOpenedLater
	AcceptScopeHadEnded
	AcceptScopeWasOpen
)

// Ending is a Cause, and the packet that shows it.
type Ending struct {
	Cause  Cause
	At     reassembly.Position
	Socket *model.Conn
}

func (s *Socket) ending(cause Cause, at reassembly.Position) Ending { return Ending{cause, at, s.Conn} }

// Report is what is known of an end.
type Report struct {
	Pairing Pairing
	// Peer is the other end or, if the pairing is Ambiguous, one that fits.
	Peer Peer
	// Legs is by inner sender. It is set for a connect.
	Legs   *[2]Counts
	Ending Ending
}

// Peer names an end.
type Peer struct {
	Socket    uint64
	Scope, ID uint32
	Announced bool   // ID is known
	Caller    string // the connector's identity, as an announcement gives it
}

// Name names the end.
func (e *End) Name() Peer {
	return Peer{e.Socket.ID, e.Scope, e.ID, e.start == fromItsRequest, e.caller}
}

// Peer returns the other end of a tunnel whose pairing is certain, or nil.
func (e *End) Peer() *End {
	switch p := e.pair; {
	case p == nil || p.pairing != Certain:
		return nil
	case e.side == Connector:
		return p.acceptor
	default:
		return p.connector
	}
}

// Report says what is known of the end now. It changes nothing, and is final once the Owner has been told so.
func (e *End) Report() Report {
	if e.life == settled {
		return e.report
	}
	var r Report
	switch p := e.pair; {
	case p != nil && e.side == Acceptor:
		r.Pairing, r.Peer = p.pairing, p.connector.Name()
	case p != nil:
		r.Pairing, r.Peer = p.pairing, p.acceptor.Name()
		r.Legs = &[2]Counts{p.legs[codec.Client].counts(), p.legs[codec.Server].counts()}
		for sender := range e.logs {
			if p.legs[sender].entry == nil { // The channel that carries these frames was not found.
				r.Legs[sender].Unverified = e.logs[sender].due()
			}
		}
	case e.claim != nil && e.side == Connector:
		r.Pairing, r.Peer, r.Legs = Ambiguous, e.claim.Name(), new([2]Counts)
		for sender := range r.Legs {
			ours, theirs := &e.logs[sender], &e.claim.logs[sender]
			matched := min(ours.intact, theirs.intact)
			r.Legs[sender] = Counts{Matched: uint64(matched), Unverified: uint64(max(ours.count, theirs.count) - matched)}
		}
	}
	if e.side == Connector {
		r.Ending = e.auditor.connectEnding(e)
	} else {
		r.Ending = e.auditor.acceptedEnding(e)
	}
	return r
}

// ownEnding returns the first thing on a connect's socket that ends it from the connector's side, if there is one.
func (e *End) ownEnding() Ending {
	switch end := e.Socket.End; {
	case e.began.Cause != NoCause || e.outcome != scope.Cut:
		return e.began
	case end.Deliberate():
		return e.Socket.ending(SocketEnded, end.At)
	}
	return Ending{Cause: SocketReplaced, Socket: e.Socket.Conn}
}

// endedFirst reports whether the acceptor's side began to end a tunnel before anything on the connector's did.
func (a *Auditor) endedFirst(announcement, connect *End) bool {
	far, own := announcement.began, connect.ownEnding()
	if far.Cause == NoCause || far.Cause == HalfFinished {
		return false
	}
	if scope.Seen(own.At) {
		if announcement.start == oneChannel {
			return a.before(far.At, own.At) // Only time says that it was not answering the finish of its other channel.
		}
		_, related := a.slack(far.At, own.At)
		return !related || far.At.Time < own.At.Time
	}
	answer := connect.finished
	if connect.answer == Denied {
		answer = connect.answered
	}
	// The provider may tell the connector a moment before it tells the acceptor.
	if far.Cause == AcceptScopeFinished || far.Cause == AcceptSocketEnded {
		answer.Time += int64(grace)
	}
	return !scope.Seen(answer) || !a.before(answer, far.At)
}

func (a *Auditor) connectEnding(e *End) Ending {
	peer, own := e.Peer(), e.ownEnding()
	if peer != nil && peer.start == oneChannel {
		peer = e.pair.firstToEnd()
	}
	unsure := peer == nil && (e.field.ended > 0 || e.mayHaveBeenFinished(own.At.Time)) || peer != nil && peer.mayHaveHungUp(own.At.Time)
	switch {
	case e.outcome == scope.Unserved:
		return e.Socket.ending(NotServed, e.finished)
	case peer != nil && a.endedFirst(peer, e) && e.outcome != scope.Refused && (e.mayHaveHungUp(peer.began.At.Time) || peer.mayHaveAnswered(e)):
		return Ending{Cause: EndedUnseen}
	case peer != nil && a.endedFirst(peer, e) && e.outcome != scope.Refused && peer.mayHaveHungUp(peer.began.At.Time):
		return Ending{Cause: EndedAfarUnseen}
	case peer != nil && a.endedFirst(peer, e):
		return peer.effectiveEnding()
	case e.outcome == scope.Refused:
		return a.refusal(e)
	case peer == nil && e.field.holdsOwn() && e.field.ended == e.field.size && e.outcome != scope.Closed:
		return Ending{Cause: EndedAfar}
	case unsure && own.Cause != NoCause:
		return e.Socket.ending(EndedEitherSide, own.At)
	case own.Cause != NoCause || e.outcome != scope.Closed:
		return own
	case e.mayHaveHungUp(e.finished.Time):
		return Ending{Cause: EndedUnseen}
	case peer != nil && a.whole(e, peer):
		return e.Socket.ending(FinishedUnprompted, e.finished)
	}
	return e.Socket.ending(FinishedFromAfar, e.finished)
}

// firstToEnd returns the channel of a tunnel that was joined late which shows how it began to end.
func (p *pair) firstToEnd() *End {
	ends := p.acceptors()
	up, down := ends[codec.Client], ends[codec.Server]
	if up.began.Cause == HalfFinished && up.began.At.Time < down.began.At.Time {
		return up
	}
	return down
}

// effectiveEnding is how an accepted connection began to end, as far as the provider knew. The acceptor's own host may
// show a hang-up on a socket that the provider had dropped already.
func (e *End) effectiveEnding() Ending {
	end := e.Socket.End
	switch {
	case !e.began.Cause.ByAcceptor() || !end.Deliberate() || end.By != codec.Server:
	case e.auditor.before(end.At, e.began.At):
		return e.Socket.ending(AcceptSocketEnded, end.At)
	case end.At.Input != e.began.At.Input && !e.auditor.before(e.began.At, end.At):
		return e.Socket.ending(EndedAfarTwice, e.began.At)
	}
	return e.began
}

// mayHaveHungUp reports whether the end's own party may have hung up unseen by a capture time.
func (e *End) mayHaveHungUp(by int64) bool {
	lostSince := e.start != fromItsRequest || e.Socket.Losses.Since(e.opening, codec.Client)
	return lostSince && !e.began.Cause.ByAcceptor() && e.began.Cause != ConnectorHungUp && e.heard < by &&
		e.Socket.Losses.Between(codec.Client, e.heard+1, by)
}

// mayHaveBeenFinished reports whether the provider may have finished a connect unseen by a capture time. What the
// connector did after that ended nothing.
func (e *End) mayHaveBeenFinished(by int64) bool {
	return e.outcome != scope.Closed && e.Socket.Losses.Since(e.opening, codec.Server) && e.Socket.Losses.Between(codec.Server, e.asked.Time, by)
}

// mayHaveAnswered reports whether an acceptor's hang-up may only be its answer to a lost finish of its half, because the
// connector's socket had ended unseen.
func (e *End) mayHaveAnswered(connect *End) bool {
	halfUnseen := e.began.Cause == AcceptorHungUpOrDeclined ||
		e.Socket.Losses.Since(e.opening, codec.Server) && e.Socket.Losses.Between(codec.Server, e.asked.Time, e.began.At.Time)
	return connect.outcome != scope.Closed && connect.Socket.Losses.AnySince(connect.opening) && e.began.Cause.ByAcceptor() && halfUnseen
}

// whole reports whether both sockets show everything that happened to a tunnel, on one clock.
func (a *Auditor) whole(connect, announcement *End) bool {
	_, related := a.slack(connect.asked, announcement.asked)
	return related && announcement.start == fromItsRequest && !connect.pair.offClock() &&
		!connect.Socket.Losses.AnySince(connect.opening) && !announcement.Socket.Losses.AnySince(announcement.opening) &&
		a.watchedPast(announcement.Socket, announcement.asked, connect.last())
}

// last returns the connect's finish, or else its answer.
func (e *End) last() reassembly.Position {
	if scope.Seen(e.finished) {
		return e.finished
	}
	return e.answered
}

// watchedPast reports whether a socket, which was seen in one packet, was still being captured at another.
func (a *Auditor) watchedPast(s *Socket, seen, at reassembly.Position) bool {
	latest := max(s.Losses.LastFrame(codec.Client), s.Losses.LastFrame(codec.Server))
	if s.End != nil {
		latest = max(latest, s.End.At.Time)
	}
	return seen.Input == at.Input || latest >= at.Time
}

func (a *Auditor) refusal(e *End) Ending {
	if e.answer == OtherError || !e.daemon.Known() {
		return e.Socket.ending(RefusedOtherwise, e.answered)
	}
	switch s := a.roster.at(e.daemon, e.answered.Time); {
	case e.answer == Denied && !a.unexplainedRefusal(e):
		return e.Socket.ending(DeniedFromAfar, e.answered)
	case s == nil:
		return Ending{Cause: NoAcceptScope}
	case s.Opened.Time > e.answered.Time:
		return s.Socket.ending(AcceptScopeOpenedLater, s.Opened)
	case scope.Seen(s.Ended) && s.Ended.Time <= e.answered.Time:
		return s.Socket.ending(AcceptScopeHadEnded, s.Ended)
	case s.EndedBy(e.answered.Time):
		return s.Socket.ending(AcceptScopeHadEnded, s.Stopped)
	case !s.Proven():
		return e.Socket.ending(RefusedOtherwise, e.answered)
	default:
		return s.Socket.ending(AcceptScopeWasOpen, s.Opened)
	}
}

// acceptedEnding names the connector only where its own socket shows that it ended the tunnel.
func (a *Auditor) acceptedEnding(e *End) Ending {
	peer := e.Peer()
	if peer == nil || e.began.Cause == NoCause || a.endedFirst(e, peer) {
		return e.began
	}
	if own := peer.ownEnding(); own.Cause != NoCause {
		return own
	}
	return e.began
}
