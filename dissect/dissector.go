// Package dissect turns TCP streams into Diverge frames, scopes and findings.
//
// A [Dissector] is the Handler of a reassembly.Assembler. It finds Diverge by content, tracks every scope and every
// tunnel, applies the [Rules], and reports through [Events] as it goes. It reports a violation only when no lost or
// unseen frame could make the traffic legal. Nothing that it reports holds a credential unless
// Options.Payloads or Events.Secrets is set.
package dissect

import (
	"cmp"
	"fmt"
	"time"

	"dvsniff/dissect/internal/tlsstream"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

// Dissector follows every connection of one timeline. It is not safe for concurrent use.
type Dissector struct {
	options Options
	events  Events
	totals  Totals

	sockets   websocket.Pool
	keys      tlsstream.Keys
	decryptor tlsstream.Decryptor
	matcher   matcher
	acceptors acceptorHistory
	schedule  schedule

	inner        frame // the relayed frame being checked
	openScopes   int
	spareScopes  *scope // a free list, since tunnels open and finish calls all the time
	heldMessages int
	limitsNoted  [3]bool // by reassembly.Limit, for other traffic than Diverge
}

// New returns a Dissector that reports to events.
func New(events Events, options Options) *Dissector {
	options.MaxScopes = cmp.Or(options.MaxScopes, DefaultMaxScopes)
	options.MaxCalls = cmp.Or(options.MaxCalls, DefaultMaxCalls)
	options.MaxRelayFrames = cmp.Or(options.MaxRelayFrames, DefaultMaxRelayFrames)
	options.MaxUnpaired = cmp.Or(options.MaxUnpaired, DefaultMaxUnpaired)
	d := &Dissector{options: options, events: events}
	d.sockets.MaxMessage = cmp.Or(options.MaxMessage, DefaultMaxMessage)
	d.sockets.MaxBuffered = cmp.Or(options.MaxBuffered, DefaultMaxBuffered)
	d.keys.Live, d.decryptor.Keys = options.Live, &d.keys
	d.matcher.init(d)
	return d
}

// AddSecrets takes TLS secrets in the SSLKEYLOGFILE format.
func (d *Dissector) AddSecrets(keylog []byte) { d.keys.Add(keylog) }

// FollowKeyLog reads TLS secrets from a file, and reads on as the file grows.
func (d *Dissector) FollowKeyLog(path string) error { return d.keys.Follow(path) }

// Totals returns the counts so far.
func (d *Dissector) Totals() Totals { return d.totals }

// Open implements reassembly.Handler.
func (d *Dissector) Open(tcp *reassembly.Conn) reassembly.Stream { return newConn(d, tcp) }

// Advance implements reassembly.Handler.
func (d *Dissector) Advance(clock time.Duration) {
	d.decryptor.Advance(clock)
	d.schedule.advance(clock)
}

var limitTexts = [...]string{
	reassembly.ConnectionLimit: "the connection table was full (--max-connections)",
	reassembly.QueueLimit:      "too many segments were waiting for earlier bytes (--max-queued)",
	reassembly.IdleLimit:       "nothing was sent for too long (--idle-timeout)",
}

// LimitReached implements reassembly.Handler.
func (d *Dissector) LimitReached(limit reassembly.Limit, tcp *reassembly.Conn, at reassembly.Position) {
	switch {
	case tcp.Pinned():
		what := "the connection was given up"
		if limit == reassembly.QueueLimit {
			what = "the wait for this connection's missing bytes was given up"
		}
		f := d.finding(LimitReached, at, fmt.Sprintf("%s: %s; raise the limit, or narrow the traffic with --port or --host", what, limitTexts[limit]))
		f.Connection, f.Partial = tcp.ID, true
		d.emit(f)
	case !d.limitsNoted[limit] && limit != reassembly.IdleLimit:
		d.limitsNoted[limit] = true
		d.emit(d.finding(LimitReached, at, limitTexts[limit]+", so connections not known to carry Diverge were given up first; narrow the traffic with --port or --host"))
	}
}

// Close reports whatever was still waiting. Call it after the Assembler's Close.
func (d *Dissector) Close() error {
	d.matcher.close()
	return d.keys.Close()
}
