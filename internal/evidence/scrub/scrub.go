// Package scrub rebuilds a capture without its secrets.
//
// Nothing is blanked, and no packet is copied. A Transcript reads the packets with a dissector of its own, and keeps
// their TCP headers and the messages that they carried. Then it makes new packets: plain WebSocket over Ethernet, in
// which each message is replaced by a stand-in. Bytes of a message reach the output only through standin.go.
package scrub

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"dvsniff/dissect"
	"dvsniff/reassembly"
)

// What a Transcript may hold, and about what each thing costs until its packets have been written.
const (
	maxBytes    = 512 << 20
	segmentCost = 160
	messageCost = 320
	socketCost  = 1024
)

// ErrTooLarge says that the packets cannot be scrubbed within the memory that is set aside for it.
var ErrTooLarge = errors.New("scrubbing these connections would take more than 512 MiB of memory; choose a part with --scope, --since or --until")

// Transcript is what some packets said.
type Transcript struct {
	assembler *reassembly.Assembler
	dissector *dissect.Dissector

	segments []segment
	routes   []route
	routeIDs numbering[route]
	sockets  map[uint64]*socket
	shown    shown
	bytes    int
}

// route is the part of a header that stays the same from packet to packet.
type route struct {
	src, dst netip.AddrPort
	overlay  uint64
}

// segment is a packet without its payload.
type segment struct {
	at                reassembly.Position
	socket            uint64
	route             uint32
	seq, ack          uint32
	captured, missing int32
	window            uint16
	flags, shift      uint8
	scales            bool
}

// socket is one TCP connection that carried bytes.
type socket struct {
	tcp      *reassembly.Conn
	ends     [][2]netip.AddrPort // by side, for each place where it was seen
	streams  [2]stream
	upgrade  *dissect.WireEvent
	messages []message
	record   *dissect.Connection // nil unless it is Diverge
}

// message is a WebSocket message or a Close frame.
type message struct {
	dissect.WireEvent
	// lostIn is the chunk of the sender's stream in which messages before this one were lost, or noLoss.
	lostIn int
}

const noLoss = -1

// New returns an empty Transcript, which reads packets with the given options and TLS secrets.
func New(options dissect.Options, keylog []byte) *Transcript {
	t := &Transcript{sockets: map[uint64]*socket{}, shown: newShown()}
	t.dissector = dissect.New(dissect.Events{Wire: t.wire, Scope: t.shown.scope, Connection: t.connection}, options)
	t.dissector.AddSecrets(keylog)
	t.assembler = reassembly.NewAssembler(tap{t.dissector, t}, options.Reassembly)
	return t
}

// Add reads the next packet.
func (t *Transcript) Add(p *reassembly.Packet) error {
	if placement := t.assembler.Packet(p); placement.Conn != 0 {
		s := t.assembler.Segment()
		r := route{s.Src, s.Dst, s.Overlay}
		id := t.routeIDs.of(r)
		if int(id) == len(t.routes) {
			t.routes = append(t.routes, r)
		}
		t.segments = append(t.segments, segment{
			at: p.At, socket: placement.Conn, route: uint32(id), seq: s.Seq, ack: s.Ack,
			captured: int32(s.Captured), missing: int32(s.Missing), window: s.Window, flags: s.Flags, scales: s.Scales, shift: s.WindowShift,
		})
		t.bytes += segmentCost
	}
	if t.bytes > maxBytes {
		return ErrTooLarge
	}
	return nil
}

func (t *Transcript) wire(e *dissect.WireEvent) {
	s := t.sockets[e.Connection]
	switch from := &s.streams[e.From]; e.Kind {
	case dissect.WireUpgrade:
		s.upgrade = new(*e)
		s.streams[0].lostIn, s.streams[1].lostIn = noLoss, noLoss
	case dissect.WireLoss:
		if from.lostIn == noLoss {
			from.lostIn = len(from.chunks) - 1
		}
	case dissect.WireMessage, dissect.WireClose:
		m := message{WireEvent: *e, lostIn: from.lostIn}
		m.Head, from.lostIn = bytes.Clone(e.Head), noLoss
		s.messages = append(s.messages, m)
		t.bytes += messageCost + 2*len(e.Head)
	}
}

func (t *Transcript) connection(c *dissect.Connection) { t.sockets[c.ID].record = c }

// Packets ends the reading, and passes on the new packets. Each has the position of the one that it stands for, and is
// lent. Where several stand for one, all but the last are marked as extra.
func (t *Transcript) Packets(yield func(p *reassembly.Packet, extra bool) error) error {
	t.assembler.Close()
	if err := t.dissector.Close(); err != nil {
		return err
	}
	t.returnTriedSegments()
	sockets := slices.SortedFunc(maps.Values(t.sockets), func(a, b *socket) int { return cmp.Compare(a.tcp.ID, b.tcp.ID) })
	sockets = slices.DeleteFunc(sockets, func(s *socket) bool { return s.record == nil || len(s.messages) == 0 })
	standIns := newStandIns(&t.shown, sockets)
	var nonces numbering[nonce]
	w := writer{routes: t.routes, rebuilt: map[uint64]*rebuilt{}, yield: yield}
	for _, s := range sockets {
		w.rebuilt[s.tcp.ID] = rebuild(s, standIns, &nonces)
	}
	for i := range t.segments {
		if err := w.write(&t.segments[i]); err != nil {
			return err
		}
	}
	return nil
}

// returnTriedSegments mends the first segments of a socket that began with another's sequence numbers. The assembler
// took them for copies until their bytes differed.
func (t *Transcript) returnTriedSegments() {
	starts, owners := map[reassembly.Position]uint64{}, map[route]uint64{}
	for id, s := range t.sockets {
		starts[s.tcp.Start] = id
	}
	for i := range t.segments {
		s := &t.segments[i]
		r := t.routes[s.route]
		if id := starts[s.at]; id != 0 {
			owners[r], owners[r.reversed()] = id, id
		}
		if id := owners[r]; id == s.socket {
			delete(owners, r)
			delete(owners, r.reversed())
		} else if id != 0 {
			s.socket = id
		}
	}
}

// numbering gives each value the number of different ones that came before it. Equal values get equal numbers, and
// unlike a hash, a number offers nothing to test a guess against.
type numbering[T comparable] struct{ numbers map[T]uint64 }

func (n *numbering[T]) of(value T) uint64 {
	number, known := n.numbers[value]
	if !known {
		if n.numbers == nil {
			n.numbers = map[T]uint64{}
		}
		number = uint64(len(n.numbers))
		n.numbers[value] = number
	}
	return number
}
