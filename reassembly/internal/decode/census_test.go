package decode

import (
	"slices"
	"testing"
)

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	body := raw(message)
	wifiData := slices.Concat([]byte{0x88, 1}, make([]byte, 24), []byte{0xaa, 0xaa, 3, 0, 0, 0, 8, 0}, carrying(message, ip4(protoTCP)))
	for _, test := range []struct {
		link   uint16
		packet []byte
		want   Obstacle
	}{
		{147, body, Obstacle{UnsupportedLink, "link type 147", 1}},
		{127, body, Obstacle{WiFi, "802.11 frames, link type 127", 1}},
		{1, wifiData, Obstacle{WiFi, "802.11 frames marked as Ethernet", 1}},
		{1, build(ether(0x88b5), body), Obstacle{UnknownEncapsulation, "EtherType 0x88b5", 1}},
		{101, build(ip4(115), body), Obstacle{UnknownEncapsulation, "IP protocol 115", 1}},
		{101, build(ip4(50), body), Obstacle{Encrypted, "IPsec", 1}},
		{101, build(ip4(protoUDP), udp(40404), raw{4, 0, 0, 0}, make(raw, 92)), Obstacle{Encrypted, "WireGuard", 1}},
		{101, build(ip4(protoUDP), udp(40404), raw{1, 0, 0, 0}, make(raw, 144)), Obstacle{Encrypted, "WireGuard", 1}},
	} {
		var d Decoder
		result := d.Decode(test.link, test.packet, 0, Origin{}, new(Segment))
		if got := d.Obstacles(); result != test.want.Result || !slices.Equal(got, []Obstacle{test.want}) {
			t.Errorf("got %v and %v, want %v", result, got, test.want)
		}
	}
}

func TestBusiestUDPPorts(t *testing.T) {
	var d Decoder
	for _, port := range []header{udp(53), udp(2152), udp(9), udp(2152), udp(123), udp(123), udp(2152)} {
		d.Decode(linkRaw, build(ip4(protoUDP), port, raw(message)), 0, Origin{}, new(Segment))
	}
	if got, want := d.BusiestUDPPorts(2), []PortCount{{2152, 3}, {123, 2}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTunnelsOnAnyPort(t *testing.T) {
	for name, tunnel := range map[string]header{
		"vxlan": vxlan(7), "tzsp": raw{1, 0, 0, 1, 1}, "tzsp with tags": raw{1, 1, 0, 1, 0, 40, 4, 1, 1, 1, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			packet := carrying(message, outer4(protoUDP), udp(14789), tunnel, ether(typeIPv4), ip4(protoTCP))
			checkSegment(t, mustDecode(t, linkRaw, packet, 0), segmentOf(message, false))
			lookAlike := build(outer4(protoUDP), udp(14789), tunnel, ether(typeIPv4), raw(message))
			if _, got := decodeOne(linkRaw, lookAlike, 0); got != NotTCP {
				t.Errorf("other traffic that starts alike gives %v", got)
			}
		})
	}
}

// On "any", Linux names the innermost protocol of an inbound QinQ frame, and leaves the rest of the inner tag before it.
func TestCookedHeaderThatSkipsATag(t *testing.T) {
	for _, ipv6 := range []bool{false, true} {
		kind, ip := raw{8, 0}, header(ip4(protoTCP))
		if ipv6 {
			kind, ip = raw{0x86, 0xdd}, ip6(protoTCP)
		}
		for _, tag := range []raw{{0, 20}, {0x45, 0}, {0x60, 0}} {
			for link, cooked := range map[uint16][]byte{
				linkSLL: slices.Concat(make(raw, 14), raw{0x88, 0xa8, 0, 10}, kind), linkSLL2: slices.Concat(kind, make(raw, 18)),
			} {
				packet := carrying(message, raw(cooked), tag, kind, ip)
				checkSegment(t, mustDecode(t, link, packet, 0), segmentOf(message, ipv6))
			}
		}
	}
	// Here the length stands where the tag's EtherType would, and the identification looks like the start of IPv4.
	payload, ip := make([]byte, 0x0800-ipv4Length-tcpHeaderLength), ip4(protoTCP)
	ip.Id = 0x4500
	checkSegment(t, mustDecode(t, linkSLL2, carrying(payload, raw{8, 0}, make(raw, 18), ip), 0), segmentOf(payload, false))
}
