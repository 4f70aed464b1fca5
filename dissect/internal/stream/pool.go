// Package stream takes a TCP stream to Diverge frames. It joins the layers in the packages under it: TLS, WebSocket, the
// legs of a proxy, and the recogniser. What it cannot read comes out as a Note.
package stream

import (
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/proxy"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/internal/budget"
	"dvsniff/internal/wire"
)

// Options configures a Pool.
type Options struct {
	Live         bool // a key log is never waited for
	SeparateLegs bool // each leg of a proxy is read
	MaxMessage   int
	MaxBuffered  int
	Keep         int      // bytes of every message that are wanted
	ConsumerCost int      // the bytes that a Conn and its Consumer take together
	DivergePorts []uint16 // are taken to serve Diverge

	Note func(*Note)
	Wire func(*wire.Event) // may be nil
}

// Counts is what a Pool has seen. Messages are added as their connections end.
type Counts struct {
	WebSockets, WebSocketMessages  uint64
	TLSConnections, TLSUndecrypted uint64
	Unrecognised                   uint64 // connections whose start was missed, and in which no Diverge was found
}

// Pool is what the connections of one capture share, layer by layer.
type Pool struct {
	Keys tlsstream.Keys
	Counts

	options     Options
	clock       *clock.Clock
	memory      *budget.Ledger
	decryptor   tlsstream.Decryptor
	sockets     websocket.Pool
	proxies     proxy.Pool
	recognisers recognise.Pool
	listeners   listeners
	otherTLS    otherTLS
	header      codec.Frame // lent to Consumer.Needs
}

// NewPool returns a Pool without connections.
func NewPool(t *timeline.Timeline, memory *budget.Ledger, options Options) *Pool {
	p := &Pool{options: options, clock: &t.Clock, memory: memory, listeners: newListeners()}
	p.otherTLS.first = map[netip.AddrPort]*heldNote{}
	p.Keys.Live, p.decryptor.Keys = options.Live, &p.Keys
	p.sockets.Memory, p.sockets.MaxMessage, p.sockets.MaxBuffered = memory, options.MaxMessage, options.MaxBuffered
	p.proxies.Timeline, p.recognisers.Clock, p.recognisers.Memory = t, &t.Clock, memory
	return p
}

// Advance lets the connections that wait for TLS secrets try again.
func (p *Pool) Advance(now time.Duration) { p.decryptor.Advance(now) }

// Interrupt makes whatever is left count as lost. Any goroutine may call it.
func (p *Pool) Interrupt() { p.sockets.Interrupt() }
