package dissect

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

// auditObserver makes findings of the relay audit's results.
type auditObserver struct{ *Dissector }

var mismatches = [...]Mismatch{
	compare.Altered: Altered, compare.Repeated: Repeated, compare.Reordered: Reordered,
	compare.Crossed: Crossed, compare.Skipped: Skipped, compare.Invented: Invented,
}

func (d auditObserver) Difference(m *relay.Difference) {
	at, steps, related := d.retell(m)
	f := d.relayFinding(RelayMismatch, m.Connector, at, wordDifference(m), related...)
	f.Mismatch, f.PeerConnection, f.Context = mismatches[m.Kind], m.Acceptor.Conn.ID, steps
	if m.Source != nil {
		f.Source = tunnelEnd(m.Source)
		if m.Source.Side == model.Connector && m.Among > 1 { // Only the connect that lost the frame is certain.
			f.Connection, f.Scope = m.Source.Socket, new(m.Source.Scope)
		}
	}
	switch {
	case m.EntryUnsure: // A lost frame is the likeliest of the reasons.
		f.downgrade(downgradeEntryUnsure)
	case m.Verdict == relay.Unproven:
		f.downgrade(downgradeUnproven)
	case m.Verdict == relay.TwoRuns:
		f.downgrade(downgradeTwoRuns)
	}
	f.Partial = f.Severity != Violation
	d.emitOn(endpoint.TunnelOf(m.Connector).Exchange, f)
}

func tunnelEnd(e *relay.Peer) *TunnelEnd {
	r := &TunnelEnd{Connection: e.Socket, Scope: e.Scope}
	if e.Side == model.Acceptor && e.Announced {
		r.ConnectionID = new(e.ID)
	}
	return r
}

func (d *Dissector) relayFinding(rule RuleID, connect *model.TunnelEnd, at reassembly.Position, message string, related ...mark) *Finding {
	f := d.finding(rule, at, message, related...)
	f.Connection, f.Scope, f.Daemon, f.Blame = connect.Conn.ID, new(connect.Scope), connect.Daemon().Text, Server
	return f
}

// retell returns the offending packet, and the steps from the tunnel's start to the frame's way through the provider.
func (d *Dissector) retell(m *relay.Difference) (at reassembly.Position, steps []Step, related []mark) {
	for _, e := range [...]*model.TunnelEnd{m.Connector, m.Acceptor} {
		t := endpoint.TunnelOf(e)
		if first, ok := t.Trail.First(); ok && e.Announced() {
			steps = append(steps, d.step(t.Socket, t.Trail.Client, &first))
		}
	}
	entry, exit := m.Connector.Conn.ID, m.Acceptor.Conn.ID
	if m.Sender == codec.Server {
		entry, exit = exit, entry
	}
	if m.Source != nil {
		entry = m.Source.Socket
	}
	add := func(f *model.Frame, where reassembly.Position, on uint64, from, to Party, which string) *Step {
		s := Step{Connection: on, Time: d.time(where), From: from, To: to, What: wordRelayed(f) + which}
		s.Input, s.Packet = d.locate(where)
		steps = append(steps, s)
		return &steps[len(steps)-1]
	}
	from, to := innerParty(m.Sender), innerParty(m.Sender.Peer())
	if m.Entered != nil {
		at = m.Entered.At
		add(m.Entered, at, entry, from, Provider, "").Offending = m.Left == nil
	}
	if m.Kind == compare.Repeated {
		add(m.Left, m.FirstLeft, exit, Provider, to, "")
		related = append(related, mark{m.FirstLeft, sayFirstLeft})
	}
	if m.Overtaker != nil {
		add(m.Overtaker, m.Overtaker.At, exit, Provider, to, sayLaterFrame)
		related = append(related, mark{m.Overtaker.At, sayLaterLeft})
	}
	if m.Left != nil {
		related = append(related, mark{at, wordEntered(entry)})
		at = m.Left.At
		add(m.Left, at, exit, Provider, to, "").Offending = true
	}
	return at, steps, related
}

func (d auditObserver) Irregularity(i *relay.Irregularity) {
	words, t := &irregularityWords[i.Kind], endpoint.TunnelOf(i.Connect)
	f := d.relayFinding(words.rule, i.Connect, i.At, words.sentence(i, d.wordPacket(i.Against, i.At)), mark{i.Against, words.against})
	if i.Unconfirmed {
		f.Message += sayUnconfirmed
	}
	f.PeerConnection, f.Context = i.Accept.Conn.ID, d.steps(t.Socket, t.Trail.Context())
	if peer := d.peer(i.Connect); peer != nil && peer.Announced() {
		far := endpoint.TunnelOf(peer)
		f.Context = mergeSteps(t.Trail.Context(), far.Trail.Context(), f.Context, d.steps(far.Socket, far.Trail.Context()))
	}
	for n := range f.Context {
		if s := &f.Context[n]; s.Connection == f.Connection && s.Input == f.Input && s.Packet == f.Packet && s.From == Provider {
			s.Offending = i.Kind != relay.FinishUnexplained || n == len(f.Context)-1 || f.Context[n+1].Packet != f.Packet
			if s.Offending {
				break
			}
		}
	}
	d.emitOn(t.Exchange, f)
}

// mergeSteps puts the frames of a tunnel's two sockets in order of time.
func mergeSteps(near, far endpoint.Context, nearSteps, farSteps []Step) []Step {
	var merged []Step
	for i, j := 0, 0; i < len(nearSteps) || j < len(farSteps); {
		if j == len(farSteps) || i < len(nearSteps) && near.Steps[i].At.Time <= far.Steps[j].At.Time {
			merged = append(merged, nearSteps[i])
			i++
		} else {
			merged = append(merged, farSteps[j])
			j++
		}
	}
	return merged
}

func (d auditObserver) LimitReached(limit relay.Limit, e *model.TunnelEnd, at reassembly.Position) {
	if limit == relay.FrameLimit {
		endpoint.TunnelOf(e).Socket.LimitReached(endpoint.TooManyRelayed, at)
		return
	}
	f := d.finding(LimitReached, at, words.TooManyUnpaired)
	f.Partial = limit == relay.UnpairedLimit
	d.emit(f)
}
