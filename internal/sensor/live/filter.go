//go:build linux || libpcap

package live

import (
	"encoding/binary"
	"math"
	"net/netip"
	"slices"

	"golang.org/x/net/bpf"
)

// A longer list is left to the caller's exact filter. Both at their limit make a program of under 1,900
// instructions, which fits the 20 KiB that older kernels allow a socket's options.
const (
	maxFilterPorts = 128
	maxFilterHosts = 64
)

const (
	etherTypeIPv4 = 0x0800
	etherTypeARP  = 0x0806
	etherTypeIPv6 = 0x86dd

	protocolICMP   = 1
	protocolIGMP   = 2
	protocolTCP    = 6
	protocolUDP    = 17
	protocolICMPv6 = 58
)

// tunnelPorts are the UDP destination ports that package reassembly looks behind: VXLAN, Geneve, MPLS in UDP and
// Linux's own port for VXLAN.
var tunnelPorts = []uint32{4789, 6081, 6635, 8472}

var mappedIPv4 = netip.MustParsePrefix("::ffff:0:0/96")

// framing tells a filter where to look in a link type's packets.
type framing struct {
	loadEtherType bpf.Instruction // nil if the link carries only IP
	network       uint32          // offset of the IP header
}

var ethernetFraming = framing{bpf.LoadAbsolute{Off: 12, Size: 2}, 14}

const (
	keep       label = "keep"
	discard    label = "discard"
	notTCP     label = "not TCP"
	checkPorts label = "check ports"
)

// trafficFilter returns the start of a BPF program. It discards packets that cannot hold a TCP segment with one of
// the ports and one of the hosts, or an ICMP error about one, and runs on into whatever follows it with the rest.
//
// It names what to discard rather than what to keep, so fragments, extension headers, VLAN tags and every tunnel
// outside UDP get through without its knowing them.
func trafficFilter(f framing, ports []uint16, hosts []netip.Prefix) []bpf.Instruction {
	if len(ports) == 0 && len(hosts) == 0 {
		return nil
	}
	if len(ports) > maxFilterPorts {
		ports = nil
	}
	if len(hosts) > maxFilterHosts {
		hosts = nil
	}
	b := filterBuilder{framing: f, anyHost: len(hosts) == 0}
	const ipv6 label = "IPv6"

	b.link()
	b.add(bpf.LoadAbsolute{Off: f.network, Size: 1}, bpf.ALUOpConstant{Op: bpf.ALUOpShiftRight, Val: 4})
	b.jumpIf(bpf.JumpEqual, ipv6, 6)
	b.jumpIf(bpf.JumpNotEqual, keep, 4)
	hosts4, hosts6 := byFamily(hosts)
	b.ipv4(hosts4)
	b.mark(ipv6)
	b.ipv6(hosts6)

	b.mark(notTCP)
	b.otherProtocol()
	b.mark(checkPorts)
	b.ports(ports)
	b.mark(discard)
	b.add(bpf.RetConstant{Val: 0})
	b.mark(keep)
	return b.code
}

func byFamily(hosts []netip.Prefix) (ipv4, ipv6 []netip.Prefix) {
	for _, host := range hosts {
		switch {
		case !host.IsValid():
		case host.Addr().Is4():
			ipv4 = append(ipv4, host)
		default:
			ipv6 = append(ipv6, host)
		}
	}
	if len(ipv4) > 0 { // the exact filter reads a mapped address in an IPv6 header as IPv4
		ipv6 = append(ipv6, mappedIPv4)
	}
	return ipv4, ipv6
}

// filterBuilder writes the parts of a traffic filter. From the IP header on, register X holds that header's length.
type filterBuilder struct {
	program
	framing
	anyHost bool
}

func (b *filterBuilder) link() {
	if b.loadEtherType == nil {
		return
	}
	const ip label = "IP"
	b.add(b.loadEtherType)
	b.jumpIf(bpf.JumpEqual, ip, etherTypeIPv4, etherTypeIPv6)
	b.jumpIf(bpf.JumpEqual, discard, etherTypeARP)
	b.jump(keep)
	b.mark(ip)
}

func (b *filterBuilder) ipv4(hosts []netip.Prefix) {
	const fragmentAt, protocolAt, sourceAt, fragmentBits = 6, 9, 12, 0x3fff
	b.add(bpf.LoadAbsolute{Off: b.network + fragmentAt, Size: 2})
	b.jumpIf(bpf.JumpBitsSet, keep, fragmentBits)
	b.add(bpf.LoadMemShift{Off: b.network}, bpf.LoadAbsolute{Off: b.network + protocolAt, Size: 1})
	b.jumpIf(bpf.JumpNotEqual, notTCP, protocolTCP)
	b.addresses(sourceAt, 1, hosts)
}

func (b *filterBuilder) ipv6(hosts []netip.Prefix) {
	const nextHeaderAt, sourceAt, headerLength = 6, 8, 40
	b.add(bpf.LoadConstant{Dst: bpf.RegX, Val: headerLength}, bpf.LoadAbsolute{Off: b.network + nextHeaderAt, Size: 1})
	b.jumpIf(bpf.JumpNotEqual, notTCP, protocolTCP)
	b.addresses(sourceAt, 4, hosts)
}

// addresses tests the source address, of so many 32-bit words, and the destination that follows it.
func (b *filterBuilder) addresses(sourceAt uint32, words int, hosts []netip.Prefix) {
	if b.anyHost {
		b.jump(checkPorts)
		return
	}
	for end := range 2 {
		// Linux expands each load from the packet into a dozen instructions, so each word is loaded once.
		for word := range words {
			b.add(bpf.LoadAbsolute{Off: b.network + sourceAt + uint32(4*(end*words+word)), Size: 4},
				bpf.StoreScratch{Src: bpf.RegA, N: word})
		}
		for _, host := range hosts {
			b.add(matchPrefix(host)...)
			b.jump(checkPorts)
		}
	}
	b.jump(discard)
}

// matchPrefix skips the instruction after it unless the address in scratch memory lies within the prefix.
func matchPrefix(prefix netip.Prefix) []bpf.Instruction {
	address := prefix.Masked().Addr().AsSlice()
	var code []bpf.Instruction
	for word := (prefix.Bits()+31)/32 - 1; word >= 0; word-- { // backwards, so that the length to skip is known
		test := []bpf.Instruction{bpf.LoadScratch{Dst: bpf.RegA, N: word}}
		if bits := prefix.Bits() - 32*word; bits < 32 {
			test = append(test, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: uint32(math.MaxUint32) << (32 - bits)})
		}
		want := binary.BigEndian.Uint32(address[4*word:])
		test = append(test, bpf.JumpIf{Cond: bpf.JumpEqual, Val: want, SkipFalse: uint8(len(code) + 1)})
		code = slices.Concat(test, code)
	}
	return code
}

// otherProtocol expects the IP protocol in the accumulator.
func (b *filterBuilder) otherProtocol() {
	const icmp, icmpv6 label = "ICMP", "ICMPv6"
	b.jumpIf(bpf.JumpEqual, discard, protocolIGMP)
	b.jumpIf(bpf.JumpEqual, icmp, protocolICMP)
	b.jumpIf(bpf.JumpEqual, icmpv6, protocolICMPv6)
	b.jumpIf(bpf.JumpNotEqual, keep, protocolUDP)
	b.add(bpf.LoadIndirect{Off: b.network + 2, Size: 2})
	b.jumpIf(bpf.JumpEqual, keep, tunnelPorts...)
	b.tunnelHeader()
	b.mark(icmp)
	b.icmpError(3, 11) // unreachable and time exceeded
	b.mark(icmpv6)
	b.icmpError(1, 2, 3) // unreachable, too big and time exceeded
}

// icmpError keeps the types that say a packet was not delivered. They are few, so the exact filter looks at what they quote.
func (b *filterBuilder) icmpError(types ...uint32) {
	b.add(bpf.LoadIndirect{Off: b.network, Size: 1})
	b.jumpIf(bpf.JumpEqual, keep, types...)
	b.jump(discard)
}

// tunnelHeader keeps a datagram that starts like TZSP or VXLAN, which package reassembly reads on any port. A load
// past the end discards the packet, which is then too short to be either.
func (b *filterBuilder) tunnelHeader() {
	const (
		udpLength                     = 8
		tzspReceived, tzspForTransmit = 0x01000001, 0x01010001 // version 1, with an Ethernet frame
		vxlanValid, vxlanPolicy       = 0x08, 0x80
		vxlanReservedAt               = 7
	)
	payload := b.network + udpLength
	b.add(bpf.LoadIndirect{Off: payload, Size: 4})
	b.jumpIf(bpf.JumpEqual, keep, tzspReceived, tzspForTransmit)
	b.add(bpf.LoadIndirect{Off: payload, Size: 1}, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: 0xff &^ vxlanPolicy})
	b.jumpIf(bpf.JumpNotEqual, discard, vxlanValid)
	b.add(bpf.LoadIndirect{Off: payload + vxlanReservedAt, Size: 1})
	b.jumpIf(bpf.JumpEqual, keep, 0)
	b.jump(discard)
}

// ports falls through if neither end has one of them.
func (b *filterBuilder) ports(ports []uint16) {
	if len(ports) == 0 {
		b.jump(keep)
		return
	}
	for end := range uint32(2) {
		b.add(bpf.LoadIndirect{Off: b.network + 2*end, Size: 2})
		for _, port := range ports {
			b.jumpIf(bpf.JumpEqual, keep, uint32(port))
		}
	}
}
