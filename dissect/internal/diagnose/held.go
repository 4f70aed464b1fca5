package diagnose

import (
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

// maxIdentityRefusals bounds the refusals that wait to be judged. Further ones are not judged.
const maxIdentityRefusals = 4096

// identityRefusal is an accept that was refused as held. It waits in case the earlier socket's end is still to be told.
type identityRefusal struct {
	socket *Socket
	at     reassembly.Position
	detail *Detail
}

// Held notes that the accept on a scope was refused as held.
func (e *Engine) Held(s *Socket, number uint32, trail Trail, at reassembly.Position) {
	if e.refusals.Len() < maxIdentityRefusals {
		e.refusals.Push(identityRefusal{s, at, &Detail{Scope: number, Near: trail}})
		e.timeline.AtTime(at.Time+settle, clock.Func(e.judgeIdentityRefusals))
	}
}

func (e *Engine) judgeIdentityRefusals() {
	for e.refusals.Len() > 0 && (e.margin == 0 || e.now() >= e.refusals.All()[0].at.Time+e.margin) {
		r := e.refusals.Pop()
		stale := e.staleAccept(r.socket, r.at.Time)
		if stale == nil {
			continue
		}
		held := &e.heldUnnamed
		if stale.daemon != nil {
			held = &stale.daemon.held
		}
		if !(*held).goesOn() {
			*held = &symptom{detail: r.detail, reading: reading{
				kind: IdentityHeld, daemon: stale.daemon, at: r.at, since: stale.Ended.Time, socket: r.socket, peer: stale.socket,
			}}
		}
		s := *held
		e.countEvent(s, r.at.Time, r.at.Time)
		e.addVictimScope(s, VictimScope{Socket: r.socket.ID, Number: r.detail.Scope, At: r.at})
		s.latest, s.facts = r.at.Time, Facts{Earlier: stale.Ended, DaemonAt: r.socket.Conn.Client}
		e.review(s)
	}
}

// staleAccept returns the accept scope that had ended by a time and belonged to a socket's daemon, unless that daemon
// may still have been accepting. The refusal names nobody, so it goes by the credential, or else by the address or by
// the connects that the provider leaves waiting.
func (e *Engine) staleAccept(s *Socket, time int64) *acceptor {
	over := func(a *acceptor) bool {
		if a == nil || a.Ended.Time >= time || !e.sameClock(s, a.socket) {
			return false
		}
		if a.daemon == nil {
			return true
		}
		open := a.daemon.acceptors.First()
		return a.daemon.last == a && (open == nil || open.opened.Time > time)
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
		if time-a.Ended.Time < historyWindow && over(a) && (sameHost || a.stillRouted(time)) {
			return a
		}
	}
	return nil
}

// stillRouted reports whether the provider acts as if an ended accept scope were open: it has not refused a connect to
// it that came well before a time.
func (a *acceptor) stillRouted(time int64) bool {
	if a.daemon == nil {
		return false
	}
	for connect := range a.daemon.pending.Newest(maxScan) {
		if asked := connect.Asked.Time; asked > a.Ended.Time && time-asked > announceTime {
			return true
		}
	}
	return false
}
