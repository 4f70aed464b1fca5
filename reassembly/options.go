package reassembly

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"time"

	"dvsniff/reassembly/internal/decode"
)

// The limits that apply where Options leaves them zero or negative.
const (
	DefaultMaxConnections    = 100_000
	DefaultMaxQueuedSegments = 100_000
	DefaultIdleTimeout       = 7 * 24 * time.Hour
)

// Options configures an Assembler. The zero value takes all traffic, under the default limits.
type Options struct {
	// Ports and Hosts keep only segments with one of the ports and one of the hosts, each at either end. They apply
	// to the innermost headers. An empty list matches everything.
	Ports []uint16
	Hosts []netip.Prefix

	MaxConnections    int           // open connections; an eighth more while nearly all are pinned
	MaxQueuedSegments int           // segments that wait for earlier bytes, over all connections; each costs 2 KiB
	IdleTimeout       time.Duration // capture time after which a silent connection is given up
	// Memory, if positive, is the bytes that connections and queued segments may take together. Past it, the first two
	// limits are reached early.
	Memory int

	// AwaitLag gives acknowledged bytes up to MaxLag to turn up, unless their own direction shows them lost. Without it they
	// get 100 ms, until that direction has been seen to lag. It suits files, where a wait delays nobody.
	AwaitLag bool

	// Concurrent lets the Handler and its Streams run on a second goroutine, some thousands of calls behind. They get
	// the same calls, one at a time, except that an ignored connection is buffered a little longer and may close later.
	// Close and Wait let them catch up.
	Concurrent bool
}

func (o Options) withDefaults() Options {
	o.MaxConnections = cmp.Or(max(0, o.MaxConnections), DefaultMaxConnections)
	o.MaxQueuedSegments = cmp.Or(max(0, o.MaxQueuedSegments), DefaultMaxQueuedSegments)
	o.IdleTimeout = cmp.Or(max(0, o.IdleTimeout), DefaultIdleTimeout)
	o.Memory = cmp.Or(max(0, o.Memory), math.MaxInt)
	return o
}

func (o *Options) selects(s *decode.Segment) bool {
	if len(o.Ports) > 0 && !slices.Contains(o.Ports, s.SrcPort) && !slices.Contains(o.Ports, s.DstPort) {
		return false
	}
	return len(o.Hosts) == 0 || slices.ContainsFunc(o.Hosts, func(host netip.Prefix) bool {
		return host.Contains(address(s.Src)) || host.Contains(address(s.Dst))
	})
}

func address(ip [16]byte) netip.Addr { return netip.AddrFrom16(ip).Unmap() }

// Limit names one of the limits in Options.
type Limit uint8

// The limits that a Handler is told about.
const (
	ConnectionLimit Limit = iota
	QueueLimit
	IdleLimit
)

// Handler is the Assembler's consumer.
type Handler interface {
	// Open returns the Stream for a connection, before its first byte or gap. Connections without either are only
	// counted.
	Open(c *Conn) Stream
	// LimitReached comes before a limit costs the connection its queue or its place in the table.
	LimitReached(limit Limit, c *Conn, at Position)
	// Advance reports the Assembler's clock about every 10 ms. The clock follows capture time and never goes back.
	Advance(clock time.Duration)
}

// ProgressHandler is a Handler that wants to know how far the capture has got.
type ProgressHandler interface {
	Handler
	// Reached gives the latest packet of any kind, before each Advance, before a packet of another input, and at the
	// start of Assembler.Close.
	Reached(at Position)
}

// Stats counts what an Assembler has seen.
type Stats struct {
	Packets         uint64
	NotTCP          uint64            // understood, and of no interest
	Filtered        uint64            // left out by Options.Ports and Options.Hosts
	Undecoded       map[string]uint64 // packets that could not be placed in a stream, by reason
	Obstacles       []Obstacle        // what is known of those packets, the most frequent first
	BusiestUDPPorts []PortCount       // of the UDP among NotTCP, by destination
	Connections     uint64            // a socket counts once for each pair of addresses and each overlay in which it was seen
	OpenConnections int
}
