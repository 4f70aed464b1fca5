// Package live captures packets from a network interface.
//
// The default build reads an AF_PACKET ring and so captures only on Linux. A build with -tags libpcap captures
// through libpcap, wherever that runs.
package live

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"time"

	"dvsniff/capture"
)

// DefaultRingBytes is the size of the kernel's capture buffer when Options leaves it zero.
const DefaultRingBytes = 64 << 20

const (
	minRingBytes = 2 << 20
	maxRingBytes = math.MaxInt32 // libpcap takes a C int
)

// anyInterface is Linux's name for all interfaces at once.
const anyInterface = "any"

// Options says what to capture.
type Options struct {
	Interface   string
	Promiscuous bool // has no effect on "any"
	RingBytes   int  // raised to 2 MiB if it is less

	// Ports and Hosts let the kernel discard traffic that lacks one of the ports or one of the hosts at either end.
	// It keeps whatever it cannot be sure about, so the caller must still apply the exact filter.
	Ports []uint16
	Hosts []netip.Prefix

	Expression string // a tcpdump expression that packets must match as well; needs -tags libpcap
}

// Interface is something that Open can capture on.
type Interface struct {
	Name        string
	Up          bool
	Addresses   []netip.Addr
	Description string
}

// Source is a running capture.
type Source interface {
	capture.Source
	// Link returns the LINKTYPE_ number of every packet.
	Link() uint16
}

// Open starts a capture. Packets that arrive after it returns are either delivered or counted as dropped.
//
// The source's Inputs may be called from any goroutine, and after Close. Next and Close must not overlap.
func Open(o Options) (Source, error) {
	if o.RingBytes < 0 || o.RingBytes > maxRingBytes {
		return nil, fmt.Errorf("cannot capture on %s: a ring of %d bytes is out of range; give a size below 2 GiB",
			o.Interface, o.RingBytes)
	}
	if o.Interface == "" { // libpcap would take it for "any"
		return nil, fmt.Errorf("cannot capture on an empty name: %w", errNoInterface)
	}
	o.RingBytes = max(cmp.Or(o.RingBytes, DefaultRingBytes), minRingBytes)
	o.Promiscuous = o.Promiscuous && o.Interface != anyInterface
	t, err := openTap(o)
	if err != nil {
		return nil, fmt.Errorf("cannot capture on %s: %w", o.Interface, err)
	}
	return &source{tap: t, input: capture.Input{Name: o.Interface, Format: "live"}, lastReturn: time.Now()}, nil
}
