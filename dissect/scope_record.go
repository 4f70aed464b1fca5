package dissect

import (
	"net/netip"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

// reporting is what a connection keeps until it can be reported.
type reporting struct {
	lateFrames  []*lateFrames
	awaitsLegs  bool            // its scopes have been reported, and another leg is still open
	limitsNoted map[string]bool // by their words
	// host is the client's address in words, as of hostOf.
	host   string
	hostOf netip.Addr
	server *addressText
	caller string
	others *otherHosts // nil until it may have any
}

// otherHosts are a client's other addresses, as of so many of its connection's.
type otherHosts struct {
	hosts []netip.Addr
	of    int
}

// recording is what a Dissector keeps from one record to the next.
type recording struct {
	lentScope                Scope
	lentConnection           Connection
	lastServer, lastListener *addressText
}

// roomFor returns the record to fill in for an event: the one to lend, if the receiver only borrows it.
func roomFor[T any](d *Dissector, lent *T) *T {
	if d.events.Borrows {
		return lent
	}
	return new(T)
}

// scopeObserver is a connection as the Observer of its scopes.
type scopeObserver struct{ *conn }

func (c scopeObserver) ScopeEnded(_ *endpoint.Exchange, v *endpoint.Violation) {
	// Without the provider's FIN, nothing shows whether its last frames are among a capture's lost packets.
	if k := &c.scopes; v != nil && (k.Drained[codec.Server] || !c.d.timeline.Lossy(&k.Socket, k.End.At.Time)) {
		c.reportAtEnd(v)
	}
}

func (c scopeObserver) ScopeSettled(x *endpoint.Exchange) {
	switch {
	case c.d.events.Scope == nil:
		c.d.forget(x)
	case c.d.checking == c.conn:
		c.d.postponed = append(c.d.postponed, x)
	default:
		c.reportScope(x)
	}
}

func (c *conn) reportScope(x *endpoint.Exchange) {
	c.d.events.Scope(c.scopeRecord(roomFor(c.d, &c.d.lentScope), x, c.d.events.ListsScope))
	c.d.forget(x)
}

func (c *conn) reportPostponed() {
	d := c.d
	for _, x := range d.postponed {
		c.reportScope(x)
	}
	d.postponed = slices.Delete(d.postponed, 0, len(d.postponed))
}

func (c scopeObserver) SocketSettled() {
	c.awaitsLegs = c.stream.AnyLegOpen()
	if !c.awaitsLegs {
		c.report()
	}
}

func (c *conn) report() {
	delete(c.d.unreported, c.stream.TCP.ID)
	c.stream.Release()
	switch events := &c.d.events; {
	case events.Connection == nil:
	case events.ListsConnection == nil || events.ListsConnection(c.stream.TCP.ID):
		events.Connection(c.record(roomFor(c.d, &c.d.lentConnection)))
	default:
		events.Connection(c.briefRecord(roomFor(c.d, &c.d.lentConnection)))
	}
}

func (c scopeObserver) CallDropped(t *endpoint.Tunnel, call *endpoint.Call) {
	if c.d.events.Overflow != nil {
		c.overflow(t.Exchange, &Overflow{Call: new(c.callRecord(call))})
	}
}

func (c scopeObserver) AcceptedDropped(x *endpoint.Accepted) {
	if c.d.events.Overflow != nil {
		c.overflow(x.Exchange, &Overflow{Accepted: c.acceptedRecord(x)})
	}
	delete(c.d.settled, x.End)
}

func (c *conn) overflow(x *endpoint.Exchange, o *Overflow) {
	o.Connection, o.Scope, o.Daemon = c.stream.TCP.ID, x.Summary().Number, x.Daemon()
	c.d.events.Overflow(o)
}

func (c scopeObserver) LimitReached(limit endpoint.Limit, at reassembly.Position) {
	if limit == endpoint.ListShortened {
		c.d.noteShortened(at)
		return
	}
	if c.limitsNoted == nil {
		c.limitsNoted = map[string]bool{}
	}
	if text := words.ScopeLimit(limit, c.d.memory.Full()); !c.limitsNoted[text] {
		c.limitsNoted[text] = true
		c.notePartial(LimitReached, at, text)
	}
}

var outcomes = [...]Outcome{
	scope.Open: Open, scope.Closed: Closed, scope.Cut: Cut, scope.Unknown: Unknown,
	scope.Refused: Refused, scope.Unserved: Unserved, scope.Declined: Declined,
}

func channelsOf(s *scope.Summary) Channels {
	return Channels{ByClient: s.Opened[codec.Client], ByServer: s.Opened[codec.Server], Unfinished: s.Unfinished}
}

func tagOf(tag scope.Tag) *uint8 {
	if !tag.Known {
		return nil
	}
	return new(tag.Byte)
}

// otherHosts returns the addresses under which the client was captured, other than the one that it is known by.
func (c *conn) otherHosts() []netip.Addr {
	leg, side := c.stream.OuterLeg(c.stream.Recogniser.Side(codec.Client))
	addresses := 1 + len(leg.Aliases) + len(c.stream.Path)
	if addresses == 1 && leg.TCP.Endpoints[side].Addr() == c.scopes.Client {
		return nil
	}
	if c.others == nil || c.others.of != addresses {
		c.others = &otherHosts{of: addresses}
		for _, endpoints := range leg.Addresses() {
			if host := endpoints[side].Addr(); host != c.scopes.Client && !slices.Contains(c.others.hosts, host) {
				c.others.hosts = append(c.others.hosts, host)
			}
		}
	}
	return c.others.hosts
}

// daemonOf also names a connect that is older than the capture, once another connect has named its acceptor.
func (d *Dissector) daemonOf(x *endpoint.Exchange) string {
	if x.Connect != nil && x.Daemon() == "" {
		if peer := d.peer(x.Connect.End); peer != nil {
			return peer.Daemon().Text
		}
	}
	return x.Daemon()
}

// scopeRecord describes a scope as it stands, in r. A connect is described in full unless listed is set and declines it.
func (c *conn) scopeRecord(r *Scope, x *endpoint.Exchange, listed func(*Scope) bool) *Scope {
	s := x.Summary()
	*r = Scope{
		Connection: c.stream.TCP.ID, Scope: s.Number, Endpoint: x.Endpoint(), Tag: tagOf(s.Tag), Inferred: s.Origin != scope.Requested,
		Address: c.clientName(), OtherAddresses: c.otherHosts(), Daemon: c.d.daemonOf(x), Outcome: outcomes[x.Outcome()], Span: c.d.span(s.First, s.Last), Order: s.Serial,
		FromClient: Traffic(s.Traffic[codec.Client]), FromServer: Traffic(s.Traffic[codec.Server]), Channels: channelsOf(s),
		Subject: x.Subject, Violations: x.Violations,
	}
	r.Result, r.Reason = describeStanding(x.Standing())
	if x.Refusal != nil {
		describeRefusal(r, x.Refusal)
	}
	until := c.timeScope(r, x)
	switch {
	case x.Connect != nil:
		report := c.d.auditOf(x.Connect.End)
		c.countConnect(r, x.Connect, &report)
		if listed == nil || listed(r) {
			c.describeConnect(r, x.Connect, &report, until)
		}
	case x.Halves() != nil:
		r.Accepted, r.AcceptedOmitted = []*Accepted{}, x.Halves().Omitted
		for _, accepted := range x.Halves().Connections() {
			r.Accepted = append(r.Accepted, c.acceptedRecord(accepted))
		}
	}
	if r.Endpoint == "" && s.Tag.Known {
		r.Endpoint = words.Endpoint(c.scopes.Protocol(), c.scopes.Layout, s.Tag.Byte)
	}
	return r
}

func describeRefusal(r *Scope, e *endpoint.Refusal) {
	r.Error, r.ErrorText, r.ErrorBytes, r.ErrorDigest = e.JSON, e.Text, new(e.Bytes), e.Digest
	if e.JSON == nil {
		r.Error = codec.ErrorOfKind(e.Kind)
	}
}

func (c *conn) describeConnect(r *Scope, k *endpoint.Connect, report *relay.Report, until int64) {
	r.Calls, r.CallsOmitted = c.callRecords(&k.Tunnel), k.CallsOmitted
	r.Ending = c.d.wordEnding(report.Ending, k.Exchange.Summary().First)
	c.timeTunnel(r, &k.Tunnel, until)
}

// countConnect fills in what a summary needs of a connect.
func (c *conn) countConnect(r *Scope, k *endpoint.Connect, report *relay.Report) {
	s := k.Exchange.Summary()
	r.Calls, r.CallsOmitted = []Call{}, k.CallsOmitted+uint64(len(k.Calls()))
	if scope.Seen(k.ConnectedAt) && s.Origin == scope.Requested {
		r.TimeToConnect = new(elapsed(s.First.Time, k.ConnectedAt.Time))
	}
	r.EndedBy = ender(report.Ending)
	if report.Pairing == relay.Certain && report.Peer.Caller != "" {
		c.caller = report.Peer.Caller
	}
	r.Caller = c.caller
	if report.Pairing != relay.Unpaired && k.Opened() {
		r.Relay = &Relay{
			Connection: report.Peer.Socket, Scope: report.Peer.Scope, ConnectionID: report.Peer.ID, JoinedLate: !report.Peer.Announced,
			Pairing: Ambiguous, ToAcceptor: legRecord(k, report, codec.Client), ToConnector: legRecord(k, report, codec.Server),
		}
		if report.Pairing == relay.Certain {
			r.Relay.Pairing, r.Relay.LateChannels = Certain, k.LateChannels
		}
		if peer := c.d.peer(k.End); peer != nil && c.d.onTwoClocks(k.End, peer) {
			r.Relay.ToAcceptor.Delay, r.Relay.ToConnector.Delay = nil, nil
		}
	}
}

func legRecord(k *endpoint.Connect, report *relay.Report, sender codec.Role) Leg {
	// Each direction of a tunnel that is older than the capture is paired by itself, and one may never be.
	if report.Pairing == relay.Certain && !report.Peer.Announced && k.LateChannels[sender] == 0 {
		return Leg{Unverified: k.Traffic[sender].Frames}
	}
	c := &report.Legs[sender]
	return Leg{Matched: c.Matched, Mismatched: c.Mismatched, Unverified: c.Unverified, Delay: spreadOf(&c.Delays)}
}

func (c *conn) acceptedRecord(x *endpoint.Accepted) *Accepted {
	r := &Accepted{
		ConnectionID: x.ID, Connector: x.Connector, Outcome: outcomes[x.Outcome],
		Span:          c.d.span(x.AnnouncedAt, x.Last),
		FromConnector: Traffic(x.Traffic[codec.Client]), FromAcceptor: Traffic(x.Traffic[codec.Server]),
		Calls: c.callRecords(&x.Tunnel), CallsOmitted: x.CallsOmitted,
	}
	if x.Address.IsValid() {
		r.Address = x.Address.String()
	}
	c.timeAccepted(r, x)
	if x.End.Side == model.Runner {
		return r
	}
	report := c.d.auditOf(x.End)
	if r.EndedBy = acceptedEnder(report.Ending); report.Pairing == relay.Certain {
		r.PeerConnection, r.PeerScope = report.Peer.Socket, new(report.Peer.Scope)
	}
	return r
}

func (c *conn) callRecords(t *endpoint.Tunnel) []Call {
	calls := t.Calls()
	records := make([]Call, len(calls))
	for i := range calls {
		records[i] = c.callRecord(&calls[i])
	}
	return records
}

func (c *conn) callRecord(k *endpoint.Call) Call {
	r := Call{
		InnerScope: k.Number, Tag: tagOf(k.Tag), Inferred: k.Origin != scope.Requested, Channels: channelsOf(&k.Summary), Finished: k.Finished,
		Start: c.d.time(k.First), LastResponseTag: tagOf(k.LastTag),
		FromConnector: Traffic(k.Traffic[codec.Client]), FromAcceptor: Traffic(k.Traffic[codec.Server]),
	}
	r.Result, r.Reason = describeStanding(k.Standing)
	r.Failed = k.Failed(k.Last.Time - k.First.Time)
	_, r.FirstPacket = c.d.locate(k.First)
	_, r.LastPacket = c.d.locate(k.Last)
	if k.Tag.Known {
		r.Endpoint = codec.Endpoint(codec.DaemonProtocol, c.scopes.Layout, k.Tag.Byte)
	}
	if k.Origin == scope.Requested && k.Responses > 0 {
		r.TimeToFirstResponse = new(elapsed(k.First.Time, k.FirstResponse))
	}
	return r
}
