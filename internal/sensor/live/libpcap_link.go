//go:build libpcap

package live

import "github.com/google/gopacket/pcap"

// LINKTYPE_ numbers that only libpcap gives.
const (
	linkNull = 0
	linkRaw  = 101
	linkLoop = 108
	linkSLL  = 113
)

// linkType returns the LINKTYPE_ number of a handle's packets.
func linkType(handle *pcap.Handle) uint16 {
	offered, _ := handle.ListDataLinks() // without them, the low bits are the best there is
	return resolveLinkType(uint8(handle.LinkType()), offered)
}

// resolveLinkType recovers the DLT_ number of which gopacket keeps only the low bits, and translates those that
// differ from system to system.
func resolveLinkType(lowBits uint8, offered []pcap.Datalink) uint16 {
	for _, link := range offered {
		dlt := pcap.DatalinkNameToVal(link.Name)
		switch {
		case dlt < 0 || uint8(dlt) != lowBits:
		case link.Name == "RAW":
			return linkRaw
		case link.Name == "LOOP":
			return linkLoop
		default:
			return uint16(dlt)
		}
	}
	return uint16(lowBits)
}
