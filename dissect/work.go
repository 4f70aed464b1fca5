package dissect

import (
	"cmp"
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/results"
	"dvsniff/dissect/internal/scope"
)

var (
	workKinds   = [model.NumWorkKinds]WorkKind{model.Connect: ConnectWork, model.Call: CallWork, model.Request: RequestWork}
	workResults = [model.NumResults]WorkResult{
		model.Pending: ResultPending, model.OK: ResultOK, model.Refused: ResultRefused, model.Error: ResultError,
		model.Unserved: ResultUnserved, model.Abandoned: ResultAbandoned, model.Cut: ResultCut, model.Unknown: ResultUnknown,
	}
)

func resultsOf(counts results.Counts) (r Results) {
	for kind, byResult := range counts {
		for result, count := range byResult {
			*r.Of(workKinds[kind]).Of(workResults[result]) = count
		}
	}
	return r
}

func describeStanding(s model.Standing) (result WorkResult, reason string) {
	if s.Result == model.Refused {
		reason = s.Reply.Name()
	}
	return workResults[s.Result], reason
}

// counted takes work whose result is final.
func (d *Dissector) counted(w *model.Work) {
	d.diagnosis.Counted(w)
	if d.events.Work == nil {
		return
	}
	c := d.connOfWork(w)
	ended := w.Ended.Time
	if ended == 0 {
		ended = c.horizon()
	}
	r := Work{
		Kind: workKinds[w.Kind], Failed: w.Failed(ended - w.Asked.Time), Connection: w.Conn.ID, Scope: w.Number,
		Time: Time(w.Asked.Time), Wait: max(0, time.Duration(cmp.Or(w.Answered.Time, ended)-w.Asked.Time)), Answered: scope.Seen(w.Answered),
		Address: c.clientName(), Listener: c.serverName(),
	}
	r.Result, r.Reason = describeStanding(w.Standing)
	switch {
	case w.Kind == model.Connect:
		r.Endpoint = codec.EndpointConnect
	case w.Row != nil:
		r.Endpoint = w.Row.Name
	case w.Kind == model.Call && w.Tag.Known:
		r.Endpoint = codec.Endpoint(codec.DaemonProtocol, c.scopes.Layout, w.Tag.Byte)
	}
	if e := w.End; e != nil {
		if r.Daemon, r.Scope = d.diagnosis.DaemonOf(e), e.Scope; e.Side != model.Connector {
			if r.Address = ""; e.Address.IsValid() {
				r.Address = e.Address.String()
			}
		}
	}
	d.events.Work(r)
}

func (d *Dissector) connOfWork(w *model.Work) *conn {
	if w.End != nil {
		return connOf(endpoint.TunnelOf(w.End).Socket)
	}
	return d.unreported[w.Conn.ID]
}

func (c *conn) clientName() string {
	if c.host == "" || c.hostOf != c.scopes.Client {
		c.host, c.hostOf = c.scopes.Client.String(), c.scopes.Client
	}
	return c.host
}

func (c *conn) serverName() string {
	if c.server == nil || c.server.address != c.scopes.Provider {
		c.d.lastServer = c.d.lastServer.of(c.scopes.Provider, diagnose.ListenerName)
		c.server = c.d.lastServer
	}
	return c.server.text
}

// addressText is an address in words. Sockets share it, since most have the listener of the one before.
type addressText struct {
	address netip.AddrPort
	text    string
}

// of returns the text of an address, which may be a. That may be nil.
func (a *addressText) of(address netip.AddrPort, word func(netip.AddrPort) string) *addressText {
	if a == nil || a.address != address {
		return &addressText{address, word(address)}
	}
	return a
}
