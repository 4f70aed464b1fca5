package decode

import "github.com/google/gopacket/layers"

// mpls skips a label stack. Nothing in it says what lies below, so that is told from the content.
func (d *Decoder) mpls(s span, out *Segment) Result {
	const (
		labelLength       = 4
		controlWordLength = 4

		// The first four bits below the stack, where IP has its version.
		controlWord    = 0
		controlChannel = 1
	)
	for bottom := false; !bottom; s = s.skip(labelLength) {
		if len(s.data) < labelLength {
			return Truncated
		}
		bottom = s.data[2]&1 != 0
	}
	if len(s.data) < controlWordLength {
		return Truncated
	}
	// A pseudowire without a control word starts with a MAC address, which can look like any of the others.
	if !isFilledByIP(s) && isEthernetWithIP(s.data) {
		return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, noVNI, s, out)
	}
	switch s.data[0] >> 4 {
	case 4, 6:
		// Not a tunnel: the hop before last pops the label, so one link can see it in one direction only.
		return d.ip(s, out)
	case controlChannel:
		return NotTCP
	case controlWord:
		s = s.skip(controlWordLength)
	}
	return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, noVNI, s, out)
}

// isFilledByIP reports whether s starts with an IP header whose length is that of s, with or without an FCS.
func isFilledByIP(s span) bool {
	const fcsLength = 4
	if len(s.data) < ipv4Length {
		return false
	}
	var length int
	switch s.data[0] >> 4 {
	case 4:
		length = int(be16(s.data[2:]))
	case 6:
		length = ipv6Length + int(be16(s.data[4:]))
	}
	return s.wire == length || s.wire == length+fcsLength
}

// isEthernetWithIP reports whether data reads as an Ethernet frame whose type and IP version agree.
func isEthernetWithIP(data []byte) bool {
	for at := ethernetLength; at < len(data); at += vlanTagLength {
		if kind := layers.EthernetType(be16(data[at-2:])); !isVLAN(kind) {
			version := data[at] >> 4
			return kind == layers.EthernetTypeIPv4 && version == 4 || kind == layers.EthernetTypeIPv6 && version == 6
		}
	}
	return false
}
