//go:build !libpcap

package live

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"dvsniff/reassembly"
)

const (
	vlanTagLength = 4
	sll2Length    = 20
	macsLength    = 12 // the two addresses that start an Ethernet header
)

var errBadBlock = errors.New("the kernel's ring holds a malformed block")

// block is one block of a TPACKET_V3 ring. It starts with a blockHeader.
type block []byte

// blockHeader is the start of struct tpacket_block_desc. The kernel writes status and packets concurrently.
type blockHeader struct {
	_, _    uint32
	status  atomic.Uint32
	packets atomic.Uint32
	first   uint32 // offset of the first frame
}

// frameHeader is what the kernel puts ahead of each packet.
type frameHeader struct {
	unix.Tpacket3Hdr
	link unix.RawSockaddrLinklayer
}

const frameHeaderLength = int(unsafe.Sizeof(frameHeader{}))

func (b block) header() *blockHeader { return (*blockHeader)(unsafe.Pointer(&b[0])) }

// retired reports whether the kernel has handed the block over.
func (b block) retired() bool { return b.header().status.Load()&unix.TP_STATUS_USER != 0 }

// empty is false as soon as the kernel starts to fill the block.
func (b block) empty() bool { return b.header().packets.Load() == 0 && !b.retired() }

func (b block) release() {
	b.header().packets.Store(0) // the kernel would leave the old count there until it comes round again
	b.header().status.Store(unix.TP_STATUS_KERNEL)
}

// appendPackets lends out the packets of a retired block. It rewrites the block, so it can be called only once.
func (b block) appendPackets(packets []reassembly.Packet, cooked bool) ([]reassembly.Packet, error) {
	rest, skip := []byte(b), b.header().first
	for range b.header().packets.Load() {
		if skip == 0 || skip%4 != 0 || int64(skip)+int64(frameHeaderLength) > int64(len(rest)) {
			return packets, errBadBlock
		}
		rest = rest[skip:]
		h := *(*frameHeader)(unsafe.Pointer(&rest[0]))
		packet, ok := h.packet(rest, cooked)
		if !ok {
			return packets, errBadBlock
		}
		packets, skip = append(packets, packet), h.Next_offset
	}
	return packets, nil
}

// packet finds the packet in the frame that h was copied from. Headers that the kernel left out are written in
// front of it, over the frame's own header and padding.
func (h *frameHeader) packet(frame []byte, cooked bool) (reassembly.Packet, bool) {
	if int(h.Mac) < frameHeaderLength || int64(h.Mac)+int64(h.Snaplen) > int64(len(frame)) {
		return reassembly.Packet{}, false
	}
	start, end := int(h.Mac), int(h.Mac)+int(h.Snaplen)
	link := uint16(linkEthernet)
	switch {
	case cooked:
		link, start = linkSLL2, h.prependSLL2(frame, start)
	case h.tagged() && h.Snaplen >= macsLength:
		start -= vlanTagLength
		copy(frame[start:], frame[h.Mac:][:macsLength])
		binary.BigEndian.PutUint16(frame[start+macsLength:], h.tagType())
		binary.BigEndian.PutUint16(frame[start+macsLength+2:], uint16(h.Hv1.Vlan_tci))
	}
	return reassembly.Packet{
		Data:   frame[start:end:end],
		Length: max(int(h.Len), int(h.Snaplen)) + int(h.Mac) - start,
		Link:   link,
		At:     reassembly.Position{Time: int64(h.Sec)*int64(time.Second) + int64(h.Nsec)},
	}, true
}

// prependSLL2 writes an SLL2 header, and any VLAN tag, to end at start. It returns where they begin.
func (h *frameHeader) prependSLL2(frame []byte, start int) int {
	var protocol [2]byte // already in network order
	binary.NativeEndian.PutUint16(protocol[:], h.link.Protocol)
	if h.tagged() {
		start -= vlanTagLength
		binary.BigEndian.PutUint16(frame[start:], uint16(h.Hv1.Vlan_tci))
		copy(frame[start+2:], protocol[:])
		binary.BigEndian.PutUint16(protocol[:], h.tagType())
	}
	start -= sll2Length
	sll2 := frame[start:][:sll2Length]
	clear(sll2)
	copy(sll2, protocol[:])
	binary.BigEndian.PutUint32(sll2[4:], uint32(h.link.Ifindex))
	binary.BigEndian.PutUint16(sll2[8:], h.link.Hatype)
	sll2[10], sll2[11] = h.link.Pkttype, h.link.Halen
	copy(sll2[12:], h.link.Addr[:min(int(h.link.Halen), len(h.link.Addr))])
	return start
}

// tagged reports whether the kernel took a VLAN tag out of the packet.
func (h *frameHeader) tagged() bool { return h.Status&unix.TP_STATUS_VLAN_VALID != 0 }

func (h *frameHeader) tagType() uint16 {
	if h.Status&unix.TP_STATUS_VLAN_TPID_VALID != 0 {
		return h.Hv1.Vlan_tpid
	}
	return unix.ETH_P_8021Q
}
