package dissect

import (
	"cmp"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
)

// settledEnd is the audit's last word on a tunnel end, kept until the end has been reported.
type settledEnd struct {
	report relay.Report
	peer   *model.TunnelEnd // of a connect
}

// Settled implements relay.Observer.
func (d auditObserver) Settled(e *model.TunnelEnd) {
	switch t := endpoint.TunnelOf(e); {
	case t.Accepted != nil:
		d.settled[e] = settledEnd{report: d.auditor.Report(e)}
	case t.Exchange != nil && t.Exchange.Connect != nil && t.Exchange.Connect.End == e:
		d.settled[e] = settledEnd{d.auditor.Report(e), d.peer(e)}
	}
	e.Writer.Settle()
}

// pairSettled names the connect of an accepted connection that was settled before its connect was found.
func (d *Dissector) pairSettled(accepted *model.TunnelEnd, pairing relay.Pairing, connect *model.TunnelEnd) {
	if s, ok := d.settled[accepted]; ok {
		s.report.Pairing, s.report.Peer = pairing, relay.Peer{Socket: connect.Conn.ID, Scope: connect.Scope}
		d.settled[accepted] = s
	}
}

// auditOf says what is known of an end that has not been reported.
func (d *Dissector) auditOf(e *model.TunnelEnd) relay.Report {
	if s, ok := d.settled[e]; ok {
		return s.report
	}
	return d.auditor.Report(e)
}

// peer returns the certain other end of an end that has not been reported, or nil.
func (d *Dissector) peer(e *model.TunnelEnd) *model.TunnelEnd {
	if s, ok := d.settled[e]; ok {
		return s.peer
	}
	return cmp.Or(d.auditor.Peer(e, codec.Client), d.auditor.Peer(e, codec.Server))
}

// forget counts what a scope has tried, and frees what was kept to report it.
func (d *Dissector) forget(x *endpoint.Exchange) {
	d.countTrial(x)
	connOf(x.Socket).diagnosis.Forget(scopeKey(x))
	switch {
	case x.Connect != nil:
		delete(d.settled, x.Connect.End)
	case x.Accept != nil:
		for _, accepted := range x.Accept.Connections() {
			delete(d.settled, accepted.End)
		}
	}
	x.Forget()
}
