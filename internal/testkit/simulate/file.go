package simulate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"dvsniff/capture"
	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// File is one capture.
type File struct {
	Segments []wiretest.Segment
	Clock    time.Duration // how far its clock is ahead of the true time, before any step

	extras      []extra // one for each segment, or none
	timestamps  bool    // its packets have TCP's option
	droppedLast uint64  // after its last segment
	countsAtEnd bool    // it counts drops only after its last packet
}

// extra is what a file holds about a packet beyond its segment.
type extra struct {
	timestamps    [2]uint32
	droppedBefore uint64
}

// Save writes the captures, and returns their paths. Several are numbered: x.0.pcap, x.1.pcap. One with drops or TCP
// timestamps is in the pcapng format, whatever its name.
func (r *Result) Save(path string) ([]string, error) {
	var paths []string
	for i, f := range r.Files {
		name := path
		if len(r.Files) > 1 {
			name = fmt.Sprintf("%s.%d.pcap", strings.TrimSuffix(path, ".pcap"), i)
		}
		_ = os.Remove(name) // Overwriting makes ext4 flush the file.
		if err := os.WriteFile(name, f.encode(), 0o666); err != nil {
			return nil, err
		}
		paths = append(paths, name)
	}
	return paths, nil
}

func (f *File) encode() []byte {
	var out bytes.Buffer // It takes every write.
	out.Grow(128 * len(f.Segments))
	if f.extras == nil {
		wiretest.WritePcap(&out, f.Segments)
		return out.Bytes()
	}
	w, counted := capture.NewWriter(&out), capture.Statistics{}
	for i, p := range wiretest.Packets(f.Segments, 0) {
		counted.Time, counted.Dropped = p.At.Time, counted.Dropped+f.extras[i].droppedBefore
		if f.extras[i].droppedBefore > 0 && !f.countsAtEnd {
			_ = w.WriteStatistics(counted)
		}
		if f.timestamps {
			addTimestamps(&p, &f.Segments[i], f.extras[i].timestamps)
		}
		_ = w.WritePacket(&p)
	}
	if counted.Dropped += f.droppedLast; counted.Dropped > 0 {
		_ = w.WriteStatistics(counted)
	}
	_ = w.Flush()
	return out.Bytes()
}

// addTimestamps inserts TCP's option into a segment's packet, and mends the lengths in the headers before it.
func addTimestamps(p *reassembly.Packet, s *wiretest.Segment, timestamps [2]uint32) {
	const ethernet, ip, tcp, nop, kind, length = 14, 20, 20, 1, 8, 10
	be := binary.BigEndian
	option := be.AppendUint32(be.AppendUint32([]byte{nop, nop, kind, length}, timestamps[0]), timestamps[1])
	lengthen := func(field []byte) { be.PutUint16(field, be.Uint16(field)+uint16(len(option))) }
	lengthenIP := func(header []byte) {
		lengthen(header[2:])
		be.PutUint16(header[10:], ^uint16((int(^be.Uint16(header[10:]))+len(option))%0xffff))
	}
	payload := len(p.Data) - len(s.Payload)
	p.Data[payload-tcp+12] += byte(len(option)/4) << 4
	lengthenIP(p.Data[payload-tcp-ip:])
	if s.VNI != 0 {
		lengthenIP(p.Data[ethernet:])
		lengthen(p.Data[ethernet+ip+4:]) // UDP's
	}
	p.Data = slices.Insert(p.Data, payload, option...)
	p.Length = len(p.Data)
}
