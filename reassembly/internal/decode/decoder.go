package decode

import "github.com/google/gopacket/layers"

// MaxDepth is how many tunnels, pktap headers and fragmented datagrams may lie around a segment.
const MaxDepth = 16

// Origin is where and when a packet was captured.
type Origin struct {
	Input  int
	Packet uint64
	Time   int64 // Unix nanoseconds
}

// Decoder turns packets into segments. The zero value is ready. It is not safe for concurrent use.
//
// Each header has a method that takes the span starting at that header and calls the method for the next one.
// Ethernet, IP and TCP are read directly, because gopacket's decoders for them cost several times as much.
type Decoder struct {
	options []byte // of the latest TCP header, lent from its packet
	// The packet being decoded.
	at      Origin
	depth   int
	overlay overlay
	pieces  []Origin

	complaint Complaint

	fragments defragmenter
	census    census

	dot1q layers.Dot1Q
	llc   layers.LLC
	snap  layers.SNAP
	udp   layers.UDP
	vxlan layers.VXLAN
	gre   layers.GRE
}

// Decode finds the innermost TCP segment in data, a packet of the given pcap link type that was wireLength bytes
// long before the snap length cut it. A wireLength below len(data) is ignored.
//
// The contents of out mean something only when the result is TCP or ICMP. Its Payload points into data, unless the packet
// completed a fragmented datagram: then it is the caller's to keep.
func (d *Decoder) Decode(link uint16, data []byte, wireLength int, at Origin, out *Segment) Result {
	d.at, d.depth, d.overlay, d.pieces = at, 0, overlay{}, d.pieces[:0]
	return d.link(link, span{data, max(wireLength, len(data))}, out)
}

// Pieces returns the earlier packets that gave bytes to the fragmented datagram that the last Decode completed,
// or nothing if it completed none. The slice is valid until the next Decode.
func (d *Decoder) Pieces() []Origin { return d.pieces }

// AbandonedFragments counts the fragments that have not become part of a datagram: timed out, evicted,
// contradicted by a later one, or still held.
func (d *Decoder) AbandonedFragments() uint64 { return d.fragments.unused }

// descend counts one level of nesting and reports whether it is allowed.
func (d *Decoder) descend() bool {
	d.depth++
	return d.depth <= MaxDepth
}
