package capture

import (
	"encoding/binary"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	pcapHeaderSize  = 24
	usualRecordSize = 16

	magicMicro    = 0xa1b2c3d4
	magicNano     = 0xa1b23c4d
	magicModified = 0xa1b2cd34 // of a patched Linux libpcap, with longer record headers
)

type pcapHeader struct {
	order      byteOrder
	unit       time.Duration
	recordSize int
	link       uint16
}

func pcapMagic(data []byte) (pcapHeader, bool) {
	for _, order := range [...]byteOrder{false, true} {
		switch order.u32(data) {
		case magicMicro:
			return pcapHeader{order: order, unit: time.Microsecond, recordSize: usualRecordSize}, true
		case magicNano:
			return pcapHeader{order: order, unit: time.Nanosecond, recordSize: usualRecordSize}, true
		case magicModified:
			return pcapHeader{order: order, unit: time.Microsecond, recordSize: 24}, true
		}
	}
	return pcapHeader{}, false
}

// ordinaryRecords adds the records at the start of data for which pcapRecord would have nothing to decide, and returns their
// size. It reads only the usual kind of file.
func (p *parser) ordinaryRecords(data []byte, batch *Batch) int {
	if p.pcap.recordSize != usualRecordSize || p.pcap.order {
		return 0
	}
	le, rest, packets := binary.LittleEndian, data, batch.Packets
	for len(rest) >= 2*usualRecordSize && len(packets) < cap(packets) {
		seconds, fraction, captured := le.Uint32(rest), le.Uint32(rest[4:]), le.Uint32(rest[8:])
		if seconds>>16 == magicMicro>>16 || fraction > uint32(time.Second) || captured == 0 || captured > MaxRecord {
			break
		}
		end := usualRecordSize + int(captured)
		if end+usualRecordSize > len(rest) || le.Uint32(rest[end:]) == 0 {
			break
		}
		p.number++
		p.time = int64(seconds)*int64(time.Second) + int64(fraction)*int64(p.pcap.unit)
		packets = packets[:len(packets)+1]
		packet := &packets[len(packets)-1]
		packet.Data, packet.Length, packet.Link = rest[usualRecordSize:end:end], int(le.Uint32(rest[12:])), p.pcap.link
		packet.At = reassembly.Position{Input: p.input, Packet: p.number, Time: p.time}
		rest = rest[end:]
	}
	batch.Packets = packets
	return len(data) - len(rest)
}

// pcapRecord returns the size of the record at the start of data, or 0 if it is not all there.
func (p *parser) pcapRecord(data []byte, batch *Batch, after outlook) (int, error) {
	h := &p.pcap
	if len(data) < max(h.recordSize, magicSize) {
		return 0, nil
	}
	// A file header may come again where files were joined with cat. As a time, its magic is in 2055.
	if seconds := h.order.u32(data); h.recordSize == 0 || seconds>>16 == magicMicro>>16 {
		if header, ok := pcapMagic(data); ok {
			if len(data) < pcapHeaderSize {
				return 0, nil
			}
			// The upper half of the link type says whether frames end in a checksum, which IP lengths make moot.
			header.link = uint16(header.order.u32(data[20:]))
			*h = header
			return pcapHeaderSize, nil
		}
	}
	seconds, fraction, captured, length := h.order.u32(data), h.order.u32(data[4:]), h.order.u32(data[8:]), h.order.u32(data[12:])
	switch {
	case captured > MaxRecord:
		return 0, p.oversize(captured)
	case seconds|fraction|captured|length == 0:
		return 0, p.zeroed()
	case fraction > uint32(time.Second), seconds|captured|length == 0:
		return 0, p.damage("a record header is corrupt")
	}
	end := h.recordSize + int(captured)
	if len(data) < end {
		return 0, nil
	}
	// A crash leaves zeros from some disk block on. If they follow a record that ends in a zero, they may have begun in it.
	if next := data[end:min(len(data), end+h.recordSize)]; data[end-1] == 0 && allZero(next) {
		switch {
		case len(next) == h.recordSize, len(next) > 0 && after == endsNow:
			return 0, p.zeroed()
		case len(next) > 0, after == goesOn:
			return 0, nil
		}
	}
	p.time = int64(seconds)*int64(time.Second) + int64(fraction)*int64(h.unit)
	p.add(batch, data[h.recordSize:end:end], length, h.link)
	return end, nil
}

func allZero(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}

func (p *parser) zeroed() *Damage {
	d := p.damage("the file turns to zeros in the record")
	d.Advice = "a crash or a power cut during the capture does that, and what was not yet on the disk is lost"
	return d
}
