package dissect

import (
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

// conn is one TCP connection. As the reassembly.Stream, it shows the timeline and the diagnosis each event, and gives it
// to the stream's layers. frameChecker takes their results, and scopeObserver those of the scopes.
type conn struct {
	d         *Dissector
	stream    stream.Conn
	scopes    endpoint.Socket
	diagnosis diagnosisState

	reporting
}

func newConn(d *Dissector, tcp *reassembly.Conn) *conn {
	c := &conn{d: d}
	c.stream.Init(d.streams, tcp, frameChecker{c})
	c.scopes.Init(&d.endpoints, scopeObserver{c})
	c.scopes.ID, c.scopes.Layout = tcp.ID, d.options.Layout
	d.timeline.Heard(&c.scopes.Socket, tcp.Start)
	c.startDiagnosis()
	return c
}

func (c *conn) sideName(side reassembly.Side) Party {
	if side == c.stream.Dialer() {
		return Dialer
	}
	return Listener
}

// Data implements reassembly.Stream, like Gap and Close.
func (c *conn) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	c.d.timeline.Data(&c.scopes.Socket, from, at)
	if !websocket.IsControlFrame(data) {
		c.scopes.Spoke(from, at.Time)
	}
	c.stream.Data(from, data, at)
	c.diagnoseData(from, at)
}

// Late implements reassembly.LagStream.
func (c *conn) Late(by time.Duration) { c.d.timeline.Late(&c.scopes.Socket, by) }

func (c *conn) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	c.diagnoseGap(from, at)
	c.stream.Gap(from, length, at)
}

func (c *conn) Close(end reassembly.End) {
	if end.Cause == reassembly.CaptureEnded {
		c.d.timeline.Finish()
	}
	c.d.timeline.Ended(&c.scopes.Socket, end)
	c.stream.Close(end)
	if reader := c.stream.Reader; reader != nil && reader.Diverge() {
		c.giveSecrets()
	}
	// One that has yet to be reported stays in the ledger until it is.
	if c.d.unreported[c.stream.TCP.ID] == nil {
		c.stream.Release()
	}
}

// Alias implements reassembly.AliasStream.
func (c *conn) Alias(endpoints [2]netip.AddrPort) {
	c.stream.Alias(endpoints)
	c.diagnoseAlias(endpoints)
	if c.scopes.Provider.IsValid() {
		c.scopes.ProviderAlias = c.stream.AliasOf(codec.Server)
	}
}

// Health implements reassembly.HealthStream.
func (c *conn) Health(sign reassembly.Sign) { c.stream.Health(sign) }

func (c *conn) giveSecrets() {
	if tell := c.d.events.Secrets; tell != nil && c.stream.TLS != nil {
		tell(c.stream.TCP.ID, c.stream.KeyLog())
	}
}

// finish ends a Diverge connection and its scopes.
func (c *conn) finish(end reassembly.End) {
	c.giveSecrets()
	c.d.totals.OpenConnections--
	c.countGreeting()
	c.scopes.End = &model.ConnEnd{Cause: end.Cause, By: c.stream.Recogniser.Role(end.By), At: end.At}
	for role := range c.scopes.Drained {
		c.scopes.Drained[role] = end.Drained[c.stream.Recogniser.Side(codec.Role(role))]
	}
	c.scopes.Locate(&c.stream, end)
	c.d.timeline.Unacknowledged(&c.scopes.Socket, end)
	c.reportAllLateFrames()
	if c.stream.ProbablyRejected() {
		c.d.emit(c.note(AuthRejected, end.At, words.ClosedAfterAuth))
	}
	c.diagnoseEnd(end)
	c.scopes.Close()
}

// Ended implements stream.Consumer, like the rest of this file.
func (c frameChecker) Ended(end reassembly.End) {
	if !c.stream.Diverge() {
		if c.mayCarryFrames() && c.d.timeline.Unacknowledged(&c.scopes.Socket, end) {
			c.d.diagnosis.AnswerMissed(&c.diagnosis.Socket)
		}
		c.diagnoseEnd(end)
		return
	}
	if c.stream.Reader != nil {
		c.scopes.Abandon()
	}
	c.finish(end)
}

func (c frameChecker) Sign(sign reassembly.Sign) { c.d.diagnosis.Health(&c.diagnosis.Socket, sign) }
func (c frameChecker) WorthWatching() bool       { return c.worthWatching() }
func (c frameChecker) Superseded()               { c.diagnosis.Protocol = diagnose.Foreign }
func (c frameChecker) PathServes(listener netip.AddrPort) {
	c.d.diagnosis.Serves(&c.diagnosis.Socket, listener)
}

func (c frameChecker) PathChanged() {
	for side := range c.diagnosis.Endpoints {
		c.diagnosis.Endpoints[side] = c.stream.OuterAddress(reassembly.Side(side))
	}
	c.scopes.Provider = netip.AddrPort{} // The next frame works it out anew.
}

func (c frameChecker) OtherLegEnded(end reassembly.End) {
	if end.Cause == reassembly.Closed || end.Cause == reassembly.Reset {
		c.scopes.OtherLegClosed = end.At.Time
	}
}

func (c frameChecker) PathClosed() {
	if c.awaitsLegs {
		c.report()
	}
}
