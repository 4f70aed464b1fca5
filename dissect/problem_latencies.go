package dissect

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// latencies reads the model for Events.ConnectAnswered and Events.CallAnswered.
type latencies struct {
	model.NoTunnelEvents
	*Dissector
}

var answerNames = [...]Answer{
	model.Unanswered: AnswerUnserved, model.Connected: AnswerConnected, model.Missing: AnswerMissing, model.Denied: AnswerDenied,
	model.OtherError: AnswerError,
}

func (l *latencies) EndAnswered(e *model.TunnelEnd) { l.tellAnswer(e, e.Answered) }

func (l *latencies) EndClosed(e *model.TunnelEnd) {
	if e.Answer == model.Unanswered && e.Outcome == scope.Unserved {
		l.tellAnswer(e, e.Finished)
	}
}

func (l *latencies) tellAnswer(e *model.TunnelEnd, at reassembly.Position) {
	if tell := l.events.ConnectAnswered; tell != nil && e.Side == model.Connector && e.Announced() {
		tell(ConnectAnswer{Time(at.Time), e.Asks.Text, answerNames[e.Answer], max(0, time.Duration(at.Time-e.Asked.Time))})
	}
}

func (*latencies) WorkAsked(*model.Work) {}

func (*latencies) WorkEnded(*model.Work) {}

// WorkAnswered leaves out a call whose first reply may be in missing bytes, and one that the connector's socket shows too.
func (l *latencies) WorkAnswered(w *model.Work) {
	tell, e := l.events.CallAnswered, w.End
	if tell == nil || e == nil || e.Start == model.OneChannel || e.Side == model.Acceptor && l.auditor.PeerInSight(e) ||
		w.Conn.LostSince(codec.Client, w.Asked.Time+1) || w.Conn.LostSince(codec.Server, w.Asked.Time+1) {
		return
	}
	name := codec.Endpoint(codec.DaemonProtocol, endpoint.TunnelOf(e).Socket.Layout, w.Tag.Byte)
	tell(CallLatency{Time(w.Answered.Time), l.diagnosis.DaemonOf(e), name, max(0, time.Duration(w.Answered.Time-w.Asked.Time))})
}
