package diagnose

import (
	"slices"

	"dvsniff/reassembly"
)

// heldRefusal is an accept that was refused as held. It waits in case the earlier socket's end is still to be told.
type heldRefusal struct {
	socket *Socket
	at     reassembly.Position
	detail any
}

// Held notes that an accept was refused as held. The detail is kept for the example.
func (e *Engine) Held(s *Socket, detail any, at reassembly.Position) {
	if len(e.refusals) < maxDecisions {
		e.refusals = append(e.refusals, heldRefusal{s, at, detail})
	}
}

func (e *Engine) reviewHeld(margin int64) {
	for len(e.refusals) > 0 && (margin == 0 || e.now-e.refusals[0].at.Time >= margin) {
		r := e.refusals[0]
		e.refusals[0], e.refusals = heldRefusal{}, e.refusals[1:]
		ghost := e.ghostOf(r.socket, r.at.Time)
		if ghost == nil {
			continue
		}
		d := ghost.daemon
		if d == nil {
			d = &e.nameless
		}
		if d.held == nil || d.held.ended != 0 {
			d.held = &instance{
				verdict: verdict{kind: IdentityHeld, party: Provider, daemon: ghost.daemon},
				at:      r.at, since: ghost.ended.Time, socket: r.socket, peer: ghost.socket, detail: r.detail,
			}
		}
		e.repeat(d.held, d.held.weight+1, r.at.Time, Facts{Earlier: ghost.ended})
	}
}

// ghostOf returns the accept scope that had ended by a time and belonged to a socket's daemon, unless that daemon may
// still have been accepting. The refusal names nobody, so it goes by the credential, or else by the address or
// by the connects that the provider leaves waiting.
func (e *Engine) ghostOf(s *Socket, time int64) *Acceptor {
	over := func(a *Acceptor) bool {
		if a == nil || a.ended.Time >= time || !e.sameClock(s, a.socket) {
			return false
		}
		return a.daemon == nil || a.daemon.last == a && !slices.ContainsFunc(a.daemon.acceptors, func(open *Acceptor) bool { return open.opened.Time <= time })
	}
	if d := e.credentials[s.Credential]; d != nil {
		if over(d.last) {
			return d.last
		}
		return nil
	}
	host := s.Endpoints[s.client()].Addr()
	for a := range e.departed.Newest(maxScan) {
		sameHost := a.socket.Endpoints[a.socket.client()].Addr() == host
		if (sameHost || a.haunts(time)) && time-a.ended.Time < memory && over(a) {
			return a
		}
	}
	return nil
}

// haunts reports whether the provider acts as if an ended accept scope were open: it has not refused a connect to it
// that came well before a time.
func (a *Acceptor) haunts(time int64) bool {
	if a.daemon == nil {
		return false
	}
	for connect := range a.daemon.pending.Newest(maxScan) {
		if asked := connect.Asked.Time; asked > a.ended.Time && time-asked > announceTime {
			return true
		}
	}
	return false
}
