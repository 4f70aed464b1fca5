package decode

import (
	"reflect"
	"slices"
	"testing"
)

// plainAgrees reports whether Plain takes a packet, and fails if Decode then reads it otherwise.
func plainAgrees(t *testing.T, link uint16, packet []byte, wireLength int) bool {
	t.Helper()
	quick := Decoder{options: []byte{8, 10, 1, 1, 1, 1, 1, 1, 1, 1}, pieces: make([]Origin, 1)}
	got := Segment{Overlay: 1, Scaling: Scaling{Offered: true}, Selective: true, Missing: 1}
	if !quick.Plain(link, slices.Clip(packet), &got) {
		return false
	}
	var slow Decoder
	var want Segment
	if result := slow.Decode(link, packet, wireLength, Origin{}, &want); result != TCP || !reflect.DeepEqual(got, want) {
		t.Fatalf("link %d, %x: got %+v, want %v %+v", link, packet, got, result, want)
	}
	if !slices.Equal(quick.options, slow.options) || len(quick.Pieces()) > 0 {
		t.Fatalf("link %d, %x: options %x and pieces %v, want options %x", link, packet, quick.options, quick.Pieces(), slow.options)
	}
	return true
}

// plainPackets gives one packet for each link type, with a selective acknowledgement if it has options.
func plainPackets(options bool, payload int) map[uint16][]byte {
	packet := []byte{
		0x45, 0, 0, 0, 0, 0, 0x40, 0, 61, 6, 0, 0, 10, 0, 0, 1, 10, 0, 0, 2,
		0, 80, 200, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0x50, 0x18, 1, 0, 0, 0, 0, 0,
	}
	if options {
		packet = append(packet, 1, 1, 5, 10, 0, 0, 0, 9, 0, 0, 0, 20)
		packet[32] = 0x80
	}
	packet = append(packet, make([]byte, payload)...)
	packet[2], packet[3] = byte(len(packet)>>8), byte(len(packet))
	return map[uint16][]byte{
		linkEthernet: slices.Concat(make([]byte, 12), []byte{8, 0}, packet),
		linkSLL:      slices.Concat([]byte{0, 0, 3, 4}, make([]byte, 10), []byte{8, 0}, packet),
		linkSLL2:     slices.Concat([]byte{8, 0, 0, 0, 0, 0, 0, 0, 3, 4}, make([]byte, 10), packet),
	}
}

func TestPlainAgreesWithDecode(t *testing.T) {
	for _, options := range []bool{false, true} {
		for link, packet := range plainPackets(options, 2100) {
			if !plainAgrees(t, link, packet, 0) {
				t.Errorf("link %d: the packet is not plain", link)
			}
			for i := range 72 {
				plainAgrees(t, link, packet[:i], len(packet))
				for value := range 256 {
					changed := slices.Clone(packet)
					changed[i] = byte(value)
					plainAgrees(t, link, changed, 0)
				}
			}
		}
	}
}

func FuzzPlain(f *testing.F) {
	for link, packet := range plainPackets(true, 3) {
		f.Add(link, packet, 0)
	}
	f.Fuzz(func(t *testing.T, link uint16, packet []byte, wireLength int) {
		plainAgrees(t, link, packet, wireLength)
	})
}
