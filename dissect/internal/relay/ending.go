package relay

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// The causes that follow from how a connect's scope or socket ended, and those that take both sockets to tell apart.
const (
	SocketEnded model.Cause = model.NumCauses + iota
	SocketReplaced
	NotServed

	FinishedUnprompted // neither socket shows a reason
	FinishedFromAfar   // the connector's socket shows none
	EndedAfar          // every announcement that may be the connect's had ended
	EndedEitherSide    // some had, before the connector's side ended it too
	EndedAfarUnseen    // by the acceptor's side, where lost bytes hide how
	EndedAfarTwice     // by a hang-up and by the end of its socket, on clocks too coarse to order them
	DeniedFromAfar
	EndedUnseen // lost bytes hide it
	RefusedOtherwise
	NoAcceptScope
	AcceptScopeOpenedLater
	AcceptScopeHadEnded
	AcceptScopeWasOpen
)

// Ending is what ended a tunnel or kept it from opening, and the packet that shows it.
type Ending struct {
	Cause  model.Cause
	At     reassembly.Position
	Socket *model.Conn
}

// began returns the first thing on the end's own socket that began to end it.
func (e *end) began() Ending {
	if e.Cause == model.NoCause {
		return Ending{}
	}
	return Ending{e.Cause, e.CauseAt, e.Conn}
}

// ownEnding returns the first thing on a connect's socket that ends it from the connector's side, if there is one.
func (e *end) ownEnding() Ending {
	switch end := e.Conn.End; {
	case e.Cause != model.NoCause || e.Outcome != scope.Cut:
		return e.began()
	case end.Deliberate():
		return Ending{SocketEnded, end.At, e.Conn}
	}
	return Ending{Cause: SocketReplaced, Socket: e.Conn}
}

// endedBefore reports whether the acceptor's side began to end a tunnel before anything on the connector's did.
func (e *end) endedBefore(connect *end) bool {
	t, far, own := e.auditor.timeline, e.At(e.CauseAt), connect.At(connect.ownEnding().At)
	if e.Cause == model.NoCause || e.Cause == model.HalfFinished {
		return false
	}
	if scope.Seen(own.Position) {
		if e.Start == model.OneChannel {
			return t.Before(far, own) == timeline.Yes // Only time says that it was not answering the finish of its other channel.
		}
		_, related := t.Slack(far, own)
		return !related || far.Time < own.Time
	}
	answer := connect.At(connect.Finished)
	if connect.Answer == model.Denied {
		answer.Position = connect.Answered
	}
	// The provider may tell the connector a moment before it tells the acceptor.
	if e.Cause == model.AcceptScopeFinished || e.Cause == model.AcceptSocketEnded {
		answer.Time += int64(peerCloseTimeout)
	}
	return !scope.Seen(answer.Position) || !e.auditor.surelyBefore(answer, far)
}

func (e *end) connectEnding() Ending {
	peer, own := e.peer(), e.ownEnding()
	if peer != nil && peer.Start == model.OneChannel {
		peer = e.pair.firstToEnd()
	}
	farFirst := peer != nil && peer.endedBefore(e)
	unsure := peer == nil && (e.set.ended > 0 || e.mayHaveBeenFinished(own.At.Time)) || peer != nil && peer.mayHaveHungUp(own.At.Time)
	switch {
	case e.Outcome == scope.Unserved:
		return Ending{NotServed, e.Finished, e.Conn}
	case farFirst && e.Outcome != scope.Refused && (e.mayHaveHungUp(peer.CauseAt.Time) || peer.mayHaveAnswered(e)):
		return Ending{Cause: EndedUnseen}
	case farFirst && e.Outcome != scope.Refused && peer.mayHaveHungUp(peer.CauseAt.Time):
		return Ending{Cause: EndedAfarUnseen}
	case farFirst:
		return peer.effectiveEnding()
	case e.Outcome == scope.Refused:
		return e.refusal()
	case peer == nil && e.set.holdsOwn() && e.set.ended == e.set.likely && e.Outcome != scope.Closed:
		return Ending{Cause: EndedAfar}
	case unsure && own.Cause != model.NoCause:
		return Ending{EndedEitherSide, own.At, e.Conn}
	case own.Cause != model.NoCause || e.Outcome != scope.Closed:
		return own
	case e.mayHaveHungUp(e.Finished.Time):
		return Ending{Cause: EndedUnseen}
	case peer != nil && e.losslessWith(peer) && e.auditor.showsUntil(peer.At(peer.Asked), e.At(e.Finished)) &&
		!e.auditor.mayHaveEndedUnseen(peer.Accept, e.Finished.Time):
		return Ending{FinishedUnprompted, e.Finished, e.Conn}
	}
	return Ending{FinishedFromAfar, e.Finished, e.Conn}
}

// firstToEnd returns the channel of a tunnel that was joined late which shows how it began to end.
func (p *pair) firstToEnd() *end {
	ends := p.acceptedEnds()
	up, down := ends[codec.Client], ends[codec.Server]
	if up.Cause == model.HalfFinished && up.CauseAt.Time < down.CauseAt.Time {
		return up
	}
	return down
}

// effectiveEnding is how an accepted connection began to end, as far as the provider knew. The acceptor's own host may
// show a hang-up on a socket that the provider had dropped already.
func (e *end) effectiveEnding() Ending {
	switch t, end := e.auditor.timeline, e.Conn.End; {
	case !e.Cause.ByAcceptor() || !end.Deliberate() || end.By != codec.Server:
	case t.Before(e.At(end.At), e.At(e.CauseAt)) == timeline.Yes:
		return Ending{model.AcceptSocketEnded, end.At, e.Conn}
	case !t.OneRecording(end.At, e.CauseAt) && t.Before(e.At(e.CauseAt), e.At(end.At)) != timeline.Yes:
		return Ending{EndedAfarTwice, e.CauseAt, e.Conn}
	}
	return e.began()
}

// lost reports whether a party's frames on the end's socket may be missing between two times within the end's life.
func (e *end) lost(sender codec.Role, from, until int64) bool {
	return (!e.Announced() || e.Conn.Losses.Since(e.Opening, sender)) && e.auditor.timeline.Captured(&e.Conn.Socket, sender, from, until) == timeline.No
}

// mayHaveHungUp reports whether the end's own party may have hung up unseen by a capture time.
func (e *end) mayHaveHungUp(by int64) bool {
	return !e.Cause.ByAcceptor() && e.Cause != model.ConnectorHungUp && e.heard < by && e.lost(codec.Client, e.heard+1, by)
}

// mayHaveBeenFinished reports whether the provider may have finished a connect unseen by a capture time. What the
// connector did after that ended nothing.
func (e *end) mayHaveBeenFinished(by int64) bool {
	return e.Outcome != scope.Closed && e.Conn.Losses.Since(e.Opening, codec.Server) && e.lost(codec.Server, e.Asked.Time, by)
}

// mayHaveAnswered reports whether an acceptor's hang-up may only be its answer to a lost finish of its half, because the
// connector's socket had ended unseen.
func (e *end) mayHaveAnswered(connect *end) bool {
	halfUnseen := e.Cause == model.AcceptorHungUpOrDeclined || e.Conn.Losses.Since(e.Opening, codec.Server) && e.lost(codec.Server, e.Asked.Time, e.CauseAt.Time)
	return connect.Outcome != scope.Closed && connect.Conn.Losses.AnySince(connect.Opening) && e.Cause.ByAcceptor() && halfUnseen
}

// losslessWith reports whether both sockets have shown a tunnel without a loss, on one clock.
func (e *end) losslessWith(announcement *end) bool {
	return e.inTurn(announcement) && (e.pair == nil || !e.pair.backwards()) &&
		!e.Conn.Losses.AnySince(e.Opening) && !announcement.Conn.Losses.AnySince(announcement.Opening)
}

// showsUntil reports whether the capture has all that was sent on a socket from one of its packets until the provider told
// another socket something, as far as it can tell. At another host, what the provider sent then may arrive later.
func (a *Auditor) showsUntil(from, told timeline.Stamp) bool {
	t, far := a.timeline, from.On
	slack, _ := t.Slack(from, told)
	until, inFlight := told.Time+slack, int64(0)
	if !t.OneRecording(from.Position, told.Position) {
		inFlight = int64(settleTime)
	}
	captured := t.CapturedBoth(far, from.Time, until)
	return captured == timeline.Yes || captured == timeline.Unknown && t.Horizon(far) >= until+inFlight && !t.Lossy(far, until)
}

// mayHaveEndedUnseen reports whether an accept scope may have ended by a time in packets that were lost. A proxy's other
// leg may show that. Or else its identity, which accepts in one place at a time, has opened another, and the provider has
// not gone on with this one. The acceptor's own frames may have crossed the close.
func (a *Auditor) mayHaveEndedUnseen(s *model.AcceptScope, by int64) bool {
	c, soon := s.Conn, by+int64(peerCloseTimeout)
	switch {
	case scope.Seen(s.Ended):
		return false
	case c.OtherLegClosed != 0 && c.OtherLegClosed <= soon:
		return true
	}
	return a.acceptScopes.succeeded(s) && (a.timeline.CapturedBoth(&c.Socket, by, by) != timeline.Yes || c.Losses.LastFrame(codec.Server) <= soon)
}

func (e *end) refusal() Ending {
	own := Ending{RefusedOtherwise, e.Answered, e.Conn}
	if e.Answer == model.OtherError || !e.Asks.Known() {
		return own
	}
	switch s := e.auditor.acceptScopes.of(e); {
	case e.Answer == model.Denied && !e.unexplainedRefusal():
		return Ending{DeniedFromAfar, e.Answered, e.Conn}
	case s == nil:
		return Ending{Cause: NoAcceptScope}
	case s.Opened.Time > e.Answered.Time:
		return Ending{AcceptScopeOpenedLater, s.Opened, s.Conn}
	case scope.Seen(s.Ended) && s.Ended.Time <= e.Answered.Time:
		return Ending{AcceptScopeHadEnded, s.Ended, s.Conn}
	case s.EndedBy(e.Answered.Time):
		return Ending{AcceptScopeHadEnded, s.Stopped, s.Conn}
	case s.Proven():
		return Ending{AcceptScopeWasOpen, s.Opened, s.Conn}
	}
	return own
}

// acceptedEnding names the connector only where its own socket shows that it ended the tunnel.
func (e *end) acceptedEnding() Ending {
	if peer := e.peer(); peer != nil && e.Cause != model.NoCause && !e.endedBefore(peer) && peer.ownEnding().Cause != model.NoCause {
		return peer.ownEnding()
	}
	return e.began()
}
