// Package wiretest scripts Diverge conversations as packets, and damages them as real captures are damaged. It serves
// the tests, the sample captures and the benchmark.
package wiretest

import (
	"encoding/binary"
	"io"
	"net/netip"
	"time"

	"dvsniff/reassembly"
)

const (
	// Start is the time of every script's first packet: 2026-03-14 09:26:53 UTC.
	Start = 1773480413 * int64(time.Second)
	// Step is the time from one packet to the next.
	Step = 200 * time.Microsecond

	// MaxWindow is the window of an end that has read everything. No scale is negotiated.
	MaxWindow = 0xffff

	linkEthernet = 1
	headersSize  = 14 + 20 + 20
)

// TCP flags.
const (
	FIN = 0x01
	SYN = 0x02
	RST = 0x04
	PSH = 0x08
	ACK = 0x10
)

// Segment is one TCP segment over IPv4.
type Segment struct {
	Src, Dst netip.AddrPort
	Seq, Ack uint32
	Flags    byte
	Payload  []byte
	Unread   uint16 // how much of MaxWindow its sender has yet to read; the rest is the window
	Hops     uint8  // the routers that it has passed, which lower its TTL from 64
	VNI      uint32 // if not 0, the segment travels inside VXLAN
	Snap     int    // the snap length, or 0
	Time     int64
	Datagram bool // it is UDP, and has no numbers, flags or window
}

// Capture is a script's packets. The zero value is ready to use.
type Capture struct {
	Segments []Segment
	// Sink, if set, takes each segment instead of Segments. The payload is lent.
	Sink func(*Segment)
	// ACKEvery makes the receiver send a bare ACK after that many data segments, and after each message.
	ACKEvery int
	// Dialled counts the sockets, whose sequence numbers and masks follow from it. Two scripts that start from the same
	// count look like two observations of the same sockets.
	Dialled uint32

	elapsed time.Duration
}

// Wait lets time pass.
func (c *Capture) Wait(d time.Duration) { c.elapsed += d }

// Count returns the number of the latest packet.
func (c *Capture) Count() uint64 { return uint64(len(c.Segments)) }

func (c *Capture) add(s Segment) {
	s.Time = Start + int64(c.elapsed)
	c.elapsed += Step
	if c.Sink != nil {
		c.Sink(&s)
	} else {
		c.Segments = append(c.Segments, s)
	}
}

// appendIP appends the Ethernet and IPv4 headers for a body of the given size.
func appendIP(dst []byte, from, to [4]byte, protocol, hops byte, size int) []byte {
	be, start := binary.BigEndian, len(dst)
	dst = append(dst, 2, 0, 0, 0, 0, to[3], 2, 0, 0, 0, 0, from[3], 8, 0, 0x45, 0)
	dst = be.AppendUint16(dst, uint16(20+size))
	dst = append(append(append(dst, 0, 0, 0x40, 0, 64-hops, protocol, 0, 0), from[:]...), to[:]...)
	ip, sum := dst[start+14:], 0
	for i := 0; i < len(ip); i += 2 {
		sum += int(be.Uint16(ip[i:]))
	}
	be.PutUint16(ip[10:], ^uint16(sum%0xffff))
	return dst
}

// appendVXLAN appends the outer headers. The node of the end with the lower port is 203.0.113.1, and the other's is .2.
func (s *Segment) appendVXLAN(dst []byte) []byte {
	const udp, port, hasVNI = 17, 4789, 0x08000000
	be, size := binary.BigEndian, 8+8+headersSize+len(s.Payload)
	from, to := [4]byte{203, 0, 113, 1}, [4]byte{203, 0, 113, 2}
	if s.Src.Port() > s.Dst.Port() {
		from, to = to, from
	}
	dst = appendIP(dst, from, to, udp, 0, size)
	for _, field := range [...]uint16{0xc000 | (s.Src.Port() ^ s.Dst.Port()), port, uint16(size), 0} {
		dst = be.AppendUint16(dst, field)
	}
	return be.AppendUint32(be.AppendUint32(dst, hasVNI), s.VNI<<8)
}

// appendFrame appends the Ethernet frame, and returns its length on the wire. The TCP checksum is left at zero, as it
// is in captures from a host with checksum offload.
func (s *Segment) appendFrame(dst []byte) ([]byte, int) {
	const tcp, udp = 6, 17
	be, start := binary.BigEndian, len(dst)
	if s.VNI != 0 {
		dst = s.appendVXLAN(dst)
	}
	protocol, size := byte(tcp), 20+len(s.Payload)
	if s.Datagram {
		protocol, size = udp, 8+len(s.Payload)
	}
	dst = appendIP(dst, s.Src.Addr().As4(), s.Dst.Addr().As4(), protocol, s.Hops, size)
	dst = be.AppendUint16(be.AppendUint16(dst, s.Src.Port()), s.Dst.Port())
	if s.Datagram {
		dst = append(be.AppendUint16(dst, uint16(size)), 0, 0)
	} else {
		dst = append(be.AppendUint32(be.AppendUint32(dst, s.Seq), s.Ack), 5<<4, s.Flags)
		dst = append(be.AppendUint16(dst, MaxWindow-s.Unread), 0, 0, 0, 0)
	}
	dst = append(dst, s.Payload...)
	length := len(dst) - start
	if s.Snap > 0 {
		dst = dst[:start+min(length, s.Snap)]
	}
	return dst, length
}

// Packets returns the segments as the packets of one input.
func Packets(segments []Segment, input int) []reassembly.Packet {
	packets := make([]reassembly.Packet, len(segments))
	for i := range segments {
		data, length := segments[i].appendFrame(make([]byte, 0, headersSize+len(segments[i].Payload)))
		packets[i] = reassembly.Packet{
			Data: data, Length: length, Link: linkEthernet,
			At: reassembly.Position{Input: input, Packet: uint64(i + 1), Time: segments[i].Time},
		}
	}
	return packets
}

// PcapSink writes a pcap header to w, and returns a Capture.Sink that writes the records. The writer is expected to
// keep its first error, as a bufio.Writer does.
func PcapSink(w io.Writer) func(*Segment) {
	le := binary.LittleEndian
	var record []byte
	for _, word := range []uint32{0xa1b2c3d4, 4<<16 | 2, 0, 0, 256 << 10, linkEthernet} {
		record = le.AppendUint32(record, word)
	}
	_, _ = w.Write(record)
	return func(s *Segment) {
		var length int
		record, length = s.appendFrame(record[:16])
		for i, word := range [...]int64{s.Time / 1e9, s.Time % 1e9 / 1e3, int64(len(record) - 16), int64(length)} {
			le.PutUint32(record[4*i:], uint32(word))
		}
		_, _ = w.Write(record)
	}
}

// WritePcap writes segments as a pcap file.
func WritePcap(w io.Writer, segments []Segment) {
	write := PcapSink(w)
	for i := range segments {
		write(&segments[i])
	}
}
