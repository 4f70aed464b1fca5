package simulate

import "time"

// startHealthChecks has the first two acceptors call each other at once, so that the two tunnels carry the same frames
// between the same two sockets, in opposite directions.
func (w *world) startHealthChecks() {
	if w.HealthChecks == 0 {
		return
	}
	a, b := w.acceptors[0], w.acceptors[1]
	if w.chance(0.7) {
		a.account, b.account = "farms", "farms" // The mode then does not tell the tunnels apart either.
	}
	fromA, fromB := a.alsoConnect(), b.alsoConnect()
	check := plan{calls: w.Calls, content: Identical, ending: connectorHangsUp, healthCheck: true}
	for i := range time.Duration(w.HealthChecks) {
		at := warmUp + w.Duration*i/time.Duration(w.HealthChecks)
		w.after(at, func() { fromA.connect(b.identity, check) })
		w.after(at+w.between(0, 200*time.Microsecond), func() { fromB.connect(a.identity, check) })
	}
}

// alsoConnect returns a connector that shares the acceptor's socket.
func (a *acceptor) alsoConnect() *connector {
	c := &connector{a.daemon}
	a.onMessage = func(m *message) {
		if m.tunnel != nil && m.tunnel.Socket.daemon == a.daemon {
			c.receive(m)
		} else {
			a.receive(m)
		}
	}
	return c
}
