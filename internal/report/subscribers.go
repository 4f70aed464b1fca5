package report

import "dvsniff/dissect"

// Selectivity says which events a subscriber gets.
type Selectivity uint8

// The selectivities.
const (
	Everything Selectivity = iota // whatever the narrowing
	Selected                      // the records that narrowing selects
)

// Subscribe passes events on to one more receiver. Call it before Events.
func (r *Recorder) Subscribe(to Selectivity, events dissect.Events) {
	extend(&r.subscribers[to], events)
}

// extend makes events call more's functions after its own.
func extend(events *dissect.Events, more dissect.Events) {
	chain(&events.Finding, more.Finding)
	chain(&events.Scope, more.Scope)
	chain(&events.Connection, more.Connection)
	chain(&events.Frame, more.Frame)
	chain(&events.Overflow, more.Overflow)
	chain(&events.Wire, more.Wire)
	chain(&events.ProblemBegan, more.ProblemBegan)
	chain(&events.ProblemEnded, more.ProblemEnded)
	chain(&events.Acceptor, more.Acceptor)
	chain(&events.Work, more.Work)
	chain(&events.ConnectAnswered, more.ConnectAnswered)
	chain(&events.CallAnswered, more.CallAnswered)
	chain(&events.Relayed, more.Relayed)
	switch first, second := events.Secrets, more.Secrets; {
	case first == nil:
		events.Secrets = second
	case second != nil:
		events.Secrets = func(connection uint64, keylog []byte) {
			first(connection, keylog)
			second(connection, keylog)
		}
	}
}

func chain[T any](handler *func(T), second func(T)) {
	switch first := *handler; {
	case first == nil:
		*handler = second
	case second != nil:
		*handler = func(event T) {
			first(event)
			second(event)
		}
	}
}

func notify[T any](handler func(T), event T) {
	if handler != nil {
		handler(event)
	}
}
