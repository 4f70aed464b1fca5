package relay

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/quantile"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/reassembly"
)

// Report is what is known of an end.
type Report struct {
	Pairing Pairing
	// Peer is the other end or, if the pairing is Ambiguous, one that fits.
	Peer Peer
	// Legs is by inner sender. It is set for a connect.
	Legs   *[2]Counts
	Ending Ending
	Tried  Tried // for a connect
}

// Counts is the outcome for the frames of one direction.
type Counts struct {
	compare.Counts
	Delays quantile.Sketch
}

// Peer names an end.
type Peer struct {
	Side      model.Side
	Socket    uint64
	Scope, ID uint32
	Announced bool   // ID is known
	Caller    string // the connector's identity, as an announcement gives it
	Connect   *Peer  // of the source of a crossed frame: its connect, if that is certain
}

func nameOf(e *end) Peer {
	return Peer{Side: e.Side, Socket: e.Conn.ID, Scope: e.Scope, ID: e.ID, Announced: e.Announced(), Caller: e.Caller}
}

// describe names an end as the source of a frame, even after it is retired.
func (e *end) describe() Peer {
	if e.retired {
		return e.name
	}
	name := nameOf(e)
	if connect := e.peer(); connect != nil && e.Side == model.Acceptor && connect.TunnelEnd != nil {
		name.Connect = new(nameOf(connect))
	}
	return name
}

// other returns the end that this one is compared with or assigned to, or nil.
func (e *end) other() *end {
	switch {
	case e.pair == nil:
		return e.assigned
	case e.Side == model.Connector:
		return e.pair.accepted
	}
	return e.pair.connect
}

func (e *end) pairing() Pairing {
	switch other := e.other(); {
	case other == nil || e.pair == nil && e.Side == model.Acceptor && other.set.state != assignedSurely:
		return Unpaired
	case e.pair != nil && e.pair.certain, e.pair == nil && (e.Side == model.Acceptor || e.set.state == assignedSurely):
		return Certain
	}
	return Ambiguous
}

// peer returns the other end if the pairing is certain, or nil.
func (e *end) peer() *end {
	if e.pairing() != Certain {
		return nil
	}
	return e.other()
}

// Report says what is known of an end that is not settled. It changes nothing.
func (a *Auditor) Report(m *model.TunnelEnd) Report {
	e := a.end(m)
	r := Report{Pairing: e.pairing()}
	if r.Pairing != Unpaired {
		r.Peer = nameOf(e.other())
	} else if e.retired && e.name.Connect != nil { // It has outlived its connect.
		r.Pairing, r.Peer = Certain, *e.name.Connect
	}
	if e.Side == model.Acceptor {
		r.Ending = e.acceptedEnding()
		return r
	}
	if r.Ending = e.connectEnding(); r.Pairing != Unpaired {
		r.Legs = &[2]Counts{e.counts(codec.Client), e.counts(codec.Server)}
	}
	r.Tried = e.tried(&r)
	return r
}

func (e *end) counts(sender codec.Role) (c Counts) {
	ours := &e.logs[sender]
	switch d := e.direction(sender); {
	case d != nil:
		return Counts{d.Total(), d.delays}
	case e.pair != nil: // The channel that carries these frames was not found.
		c.Unverified = ours.Due()
	default:
		theirs := &e.assigned.logs[sender]
		c.Matched = uint64(min(ours.Intact(), theirs.Intact()))
		c.Unverified = uint64(max(ours.Count(), theirs.Count())) - c.Matched
	}
	return c
}

// Peer implements model.Pairings, like Undelivered.
func (a *Auditor) Peer(m *model.TunnelEnd, sender codec.Role) *model.TunnelEnd {
	e := a.end(m)
	if e == nil || !e.Carries(sender) {
		return nil
	}
	peer := e.peer()
	if peer == nil {
		return nil
	}
	if !peer.Carries(sender) {
		peer = e.pair.acceptedEnds()[sender]
	}
	if !peer.Carries(sender) {
		return nil
	}
	return peer.TunnelEnd
}

// Undelivered goes by the assignment where the end has no pair. The frame may then be that of an identical tunnel.
func (a *Auditor) Undelivered(m *model.TunnelEnd) (entered reassembly.Position, ok bool) {
	e, sender := a.end(m), codec.Role(m.Side)
	var r *compare.Record
	switch {
	case e == nil:
	case e.direction(sender) != nil:
		r = e.direction(sender).Undelivered()
	case e.assigned != nil && e.logs[sender].Unbroken() && e.assigned.logs[sender].Unbroken() && e.hasNoAlternative():
		r = e.logs[sender].At(e.assigned.logs[sender].Count())
	}
	if r == nil {
		return entered, false
	}
	return r.At, true
}

// Overtaken implements model.Pairings.
func (a *Auditor) Overtaken(m *model.TunnelEnd, since int64) bool {
	e, sender := a.end(m), codec.Role(m.Side)
	return e != nil && e.direction(sender) != nil && e.direction(sender).LatestOvertaken >= since
}

// MayLackTail implements model.Pairings.
func (a *Auditor) MayLackTail(m *model.TunnelEnd) bool {
	e := a.end(m)
	return e != nil && (e.direction(codec.Client).outrunsEntry() || e.direction(codec.Server).outrunsEntry())
}

// MayBeMisrouted implements model.Pairings.
func (a *Auditor) MayBeMisrouted(m *model.TunnelEnd) bool {
	switch e := a.end(m); {
	case e == nil:
		return false
	case e.pair != nil && e.pair.basis == byContent:
		return !e.pair.certain && e.misroutedTo(e.pair.accepted)
	default:
		return e.wantsAnnouncement() && (e.pair == nil && e.set.state == unexplained || e.fitsAnotherDaemon())
	}
}

// hasNoAlternative reports whether an assigned end's connect could have no announcement that is free.
func (e *end) hasNoAlternative() bool {
	connect := e
	if e.Side == model.Acceptor {
		connect = e.assigned
	}
	candidates, summary := connect.candidates()
	for _, other := range candidates {
		if other.assigned == nil && other.Answer == model.Connected && connect.fits(other) {
			return false
		}
	}
	return summary.closed
}
