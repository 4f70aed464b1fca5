package dissect

import (
	"container/list"
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

// maxHeldFindings bounds the findings that wait for one end's pairing.
const maxHeldFindings = 256

// tunnelEnd is a connect scope or an accepted connection, as the search for its other end and the relay audit see it.
// Its methods accept nil, which stands for an end that cannot be paired.
type tunnelEnd struct {
	matcher  *matcher
	outer    *detail
	connect  *connect // one of these two is set
	accepted *accepted

	mode              uint64     // a digest
	daemon            string     // for a connect, the identity asked for
	connector, server netip.Addr // the connector's and the provider's address
	asked             reassembly.Position
	answer            reassembly.Position // of a connect
	lostAtAsk         losses

	waiting   *list.Element // in matcher.waiting, until it is paired or given up
	settled   bool          // its time for an exact pairing has passed
	contested bool          // an ambiguous pairing may have taken its other end
	relay     *relay

	logs      [2]frameLog // by inner sender
	logging   bool
	entryDone bool // nothing more can enter the provider here
	over      bool
	released  bool
	findings  []*Finding // about frames that left the provider, in case the socket where they entered is not there
}

// entering is the inner role whose frames enter the provider at this end.
func (e *tunnelEnd) entering() codec.Role {
	if e.connect != nil {
		return codec.Client
	}
	return codec.Server
}

func (e *tunnelEnd) isLogging() bool { return e != nil && e.logging }

func (e *tunnelEnd) logFrame(sender codec.Role, relayed []byte, size int64, m *websocket.Message, optional bool) {
	if m.Unsized || optional && sender != e.entering() {
		e.logLoss(sender)
		return
	}
	r := relayedRecord{at: m.At, clock: e.matcher.d.schedule.now, size: size, digest: m.Digest, digested: m.Digested, optional: optional}
	copy(r.header[:], relayed)
	if log := &e.logs[sender]; e.matcher.logged >= e.outer.conn.d.options.MaxRelayFrames && log.len() > lookAhead {
		log.drop(e.matcher)
		log.overflowAt = m.At
		e.logLoss(sender)
	}
	e.push(sender, r)
}

func (e *tunnelEnd) logLoss(sender codec.Role) {
	if !e.isLogging() {
		return
	}
	if all := e.logs[sender].all(); len(all) == 0 || !all[len(all)-1].loss {
		e.push(sender, relayedRecord{loss: true})
	}
}

func (e *tunnelEnd) push(sender codec.Role, r relayedRecord) {
	e.logs[sender].push(r)
	e.matcher.logged++
	if e.relay != nil {
		e.relay.legs[sender].compare(false)
	}
}

func (e *tunnelEnd) stopLogging() {
	if e.logging {
		e.logging = false
		e.matcher.logging--
		e.logs[0].drop(e.matcher)
		e.logs[1].drop(e.matcher)
	}
}

func (e *tunnelEnd) sealEntry() {
	if e != nil {
		e.entryDone = true
	}
}

// takeFinding holds back a finding about a leaving frame while the socket where it entered may yet turn up.
func (e *tunnelEnd) takeFinding(f *Finding, leaving bool) bool {
	switch {
	case e == nil:
	case e.relay != nil:
		f.PeerConnection = e.relay.other(e).outer.conn.tcp.ID
	case leaving && e.waiting != nil && len(e.findings) < maxHeldFindings && e.matcher.expectsPeer(e):
		e.findings = append(e.findings, f)
		return true
	}
	return false
}

func (e *tunnelEnd) flushFindings() {
	for _, f := range e.findings {
		e.outer.emit(f)
	}
	e.findings = nil
}

// answered takes a connect's first answer. A connect that was never announced has no other end.
func (e *tunnelEnd) answered(at reassembly.Position, announced bool) {
	if e == nil || seen(e.answer) {
		return
	}
	e.answer = at
	if !announced {
		e.matcher.unlist(e)
	}
	e.outer.conn.d.schedule.later(func() { e.matcher.settleConnect(e) })
}

// ended is called when the scope or the accepted connection is over on its own socket.
func (e *tunnelEnd) ended() {
	if e == nil {
		return
	}
	e.over = true
	if c := e.outer.conn; c.end != nil && c.end.Drained[c.sideOf(codec.Client)] {
		e.entryDone = true
	}
	if e.connect != nil && !seen(e.answer) {
		// It may have been announced, and then its announcement must not go to another connect.
		e.answered(reassembly.Position{Input: e.asked.Input, Packet: e.asked.Packet, Time: e.asked.Time + int64(e.connect.record.Duration.Duration())}, true)
	}
	if e.relay != nil {
		e.relay.endEnded()
	}
}

// release lets the scope be reported.
func (e *tunnelEnd) release() {
	if !e.released {
		e.released = true
		e.outer.release()
	}
}

// tunnel returns the end's tunnel, or nil before it opens and after it ends.
func (e *tunnelEnd) tunnel() *tunnel {
	if e.connect != nil {
		return e.connect.tunnel
	}
	return e.accepted.tunnel
}
