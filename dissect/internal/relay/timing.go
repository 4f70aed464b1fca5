package relay

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// IrregularityKind is a way in which the provider's answer to a connect does not fit what the acceptor's socket shows.
type IrregularityKind uint8

// The irregularities.
const (
	Misrouted IrregularityKind = iota
	ConnectedEarly
	MissingUnexplained
	DeniedUnexplained
	FinishUnexplained
)

// endIrregularity is an answer that was not due.
type endIrregularity struct {
	Kind    IrregularityKind
	Connect *End
	At      reassembly.Position // the answer
	Accept  *AcceptScope
	Against reassembly.Position // the packet on the acceptor's socket that speaks against it, if there is one
}

// checkTiming holds a connect's answers against the acceptor's socket, once all that could explain them has been seen.
func (a *Auditor) checkTiming(e *End) {
	if e.side != Connector {
		return
	}
	peer := e.Peer()
	report := func(kind IrregularityKind, at reassembly.Position, s *AcceptScope, against reassembly.Position) {
		a.observer.Irregularity(&endIrregularity{kind, e, at, s, against})
	}
	switch {
	case a.unexplainedRefusal(e):
		s, kind := a.roster.at(e.daemon, e.answered.Time), DeniedUnexplained
		if e.answer == Missing {
			kind = MissingUnexplained
		}
		report(kind, e.answered, s, s.Opened)
	case peer == nil || e.answer != Connected || !scope.Seen(e.answered):
	case misrouted(e, peer) && scope.Seen(peer.answered) && a.before(e.answered, peer.answered) && !a.whole(e, peer):
		// The byte 0 did not follow from this daemon's taking, so its tunnel is rather a twin whose own connect was lost.
		e.pair.doubt()
	case misrouted(e, peer):
		if e.pair.legs[codec.Server].rareAnchors() > 0 {
			report(Misrouted, e.answered, peer.accept, peer.answered)
		}
	case a.connectedEarly(e, peer):
		report(ConnectedEarly, e.answered, peer.accept, peer.decision())
	}
	if a.unexplainedFinish(e) {
		report(FinishUnexplained, e.finished, peer.accept, reassembly.Position{})
	}
}

// decision returns where the acceptor took or declined an announced connection.
func (e *End) decision() reassembly.Position {
	if e.began.Cause == AcceptorDeclined {
		return e.began.At
	}
	return e.answered
}

func (a *Auditor) connectedEarly(connect, announcement *End) bool {
	decision := announcement.decision()
	return scope.Seen(decision) && a.whole(connect, announcement) && !connect.pair.hurried &&
		(announcement.began.Cause == AcceptorDeclined || a.before(connect.answered, decision))
}

// unexplainedRefusal reports whether a connect was refused although its daemon was accepting from before the request
// until well after the answer and, if it was denied, declined nothing meanwhile.
func (a *Auditor) unexplainedRefusal(e *End) bool {
	if e.answer != Missing && e.answer != Denied || e.start != fromItsRequest {
		return false
	}
	s := a.roster.at(e.daemon, e.answered.Time)
	if s == nil || !s.Proven() || !a.before(s.Opened, e.asked) || !a.accounted(e, s) || s.EndedBy(e.answered.Time+int64(grace)) {
		return false
	}
	slack, _ := a.slack(e.asked, s.Opened)
	losses := s.Socket.Losses
	if losses.Between(codec.Client, s.Opened.Time, e.answered.Time+slack) || losses.Between(codec.Server, s.Opened.Time, e.answered.Time+slack) ||
		!a.watchedPast(s.Socket, s.Opened, e.answered) {
		return false
	}
	if e.answer == Missing {
		return true
	}
	if peer := e.Peer(); peer != nil {
		return !a.endedFirst(peer, e)
	}
	return e.field.coverage == noneDeclined
}

// unexplainedFinish reports whether the provider finished a connect although nobody had hung up, and no socket ended.
func (a *Auditor) unexplainedFinish(e *End) bool {
	if e.outcome != scope.Closed || e.began.Cause != NoCause || a.connectEnding(e).Cause != FinishedUnprompted {
		return false
	}
	soon, end := e.finished.Time+int64(grace), e.Socket.End
	return !e.Peer().accept.EndedBy(soon) && (!end.Deliberate() || end.By == codec.Client && end.At.Time > e.finished.Time || end.At.Time > soon)
}
