package decode

import (
	"slices"
	"testing"
)

// FuzzDecode takes several packets at once so that fragments can meet.
func FuzzDecode(f *testing.F) {
	for _, e := range encapsulations() {
		f.Add(e.link, 0, carrying(message, e.headers...), []byte{}, []byte{})
	}
	for _, tunnel := range []header{vxlan(7), raw{1, 0, 0, 1, 0, 40, 1, 9, 1}} {
		f.Add(linkRaw, 0, carrying(message, outer4(protoUDP), udp(9), tunnel, ether(typeIPv4), ip4(protoTCP)), []byte{}, []byte{})
	}
	f.Add(linkRaw, 5000, carrying(message, unsized4), carrying(message, jumbogram(70000)), []byte{})
	for _, ipv6 := range []bool{false, true} {
		parts := tcpFragmenter(message)
		parts.ipv6 = ipv6
		f.Add(linkRaw, 0, parts.tail(), parts.cut(16, 48), parts.head())
	}
	f.Fuzz(func(t *testing.T, link uint16, wireLength int, first, second, third []byte) {
		var d Decoder
		var out Segment
		for i, packet := range [][]byte{first, second, third, first} {
			result := d.Decode(link, slices.Clip(packet), wireLength, Origin{Packet: uint64(i)}, &out)
			if result >= NumResults || len(d.Pieces()) > i {
				t.Fatalf("packet %d gave %v from pieces %v", i, result, d.Pieces())
			}
			if result != TCP {
				continue
			}
			if out.Missing < 0 || out.Missing > MaxOffloadLength {
				t.Fatalf("%d bytes missing", out.Missing)
			}
			if len(d.Pieces()) == 0 { // then nothing may be left over from earlier packets
				alone := mustDecode(t, link, packet, wireLength)
				checkSegment(t, out, alone)
				if out.Overlay != alone.Overlay {
					t.Fatalf("overlay %#x, but %#x from a new decoder", out.Overlay, alone.Overlay)
				}
			}
		}
	})
}
