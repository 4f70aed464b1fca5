package dissect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"dvsniff/codec"
)

// handling says how much is expected of a relayed frame.
type handling uint8

const (
	tracked   handling = iota
	optional           // the provider need not forward it
	untracked          // nor has it a place in the tunnel's scopes
)

// tunnel is one socket's view of the connection inside a connect scope. The connector is its client and the acceptor
// its server, and the same tracker runs in it as on a socket.
type tunnel struct {
	outer   *detail
	trail   *trail
	tracker tracker
	end     *tunnelEnd
	// entering is the inner role whose frames enter the provider on this socket. The other's leave it here.
	entering  codec.Role
	outerLost losses
	traffic   [2]Traffic

	calls   fifo[call]
	omitted uint64
}

// call is what is kept of an inner scope for the list.
type call struct {
	order, firstPacket, lastPacket         uint64
	waited                                 int64
	traffic                                [2]Traffic
	channels                               Channels
	number                                 uint32
	tag                                    byte
	tagged, requested, responded, finished bool
}

func newTunnel(outer *detail, steps *trail, entering codec.Role, outerLost losses, end *tunnelEnd) *tunnel {
	t := &tunnel{outer: outer, trail: steps, entering: entering, outerLost: outerLost, end: end}
	t.tracker.conn, t.tracker.owner = outer.conn, t
	return t
}

// lose records that inner frames from one party may have gone by unseen.
func (t *tunnel) lose(sender codec.Role) {
	t.tracker.lost[sender]++
	t.end.logLoss(sender)
}

func (t *tunnel) loseAll() {
	t.lose(codec.Client)
	t.lose(codec.Server)
}

// inheritLosses passes on the socket's losses. Doing so on use keeps a gap from costing time for every open tunnel.
func (t *tunnel) inheritLosses() {
	lost := t.outer.conn.tracker.lost
	if lost[codec.Client] != t.outerLost[codec.Client] {
		t.lose(t.entering)
	}
	if lost[codec.Server] != t.outerLost[codec.Server] {
		t.lose(t.entering.Peer())
	}
	t.outerLost = lost
}

func (t *tunnel) hangUp() {
	t.inheritLosses()
	t.end.sealEntry()
}

// carry takes the inner frame that an outer one relays, and reports whether it is well formed. The excuse says why
// the outer scope may not be a tunnel after all.
func (t *tunnel) carry(outer *frame, relayed []byte, sender codec.Role, excuse string, how handling) bool {
	c := t.outer.conn
	t.inheritLosses()
	size := outer.size - codec.HeaderSize - int64(len(outer.Payload)-len(relayed))
	t.traffic[sender].Frames++
	t.traffic[sender].Bytes += uint64(size)
	if t.end.isLogging() {
		t.end.logFrame(sender, relayed, size, c.current.message, how != tracked || outer.doubtful)
	}

	f, step := &c.d.inner, &c.current.step
	err := f.DecodeInner(relayed, sender)
	step.meaning, step.inner, step.innerScope = relayedFrame, f.Type, f.Scope
	if err != nil {
		t.malformed(f.Type, err, size, sender, excuse)
		return false
	}
	if f.Type == codec.Credit {
		if !outer.doubtful {
			c.seeLaterSign(signCredit, outer.at)
		}
		return false
	}
	if how == untracked {
		return true
	}

	f.at, f.size, f.sender, f.doubtful = outer.at, size, sender, outer.doubtful
	var s *scope
	switch {
	case f.Type == codec.Request:
		if len(f.Payload) > 0 {
			step.tag, step.tagged = f.Payload[0], true
		}
		t.tracker.request(f)
	case sender == codec.Client:
		s = t.tracker.clientFrame(f)
	default:
		if s = t.tracker.serverFrame(f); s != nil {
			t.tracker.accept(s, f)
		}
	}
	if s != nil {
		step.tag, step.tagged = s.tag, s.tagged
	}
	return true
}

func (t *tunnel) malformed(kind codec.Type, err error, size int64, sender codec.Role, excuse string) {
	b := &breach{rule: InnerFrameMalformed, sender: sender, excuse: excuse}
	switch {
	case errors.Is(err, codec.ErrShort):
		t.outer.conn.current.step.meaning = relayedJunk
		b.text = fmt.Sprintf("%d bytes, too few for a frame", size)
	case errors.Is(err, codec.ErrInnerAuth):
		b.rule, b.text = InnerAuth, "an auth frame, which may not pass through a tunnel"
	case kind > codec.Credit:
		b.text = fmt.Sprintf("a frame of type %d, which does not exist", kind)
	default:
		b.text = fmt.Sprintf("a %s, which only the %s may send", words(kind), innerParty(sender.Peer()))
	}
	t.report(b, fmt.Sprintf("the tunnel on scope %d carried from the %s %s", t.outer.number, innerParty(sender), b.text), nil)
}

func innerParty(role codec.Role) Party {
	if role == codec.Client {
		return Connector
	}
	return Acceptor
}

func (t *tunnel) breach(b *breach) {
	t.report(b, fmt.Sprintf("in the tunnel on scope %d, inner scope %d %s", t.outer.number, b.number, b.text), new(b.number))
}

// report judges a frame once: where it enters the provider, or else where it leaves if that is all the capture has.
func (t *tunnel) report(b *breach, text string, innerScope *uint32) {
	leaving := b.sender != t.entering
	if leaving && t.end != nil && t.end.relay != nil {
		return
	}
	c := t.outer.conn
	f := c.frameFinding(b, t.outer, t.trail, text)
	f.Blame, f.InnerScope = innerParty(b.sender), innerScope
	if !t.end.takeFinding(f, leaving) {
		t.outer.emit(f)
	}
}

func (t *tunnel) scopeOpened(*scope) {}

func (t *tunnel) scopeEnded(s *scope, outcome Outcome) {
	t.calls.push(call{
		order: s.order, firstPacket: s.first.Packet, lastPacket: s.last.Packet, waited: s.firstResponse - s.first.Time,
		traffic: s.traffic, channels: s.channels(), number: s.number, tag: s.tag,
		tagged: s.tagged, requested: s.requested, responded: s.responded, finished: outcome == Closed,
	})
	if d := t.outer.conn.d; t.calls.len() > d.options.MaxCalls {
		t.omitted++
		if oldest := t.calls.pop(); d.events.Overflow != nil {
			t.outer.overflow(&Overflow{Call: new(t.record(&oldest))})
		}
	}
}

// close returns the latest calls, which include those in flight, and the number of earlier ones.
func (t *tunnel) close() ([]Call, uint64) {
	t.inheritLosses()
	t.tracker.close(Cut)
	kept := t.calls.all()
	slices.SortFunc(kept, func(a, b call) int { return cmp.Compare(a.order, b.order) })
	calls := make([]Call, len(kept))
	for i := range kept {
		calls[i] = t.record(&kept[i])
	}
	return calls, t.omitted
}

func (t *tunnel) record(k *call) Call {
	r := Call{
		InnerScope: k.number, Inferred: !k.requested, FirstPacket: k.firstPacket, LastPacket: k.lastPacket,
		FromConnector: k.traffic[codec.Client], FromAcceptor: k.traffic[codec.Server], Channels: k.channels, Finished: k.finished,
	}
	if k.tagged {
		r.Tag, r.Endpoint = new(k.tag), codec.Endpoint(codec.DaemonProtocol, t.outer.conn.layout, k.tag)
	}
	if k.requested && k.responded {
		r.TimeToFirstResponse = new(elapsed(0, k.waited))
	}
	return r
}
