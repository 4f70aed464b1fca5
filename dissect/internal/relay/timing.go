package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

const (
	longSilence = 20 * time.Second
	// longestResend is how much older a frame may be than its packet, if the capture lacks the original.
	longestResend = int64(time.Second)
)

// IrregularityKind is a way in which the provider's answer to a connect does not fit what the acceptor's socket shows.
type IrregularityKind uint8

// The irregularities.
const (
	Misrouted IrregularityKind = iota
	ConnectedEarly
	ConnectedUnannounced
	MissingUnexplained
	DeniedUnexplained
	FinishUnexplained
)

// Irregularity is an answer that was not due.
type Irregularity struct {
	Kind    IrregularityKind
	Connect *model.TunnelEnd
	At      reassembly.Position // the answer
	Accept  *model.AcceptScope
	Against reassembly.Position // the packet on the acceptor's socket that speaks against it, if there is one
	// Unconfirmed says that it rests on the silence of the acceptor's socket, which no later packet shows to be whole.
	Unconfirmed bool
}

func (e *end) report(kind IrregularityKind, at reassembly.Position, s *model.AcceptScope, against reassembly.Position) {
	bySilence := kind == MissingUnexplained || kind == DeniedUnexplained || kind == FinishUnexplained
	unconfirmed := bySilence && e.auditor.timeline.CapturedBoth(&s.Conn.Socket, at.Time, at.Time) != timeline.Yes
	e.auditor.observer.Irregularity(&Irregularity{kind, e.TunnelEnd, at, s, against, unconfirmed})
}

// checkTiming holds a connect's answers against the acceptor's socket, once all that could explain them has been seen.
func (e *end) checkTiming() {
	peer := e.peer()
	switch s := e.auditor.acceptScopes.of(e); {
	case e.Answer == model.Missing && e.unexplainedRefusal():
		e.report(MissingUnexplained, e.Answered, s, s.Opened)
	case e.unexplainedRefusal():
		e.report(DeniedUnexplained, e.Answered, s, s.Opened)
	case e.pair != nil && peer != nil && e.misroutedTo(peer):
		if e.auditor.sawMisroute = true; e.provesMisroute(peer) {
			e.report(Misrouted, e.Answered, peer.Accept, peer.Answered)
		}
	case e.connectedEarly():
		e.report(ConnectedEarly, e.Answered, e.other().Accept, e.other().decision())
	}
	if e.unexplainedFinish() {
		e.report(FinishUnexplained, e.Finished, peer.Accept, reassembly.Position{})
	}
}

// timingKnown reports whether checkTiming would find nothing, or nothing that later traffic could yet explain.
func (e *end) timingKnown() bool {
	switch {
	case e.unexplainedFinish():
		return e.silenceKnown(e.other().Conn, e.Finished.Time)
	case e.unexplainedRefusal():
		return e.silenceKnown(e.other().Conn, e.Answered.Time)
	}
	return !e.connectedEarly() || e.clockKnown(e.other().Conn, e.overSince)
}

func (e *end) refusalAwaitsTraffic() bool {
	return e.unexplainedRefusal() && !e.silenceKnown(e.auditor.acceptScopes.of(e).Conn, e.Answered.Time)
}

// silenceKnown reports whether it is as well known as it will be that nothing on an acceptor's socket explains what a
// connect was told at a time. A loss shows only with that socket's next packet, and a close only once it is answered.
func (e *end) silenceKnown(far *model.Conn, told int64) bool {
	a := e.auditor
	if a.mayWaitForSkew() && a.timeline.CapturedBoth(&far.Socket, told, told) == timeline.Unknown && !e.waited(timeline.MaxOffset, e.overSince) {
		e.reviewLater(e.overSince)
		return false
	}
	return e.clockKnown(far, e.overSince)
}

// provesMisroute reports whether the other daemon's own rare frames came back, after a byte 0 that followed its taking.
func (e *end) provesMisroute(announcement *end) bool {
	early := scope.Seen(announcement.Answered) && e.answeredBefore(announcement)
	return e.Announced() && e.pair.identified() && !e.pair.mayShowTwin() && (!early || e.losslessWith(announcement))
}

// reportUnannounced reports a connect that was connected, although its daemon was offered no connection for it.
func (e *end) reportUnannounced() {
	a, t := e.auditor, e.auditor.timeline
	s := a.acceptScopes.of(e)
	// A rival may hold its announcement, if the rival's own was lost or went to another daemon.
	if e.set.size > 0 && (e.inLossyCapture() || e.inBurst(func(m *end) bool { return m.retired || e.misroutedTo(m) })) {
		return
	}
	if e.rivalDoubt() != noDoubt || !e.shownBy(s) || s.Learned() || !e.onClockOf(s, 0) || t.Before(s.Conn.At(s.Opened), e.At(e.Asked)) != timeline.Yes {
		return
	}
	far := &s.Conn.Socket
	// Unless traffic has shown one clock, a loss just beside the connect may be one within it.
	nearLoss := far.LostSince(codec.Server, e.Asked.Time-int64(settleTime)) && t.LostBetween(far, e.Asked.Time, e.Answered.Time+int64(settleTime))
	if t.Captured(far, codec.Server, e.Asked.Time, e.Answered.Time) == timeline.Yes &&
		(t.Tied(&e.Conn.Socket, far) || t.OneRecording(e.Asked, s.Opened) && !nearLoss) {
		e.report(ConnectedUnannounced, e.Answered, s, s.Opened)
	}
}

// decision returns where the acceptor took or declined an announced connection.
func (e *end) decision() reassembly.Position {
	if e.Cause == model.AcceptorDeclined {
		return e.CauseAt
	}
	return e.Answered
}

// connectedEarly needs no certain pairing: ends are paired that do not fit only if no others do.
func (e *end) connectedEarly() bool {
	p := e.pair
	if p == nil || !e.connectedBefore(p.accepted) {
		return false
	}
	if p.certain && (p.rareAnchors() > 1 || p.basis == byContent && p.among == 1) { // One frame may have leaked from a rival.
		return true
	}
	return p.basis != byGuess && (p.certain || p.found == 0) && e.rivalDoubt() == noDoubt && !e.burstCouldCover()
}

// burstCouldCover reports whether a connect's daemon has taken a connection of the same burst in time for its byte 0, or one
// that no connect accounts for. A fault in another tunnel may then have left it with its neighbour's announcement.
func (e *end) burstCouldCover() bool {
	return e.inBurst(func(m *end) bool {
		return m.retired || e.mayOwn(m) && e.takenInTime(m) || m.spare() && m.Answer == model.Connected && e.mayCall(m)
	})
}

// takenInTime reports whether an announcement was taken, and early enough to account for a connect's byte 0.
func (e *end) takenInTime(announcement *end) bool {
	return announcement.Answer == model.Connected && !e.connectedBefore(announcement)
}

// answeredBefore reports whether the timeline puts a connect's answer before an announcement's.
func (e *end) answeredBefore(announcement *end) bool {
	return e.auditor.timeline.Before(e.At(e.Answered), announcement.At(announcement.Answered)) == timeline.Yes
}

// connectedBefore reports whether a connect got its byte 0 before an announcement was taken, or though that was declined.
// Its whole wait has to be shorter than the acceptor's, so that no offset between two clocks can feign it.
func (e *end) connectedBefore(announcement *end) bool {
	early := announcement.Cause == model.AcceptorDeclined ||
		e.Answered.Time-e.Asked.Time < announcement.Answered.Time-announcement.Asked.Time &&
			e.auditor.surelyBefore(e.At(e.Answered), announcement.At(announcement.Answered))
	return early && e.Answer == model.Connected && e.losslessWith(announcement)
}

// surelyBefore also asks the order in the file, which a step of the clock that went unnoticed does not change.
// Where packets are lost, the second may be the retransmission of one that came first.
func (a *Auditor) surelyBefore(x, y timeline.Stamp) bool {
	if a.timeline.Lossy(y.On, y.Time) {
		y.Time -= longestResend
	}
	return a.timeline.Before(x, y) == timeline.Yes && (x.Input != y.Input || x.Packet < y.Packet)
}

// unexplainedRefusal reports whether a connect was refused although its daemon was accepting from before the request
// until well after the answer and, if it was denied, declined nothing that could be this connect.
func (e *end) unexplainedRefusal() bool {
	if e.Answer != model.Missing && (e.Answer != model.Denied || e.set.state != explained || e.mayFollowMisroute()) || !e.Announced() {
		return false
	}
	a, s := e.auditor, e.auditor.acceptScopes.of(e)
	if !e.shownBy(s) || s.Shown != model.ByItsAnswer || s.EndedBy(e.Answered.Time+int64(peerCloseTimeout)) || a.mayHaveEndedUnseen(s, e.Answered.Time) {
		return false
	}
	if !e.onClockOf(s, e.Asked.Time-int64(longSilence)) {
		return false
	}
	opened, asked := s.Conn.At(s.Opened), e.At(e.Asked)
	if e.Conn.Losses.Ever(codec.Client) {
		asked.Time -= longestResend // Its original may be older than the capture.
	}
	return a.surelyBefore(opened, asked) && a.showsUntil(opened, e.At(e.Answered))
}

// onClockOf reports whether a connect's times can be held against an accept scope's. Files are merged, so one input may
// have two clocks, and the acceptor's part may only seem to have ended before a time.
func (e *end) onClockOf(s *model.AcceptScope, heardSince int64) bool {
	t, near, far := e.auditor.timeline, e.Conn, s.Conn
	switch {
	case e.mergedWith(s), t.OneRecording(e.Asked, s.Opened) && e.auditor.sawSecondClock:
		return false
	case t.Tied(&near.Socket, &far.Socket):
		return true
	case t.OneRecording(e.Asked, s.Opened) && e.auditor.sawSteadyDelay:
		return false
	}
	return far.Losses.LastFrame(codec.Server) >= heardSince || t.Captured(&far.Socket, codec.Server, e.Asked.Time, e.Answered.Time) == timeline.Yes
}

// mayHaveGoneAstray reports whether a connect may have gone to another daemon, which ended it. On another clock, nothing
// shows which announcements are of its burst.
func (e *end) mayHaveGoneAstray() bool {
	a := e.auditor
	return a.sawMisroute || a.orphaned[e.Mode%orphanSlots] || a.timeline.SeveralClocks() || e.mayFollowMisroute() ||
		e.announcedSince(e.Asked.Time, func(m *end) bool { return !m.retired && e.misroutedTo(m) && m.endedBefore(e) })
}

// unexplainedFinish reports whether the provider finished a connect although nobody had hung up, and no socket ended.
func (e *end) unexplainedFinish() bool {
	if e.Outcome != scope.Closed || e.Cause != model.NoCause || e.connectEnding().Cause != FinishedUnprompted {
		return false
	}
	if !e.onClockOf(e.peer().Accept, 0) || e.pair != nil && (e.pair.found > 0 || e.pair.basis >= byLeastDifference) {
		return false
	}
	if e.answeredBefore(e.peer()) {
		return false // A second clock that puts the taking late does the same to a hang-up.
	}
	if (e.pair == nil || e.pair.rareAnchors() == 0) && e.mayHaveGoneAstray() {
		return false // It may have been ended by that other daemon.
	}
	soon, end := e.Finished.Time+int64(peerCloseTimeout), e.Conn.End
	return !e.peer().Accept.EndedBy(soon) && (!end.Deliberate() || end.By == codec.Client && end.At.Time > e.Finished.Time || end.At.Time > soon)
}
