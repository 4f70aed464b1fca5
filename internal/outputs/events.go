package outputs

import "dvsniff/dissect"

// Join makes events call more's functions after its own.
func Join(events *dissect.Events, more dissect.Events) {
	// What the first receiver would only count, the second may read in full.
	if more.Scope != nil {
		events.ListsScope = nil
	}
	if more.Connection != nil {
		events.ListsConnection = nil
	}
	join(&events.Finding, more.Finding)
	join(&events.Scope, more.Scope)
	join(&events.Connection, more.Connection)
	join(&events.Frame, more.Frame)
	join(&events.Overflow, more.Overflow)
	join(&events.Wire, more.Wire)
	join(&events.ProblemBegan, more.ProblemBegan)
	join(&events.ProblemEnded, more.ProblemEnded)
	join(&events.Acceptor, more.Acceptor)
	join(&events.ConnectAnswered, more.ConnectAnswered)
	join(&events.CallAnswered, more.CallAnswered)
	join(&events.Relayed, more.Relayed)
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

func join[T any](handler *func(T), second func(T)) {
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
