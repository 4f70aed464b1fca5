package simulate

import (
	"fmt"
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/internal/testkit/wiretest"
)

// daemon is a client of the provider. It gets a new socket whenever one ends.
type daemon struct {
	*world
	identity string
	account  string // whose credential it connects with, if not its own
	host     *host
	badKey   bool
	astray   bool    // it dials the second provider
	socket   *Socket // nil until it is upgraded, and once it has ended
	// disruptions are the times at which it stopped accepting or lost its socket.
	disruptions []time.Duration

	onReady   func()
	onMessage func(*message)
}

func (w *world) newHost(network byte, number int) *host {
	return &host{
		address: netip.AddrFrom4([4]byte{10, network, byte(number / 200), byte(20 + number%200)}),
		latency: w.between(100*time.Microsecond, 4*time.Millisecond),
	}
}

func (w *world) startDaemons() {
	for i := range w.Acceptors {
		a := newAcceptor(&daemon{world: w, identity: fmt.Sprint("farm-", i+1), host: w.newHost(1, i)})
		w.acceptors = append(w.acceptors, a)
		w.recorder.addHost(a.host, Acceptor)
		w.after(w.between(0, warmUp/4), a.dial)
	}
	for i := range w.Connectors {
		d := &daemon{world: w, identity: fmt.Sprint("worker-", i+1)}
		if w.SharedHost && i > 0 {
			d.identity, d.host = w.connectors[0].identity, w.connectors[0].host
		} else {
			d.host = w.newHost(2, i)
			w.recorder.addHost(d.host, Connector)
		}
		w.connectors = append(w.connectors, newConnector(d))
		w.after(w.between(0, warmUp/4), d.dial)
	}
}

func (d *daemon) dial() {
	s := &Socket{Identity: d.identity, daemon: d, port: uint16(firstPort + portsPerSocket*len(d.result.Sockets)), dialledAt: d.now, scopeWork: map[uint32]*Work{}}
	d.result.Sockets = append(d.result.Sockets, s)
	if d.ProviderDials && d == d.acceptors[0].daemon && !d.Vantage.Has(DNAT|Masquerade|Sidecar|Proxy) {
		s.side = wiretest.Listener
	}
	d.open(s)
	s.client.onMessage = func(m *message) {
		s.count(s.side.Peer())
		s.observe(atCaller, m)
		switch m.kind {
		case upgrade:
			s.client.write(message{kind: upgraded, wire: m.answer})
		case upgraded:
			s.client.sendAuth(d.identity)
			d.begin(s)
		case auth:
			d.begin(s)
		default:
			d.onMessage(m)
		}
	}
	s.client.onEnd = func() {
		d.socket = nil
		s.ending()
		s.endWork(atCaller)
		if !d.during(DaemonDies) || d.identity != struck {
			d.after(d.between(300*time.Millisecond, 700*time.Millisecond), d.dial)
		}
	}
}

func (d *daemon) begin(s *Socket) {
	d.socket = s
	d.askVersion()
	d.onReady()
}

func (d *daemon) askVersion() {
	if d.layout.version != "" && d.socket != nil {
		d.socket.request("version", d.layout.version, message{kind: versionRequest})
	}
}

// request opens the socket's next scope.
func (s *Socket) request(endpoint, payload string, note message) uint32 {
	kind := Requests
	if note.tunnel != nil {
		kind = Connects
	}
	s.lastScope++
	note.asks = s.newWork(kind, note.tunnel)
	note.asks.Endpoint, s.scopeWork[s.lastScope] = endpoint, note.asks
	s.client.send(codec.Request, s.lastScope, 0, payload, note)
	return s.lastScope
}

// dropSocket has either end drop the daemon's socket.
func (d *daemon) dropSocket(by Party) {
	s := d.socket
	switch {
	case s == nil:
	case by == Provider:
		s.dropByProvider()
	default:
		s.droppedByDaemon = true
		s.client.drop()
	}
}

// dropByChance is dropSocket, and notes a reset.
func (d *daemon) dropByChance(by Party) {
	s := d.socket
	if d.dropSocket(by); s != nil && (s.client.state == aborted || s.server.state == aborted) {
		d.chanceResets[d.host] = append(d.chanceResets[d.host], by)
	}
}

func (s *Socket) dropByProvider() {
	for _, t := range s.tunnels {
		t.endedBy(ByProvider)
	}
	s.server.drop()
}

// ending notes that one end has given the socket up, which ends its tunnels.
func (s *Socket) ending() {
	s.daemon.disruptions = append(s.daemon.disruptions, s.daemon.now)
	for _, t := range s.tunnels {
		if t.Socket == s {
			t.endedBy(BySocket)
		} else {
			t.endedBy(ByAcceptScope)
		}
	}
}
