package scrub

import (
	"errors"
	"math"

	"dvsniff/reassembly"
)

// maxPayload keeps a packet within the 16 bits of an IP length. It holds a full segment on loopback.
const maxPayload = math.MaxUint16 - ipv4Size - tcpSize

// writer turns the segments of a Transcript into packets.
type writer struct {
	sockets  map[uint64]*socket
	overlays numbering
	offsets  map[sender]int64 // the latest of each stream, which unwraps its sequence numbers
	greeted  map[flow]bool    // those that have had an upgrade added
	yield    func(p *reassembly.Packet, extra bool) error

	payload, packet []byte
}

func newWriter(t *Transcript, yield func(*reassembly.Packet, bool) error) *writer {
	return &writer{sockets: t.sockets, overlays: newNumbering(t.maps), offsets: map[sender]int64{}, greeted: map[flow]bool{}, yield: yield}
}

// flow is a socket under one pair of addresses.
type flow struct {
	socket uint64
	dial   route
}

type sender struct {
	socket uint64
	side   reassembly.Side
}

func (w *writer) write(s segment) error {
	route, socket := s.route, w.sockets[s.socket]
	if socket == nil || socket.rebuilt == nil {
		return w.writeOpaque(socket, s)
	}
	r := socket.rebuilt
	side := r.sideOf(route)
	if r.opening != carried && s.flags&flagSYN == 0 && s.icmp == (icmp{}) {
		if err := w.writePreamble(r, route, side, s); err != nil {
			return err
		}
	}
	out, l := s, &r.layouts[side]
	out.ack = 0
	if s.flags&flagACK != 0 {
		out.ack = r.sequence[side.Peer()]
		if s.flags&flagSYN == 0 {
			out.ack += uint32(r.layouts[side.Peer()].translate(w.offset(r, side.Peer(), s.ack)))
		}
	}
	start := w.offset(r, side, s.seq)
	if s.icmp != (icmp{}) && start < 0 { // It quotes the SYN.
		return w.emit(route, &out, nil, 0, false)
	}
	if s.flags&flagSYN != 0 {
		// Data in a SYN would come before a preamble, so it follows in a packet of its own.
		if err := w.emit(route, &out, nil, 0, s.captured > 0); err != nil || s.captured == 0 {
			return err
		}
		out.flags, start = out.flags&^flagSYN, start+1
	}
	captured := start + int64(s.captured)
	part := extent{l.translate(start), l.translate(captured), l.translate(captured + int64(s.missing))}
	if s.captured > 0 && part.start == part.end && s.flags&(flagFIN|flagRST) == 0 && s.window != 0 {
		return nil // It was part of a handshake that is gone, and would now look like a duplicate acknowledgement.
	}
	return w.writeExtent(route, out, r.sequence[side], l, part, false)
}

func (w *writer) offset(r *rebuilt, side reassembly.Side, sequence uint32) int64 {
	from := sender{r.id, side}
	latest := w.offsets[from]
	offset := latest + int64(int32(sequence-r.sequence[side]-uint32(latest)))
	if offset > latest {
		w.offsets[from] = min(offset, r.streams[side].size)
	}
	return offset
}

// extent is the part of a new stream that a packet holds, or would but for its snap length.
type extent struct{ start, captured, end int64 }

// writeExtent writes as many packets as it takes. The origin is the sequence number of the stream's first byte.
func (w *writer) writeExtent(route route, s segment, origin uint32, l *layout, part extent, extra bool) error {
	from, captured, end := part.start, part.captured, part.end
	closing := s.flags & flagFIN
	for {
		// Equal parts leave no short remainder, which would look like the end of a write in the middle of a frame.
		rest := captured - from
		parts := max(1, (rest+maxPayload-1)/maxPayload)
		var missing int64
		w.payload, missing = l.read(w.payload[:0], from, from+(rest+parts-1)/parts)
		next := from + int64(len(w.payload)) + missing
		if next == captured {
			missing, next = missing+end-next, end
		}
		s.seq, s.flags = origin+uint32(from), s.flags&^flagFIN
		if next == end {
			s.flags |= closing
		}
		// More than a packet can claim to lack is left as a hole.
		if room := int64(maxPayload - len(w.payload)); missing > room {
			missing, s.flags = room, s.flags&^flagFIN
		}
		if err := w.emit(route, &s, w.payload, int(missing), extra || next < end); err != nil || next == end {
			return err
		}
		from = next
	}
}

// writePreamble adds the HTTP upgrade before a socket's first packet under each pair of addresses.
func (w *writer) writePreamble(r *rebuilt, seen route, side reassembly.Side, s segment) error {
	if side != r.dialer {
		seen = seen.reversed()
	}
	addresses := flow{r.id, route{src: seen.src, dst: seen.dst}}
	if w.greeted[addresses] {
		return nil
	}
	w.greeted[addresses] = true
	if r.opening == apart {
		return w.writeApart(r, seen, s)
	}
	var sent [2]int64
	send := func(from reassembly.Side, route route, captured, end int64) error {
		start, origins := sent[from], r.sequence
		if start == end {
			return nil
		}
		sent[from] = end
		s.flags, s.window, s.ack = flagACK, openWindow, origins[from.Peer()]+uint32(sent[from.Peer()])
		return w.writeExtent(route, s, origins[from], &r.layouts[from], extent{start, captured, end}, true)
	}
	dialer, listener := r.dialer, r.dialer.Peer()
	request, response := r.layouts[dialer].spans.At(0).end, r.layouts[listener].spans.At(0).end
	// Wireshark would not read a head in a packet that is cut short, so each loss has a packet of its own.
	return errors.Join(
		send(dialer, seen, request, request),
		send(listener, seen.reversed(), response, response),
		send(listener, seen.reversed(), response, r.layouts[listener].preamble),
		send(dialer, seen, request, r.layouts[dialer].preamble),
	)
}

func (w *writer) writeApart(r *rebuilt, dial route, s segment) error {
	const farOff, ownOverlay = 1 << 30, math.MaxUint64
	dialer, listener, heads := r.dialer, r.dialer.Peer(), r.heads()
	dial.overlay, s.flags, s.window = ownOverlay, flagACK, openWindow
	s.seq, s.ack = r.sequence[dialer]-farOff, r.sequence[listener]-farOff
	if err := w.emit(dial, &s, []byte(heads[dialer]), 0, true); err != nil {
		return err
	}
	s.seq, s.ack = s.ack, s.seq+uint32(len(heads[dialer]))
	return w.emit(dial.reversed(), &s, []byte(heads[listener]), 0, true)
}

func (r route) reversed() route { return route{r.dst, r.src, r.overlay} }

func (w *writer) emit(route route, s *segment, payload []byte, missing int, extra bool) error {
	var vlan uint64
	if route.overlay != 0 {
		vlan = uint64(w.overlays.of(route.overlay)) + 1
	}
	w.packet = appendPacket(w.packet[:0], route, vlan, s, payload, missing)
	if s.icmp != (icmp{}) {
		w.packet = s.icmp.wrap(w.packet, route)
	}
	return w.yield(&reassembly.Packet{Data: w.packet, Length: len(w.packet) + missing, Link: linkEthernet, At: s.at}, extra)
}
