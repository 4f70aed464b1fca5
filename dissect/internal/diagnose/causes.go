package diagnose

import (
	"cmp"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
)

// relation returns a symptom of one of some kinds that explains a victim, or nil.
type relation func(e *Engine, victim *symptom, kinds []Kind) *symptom

// causeOf follows a symptom's row of the table.
func (e *Engine) causeOf(s *symptom, r *row) *symptom {
	for _, c := range r.causedBy {
		if found := c.where(e, s, c.kinds); found != nil {
			return found
		}
	}
	return nil
}

// onItsSockets finds trouble on either socket of the victim's tunnel.
func onItsSockets(e *Engine, victim *symptom, kinds []Kind) *symptom {
	for _, s := range [...]*Socket{victim.socket, victim.peer, victim.socket.beyondProxy(), victim.peer.beyondProxy()} {
		for t := range s.troubles {
			if found := e.troubleBehind(victim, t, kinds); found != nil {
				return found
			}
		}
	}
	return cmp.Or(lossBehind(victim, victim.socket, kinds), lossBehind(victim, victim.peer, kinds))
}

// acrossATunnel finds trouble at a daemon that shares a tunnel with one of the victim's sockets. The provider cannot
// pass on what that daemon does not take, and so stops reading the others.
func acrossATunnel(e *Engine, victim *symptom, kinds []Kind) *symptom {
	for t := range e.troubles.Newest(maxScan) {
		s := t.socket
		if s == victim.socket || s == victim.peer || s.party(t.side) == Provider || !coupled(s, victim.socket) && !coupled(s, victim.peer) {
			continue
		}
		if found := e.troubleBehind(victim, t, kinds); found != nil {
			return found
		}
	}
	return nil
}

// beyondALocalProxy finds trouble at an acceptor whose socket may be the victim's, on the other side of a proxy on the
// provider's host. Where both are older than the capture, nothing else may show them to be one.
func beyondALocalProxy(e *Engine, victim *symptom, kinds []Kind) *symptom {
	sockets := [...]*Socket{victim.peer, victim.socket}
	i := slices.IndexFunc(sockets[:], func(s *Socket) bool {
		return s != nil && s.acceptor != nil && s.acceptor.Shown != model.ByItsAnswer && s.Conn.Client.IsLoopback()
	})
	if i < 0 {
		return nil
	}
	near := sockets[i]
	for t := range e.troubles.Newest(maxScan) {
		s := t.socket
		if s.acceptor == nil || t.side == s.Server || model.SameProvider(s.Conn, near.Conn) || s.acceptor.Name.Differs(near.acceptor.Name) {
			continue
		}
		if found := e.troubleBehind(victim, t, kinds); found != nil {
			return found
		}
	}
	return nil
}

// atTheProvidersEnd finds that the provider had stopped reading the victim's socket first. A daemon that cannot write
// may stop reading.
func atTheProvidersEnd(e *Engine, victim *symptom, kinds []Kind) *symptom {
	for t := range victim.socket.troubles {
		if t.sign == full && t.socket.party(t.side) == Provider && t.current.on() && t.current.since.Time < victim.since {
			return e.troubleBehind(victim, t, kinds)
		}
	}
	return nil
}

// ofItsDaemon finds a problem of the victim's daemon at the victim's time. Where that daemon is not known, any will do.
// Problems that name no culprit at the daemon's end explain nothing.
func ofItsDaemon(e *Engine, victim *symptom, kinds []Kind) *symptom {
	problems := e.all[max(0, len(e.all)-maxScan):]
	if victim.daemon != nil {
		problems = victim.daemon.problems
	}
	for _, p := range problems {
		if p.party == FarSide || p.party == Connector || !slices.Contains(kinds, p.kind) {
			continue
		}
		for i := range p.tallies {
			if s := p.tallies[i].current(); s.counts() && e.coincides(s, victim) {
				return s
			}
		}
	}
	return nil
}

// coincides reports whether a symptom was there in time to cause another. A wait for the far side has no other
// explanation, so it also takes one that showed later, or had just ended.
func (e *Engine) coincides(s, victim *symptom) bool {
	if victim.party == FarSide {
		return s.until == 0 || s.until > victim.since-e.stall
	}
	return (s.until == 0 || s.until > victim.since) && s.since <= max(victim.since+e.stall, victim.latest)
}

// behindMostOutages finds what ended most of the accept scopes that make a daemon flap.
func behindMostOutages(e *Engine, victim *symptom, kinds []Kind) *symptom {
	var found *symptom
	explained, outages := 0, victim.daemon.outages
	for _, o := range outages[max(0, len(outages)-flaps):] {
		if s := e.behindOutage(o.socket, o.From.Time, kinds); s != nil {
			found = s
			explained++
		}
	}
	if explained <= flaps/2 {
		return nil
	}
	return found
}

// behindItsAbsence finds what ended the daemon's last accept scope, unless it had another when the victim began.
func behindItsAbsence(e *Engine, victim *symptom, kinds []Kind) *symptom {
	d := victim.daemon
	if d == nil {
		return nil
	}
	if open := d.acceptors.First(); d.last == nil || d.last.Ended.Time > max(victim.since, victim.latest) || open != nil && open.opened.Time < victim.since {
		return nil
	}
	return e.behindOutage(d.last.socket, d.last.Ended.Time, kinds)
}

// behindOutage returns the failed dials that followed the end of an accept scope, or else what ended its socket.
func (e *Engine) behindOutage(s *Socket, ended int64, kinds []Kind) *symptom {
	for _, found := range [...]*symptom{e.listeners[s.Listener()].failedSince(ended), s.cutBy(), s.endedBy} {
		if found.counts() && slices.Contains(kinds, found.kind) {
			return found
		}
	}
	return nil
}

// atItsSocketsEnd finds what ended the victim's socket, or the failed dials that followed.
func atItsSocketsEnd(e *Engine, victim *symptom, kinds []Kind) *symptom {
	if end := victim.socket.Conn.End; end.Deliberate() {
		return e.behindOutage(victim.socket, end.At.Time, kinds)
	}
	return nil
}

// ofItsSocket finds the series of cuts that ended the victim's socket.
func ofItsSocket(_ *Engine, victim *symptom, kinds []Kind) *symptom {
	if found := victim.socket.cutBy(); found.counts() && slices.Contains(kinds, found.kind) {
		return found
	}
	return nil
}

// whileUnanswered restricts a relation to failing work that mostly had no answer.
func whileUnanswered(where relation) relation {
	return func(e *Engine, victim *symptom, kinds []Kind) *symptom {
		if result := victim.facts.Standing.Result; result != model.Abandoned && result != model.Cut {
			return nil
		}
		return where(e, victim, kinds)
	}
}

func ifUnanswered(causes []cause) []cause {
	for i := range causes {
		causes[i].where = whileUnanswered(causes[i].where)
	}
	return causes
}

// ifHeld is ofItsDaemon for accepts that were refused as held.
func ifHeld(e *Engine, victim *symptom, kinds []Kind) *symptom {
	if victim.facts.Standing.Reply != codec.Held {
		return nil
	}
	return ofItsDaemon(e, victim, kinds)
}
