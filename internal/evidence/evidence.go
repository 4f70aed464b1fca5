// Package evidence writes the packets behind violations and problems as a pcapng, with each as a packet comment.
//
// Leaving packets out can hide a finding, or make one up. So every file is analysed before it is written, and grows
// until it shows the same violations and problems.
package evidence

import (
	"cmp"
	"io"
	"maps"
	"net/netip"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxRemembered bounds the relay links, listeners, kinds of violation and problems that are kept.
const maxRemembered = 100_000

// Options configures a Case.
type Options struct {
	// Rereadable says that the inputs are files, which are read again for the packets. Otherwise recent ones are kept.
	Rereadable bool
	// Final says that Write will be called, and Incidents that Incident will.
	Final, Incidents bool
	Listing          Listing
	// Scrub leaves out every secret.
	Scrub bool
	// Dissect has the options of the analysis, with the names of its inputs.
	Dissect dissect.Options
}

// Listing is how much of the capture the report lists.
type Listing uint8

// The extents of a Listing.
const (
	Everything      Listing = iota
	SomeConnections         // so a problem's figures may rest on others
	SomeScopes              // or some times, so a part of each connection may do
)

// store remembers which packets belong to which socket.
type store interface {
	// add takes each packet right after the assembler has.
	add(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler)
	// preserve keeps what is held of a socket until the end, and reports whether there was room.
	preserve(socket uint64) bool
	// preserveShort does so for the short sockets that were last active at or after a time.
	preserveShort(since int64)
	setSecrets(socket uint64, keylog []byte)
	// ended says that a Diverge connection is over.
	ended(socket uint64, legs []uint64)
	// archive returns what is held now. Packets that are added later are not in it.
	archive() archive
}

// Case gathers what evidence needs while the capture is analysed.
type Case struct {
	options   Options
	stores    []store // the last has the most
	inputs    map[string]int
	targets   targets
	known     tally // every violation and problem, listed or not
	links     map[link]bool
	listeners map[netip.AddrPort]bool // that serve Diverge
	latest    reassembly.Position
	idled     time.Duration // since the latest packet
	span      window        // from the capture's first packet to its latest
}

// link joins the two sockets of a relay.
type link struct{ connector, acceptor uint64 }

// New returns an empty Case.
func New(options Options) *Case {
	c := &Case{
		options: options, targets: newTargets(), known: newTally(), span: nowhere,
		inputs: map[string]int{}, links: map[link]bool{}, listeners: map[netip.AddrPort]bool{},
	}
	for i, name := range options.Dissect.Inputs {
		c.inputs[name] = i
	}
	// Reading the files again for every incident would take time by the square of their size, so rings come first.
	limits := limitsOf(totalMemory(&options))
	if options.Incidents || !options.Rereadable {
		c.stores = append(c.stores, newRings(limits))
	}
	if options.Rereadable {
		c.stores = append(c.stores, newIndex(options.Dissect.Inputs, limits))
	}
	return c
}

// fullest returns the store that Write takes its packets from.
func (c *Case) fullest() store { return c.stores[len(c.stores)-1] }

// Observed returns the receivers of the events that narrowing does not apply to.
func (c *Case) Observed() dissect.Events {
	return dissect.Events{
		Finding:      c.known.addRule,
		ProblemBegan: c.known.addProblem,
		Scope:        c.scope,
		Connection:   c.connection,
		Secrets:      c.secrets,
	}
}

// Listed returns the receivers of the events that narrowing selects.
func (c *Case) Listed() dissect.Events {
	if !c.options.Final {
		return dissect.Events{}
	}
	events := dissect.Events{Finding: c.finding, ProblemBegan: c.problem}
	switch c.options.Listing {
	case SomeConnections:
		events.Connection = c.selectConnection
	case SomeScopes:
		events.Scope = c.selectScope
	case Everything:
	}
	return events
}

// secrets takes a connection's TLS secrets, so that a file opens without the key log and holds no other session's.
func (c *Case) secrets(connection uint64, keylog []byte) {
	for _, s := range c.stores {
		s.setSecrets(connection, keylog)
	}
}

// Packet takes each packet right after the assembler has.
func (c *Case) Packet(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) {
	c.span = window{min(c.span.from, p.At.Time), max(c.span.until, p.At.Time)}
	c.latest, c.idled = p.At, 0
	for _, s := range c.stores {
		s.add(p, placement, assembler)
	}
}

// Idle takes a time in which a live source had no packet. Waits go on in it.
func (c *Case) Idle(span time.Duration) { c.idled += span }

func (c *Case) finding(f *dissect.Finding) {
	if f.Severity == dissect.Violation {
		room := c.targets.violating[f.Connection] || len(c.targets.sockets) < maxSockets(totalMemory(&c.options))
		if !room || !c.fullest().preserve(f.Connection) {
			c.targets.unkept++
			return
		}
		c.fullest().preserve(f.PeerConnection)
	}
	c.targets.addFinding(f)
}

func (c *Case) problem(p *dissect.Problem) {
	// It may count refusals, logins or dials on sockets that are none of its examples.
	c.fullest().preserveShort(int64(p.Since))
	for i := range p.Examples {
		for _, socket := range socketsOf(&p.Examples[i]) {
			c.fullest().preserve(socket)
		}
	}
}

func (c *Case) connection(r *dissect.Connection) {
	var legs []uint64
	if r.Proxy != nil {
		for _, leg := range r.Proxy.Legs {
			legs = append(legs, leg.Socket)
		}
	}
	for _, s := range c.stores {
		s.ended(r.ID, legs)
	}
	if listener, err := netip.ParseAddrPort(r.Listener); err == nil && len(c.listeners) < maxRemembered {
		c.listeners[listener] = true
	}
}

// scope learns which sockets belong to one relay.
func (c *Case) scope(s *dissect.Scope) {
	if s.Relay == nil {
		return
	}
	if len(c.links) >= maxRemembered {
		maps.DeleteFunc(c.links, func(l link, _ bool) bool { return !c.targets.touches(l) })
		if len(c.links) > maxRemembered/2 {
			clear(c.links)
		}
	}
	l := link{s.Connection, s.Relay.Connection}
	if !c.links[l] && c.targets.touches(l) {
		c.fullest().preserve(l.connector)
		c.fullest().preserve(l.acceptor)
	}
	c.links[l] = true
}

// Conclusion is what is known only once the analysis has ended.
type Conclusion struct {
	Problems, Listed []*dissect.Problem
	Since, Until     dissect.Time // of the narrowing, or zero
	Times
}

// Write writes the evidence for the findings and problems that were listed, and for all that narrowing selected.
func (c *Case) Write(w io.Writer, end Conclusion) (Result, error) {
	for _, p := range end.Problems {
		c.known.addProblem(p)
	}
	for _, p := range end.Listed {
		c.targets.addProblem(p)
	}
	// The analysis is over, so its memory is free.
	i := c.incident(c.targets, c.options.Listing, []store{c.fullest()}, totalMemory(&c.options), end.Times)
	i.period = window{max(i.span.from, int64(end.Since)), min(i.span.until, cmp.Or(int64(end.Until), i.span.until))}
	return i.Write(w)
}

// Incident takes the evidence for some findings and problems as it stands, while the capture goes on. It copies no
// packet.
func (c *Case) Incident(findings []*dissect.Finding, problems []*dissect.Problem, times Times) *Incident {
	targets := newTargets()
	for _, f := range findings {
		targets.addFinding(f)
	}
	for _, p := range problems {
		c.known.addProblem(p)
		targets.addProblem(p)
	}
	return c.incident(targets, Everything, c.stores, totalMemory(&c.options).Incident(), times)
}

func (c *Case) incident(targets targets, listing Listing, from []store, memory budget.Total, times Times) *Incident {
	i := &Incident{options: c.options, memory: memory, targets: targets, known: c.known.clone(), span: c.span, latest: c.latest, times: times, inputs: c.inputs}
	for _, s := range from {
		i.archives = append(i.archives, s.archive())
	}
	if len(targets.listeners) > 0 {
		maps.Copy(targets.listeners, c.listeners) // One problem counts the dials to them all.
	}
	i.span.until += int64(c.idled)
	i.options.Listing, i.sockets = listing, maps.Clone(targets.sockets)
	for l := range c.links {
		if listing != SomeScopes && targets.touches(l) {
			i.sockets[l.connector], i.sockets[l.acceptor] = true, true
		}
	}
	for socket := range maps.Clone(i.sockets) {
		for _, leg := range i.archives[len(from)-1].factsOf(socket).legs {
			i.sockets[leg] = true
		}
	}
	return i
}
