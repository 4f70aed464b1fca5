// Package capture reads packet captures, and writes them as pcapng.
//
// [Open] takes files, folders and pipes, in pcap or pcapng, plain or packed with gzip, zstd, xz, bzip2 or lz4, and
// merges them by time into one [Source] of packets for a reassembly.Assembler. A file that is cut or corrupt is read up
// to the damage, which its [Input] then describes. An input that is no capture gives an error that says what it is.
//
// Most programs want dissect.ReadFiles, which does all of this and reports what could not be read.
package capture

import (
	"context"
	"time"

	"dvsniff/reassembly"
)

// MaxRecord bounds one packet record or pcapng block that has to be held in memory.
const MaxRecord = 16 << 20

// Source is a timeline of packets.
type Source interface {
	// Next blocks for the next batch, which is valid until the next call. It returns io.EOF at the end, and once ctx
	// is cancelled and what had arrived has been handed over.
	Next(ctx context.Context) (*Batch, error)
	// Inputs is indexed by Position.Input. Its totals are final after io.EOF.
	Inputs() []Input
	Close() error
}

// Batch is a run of packets from one input.
type Batch struct {
	Input   int    // needed only without Packets
	Secrets []byte // TLS key log text that the file embeds, to be taken before the packets
	Packets []reassembly.Packet
	Offset  time.Duration // what to add to the packets' times to put them on the timeline
	Jump    Jump          // at the first packet
	// Idle is a time in which nothing arrived: wall time for an interface or a pipe, and after the last packet of all
	// files, the time up to the latest Input.Until.
	Idle time.Duration
	// Dropped counts packets that were dropped before the end of this batch, and that no earlier batch has told of.
	Dropped uint64
	// DroppedEarlier says that those may lie anywhere since the input's last such count. Otherwise they lie beside the
	// last packet.
	DroppedEarlier bool
}

// Input describes one file or interface.
type Input struct {
	Name        string
	Format      string // pcap, pcapng or live
	Compression string
	Bytes       int64 // as stored
	Packets     uint64
	First, Last int64   // the earliest and latest packet times
	SHA256      string  // of the bytes as stored, if asked for
	Dropped     uint64  // by the kernel
	Spilled     bool    // it was unpacked to a temporary file, to stay within Options.Memory
	Damage      *Damage // nil if the input was read to a clean end

	// A file that dvsniff saved may say these of itself.
	Until     int64 // when the capture ended, if that was after its last packet; otherwise 0
	Omissions Omissions
}

// Count adds packets to the input's count and time span.
func (in *Input) Count(packets []reassembly.Packet) {
	if in.Last == 0 && len(packets) > 0 {
		in.First, in.Last = packets[0].At.Time, packets[0].At.Time
	}
	first, last := in.First, in.Last
	for i := range packets {
		first, last = min(first, packets[i].At.Time), max(last, packets[i].At.Time)
	}
	in.First, in.Last = first, last
	in.Packets += uint64(len(packets))
}

// Damage says why an input was not read to its end.
type Damage struct {
	Reason      string // a clause, free of bytes from the capture
	Advice      string // a clause on what to do about it, or empty
	AfterPacket uint64
	OverLimit   bool // a record claims more than MaxRecord
}

func (d *Damage) Error() string { return d.Reason }
