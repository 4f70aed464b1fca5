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

func connOf(k *endpoint.Socket) *conn { return k.Observer().(scopeObserver).conn }

func socketOf(e *model.TunnelEnd) *diagnose.Socket {
	return &connOf(endpoint.TunnelOf(e).Socket).diagnosis.Socket
}

// Paired implements relay.Observer, like the next two.
func (d auditObserver) Paired(connect, accepted *model.TunnelEnd) {
	endpoint.TunnelOf(connect).PairWith(endpoint.TunnelOf(accepted))
	d.pairSettled(accepted, relay.Certain, connect)
	d.diagnosis.Paired(connect)
}

func (d auditObserver) Unpaired(connect, accepted *model.TunnelEnd) {
	d.pairSettled(accepted, relay.Unpaired, connect)
	endpoint.TunnelOf(connect).Unpair()
	d.diagnosis.Paired(connect)
}

func (d auditObserver) Passed(p *relay.Passage) {
	entry, exit, to := p.Connector, p.Acceptor, Acceptor
	if p.Sender == codec.Server {
		entry, exit, to = exit, entry, Connector
	}
	d.diagnosis.Passed(entry, exit, p.Entered, p.Left)
	p.Blocked = diagnose.Blocked(socketOf(entry), socketOf(exit), p.Entered.Time, p.Left.Time) +
		diagnose.InTransit(socketOf(entry), socketOf(exit), p.Entered.Time, p.Left.Time)
	if tell := d.events.Relayed; tell != nil && !d.onTwoClocks(p.Connector, p.Acceptor) {
		tell(RelayDelay{Time(p.Left.Time), p.Connector.Daemon().Text, to, max(0, time.Duration(p.Left.Time-p.Entered.Time)-p.Blocked)})
	}
}

// onTwoClocks reports whether one recording has a tunnel's announcement before its request or after its answer, as a
// merged file may. The time between the two sockets is then not the provider's.
func (d *Dissector) onTwoClocks(connect, accepted *model.TunnelEnd) bool {
	asked, announced := connect.Asked, accepted.Asked
	if !connect.Announced() || !accepted.Announced() || !d.timeline.OneRecording(asked, announced) {
		return false
	}
	return announced.Time < asked.Time-stampJitter || scope.Seen(connect.Answered) && announced.Time > connect.Answered.Time+stampJitter
}
