// Package dissect turns TCP streams into Diverge frames, scopes and findings.
//
// A [Dissector] is the Handler of a reassembly.Assembler. It finds Diverge by content, tracks every scope and every
// tunnel, applies the [Rules], and reports through [Events] as it goes. It reports a violation only when no lost or
// unseen frame could make the traffic legal. Nothing that it reports holds a credential unless
// Options.Payloads, Options.Errors or Events.Secrets is set.
package dissect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/results"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/words"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// Dissector follows every connection of one timeline. It is not safe for concurrent use.
type Dissector struct {
	options Options
	events  Events
	totals  Totals
	checks  checkTally

	// What the connections share, layer by layer.
	timeline    timeline.Timeline
	corrections timeline.Corrections
	memory      *budget.Ledger
	streams     *stream.Pool
	endpoints   endpoint.Pool
	auditor     *relay.Auditor
	diagnosis   diagnosis
	results     *results.Counter

	unreported  map[uint64]*conn // Diverge connections, by ID
	settled     map[*model.TunnelEnd]settledEnd
	frame       endpoint.Frame       // the one being checked
	did         endpoint.Result      // by that frame
	checking    *conn                // that has the frame
	postponed   []*endpoint.Exchange // its scopes that the frame has settled, which are reported after its findings
	limitsNoted [3]bool              // by reassembly.Limit, for other traffic than Diverge
	memoryNoted memoryNotes
	evictions   evictionQueue
	recording
	unwatch func() bool // undoes stopSoonAfter, or is nil
}

// New returns a Dissector that reports to events. A limit that is not positive takes its default.
func New(events Events, options Options) *Dissector {
	limit := func(given, usual int) int { return cmp.Or(max(given, 0), usual) }
	d := &Dissector{options: options, events: events, unreported: map[uint64]*conn{}, settled: map[*model.TunnelEnd]settledEnd{}}
	d.checks.trials = map[trial]uint64{}
	d.memory = budget.NewLedger(options.memory().Dissector(len(options.Inputs)))
	layers := stream.Options{
		Live: options.Live, SeparateLegs: options.SeparateLegs, DivergePorts: options.DivergePorts, Note: d.streamNote, Wire: events.Wire, ConsumerCost: budget.SizeOf[conn](),
		MaxMessage: limit(options.MaxMessage, DefaultMaxMessage), MaxBuffered: limit(options.MaxBuffered, DefaultMaxBuffered),
	}
	if options.Payloads {
		layers.Keep = shownPayload
	}
	d.streams = stream.NewPool(&d.timeline, d.memory, layers)
	d.auditor = relay.New(&d.timeline, auditObserver{d}, relay.Options{
		Live:        options.Live,
		MaxFrames:   limit(options.MaxRelayFrames, DefaultMaxRelayFrames),
		MaxUnpaired: limit(options.MaxUnpaired, DefaultMaxUnpaired),
		Memory:      d.memory,
	})
	d.diagnosis.Engine = diagnose.New(problemHost{d}, diagnose.Config{
		Timeline: &d.timeline, Pairings: d.auditor, Memory: d.memory,
		Stall: cmp.Or(max(options.Stall, 0), DefaultStall), Ports: options.DivergePorts,
	})
	d.results = results.New(&d.timeline, d.auditor, d.memory, d.counted)
	answers := &latencies{Dissector: d}
	d.endpoints = endpoint.Pool{
		Readers: endpoint.Readers{
			// The diagnosis is first, since the audit may pair or settle an end within the event.
			Tunnels: []model.TunnelEvents{d.diagnosis.Engine, d.results, answers, d.auditor},
			Frames:  []model.FrameEvents{d.diagnosis.Engine, d.auditor},
			Work:    []model.WorkEvents{d.diagnosis.Engine, d.results, answers}, Settled: []model.SettledEvents{d.results, d.diagnosis.Engine},
			Digests: d.auditor, EndCost: relay.EndCost, PairCost: relay.PairCost,
		},
		MaxCalls: limit(options.MaxCalls, DefaultMaxCalls), MaxMessage: layers.MaxMessage,
		ErrorBodies: options.Errors || options.Payloads,
	}
	d.endpoints.LimitScopes(limit(options.MaxScopes, DefaultMaxScopes), d.memory)
	d.setClocks(options.Clocks)
	for input, clock := range options.Clocks {
		d.corrections.Set(input, 0, clock.Offset)
	}
	if options.Live {
		d.timeline.SetLive()
	}
	return d
}

// setClocks takes an input of which nothing is said to have a clock of its own.
func (d *Dissector) setClocks(clocks []Clock) {
	d.options.Clocks = clocks
	byInput := make([]timeline.InputClock, len(d.options.Inputs))
	for i := range byInput {
		byInput[i].Group = -1 - i
		if i < len(clocks) {
			byInput[i] = timeline.InputClock{Group: clocks[i].Group, Uncertainty: clocks[i].Uncertainty}
		}
	}
	d.timeline.SetClocks(byInput)
}

// AddSecrets takes TLS secrets in the SSLKEYLOGFILE format.
func (d *Dissector) AddSecrets(keylog []byte) { d.streams.Keys.Add(keylog) }

// FollowKeyLog reads TLS secrets from a file, and reads on as the file grows.
func (d *Dissector) FollowKeyLog(path string) error { return d.streams.Keys.Follow(path) }

// Totals returns the counts so far.
func (d *Dissector) Totals() Totals {
	t, relays := d.totals, d.auditor.Totals()
	t.WebSockets, t.WebSocketMessages = d.streams.WebSockets, d.streams.WebSocketMessages
	t.TLSConnections, t.TLSUndecrypted, t.Unrecognised = d.streams.TLSConnections, d.streams.TLSUndecrypted, d.streams.Unrecognised
	t.ConnectScopes, t.OpenConnects = d.endpoints.Connects, d.endpoints.OpenConnects
	t.Relays, t.RelaysCertain, t.RelaysAudited = relays.Relays, relays.Certain, relays.Audited
	t.IgnoredProblems, t.Results = d.ignoredProblems(), resultsOf(d.results.Counts())
	return t
}

// Snapshot returns the scopes and connections that Events has not been given yet, as they stand. It changes nothing.
func (d *Dissector) Snapshot() (scopes []*Scope, connections []*Connection) {
	for _, id := range slices.Sorted(maps.Keys(d.unreported)) {
		c := d.unreported[id]
		for x := range c.scopes.Unsettled() {
			scopes = append(scopes, c.scopeRecord(new(Scope), x, nil))
		}
		connections = append(connections, c.record(new(Connection)))
	}
	return scopes, connections
}

// Open implements reassembly.Handler.
func (d *Dissector) Open(tcp *reassembly.Conn) reassembly.Stream {
	if d.memory.Full() {
		d.makeRoom(tcp)
	}
	if d.memory.Spent() {
		return d.turnAway(tcp)
	}
	return newConn(d, tcp)
}

// Advance implements reassembly.Handler.
func (d *Dissector) Advance(now time.Duration) {
	d.streams.Advance(now)
	d.timeline.Advance(now)
	d.diagnosis.Announce()
}

// Delayed implements reassembly.LagHandler.
func (d *Dissector) Delayed(delay time.Duration) { d.timeline.Delay(delay) }

// LimitReached implements reassembly.Handler.
func (d *Dissector) LimitReached(limit reassembly.Limit, tcp *reassembly.Conn, at reassembly.Position) {
	switch {
	case tcp.Pinned():
		f := d.finding(LimitReached, at, words.TCPLimit(limit))
		f.Connection, f.Partial = tcp.ID, true
		d.emit(f)
	case !d.limitsNoted[limit] && limit != reassembly.IdleLimit:
		d.limitsNoted[limit] = true
		d.emit(d.finding(LimitReached, at, words.TCPLimitElsewhere(limit)))
	}
}

// Close reports whatever was still waiting. Call it after the Assembler's Close.
func (d *Dissector) Close() error {
	if d.unwatch != nil {
		d.unwatch()
	}
	d.flushDiagnosis()
	d.auditor.Close()
	d.diagnosis.Close()
	return d.streams.Keys.Close()
}
