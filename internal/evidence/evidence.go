// Package evidence writes the packets behind violations and problems as a pcapng, with each as a packet comment.
//
// Leaving packets out can hide a finding, or make one up. So every file is analysed before it is written, and grows
// until it shows what it should.
package evidence

import (
	"io"
	"maps"
	"net/netip"
	"time"

	"dvsniff/dissect"
	"dvsniff/reassembly"
)

// maxRemembered bounds, for a source that may never end, the relay links, listeners and problems that are kept.
const maxRemembered = 100_000

// Options configures a Case.
type Options struct {
	// Files are read again for the packets. Without them, recent packets are kept in memory.
	Files []string
	// IncidentsOnly says that Write will not be called, so that nothing is kept for it.
	IncidentsOnly bool
	Listing       Listing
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
	// archive returns what is held now. It does not change with the store.
	archive() archive
}

// Case gathers what evidence needs while the capture is analysed.
type Case struct {
	options   Options
	store     store
	charges   charges
	known     tally // every violation and problem, listed or not
	links     map[link]bool
	listeners map[netip.AddrPort]bool // that serve Diverge
	idled     time.Duration           // since the latest packet
	span      window                  // from the capture's first packet to its latest
}

// link joins the two sockets of a relay.
type link struct{ connector, acceptor uint64 }

// New returns an empty Case.
func New(options Options) *Case {
	c := &Case{options: options, store: newRings(), charges: newCharges(), known: newTally(), links: map[link]bool{}, listeners: map[netip.AddrPort]bool{}, span: nowhere}
	if len(options.Files) > 0 {
		c.store = newIndex(options.Files, len(options.Dissect.Inputs))
	}
	return c
}

// Observed returns the receivers of the events that narrowing does not apply to.
func (c *Case) Observed() dissect.Events {
	return dissect.Events{
		Finding:      c.known.addRule,
		ProblemBegan: c.known.addProblem,
		Scope:        c.scope,
		Connection:   c.connection,
	}
}

// Listed returns the receivers of the events that narrowing selects.
func (c *Case) Listed() dissect.Events {
	if c.options.IncidentsOnly {
		return dissect.Events{}
	}
	return dissect.Events{Finding: c.finding, ProblemBegan: c.problem}
}

// Secrets takes a connection's TLS secrets, so that a file opens without the key log and holds no other session's.
func (c *Case) Secrets(connection uint64, keylog []byte) { c.store.setSecrets(connection, keylog) }

// Packet takes each packet right after the assembler has.
func (c *Case) Packet(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) {
	c.span = window{min(c.span.from, p.At.Time), max(c.span.until, p.At.Time)}
	c.idled = 0
	c.store.add(p, placement, assembler)
}

// Idle takes a time in which a live source had no packet. Waits go on in it.
func (c *Case) Idle(span time.Duration) { c.idled += span }

func (c *Case) finding(f *dissect.Finding) {
	if f.Severity == dissect.Violation {
		if !c.store.preserve(f.Connection) {
			c.charges.unkept++
			return
		}
		c.store.preserve(f.PeerConnection)
	}
	c.charges.addFinding(f)
}

func (c *Case) problem(p *dissect.Problem) {
	// It may count refusals, logins or dials on sockets that are none of its examples.
	c.store.preserveShort(int64(p.Since))
	for i := range p.Examples {
		for _, socket := range socketsOf(&p.Examples[i]) {
			c.store.preserve(socket)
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
	c.store.ended(r.ID, legs)
	if listener, err := netip.ParseAddrPort(r.Listener); err == nil && len(c.listeners) < maxRemembered {
		c.listeners[listener] = true
	}
}

// scope learns which sockets belong to one relay.
func (c *Case) scope(s *dissect.Scope) {
	if s.Relay == nil {
		return
	}
	if len(c.options.Files) == 0 && len(c.links) >= maxRemembered {
		maps.DeleteFunc(c.links, func(l link, _ bool) bool { return !c.charges.touches(l) })
		if len(c.links) > maxRemembered/2 {
			clear(c.links)
		}
	}
	l := link{s.Connection, s.Relay.Connection}
	if !c.links[l] && c.charges.touches(l) {
		c.store.preserve(l.connector)
		c.store.preserve(l.acceptor)
	}
	c.links[l] = true
}

// Conclusion is what is known only once the analysis has ended.
type Conclusion struct {
	Problems, Listed []*dissect.Problem
	Offsets          []time.Duration // by input, from its clock to the timeline
}

// Write writes the evidence for the findings and problems that were listed.
func (c *Case) Write(w io.Writer, end Conclusion) (Result, error) {
	for _, p := range end.Problems {
		c.known.addProblem(p)
	}
	for _, p := range end.Listed {
		c.charges.addProblem(p)
	}
	return c.incident(c.charges, c.options.Listing, end.Offsets).Write(w)
}

// Incident takes the evidence for some findings and problems as it stands, while the capture goes on. It copies no
// packet. The offsets are those of a Conclusion.
func (c *Case) Incident(findings []*dissect.Finding, problems []*dissect.Problem, offsets []time.Duration) *Incident {
	charges := newCharges()
	for _, f := range findings {
		charges.addFinding(f)
	}
	for _, p := range problems {
		c.known.addProblem(p)
		charges.addProblem(p)
	}
	return c.incident(charges, Everything, offsets)
}

func (c *Case) incident(charges charges, listing Listing, offsets []time.Duration) *Incident {
	i := &Incident{options: c.options, charges: charges, known: c.known.clone(), archive: c.store.archive(), span: c.span, offsets: offsets}
	if len(charges.listeners) > 0 {
		maps.Copy(charges.listeners, c.listeners) // One problem counts the dials to them all.
	}
	i.span.until += int64(c.idled)
	i.options.Listing, i.sockets = listing, maps.Clone(charges.sockets)
	for l := range c.links {
		if listing != SomeScopes && charges.touches(l) {
			i.sockets[l.connector], i.sockets[l.acceptor] = true, true
		}
	}
	for socket, facts := range i.archive.sockets() {
		for _, leg := range facts.legs {
			if i.sockets[socket] {
				i.sockets[leg] = true
			}
		}
	}
	return i
}
