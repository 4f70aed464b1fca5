package reassembly_test

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func TestMaySelectKeepsWhatMayBeSelectedTraffic(t *testing.T) {
	const ip, protocol, fragmentField, moreFragments = 14, 14 + 9, 14 + 6, 0x2000
	to := func(listener string, vni uint32) []byte {
		s := wiretest.Segment{Src: netip.MustParseAddrPort("192.0.2.9:50000"), Dst: netip.MustParseAddrPort(listener), VNI: vni, Payload: make([]byte, 20)}
		return wiretest.Packets([]wiretest.Segment{s}, 0)[0].Data
	}
	other := to("192.0.2.1:22", 0)
	fragment := func(from, until int, flags uint16) []byte {
		data := slices.Concat(other[:ip+20], other[ip+20:][from:until])
		binary.BigEndian.PutUint16(data[ip+2:], uint16(len(data)-ip))
		binary.BigEndian.PutUint16(data[fragmentField:], flags|uint16(from/8))
		return data
	}
	icmp := to("192.0.2.1:14979", 0)
	icmp[protocol] = 1

	r := reassembly.NewHeaderReader(reassembly.Options{Ports: []uint16{14979}, Hosts: []netip.Prefix{netip.MustParsePrefix("192.0.2.1/32")}})
	for _, c := range []struct {
		name string
		data []byte
		want bool
	}{
		{"selected", to("192.0.2.1:14979", 0), true},
		{"selected in a tunnel", to("192.0.2.1:14979", 7), true},
		{"a first fragment", fragment(0, 24, moreFragments), true},
		{"a last fragment", fragment(24, 40, 0), true},
		{"another port", other, false},
		{"another port in a tunnel", to("192.0.2.1:22", 7), false},
		{"another host", to("192.0.2.2:14979", 0), false},
		{"not TCP", icmp, false},
		{"cut in its header", other[:ip+22], true},
	} {
		if got := r.MaySelect(&reassembly.Packet{Data: c.data, Length: max(len(c.data), len(other)), Link: 1}); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
