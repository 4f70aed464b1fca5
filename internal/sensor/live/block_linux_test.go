//go:build !libpcap

package live

import (
	"bytes"
	"errors"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"dvsniff/reassembly"
)

const firstFrame, frameBytes, packetAt = 48, 160, 96

func frameOf(b block, i int) *frameHeader {
	return (*frameHeader)(unsafe.Pointer(&b[firstFrame+i*frameBytes]))
}

// sampleBlock holds three packets of 40 bytes, of which the second had a VLAN tag.
func sampleBlock() block {
	b := make(block, firstFrame+3*frameBytes)
	b.header().packets.Store(3)
	b.header().first = firstFrame
	for i := range 3 {
		frameOf(b, i).Tpacket3Hdr = unix.Tpacket3Hdr{Next_offset: frameBytes, Snaplen: 40, Len: 40, Mac: packetAt}
	}
	frameOf(b, 1).Status = unix.TP_STATUS_VLAN_VALID
	return b
}

func TestMalformedBlockIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*frameHeader){
		"no way on":                 func(h *frameHeader) { h.Next_offset = 0 },
		"next frame misaligned":     func(h *frameHeader) { h.Next_offset++ },
		"next frame past the end":   func(h *frameHeader) { h.Next_offset = 1 << 31 },
		"packet within the header":  func(h *frameHeader) { h.Mac = 2 },
		"packet longer than a ring": func(h *frameHeader) { h.Snaplen = 1<<32 - 1 },
	} {
		b := sampleBlock()
		spoil(frameOf(b, 1))
		if _, err := b.appendPackets(nil, false); !errors.Is(err, errBadBlock) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBlockIsReadWithoutAllocating(t *testing.T) {
	sample, b, packets := sampleBlock(), sampleBlock(), make([]reassembly.Packet, 0, 3)
	for _, cooked := range []bool{false, true} {
		allocations := testing.AllocsPerRun(10, func() {
			copy(b, sample)
			packets, _ = b.appendPackets(packets[:0], cooked)
		})
		if allocations != 0 || len(packets) != 3 {
			t.Errorf("cooked %t: %v allocations for %d packets", cooked, allocations, len(packets))
		}
	}
}

func FuzzBlock(f *testing.F) {
	f.Add([]byte(sampleBlock()), false)
	f.Add([]byte(sampleBlock()), true)
	f.Fuzz(func(t *testing.T, content []byte, cooked bool) {
		b := block(append(bytes.Clone(content), make([]byte, firstFrame)...))
		promised := b.header().packets.Load()
		packets, err := b.appendPackets(nil, cooked)
		if err == nil && len(packets) != int(promised) {
			t.Errorf("got %d packets of %d, and no error", len(packets), promised)
		}
		for _, p := range packets {
			if p.Length < len(p.Data) || cap(p.Data) != len(p.Data) || cooked && len(p.Data) < sll2Length {
				t.Errorf("length %d, %d bytes, capacity %d", p.Length, len(p.Data), cap(p.Data))
			}
		}
	})
}
