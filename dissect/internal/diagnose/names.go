package diagnose

import (
	"slices"
	"time"

	"dvsniff/dissect/internal/model"
)

// announceTime is how soon after a connect its announcement must come for it to give away the acceptor's name.
const announceTime = int64(time.Second)

// name puts an open accept scope with a daemon, or with the unnamed ones for nil.
func (e *Engine) name(a *acceptor, d *daemon) {
	if a.state != accepting || a.daemon == d {
		return
	}
	a.link.Leave()
	if a.daemon != nil {
		e.rest(a.daemon)
	}
	if a.daemon = d; d == nil {
		e.unnamed.Push(&a.link, a)
		return
	}
	if credential := a.socket.Credential; credential != 0 {
		if e.credentials[d.credential] == d {
			delete(e.credentials, d.credential)
		}
		d.credential, e.credentials[credential] = credential, d
	}
	e.cameUp(d, a)
}

// learnName takes the name that a pairing has given an accept scope in the model.
func (e *Engine) learnName(a *acceptor) {
	if a.Name.Known() && a.daemon.Name() != a.Name.Text {
		e.name(a, e.daemon(a.Name.Text))
	}
}

// presumeName narrows down whose an accept scope is that was open before the capture began. A hung acceptor carries no
// frames for a pairing, but its announcements follow connects that name it, unless the connectors are out of sight.
func (e *Engine) presumeName(accepted *end) {
	a := accepted.acceptor
	if a.Name.Known() {
		e.learnName(a)
		return
	}
	var buffer [4]*daemon
	fitting, scanned := buffer[:0], 0
	for connect := range e.asking.Newest(maxScan) {
		if accepted.Asked.Time-connect.Asked.Time > announceTime {
			break
		}
		if scanned++; scanned == maxScan {
			return
		}
		if d := connect.asks; (d.acceptors.Len() == 0 || d == a.daemon) && !slices.Contains(fitting, d) &&
			e.sameClock(connect.socket, a.socket) && model.MayBePeers(e.timeline, connect.TunnelEnd, accepted.TunnelEnd) {
			fitting = append(fitting, d)
		}
	}
	if len(fitting) == 0 {
		return
	}
	a.candidates = slices.DeleteFunc(a.candidates, func(d *daemon) bool { return !slices.Contains(fitting, d) })
	if len(a.candidates) == 0 {
		a.candidates = append(a.candidates, fitting...)
	}
	if len(a.candidates) == 1 {
		e.name(a, a.candidates[0])
	} else {
		e.name(a, nil)
	}
}
