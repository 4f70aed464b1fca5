package decode

import (
	"slices"
	"strconv"
	"testing"
)

func BenchmarkDecode(b *testing.B) {
	for _, e := range encapsulations() {
		if !slices.Contains([]string{"ethernet", "ethernet ipv6", "sll2", "vlan", "vxlan", "erspan 2"}, e.name) {
			continue
		}
		packet := carrying(message, e.headers...)
		b.Run(e.name, func(b *testing.B) {
			var d Decoder
			var out Segment
			for b.Loop() {
				if d.Decode(e.link, packet, len(packet), Origin{}, &out) != TCP {
					b.Fatal("not decoded")
				}
			}
		})
	}
}

func BenchmarkGopacket(b *testing.B) {
	for _, e := range encapsulations()[:2] {
		packet := carrying(message, e.headers...)
		b.Run(e.name, func(b *testing.B) {
			var r reference
			var out Segment
			for b.Loop() {
				if err := r.decode(packet, &out); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// The time per fragment should not grow with their number.
func BenchmarkReversedFragments(b *testing.B) {
	for _, count := range []int{8, 8000} {
		f := tcpFragmenter(counting(8*count-tcpHeaderLength, 0))
		var packets [][]byte
		for i := count; i > 0; i-- {
			packets = append(packets, f.cut(8*i-8, 8*i))
		}
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			var d Decoder
			var out Segment
			var at Origin
			for b.Loop() {
				at.Time += 2 * int64(FragmentTimeout)
				for _, packet := range packets {
					d.Decode(linkRaw, packet, len(packet), at, &out)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/fragment")
		})
	}
}
