package diagnose

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxAcceptorScan bounds a search among one daemon's accept scopes. It has one for each provider.
const maxAcceptorScan = 16

var acceptorCost = 2 * budget.SizeOf[acceptor]() // with its entry in a map

type acceptorState uint8

const (
	accepting acceptorState = iota
	ended
	lostFromSight // it is not known how or when it ended
)

// acceptor is what the detectors keep for a model.AcceptScope.
type acceptor struct {
	*model.AcceptScope
	socket *Socket
	state  acceptorState
	opened reassembly.Position // the first packet that shows it to be open
	daemon *daemon
	// candidates are the names that have fitted every announcement so far, while the model has none.
	candidates []*daemon
	endedBy    Party

	hungUp        int64            // when it last hung up any tunnel
	hangUps       []int64          // when it hung up the tunnels without a pair that no finish has accounted for, oldest first
	owedFinish    *symptom         // the latest wait for a finish that one of its hang-ups surely made due
	givenUnpaired int64            // when it was last given a frame on a late channel that had none
	connects      linked.List[end] // open, and known to lead here
	decisions     []decision       // that no connect has had an answer for, oldest first
	// link is among its daemon's or the unnamed ones, and later among the departed.
	link linked.Link[acceptor]
}

// Change tells that a daemon began or ceased to accept.
type Change struct {
	Daemon  string
	Up      bool
	Socket  *Socket
	Scope   uint32
	At      reassembly.Position
	Away    time.Duration
	EndedBy Party
}

// acceptor returns that of an accept scope which a packet has shown to be open.
func (e *Engine) acceptor(m *model.AcceptScope, at reassembly.Position) *acceptor {
	a := e.acceptScopes[m]
	if a == nil {
		a = &acceptor{AcceptScope: m, socket: e.host.Socket(m.Conn), opened: at}
		e.acceptScopes[m], a.socket.acceptor = a, a
		e.unnamed.Push(&a.link, a)
		e.unnamedDown = max(0, e.unnamedDown-1)
		e.memory.Add(acceptorCost)
	}
	return a
}

// AcceptScopeNamed records that a daemon accepts.
func (e *Engine) AcceptScopeNamed(m *model.AcceptScope) {
	a, d := e.acceptor(m, m.Opened), e.daemon(m.Name.Text)
	returns := d.returns
	e.name(a, d)
	change := Change{Daemon: d.name, Up: true, Socket: a.socket, Scope: m.Scope, At: a.opened}
	if d.returns > returns {
		change.Away = d.outages[len(d.outages)-1].length()
	}
	e.host.Changed(change)
}

// AcceptScopeEnded records that it has ceased to, or is out of sight.
func (e *Engine) AcceptScopeEnded(m *model.AcceptScope) {
	a := e.acceptScopes[m]
	if a == nil {
		return
	}
	delete(e.acceptScopes, m)
	e.memory.Add(-acceptorCost)
	e.setDecisions(a, nil)
	switch end := m.Conn.End; {
	case a.state != accepting:
	case scope.Seen(m.Ended):
		e.learnName(a)
		a.state, a.endedBy = ended, Provider
		if scope.Seen(m.Stopped) && !m.Conn.ClosedBefore(codec.Server, m.Stopped) || end != nil && (end.By == codec.Client || !end.Deliberate()) {
			a.endedBy = Acceptor
		}
		e.stopped(a)
	case end == nil || end.Cause != reassembly.CaptureEnded:
		e.loseSight(a)
	}
}

// manner returns how the socket ended, if that is what ended the accept scope.
func (a *acceptor) manner() Manner {
	if end := a.Conn.End; end == nil || end.At != a.Ended {
		return Manner{}
	}
	return a.socket.manner
}

func (e *Engine) stopped(a *acceptor) {
	a.link.Leave()
	for connect := range a.connects.Oldest {
		e.awaitFinish(connect)
	}
	if a.socket.Credential == 0 {
		e.departed.Push(&a.link, a)
		if e.departed.Len() > maxScan {
			e.departed.First().link.Leave()
		}
	}
	if d := a.daemon; d != nil {
		e.wentDown(d, a)
		e.host.Changed(Change{Daemon: d.name, Socket: a.socket, Scope: a.Scope, At: a.Ended, EndedBy: a.endedBy})
	} else {
		e.unnamedDown++
	}
}

func (e *Engine) loseSight(a *acceptor) {
	a.state = lostFromSight
	a.link.Leave()
	for connect := range a.connects.Oldest {
		connect.link.Leave()
	}
	if a.daemon != nil {
		e.rest(a.daemon)
	}
}
