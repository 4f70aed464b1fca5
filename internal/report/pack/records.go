package pack

import (
	"bytes"

	"dvsniff/dissect"
)

// Each method here names every field of its record. The test fails if one is missing.

func (c *coder) scope(s *dissect.Scope) {
	number(c, &s.Connection)
	number(c, &s.Scope)
	text(c, &s.Endpoint)
	c.tag(&s.Tag)
	c.flag(&s.Inferred)
	text(c, &s.Address)
	whole(c, &c.hosts, &s.OtherAddresses, s.OtherAddresses != nil)
	text(c, &s.Caller)
	text(c, &s.Daemon)
	text(c, &s.Subject)
	text(c, &s.Outcome)
	text(c, &s.Result)
	text(c, &s.Reason)
	c.flag(&s.Failed)
	c.refusal(s)
	c.span(&s.Span)
	c.optionalMillis(&s.Idle)
	for i := range list(c, &s.Problems, func(s *slabs) *slab[int] { return &s.problems }) {
		number(c, &s.Problems[i])
	}
	c.optionalMillis(&s.TimeToFirstResponse)
	c.tag(&s.LastResponseTag)
	if points(c, &s.Split, func(s *slabs) *slab[dissect.ConnectSplit] { return &s.connectSplits }) {
		c.connectSplit(s.Split)
	}
	c.optionalMillis(&s.TimeToConnect)
	c.traffic(&s.FromClient)
	c.traffic(&s.FromServer)
	c.channels(&s.Channels)
	number(c, &s.Violations)
	text(c, &s.EndedBy)
	text(c, &s.Ending)
	for i := range list(c, &s.Calls, func(s *slabs) *slab[dissect.Call] { return &s.calls }) {
		c.call(&s.Calls[i])
	}
	number(c, &s.CallsOmitted)
	if points(c, &s.Relay, func(s *slabs) *slab[dissect.Relay] { return &s.relays }) {
		c.relay(s.Relay)
	}
	whole(c, &c.accepted, &s.Accepted, s.Accepted != nil)
	number(c, &s.AcceptedOmitted)
	number(c, &s.Order)
}

func (c *coder) refusal(s *dissect.Scope) {
	// Thousands in a row may have the same error.
	if last := len(c.errors) - 1; !c.is(len(s.Error) > 0 && last >= 0 && bytes.Equal(s.Error, c.errors[last])) {
		whole(c, &c.errors, &s.Error, s.Error != nil)
	} else if number(c, &last); c.unpacked != nil {
		s.Error = c.errors[last]
	}
	text(c, &s.ErrorText)
	if points(c, &s.ErrorBytes, func(s *slabs) *slab[int64] { return &s.sizes }) {
		number(c, s.ErrorBytes)
	}
	fixed(c, &s.ErrorDigest)
}

func (c *coder) tag(tag **uint8) {
	if points(c, tag, func(s *slabs) *slab[uint8] { return &s.tags }) {
		number(c, *tag)
	}
}

func (c *coder) optionalMillis(m **dissect.Millis) {
	if points(c, m, func(s *slabs) *slab[dissect.Millis] { return &s.millis }) {
		c.millis(*m)
	}
}

func (c *coder) span(s *dissect.Span) {
	text(c, &s.Input)
	number(c, &s.FirstPacket)
	text(c, &s.LastInput)
	number(c, &s.LastPacket)
	fixed(c, &s.Start)
	c.millis(&s.Duration)
}

func (c *coder) traffic(t *dissect.Traffic) {
	number(c, &t.Frames)
	number(c, &t.Bytes)
}

func (c *coder) channels(h *dissect.Channels) {
	number(c, &h.ByClient)
	number(c, &h.ByServer)
	number(c, &h.Unfinished)
}

func (c *coder) connectSplit(s *dissect.ConnectSplit) {
	c.millis(&s.Announcing)
	c.millis(&s.Deciding)
	c.optionalMillis(&s.Answering)
	c.millis(&s.Blocked)
	c.millis(&s.Network)
}

func (c *coder) call(k *dissect.Call) {
	number(c, &k.InnerScope)
	text(c, &k.Endpoint)
	c.tag(&k.Tag)
	c.flag(&k.Inferred)
	number(c, &k.FirstPacket)
	number(c, &k.LastPacket)
	c.optionalMillis(&k.TimeToFirstResponse)
	c.traffic(&k.FromConnector)
	c.traffic(&k.FromAcceptor)
	c.channels(&k.Channels)
	c.flag(&k.Finished)
	text(c, &k.Result)
	text(c, &k.Reason)
	c.flag(&k.Failed)
	fixed(c, &k.Start)
	c.optionalMillis(&k.Age)
	c.tag(&k.LastResponseTag)
	if points(c, &k.Split, func(s *slabs) *slab[dissect.CallSplit] { return &s.callSplits }) {
		c.millis(&k.Split.ToAcceptor)
		c.millis(&k.Split.Acceptor)
		c.millis(&k.Split.ToConnector)
		c.millis(&k.Split.Blocked)
		c.millis(&k.Split.Network)
	}
}

func (c *coder) relay(r *dissect.Relay) {
	number(c, &r.Connection)
	number(c, &r.Scope)
	number(c, &r.ConnectionID)
	c.flag(&r.JoinedLate)
	text(c, &r.Pairing)
	c.leg(&r.ToAcceptor)
	c.leg(&r.ToConnector)
	number(c, &r.LateChannels[0])
	number(c, &r.LateChannels[1])
}

func (c *coder) leg(l *dissect.Leg) {
	number(c, &l.Matched)
	number(c, &l.Mismatched)
	number(c, &l.Unverified)
	if points(c, &l.Delay, func(s *slabs) *slab[dissect.Spread] { return &s.spreads }) {
		c.millis(&l.Delay.Median)
		c.millis(&l.Delay.P99)
		c.millis(&l.Delay.Worst)
	}
}

func (c *coder) connection(r *dissect.Connection) {
	number(c, &r.ID)
	text(c, &r.Dialer)
	text(c, &r.Listener)
	whole(c, &c.aliases, &r.Aliases, r.Aliases != nil)
	text(c, &r.TrueClient)
	text(c, &r.Client)
	text(c, &r.Build)
	text(c, &r.Protocol)
	text(c, &r.Layout)
	whole(c, &c.tls, &r.TLS, r.TLS != nil)
	c.flag(&r.Deflate)
	c.flag(&r.Midstream)
	c.span(&r.Span)
	c.traffic(&r.FromDialer)
	c.traffic(&r.FromListener)
	number(c, &r.Gaps)
	number(c, &r.MissingBytes)
	text(c, &r.End)
	text(c, &r.EndedBy)
	c.flag(&r.ProbablyRejected)
	whole(c, &c.handshakes, &r.Handshake, r.Handshake != nil)
	whole(c, &c.proxies, &r.Proxy, r.Proxy != nil)
	if points(c, &r.TCP, func(s *slabs) *slab[dissect.TCPHealth] { return &s.healths }) {
		c.tcpEnd(&r.TCP.Dialer)
		c.tcpEnd(&r.TCP.Listener)
		c.optionalMillis(&r.TCP.Silence)
	}
	text(c, &r.Filter)
}

func (c *coder) tcpEnd(e *dissect.TCPEnd) {
	number(c, &e.Retransmissions)
	number(c, &e.ZeroWindows)
	c.millis(&e.Full)
	c.millis(&e.RoundTrip)
}
