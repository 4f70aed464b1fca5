package dissect

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/scope"
)

// stampJitter is by how much the timestamps of one clock may be out of order.
const stampJitter = int64(time.Millisecond)

func connOf(t *endpoint.Tunnel) *conn { return t.Socket.Observer().(scopeObserver).conn }

// Paired implements relay.Observer, like the next two.
func (d auditObserver) Paired(connect, accepted *model.TunnelEnd) {
	near, far := endpoint.TunnelOf(connect), endpoint.TunnelOf(accepted)
	near.PairWith(far)
	d.pairSettled(accepted, relay.Certain, connect)
	a, b := connOf(near).joined(near), connOf(far).joined(far)
	if name := accepted.Daemon(); name.Known() && b.Acceptor() != nil {
		d.diagnosis.Name(b.Acceptor(), name.Text, false)
	}
	d.diagnosis.Pair(a, b)
}

func (d auditObserver) Unpaired(connect, accepted *model.TunnelEnd) {
	d.pairSettled(accepted, relay.Unpaired, connect)
	t := endpoint.TunnelOf(connect)
	t.Unpair()
	d.diagnosis.Unpair(&t.Watch)
}

func (d auditObserver) Passed(p *relay.Passage) {
	entry, exit, to := endpoint.TunnelOf(p.Connector), endpoint.TunnelOf(p.Acceptor), Acceptor
	if p.Sender == codec.Server {
		entry, exit, to = exit, entry, Connector
	}
	d.diagnosis.Passed(&entry.Watch, p.Entered, p.Left)
	p.Blocked = diagnose.Blocked(entry.Watch.Socket(), exit.Watch.Socket(), p.Entered.Time, p.Left.Time)
	if tell := d.events.Relayed; tell != nil && !onTwoClocks(p.Connector, p.Acceptor) {
		tell(RelayDelay{Time(p.Left.Time), p.Connector.Daemon().Text, to, max(0, time.Duration(p.Left.Time-p.Entered.Time)-p.Blocked)})
	}
}

// onTwoClocks reports whether one file has a tunnel's announcement before its request or after its answer, as a merged
// one may. The time between the two sockets is then not the provider's.
func onTwoClocks(connect, accepted *model.TunnelEnd) bool {
	near, announced := &endpoint.TunnelOf(connect).Watch, endpoint.TunnelOf(accepted).Watch.Asked
	if !connect.Announced() || !accepted.Announced() || !scope.Seen(near.Asked) || !scope.Seen(announced) || near.Asked.Input != announced.Input {
		return false
	}
	return announced.Time < near.Asked.Time-stampJitter || scope.Seen(near.Decided) && announced.Time > near.Decided.Time+stampJitter
}
