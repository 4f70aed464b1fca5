package decode

import (
	"net"
	"slices"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"pgregory.net/rapid"
)

// reference is gopacket's own fastest way through the headers that this package reads directly.
type reference struct {
	ethernet layers.Ethernet
	ipv4     layers.IPv4
	ipv6     layers.IPv6
	tcp      layers.TCP
}

func (r *reference) decode(packet []byte, out *Segment) error {
	feedback := gopacket.NilDecodeFeedback
	if err := r.ethernet.DecodeFromBytes(packet, feedback); err != nil {
		return err
	}
	var ip gopacket.DecodingLayer = &r.ipv4
	src, dst := &r.ipv4.SrcIP, &r.ipv4.DstIP
	if r.ethernet.EthernetType == typeIPv6 {
		ip, src, dst = &r.ipv6, &r.ipv6.SrcIP, &r.ipv6.DstIP
	}
	if err := ip.DecodeFromBytes(r.ethernet.Payload, feedback); err != nil {
		return err
	}
	if err := r.tcp.DecodeFromBytes(ip.LayerPayload(), feedback); err != nil {
		return err
	}
	out.Src, out.Dst = [16]byte(src.To16()), [16]byte(dst.To16())
	out.SrcPort, out.DstPort = uint16(r.tcp.SrcPort), uint16(r.tcp.DstPort)
	out.Seq, out.Ack, out.Window, out.Payload, out.Flags = r.tcp.Seq, r.tcp.Ack, r.tcp.Window, r.tcp.Payload, 0
	for bit, set := range [...]bool{r.tcp.FIN, r.tcp.SYN, r.tcp.RST, r.tcp.PSH, r.tcp.ACK, r.tcp.URG, r.tcp.ECE, r.tcp.CWR} {
		if set {
			out.Flags |= 1 << bit
		}
	}
	return nil
}

func drawBytes(t *rapid.T, name string, least, most int) []byte {
	return rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, name)
}

func TestAgreesWithGopacket(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.IntRange(0, 10).Draw(t, "tcp option words")
		tcp := append(drawBytes(t, "tcp header", 20, 20), slices.Repeat([]byte{1}, 4*words)...)
		tcp[12] = tcp[12]&0x0f | byte(5+words)<<4

		var ip header
		kind := rapid.SampledFrom([]layers.EthernetType{typeIPv4, typeIPv6}).Draw(t, "version")
		if kind == typeIPv4 {
			ip = &layers.IPv4{
				Version: 4, Protocol: protoTCP, TOS: rapid.Byte().Draw(t, "tos"), Id: rapid.Uint16().Draw(t, "id"),
				Flags: layers.IPv4Flag(rapid.IntRange(0, 3).Draw(t, "flags") << 1),
				SrcIP: drawBytes(t, "src", 4, 4), DstIP: drawBytes(t, "dst", 4, 4),
				Options: slices.Repeat([]layers.IPv4Option{{OptionType: 1}}, 4*rapid.IntRange(0, 10).Draw(t, "ip option words")),
			}
		} else {
			ip = &layers.IPv6{
				Version: 6, NextHeader: protoTCP, TrafficClass: rapid.Byte().Draw(t, "class"),
				SrcIP: drawBytes(t, "src", 16, 16), DstIP: drawBytes(t, "dst", 16, 16),
			}
		}
		mac := make(net.HardwareAddr, 6)
		packet := build(&layers.Ethernet{SrcMAC: mac, DstMAC: mac, EthernetType: kind}, ip, raw(tcp), raw(drawBytes(t, "payload", 0, 100)))
		packet = append(packet, drawBytes(t, "trailer", 0, 8)...)

		var want Segment
		if err := new(reference).decode(packet, &want); err != nil {
			t.Fatal(err)
		}
		checkSegment(t, mustDecode(t, linkEthernet, packet, len(packet)), want)
	})
}
