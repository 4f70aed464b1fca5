package reassembly

import (
	"net/netip"
	"strconv"

	"dvsniff/reassembly/internal/decode"
)

// ICMP is an ICMP or ICMPv6 error about a segment. The zero value is none.
type ICMP struct {
	From       netip.Addr
	V6         bool
	Type, Code uint8
	MTU        uint32 // of "fragmentation needed" or "packet too big"; an old router leaves it 0
}

// meaning is what a type and code say. A code that is not listed has the meaning of its type's anyCode.
type meaning struct {
	name      string
	forbidden bool
}

type icmpKind struct {
	v6   bool
	kind uint8
	code int
}

const anyCode = -1

var meanings = map[icmpKind]meaning{
	{false, 3, anyCode}:  {name: "destination unreachable"},
	{false, 3, 0}:        {name: "network unreachable"},
	{false, 3, 1}:        {name: "host unreachable"},
	{false, 3, 2}:        {name: "protocol unreachable", forbidden: true},
	{false, 3, 3}:        {name: "port unreachable", forbidden: true},
	{false, 3, 4}:        {name: "fragmentation needed"},
	{false, 3, 9}:        {name: "network administratively prohibited", forbidden: true},
	{false, 3, 10}:       {name: "host administratively prohibited", forbidden: true},
	{false, 3, 13}:       {name: "communication administratively prohibited", forbidden: true},
	{false, 11, anyCode}: {name: "time exceeded"},
	{true, 1, anyCode}:   {name: "destination unreachable"},
	{true, 1, 0}:         {name: "no route to destination"},
	{true, 1, 1}:         {name: "communication administratively prohibited", forbidden: true},
	{true, 1, 3}:         {name: "address unreachable"},
	{true, 1, 4}:         {name: "port unreachable", forbidden: true},
	{true, 1, 5}:         {name: "source address failed policy", forbidden: true},
	{true, 1, 6}:         {name: "reject route", forbidden: true},
	{true, 2, anyCode}:   {name: "packet too big"},
	{true, 3, anyCode}:   {name: "time exceeded"},
}

func (m ICMP) meaning() meaning {
	if found, ok := meanings[icmpKind{m.V6, m.Type, int(m.Code)}]; ok {
		return found
	}
	return meanings[icmpKind{m.V6, m.Type, anyCode}]
}

// String names the error, as in `ICMP "host unreachable"`.
func (m ICMP) String() string {
	if m.V6 {
		return "ICMPv6 " + strconv.Quote(m.meaning().name)
	}
	return "ICMP " + strconv.Quote(m.meaning().name)
}

// Forbidden reports whether the error is one with which firewalls reject TCP. A closed port answers with an RST.
func (m ICMP) Forbidden() bool { return m.meaning().forbidden }

// receiveICMP takes an error that quotes s, and returns the connection that sent s, if one did.
func (a *Assembler) receiveICMP(s *decode.Segment, at Position) *connection {
	var key flowKey
	end := key.fill(s)
	for v := a.table.find(&key); v != nil; v = v.sameTuple {
		c, from := v.conn, end^v.flip
		if c.closed || !c.halves[from].covers(s.Seq) {
			continue
		}
		said := a.decoder.Complaint()
		icmp := ICMP{From: address(said.From), V6: said.V6, Type: said.Type, Code: said.Code, MTU: said.MTU}
		a.icmp, a.icmpPacket = icmp, a.packets
		switch {
		case said.TooBig:
			c.halves[from].pathMTU = said.MTU
			a.tell(c, Sign{Kind: TooBig, Side: c.side(from ^ 1), Since: at, At: at, ICMP: icmp})
		case c.dial == synSent && from == c.first:
			a.reportDial(c, Dial{Outcome: Unreachable, At: at, ICMP: icmp})
		}
		return c
	}
	return nil
}

// tell gives a sign to a Stream that wants it.
func (a *Assembler) tell(c *connection, sign Sign) {
	if stream, wanted := c.stream.(HealthStream); wanted && (a.async != nil || !c.ignored) {
		stream.Health(sign)
	}
}
