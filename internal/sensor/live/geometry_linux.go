//go:build !libpcap

package live

import (
	"encoding/binary"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel hands a block over when it is full or retireTimeout old, and drops packets when it has no block left.
// So a stalled reader survives the ring's size in bytes at a high rate, but at a low rate only one retireTimeout
// for each block: about two seconds by default. That asks for small blocks and a long timeout.
const (
	// usualBlockBytes holds a BIG TCP frame at all but the very highest setting. The kernel cuts a packet to fit a
	// block, and allocates blocks in powers of two.
	usualBlockBytes = 512 << 10
	// retireTimeout is the longest that, with a timer tick on top, delivers a packet within 20 ms.
	retireTimeout = 16 * time.Millisecond
)

// geometry is how a ring is divided.
type geometry struct{ blocks, blockBytes int }

func chooseGeometry(ringBytes int) geometry {
	const headroom = 1 << 10 // for the headers of the block, the frame and the link
	blockBytes := usualBlockBytes
	if largestOffload() > usualBlockBytes-headroom {
		blockBytes *= 2
	}
	return geometry{blocks: ringBytes / blockBytes, blockBytes: blockBytes}
}

// largestOffload returns the size of the largest packet that any interface is set to build, or 0 if the kernel does
// not say. Every interface counts, because packets are forwarded whole.
func largestOffload() uint32 {
	dump, err := syscall.NetlinkRIB(unix.RTM_GETLINK, unix.AF_UNSPEC)
	if err != nil {
		return 0
	}
	links, _ := syscall.ParseNetlinkMessage(dump)
	var largest uint32
	for _, link := range links {
		attributes, _ := syscall.ParseNetlinkRouteAttr(&link) // none in the message that ends the dump
		for _, a := range attributes {
			switch a.Attr.Type {
			case unix.IFLA_GSO_MAX_SIZE, unix.IFLA_GRO_MAX_SIZE, unix.IFLA_GSO_IPV4_MAX_SIZE, unix.IFLA_GRO_IPV4_MAX_SIZE:
				largest = max(largest, binary.NativeEndian.Uint32(a.Value))
			}
		}
	}
	return largest
}
