// Package evidence writes the connections that have violations as a pcapng, with each finding as a packet comment.
package evidence

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/reassembly"
)

const (
	maxComments = 100_000
	// maxRemembered bounds, for a source that may never end, the relay links and the TLS sessions that are kept.
	maxRemembered = 100_000
)

// place names a packet.
type place struct {
	input  int
	packet uint64
}

func placeOf(at reassembly.Position) place { return place{at.Input, at.Packet} }

// start names a connection by its first packet, which stays the same when the files are read again.
type start struct {
	input  string
	packet uint64
}

type link struct{ connector, acceptor uint64 }

// Case gathers what the evidence file needs while the capture is analysed.
type Case struct {
	accused  map[uint64]bool // connections with a violation
	wanted   map[uint64]bool // those, and the other sockets of their relays
	links    map[link]bool
	comments map[place][]string
	secrets  map[uint64][]byte

	starts map[start]uint64 // for files, which are read again
	rings  *rings           // for other sources
}

// New returns an empty Case. With once set, the source cannot be read again, so recent packets are kept in memory.
func New(once bool) *Case {
	c := &Case{
		accused: map[uint64]bool{}, wanted: map[uint64]bool{}, links: map[link]bool{},
		comments: map[place][]string{}, secrets: map[uint64][]byte{}, starts: map[start]uint64{},
	}
	if once {
		c.rings = newRings()
	}
	return c
}

// Finding takes a finding that is listed.
func (c *Case) Finding(f *dissect.Finding) {
	if f.Severity == dissect.Violation {
		c.accused[f.Connection] = true
		c.want(f.Connection)
		c.want(f.PeerConnection)
	}
	// Lesser findings must leave room for the violations of a long capture.
	if room := maxComments - len(c.comments); f.Connection != 0 && (room > maxComments/2 || room > 0 && f.Severity == dissect.Violation) {
		comment := fmt.Sprintf("dvsniff %s %s: %s", f.Severity, f.Rule, f.Message)
		if f.Blame != "" {
			comment += fmt.Sprintf(" (blame: %s)", f.Blame)
		}
		at := place{f.InputIndex, f.Packet}
		c.comments[at] = append(c.comments[at], fmt.Sprintf("%s [packet numbers are those of %s, where this is %d]", comment, f.Input, f.Packet))
	}
}

func (c *Case) want(connection uint64) {
	if connection == 0 {
		return
	}
	c.wanted[connection] = true
	if c.rings != nil {
		c.rings.preserve(connection)
	}
}

// Scope learns which sockets belong to one relay.
func (c *Case) Scope(s *dissect.Scope) {
	if s.Relay == nil {
		return
	}
	l := link{s.Connection, s.Relay.Connection}
	c.follow(l)
	if c.rings != nil && len(c.links) >= maxRemembered {
		clear(c.links)
	}
	c.links[l] = true
}

func (c *Case) follow(l link) {
	if c.accused[l.connector] && !c.wanted[l.acceptor] {
		c.want(l.acceptor)
	}
	if c.accused[l.acceptor] && !c.wanted[l.connector] {
		c.want(l.connector)
	}
}

// Connection learns where a connection began.
func (c *Case) Connection(r *dissect.Connection) {
	if c.rings == nil {
		c.starts[start{r.Input, r.FirstPacket}] = r.ID
	}
}

// Secrets takes a connection's TLS secrets, so that the file opens without the key log and holds no other session's.
func (c *Case) Secrets(connection uint64, keylog []byte) {
	if c.rings != nil && len(c.secrets) >= maxRemembered {
		maps.DeleteFunc(c.secrets, func(id uint64, _ []byte) bool { return !c.wanted[id] })
	}
	c.secrets[connection] = keylog
}

// Packet takes each packet right after the assembler has.
func (c *Case) Packet(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) {
	if c.rings != nil {
		c.rings.add(p, placement, assembler)
	}
}

// Result says what an evidence file holds.
type Result struct {
	Connections, Packets int
	Excerpt              bool // packets of those connections are missing, because they came from bounded rings
}

func (r Result) String() string {
	if r.Connections == 0 {
		return "has no packets, since there is no violation"
	}
	text := fmt.Sprintf("has %d packets of %d connections", r.Packets, r.Connections)
	if r.Connections == 1 {
		text = fmt.Sprintf("has %d packets of one connection", r.Packets)
	}
	if r.Excerpt {
		text += " (the opening and the packets around each violation; -w saves everything)"
	}
	return text + "; it holds credentials in clear, so it has mode 0600: share it with care"
}

// Write writes the evidence once the analysis has ended.
func (c *Case) Write(w io.Writer, again Rereading) (Result, error) {
	for l := range c.links {
		c.follow(l)
	}
	result := Result{Connections: len(c.wanted)}
	out := capture.NewWriter(w)
	connections := slices.Sorted(maps.Keys(c.wanted))
	for _, id := range connections {
		if keylog := c.secrets[id]; len(keylog) > 0 {
			if err := out.WriteSecrets(keylog); err != nil {
				return result, err
			}
		}
	}
	write := func(p *reassembly.Packet) error {
		result.Packets++
		return out.WritePacket(p, c.comments[placeOf(p.At)]...)
	}
	var err error
	switch {
	case len(connections) == 0:
	case c.rings != nil:
		result.Excerpt, err = c.rings.write(connections, write)
	default:
		err = c.reread(again, write)
	}
	if err == nil {
		err = out.Flush()
	}
	return result, err
}
