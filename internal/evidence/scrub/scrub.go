// Package scrub rebuilds a capture without its secrets.
//
// Nothing is blanked, and no packet is copied. A Transcript reads the packets with a dissect.Reader, and keeps
// their TCP headers and the messages that they carried. Then it makes new packets: plain WebSocket over Ethernet, in
// which each message is replaced by a stand-in. Bytes of a message reach the output only through standin.go and
// parts.go.
//
// Only the sockets are kept in memory. Whatever grows with the packets is in a spill.Store.
package scrub

import (
	"context"
	"errors"
	"net/netip"

	"dvsniff/capture"
	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/spill"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// Transcript is the TCP headers and the messages of some packets.
type Transcript struct {
	// Lists are read in order and maps at random, so each kind has a store of its own.
	lists, maps *spill.Store
	segments    spill.List[segment]
	messages    spill.List[messageFacts]
	sockets     map[uint64]*socket
	shown       shown
}

// route is the part of a header that stays the same from packet to packet.
type route struct {
	src, dst spill.AddrPort
	overlay  uint64
}

// segment is a packet without its payload.
type segment struct {
	at                reassembly.Position
	socket            uint64
	route             route
	seq, ack          uint32
	captured, missing int32
	window            uint16
	flags, shift      uint8
	hopLimit          uint8
	scales            bool
	icmp              icmp // if the packet is an error that quotes the segment
}

// socket is one TCP connection that carried bytes.
type socket struct {
	id        uint64
	serial    uint32 // among those of the Transcript
	start     reassembly.Position
	sequence  [2]uint32 // by side, of the first byte
	handshake bool
	ends      [][2]netip.AddrPort // by side, for each place where it was seen
	streams   [2]stream

	upgrade *wire.Event
	proxied bool          // it began with a PROXY protocol header
	first   *messageFacts // nil before its first message
	masked  *messageFacts // the first that has a mask
	losses  uint32        // so far, while the kinds of its scopes are worked out

	opaque  opaque
	diverge *divergeFacts // nil unless it is Diverge
	rebuilt *rebuilt
}

// divergeFacts is what a stand-in needs of a connection's record.
type divergeFacts struct {
	build      dissect.Build
	layout     codec.Layout
	handshake  *dissect.Handshake
	trueClient string
	encrypted  bool
}

// Read reads a source, and lays the new streams out. Beside its Reader and its sockets, the Transcript takes so many bytes
// of memory.
func Read(source capture.Source, options dissect.Options, memory int) (*Transcript, error) {
	t := &Transcript{lists: spill.NewStore(memory / 4), maps: spill.NewStore(memory / 4 * 3), sockets: map[uint64]*socket{}}
	t.segments, t.messages, t.shown = spill.NewList[segment](t.lists), spill.NewList[messageFacts](t.lists), newShown(t.maps)
	err := t.read(source, options)
	if err == nil {
		t.returnTriedSegments()
		err = t.rebuild()
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Transcript) read(source capture.Source, options dissect.Options) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	events := dissect.Events{
		Wire: t.wire, Frame: t.shown.frame, Connection: t.connection,
		Scope: func(r *dissect.Scope) { t.shown.scope(t.sockets[r.Connection], r) },
	}
	options.SeparateLegs = true // Each leg is rebuilt from its own scopes.
	var reader *dissect.Reader
	reader, err := dissect.NewReader(source, events, options, dissect.Hooks{Packet: func(p *reassembly.Packet, placement reassembly.Placement) {
		if placement.Conn != 0 {
			t.addSegment(p.At, placement.Conn, reader.Assembler())
		}
		if t.err() != nil {
			stop()
		}
	}})
	if err != nil {
		return err
	}
	err = reader.Read(ctx)
	_, closeErr := reader.Close()
	return errors.Join(err, closeErr, t.err())
}

func (t *Transcript) addSegment(at reassembly.Position, socket uint64, assembler *reassembly.Assembler) {
	s := assembler.Segment()
	t.segments.Append(segment{
		at: at, socket: socket, route: route{spill.AddrPortOf(s.Src), spill.AddrPortOf(s.Dst), s.Overlay}, seq: s.Seq, ack: s.Ack,
		captured: int32(s.Captured), missing: int32(s.Missing), window: s.Window, flags: s.Flags, scales: s.Scales, shift: s.WindowShift,
		hopLimit: s.HopLimit,
		icmp:     icmpOf(s.ICMP),
	})
}

// Close frees the Transcript's memory and temporary files.
func (t *Transcript) Close() {
	t.lists.Close()
	t.maps.Close()
}

func (t *Transcript) err() error {
	if err := t.lists.Err(); err != nil {
		return err
	}
	return t.maps.Err()
}

func (t *Transcript) connection(c *dissect.Connection) {
	t.sockets[c.ID].diverge = &divergeFacts{c.Build, c.Layout, c.Handshake, c.TrueClient, c.TLS != nil}
}

// Packets passes on the new packets, as often as it is called. Each has the position of the one that it stands for, and
// is lent. Where several stand for one, all but the last are marked as extra.
func (t *Transcript) Packets(yield func(p *reassembly.Packet, extra bool) error) error {
	w := newWriter(t, yield)
	for i := range t.segments.Len() {
		if err := errors.Join(w.write(t.segments.At(i)), t.err()); err != nil {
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
		starts[s.start] = id
	}
	for i := range t.segments.Len() {
		s := t.segments.At(i)
		if id := starts[s.at]; id != 0 {
			owners[s.route], owners[s.route.reversed()] = id, id
		}
		if id := owners[s.route]; id == s.socket {
			delete(owners, s.route)
			delete(owners, s.route.reversed())
		} else if id != 0 {
			s.socket = id
			t.segments.Set(i, s)
		}
	}
}
