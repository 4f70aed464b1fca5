//go:build linux || libpcap

package live

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"pgregory.net/rapid"

	"dvsniff/reassembly"
)

func be16(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

// transport is the start of a TCP or UDP packet.
func transport(src, dst uint16, payload string) []byte {
	return slices.Concat(be16(int(src)), be16(int(dst)), make([]byte, 16), []byte(payload))
}

// ipPacket has the version of its addresses, and for IPv4 so many words of options.
func ipPacket(src, dst netip.Addr, protocol byte, options int, payload []byte) []byte {
	if src.Is4() {
		return slices.Concat([]byte{0x45 + byte(options), 0}, be16(20+4*options+len(payload)),
			[]byte{0, 0, 0x40, 0, 64, protocol, 0, 0}, src.AsSlice(), dst.AsSlice(), make([]byte, 4*options), payload)
	}
	return slices.Concat([]byte{0x60, 0, 0, 0}, be16(len(payload)), []byte{protocol, 64}, src.AsSlice(), dst.AsSlice(), payload)
}

func ethernet(etherType int, payload []byte) []byte {
	return slices.Concat([]byte{2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1}, be16(etherType), payload)
}

func overEthernet(ip []byte) []byte {
	if ip[0]>>4 == 4 {
		return ethernet(etherTypeIPv4, ip)
	}
	return ethernet(etherTypeIPv6, ip)
}

func keeps(t rapid.TB, filter []bpf.Instruction, packet []byte) bool {
	t.Helper()
	vm, err := bpf.NewVM(append(filter, bpf.RetConstant{Val: 1}))
	if err != nil {
		t.Fatal(err)
	}
	n, err := vm.Run(packet)
	if err != nil {
		t.Fatal(err)
	}
	return n > 0
}

// longestLists start with the given port and host, and make the longest program.
func longestLists(port uint16, host netip.Addr) ([]uint16, []netip.Prefix) {
	ports, hosts := []uint16{port}, []netip.Prefix{netip.PrefixFrom(host, host.BitLen())}
	for len(ports) < maxFilterPorts {
		ports = append(ports, uint16(len(ports)))
	}
	for len(hosts) < maxFilterHosts {
		hosts = append(hosts, netip.PrefixFrom(netip.AddrFrom16([16]byte{0xfd, byte(len(hosts))}), 127))
	}
	return ports, hosts
}

func TestFilterIsExactOnPlainTCP(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Addresses one bit apart sit on both sides of prefix boundaries.
		address := func(base netip.Addr) *rapid.Generator[netip.Addr] {
			return rapid.Map(rapid.IntRange(0, base.BitLen()-1), func(bit int) netip.Addr {
				raw := base.AsSlice()
				raw[len(raw)-1-bit/8] ^= 1 << (bit % 8)
				addr, _ := netip.AddrFromSlice(raw)
				return addr
			})
		}
		family := rapid.SampledFrom([]netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")})
		port := rapid.Uint16Range(1, 8)
		ports := rapid.SliceOfN(port, 0, 3).Draw(t, "ports")
		hosts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) netip.Prefix {
			addr := address(family.Draw(t, "family")).Draw(t, "host")
			return netip.PrefixFrom(addr, addr.BitLen()-rapid.IntRange(0, addr.BitLen()).Draw(t, "free bits"))
		}), 0, 3).Draw(t, "hosts")

		for range 20 {
			base := family.Draw(t, "family")
			src, dst := address(base).Draw(t, "src"), address(base).Draw(t, "dst")
			from, to := port.Draw(t, "from"), port.Draw(t, "to")
			want := (len(ports) == 0 || slices.Contains(ports, from) || slices.Contains(ports, to)) &&
				(len(hosts) == 0 || slices.ContainsFunc(hosts, func(p netip.Prefix) bool { return p.Contains(src) || p.Contains(dst) }))
			ip := ipPacket(src, dst, protocolTCP, rapid.IntRange(0, 10).Draw(t, "options"), transport(from, to, ""))
			if got := keeps(t, trafficFilter(ethernetFraming, ports, hosts), overEthernet(ip)); got != want {
				t.Fatalf("over Ethernet: kept %t, want %t", got, want)
			}
			if got := keeps(t, trafficFilter(framing{}, ports, hosts), ip); got != want {
				t.Fatalf("as raw IP: kept %t, want %t", got, want)
			}
		}
	})
}

func TestFilterKeepsWhatMayHideASegment(t *testing.T) {
	v4, v6 := netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("2001:db8::1")
	wanted, mapped := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("::ffff:192.0.2.1")
	ip := func(addr netip.Addr, protocol byte, port uint16) []byte {
		return overEthernet(ipPacket(addr, addr, protocol, 1, transport(50000, port, "")))
	}
	fragment := func(field int) []byte {
		packet := ip(v4, protocolUDP, 53)
		copy(packet[14+6:], be16(field))
		return packet
	}
	icmp := func(addr netip.Addr, protocol, kind byte) []byte {
		return overEthernet(ipPacket(addr, addr, protocol, 1, append([]byte{kind}, make([]byte, 55)...)))
	}
	other := make([]byte, 60)
	kept := map[string][]byte{
		"unreachable": icmp(v4, protocolICMP, 3), "packet too big": icmp(v6, protocolICMPv6, 2),
		"first fragment": fragment(0x2000), "last fragment": fragment(1),
		"hop-by-hop": ip(v6, 0, 1), "routing": ip(v6, 43, 1), "IPv6 fragment": ip(v6, 44, 1),
		"destination options": ip(v6, 60, 1), "AH": ip(v4, 51, 1),
		"802.1Q": ethernet(0x8100, other), "802.1ad": ethernet(0x88a8, other), "MPLS": ethernet(0x8847, other),
		"PPPoE": ethernet(0x8864, other), "SNAP": ethernet(len(other), other),
		"GRE": ip(v4, 47, 1), "IP in IP": ip(v4, 4, 1), "IPv6 in IP": ip(v4, 41, 1), "IP in IPv6": ip(v6, 4, 1),
		"VXLAN": ip(v4, protocolUDP, 4789), "Linux VXLAN": ip(v6, protocolUDP, 8472),
		"Geneve": ip(v4, protocolUDP, 6081), "MPLS in UDP": ip(v6, protocolUDP, 6635),
		"the segment itself": ip(wanted, protocolTCP, 7000), "a mapped address": ip(mapped, protocolTCP, 7000),
	}
	discarded := map[string][]byte{
		"ARP": ethernet(etherTypeARP, other), "ICMP": ip(wanted, protocolICMP, 1), "ICMPv6": ip(v6, protocolICMPv6, 1),
		"UDP": ip(wanted, protocolUDP, 7000), "another port": ip(wanted, protocolTCP, 4789),
		"another host": ip(v4, protocolTCP, 7000), "another IPv6 host": ip(v6, protocolTCP, 7000),
	}
	ports, hosts := longestLists(7000, wanted)
	for _, filter := range [][]bpf.Instruction{
		trafficFilter(ethernetFraming, ports[:1], hosts[:1]),
		trafficFilter(ethernetFraming, ports, hosts),
	} {
		for want, packets := range map[bool]map[string][]byte{true: kept, false: discarded} {
			for name, packet := range packets {
				if got := keeps(t, filter, packet); got != want {
					t.Errorf("%s, %d instructions: kept %t, want %t", name, len(filter), got, want)
				}
			}
		}
	}
}

// tunnelHeaders are those that are read on any UDP port.
var tunnelHeaders = map[string]string{
	"TZSP": "\x01\x00\x00\x01\x01", "TZSP for transmit, with tags": "\x01\x01\x00\x01\x00\x0a\x01\xc8\x01",
	"VXLAN": "\x08\x00\x00\x00\x00\x00\x2a\x00", "VXLAN with a policy": "\x88\x00\x12\x34\x00\x00\x2a\x00",
}

// tunnelled puts a segment for port 7000 behind a tunnel's header.
func tunnelled(header, text string) []byte {
	host := netip.MustParseAddr("192.0.2.1")
	segment := transport(50000, 7000, text)
	segment[12] = 5 << 4 // the header's length
	return append([]byte(header), overEthernet(ipPacket(host, host.Next(), protocolTCP, 0, segment))...)
}

func udp(port uint16, payload []byte) []byte {
	return slices.Concat(be16(50000), be16(int(port)), be16(8+len(payload)), be16(0), payload)
}

func TestFilterKeepsEveryDatagramThatTheDecoderReads(t *testing.T) {
	ports, hosts := []uint16{7000}, []netip.Prefix{netip.MustParsePrefix("192.0.2.1/32")}
	overLink, overIP := trafficFilter(ethernetFraming, ports, hosts), trafficFilter(framing{}, ports, hosts)
	decoder := reassembly.NewHeaderReader(reassembly.Options{})
	for _, outer := range []netip.Addr{netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("2001:db8::1")} {
		check := func(payload []byte) (read, kept bool) {
			ip := ipPacket(outer, outer.Next(), protocolUDP, 2, udp(37008, payload))
			frame := overEthernet(ip)
			read = decoder.Read(&reassembly.Packet{Link: linkEthernet, Data: frame, Length: len(frame)}) != nil
			return read, keeps(t, overLink, frame) && keeps(t, overIP, ip)
		}
		for name, header := range tunnelHeaders {
			if read, _ := check(tunnelled(header, "")); !read {
				t.Fatalf("the decoder does not read %s", name)
			}
			for at := range header {
				for value := range 256 {
					payload := tunnelled(header, "")
					payload[at] = byte(value)
					if read, kept := check(payload); read && !kept {
						t.Fatalf("from %s, %s is discarded with the header %x", outer, name, payload[:len(header)])
					}
				}
			}
		}
		for _, other := range []string{"", "\x08", "\x01\x00\x00\x00 WireGuard", "\x08 and no VXLAN"} {
			if _, kept := check([]byte(other)); kept {
				t.Errorf("from %s, %q is kept", outer, other)
			}
		}
	}
}

func TestFilterLeavesAnOverlongListToTheCaller(t *testing.T) {
	wanted, other := netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2")
	otherPort := overEthernet(ipPacket(wanted, wanted, protocolTCP, 0, transport(9000, 9000, "")))
	otherHost := overEthernet(ipPacket(other, other, protocolTCP, 0, transport(7000, 7000, "")))
	ports, hosts := longestLists(7000, wanted)
	if n := len(trafficFilter(ethernetFraming, ports, hosts)); n >= 1900 {
		t.Errorf("the longest program has %d instructions", n)
	}
	if f := trafficFilter(ethernetFraming, append(ports, 1), hosts); !keeps(t, f, otherPort) || keeps(t, f, otherHost) {
		t.Error("with too many ports, want a filter on hosts alone")
	}
	if f := trafficFilter(ethernetFraming, ports, append(hosts, hosts[0])); keeps(t, f, otherPort) || !keeps(t, f, otherHost) {
		t.Error("with too many hosts, want a filter on ports alone")
	}
}

func TestNoPortsAndNoHostsMakeNoFilter(t *testing.T) {
	if filter := trafficFilter(ethernetFraming, nil, nil); len(filter) != 0 {
		t.Errorf("got %v", filter)
	}
}
