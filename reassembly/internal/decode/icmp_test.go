package decode

import (
	"slices"
	"testing"
)

func icmpErrors() map[Complaint][]byte {
	quoted4, quoted6 := raw(carrying(message, ip4(protoTCP))), raw(carrying(message, ip6(0), options6(protoTCP)))
	return map[Complaint][]byte{
		{Type: 3, Code: 13}:                          build(ip4(1), raw{3, 13, 0, 0, 0, 0, 0, 0}, quoted4[:ipv4Length+quotedTCPLength]),
		{Type: 3, Code: 4, TooBig: true, MTU: 1400}:  build(ip4(1), raw{3, 4, 0, 0, 0, 0, 5, 120}, quoted4),
		{V6: true, Type: 1, Code: 1}:                 build(ip6(58), raw{1, 1, 0, 0, 0, 0, 0, 0}, quoted6),
		{V6: true, Type: 2, TooBig: true, MTU: 1280}: build(ip6(58), raw{2, 0, 0, 0, 0, 0, 5, 0}, quoted6),
	}
}

func TestICMPErrors(t *testing.T) {
	for want, packet := range icmpErrors() {
		network := ip4(protoTCP)
		sent := mustDecode(t, linkRaw, carrying(message, network), 0)
		if want.V6 {
			sent = mustDecode(t, linkRaw, carrying(message, ip6(protoTCP)), 0)
		}
		want.From = sent.Src
		var d Decoder
		var got Segment
		if result := d.Decode(linkRaw, packet, 0, Origin{}, &got); result != ICMP || d.Complaint() != want {
			t.Errorf("got %v and %+v, want %+v", result, d.Complaint(), want)
		}
		if got.Src != sent.Src || got.Dst != sent.Dst || got.SrcPort != sent.SrcPort || got.DstPort != sent.DstPort || got.Seq != sent.Seq {
			t.Errorf("%+v quotes %+v, want %+v", want, got, sent)
		}
	}
}

func FuzzICMP(f *testing.F) {
	for said, packet := range icmpErrors() {
		if said.V6 {
			f.Add(true, packet[ipv6Length:])
		} else {
			f.Add(false, packet[ipv4Length:])
		}
	}
	f.Fuzz(func(t *testing.T, v6 bool, data []byte) {
		var d Decoder
		out := Segment{Payload: message}
		switch result := d.icmp(v6, span{slices.Clip(data), len(data)}, &out); {
		case result == NotTCP:
		case result != ICMP || len(data) < icmpLength+ipv4Length+quotedTCPLength || out.Payload != nil:
			t.Fatalf("%x gives %v and %+v", data, result, out)
		}
	})
}
