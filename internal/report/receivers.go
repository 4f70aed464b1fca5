package report

import "dvsniff/dissect"

// receivers are those that a Recorder passes events on to.
type receivers []dissect.Events

// handler picks one kind of event.
type handler[T any] func(*dissect.Events) func(T)

func notify[T any](to receivers, of handler[T], event T) {
	for i := range to {
		if handle := of(&to[i]); handle != nil {
			handle(event)
		}
	}
}

func wanted[T any](by receivers, of handler[T]) bool {
	for i := range by {
		if of(&by[i]) != nil {
			return true
		}
	}
	return false
}

func onFinding(e *dissect.Events) func(*dissect.Finding)              { return e.Finding }
func onScope(e *dissect.Events) func(*dissect.Scope)                  { return e.Scope }
func onConnection(e *dissect.Events) func(*dissect.Connection)        { return e.Connection }
func onFrame(e *dissect.Events) func(*dissect.Frame)                  { return e.Frame }
func onOverflow(e *dissect.Events) func(*dissect.Overflow)            { return e.Overflow }
func onProblemBegan(e *dissect.Events) func(*dissect.Problem)         { return e.ProblemBegan }
func onProblemEnded(e *dissect.Events) func(*dissect.Problem)         { return e.ProblemEnded }
func onAcceptor(e *dissect.Events) func(*dissect.AcceptorChange)      { return e.Acceptor }
func onConnectAnswered(e *dissect.Events) func(dissect.ConnectAnswer) { return e.ConnectAnswered }
func onCallAnswered(e *dissect.Events) func(dissect.CallLatency)      { return e.CallAnswered }
func onRelayed(e *dissect.Events) func(dissect.RelayDelay)            { return e.Relayed }
