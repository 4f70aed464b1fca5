package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"dvsniff/reassembly"
)

const magicSize = 4

var errUnknownMagic = errors.New("unknown magic number")

// outlook says what may follow the bytes that the parser is given.
type outlook uint8

const (
	goesOn   outlook = iota // more can be read at once, or else the end
	mayPause                // a pipe, whose packets must not wait for the next
	endsNow
)

// parser turns the bytes of one uncompressed capture into packets. It does no I/O. gopacket's pcapgo is not used, because
// it truncates link types to eight bits, takes a cut pcapng for a clean end, and allocates whatever a length claims.
type parser struct {
	input  int
	format string
	order  byteOrder
	offset int64  // of the next byte in the uncompressed capture
	skip   int    // bytes left of a block that is passed over
	number uint64 // Wireshark's number of the latest record
	time   int64  // of the latest packet

	pcap       pcapHeader
	interfaces []pcapngInterface
	dropped    uint64
	drops      []drop // since the reader last took them
	origin     origin
	saved      bool // dvsniff wrote the section, with each count of drops at its place unless the block has a start time

	beforeSection uint64 // the number of the last record before this section
	overtime      overtime
	omissions     Omissions
}

// drop is a count of dropped packets, at its place among those that were captured.
type drop struct {
	after   uint64 // the number of the record before it
	count   uint64
	earlier bool // as Batch.DroppedEarlier
}

// byteOrder is true for big-endian. It is cheaper than an interface for the few words read per packet.
type byteOrder bool

func (big byteOrder) u16(b []byte) uint16 {
	if big {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

func (big byteOrder) u32(b []byte) uint32 {
	v := binary.LittleEndian.Uint32(b)
	if big {
		return bits.ReverseBytes32(v)
	}
	return v
}

func (big byteOrder) u64(b []byte) uint64 {
	if big {
		return binary.BigEndian.Uint64(b)
	}
	return binary.LittleEndian.Uint64(b)
}

// parse adds the whole records at the start of data to the batch, and returns how many bytes they take.
func (p *parser) parse(data []byte, batch *Batch, after outlook) (int, error) {
	if p.format == "" {
		if len(data) < magicSize {
			return 0, nil
		}
		if _, isPcap := pcapMagic(data); isPcap {
			p.format = "pcap"
		} else if binary.LittleEndian.Uint32(data) == blockSection {
			p.format = "pcapng"
		} else {
			return 0, errUnknownMagic
		}
	}
	used := 0
	for used < len(data) {
		var n int
		var err error
		switch rest := data[used:]; {
		case p.skip > 0:
			n = min(p.skip, len(rest))
			p.skip -= n
		case p.format == "pcap":
			if n = p.ordinaryRecords(rest, batch); n == 0 {
				n, err = p.pcapRecord(rest, batch, after)
			}
		default:
			n, err = p.pcapngBlock(rest, batch)
		}
		if n == 0 || err != nil {
			return used, err
		}
		used += n
		p.offset += int64(n)
	}
	return used, nil
}

func (p *parser) add(batch *Batch, data []byte, length uint32, link uint16) {
	p.number++
	// Filling it in place saves a copy, which showed in the profile.
	batch.Packets = append(batch.Packets, reassembly.Packet{})
	packet := &batch.Packets[len(batch.Packets)-1]
	packet.Data, packet.Length, packet.Link = data, int(length), link
	packet.At = reassembly.Position{Input: p.input, Packet: p.number, Time: p.time}
}

func (p *parser) damage(what string) *Damage {
	return &Damage{Reason: fmt.Sprintf("%s at byte %d", what, p.offset), Advice: "check that the disk was not full and that the copy is complete", AfterPacket: p.number}
}

func (p *parser) oversize(size uint32) *Damage {
	d := p.damage(fmt.Sprintf("a record claims %d bytes", size))
	d.Advice, d.OverLimit = "the file is corrupt there, so copy it again in binary mode, or try pcapfix", true
	return d
}
