package evidence

import (
	"slices"

	"dvsniff/reassembly"
)

const endComment = "dvsniff added this packet to show how long the capture went on, since a wait is measured up to the last packet"

// emptyDatagram is UDP from 0.0.0.0 to the discard port of 0.0.0.0, in IPv4.
const emptyDatagram = "\x45\x00\x00\x1c\x00\x00\x00\x00\x01\x11\xb9\xd2\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x09\x00\x09\x00\x08\x00\x00"

const (
	linkEthernet = 1
	linkRaw      = 101
	linkSLL      = 113
	linkSLL2     = 276
)

// endMark returns a packet without content. Where it can, it has the link type of the others, since tcpdump reads only
// files that have one.
func endMark(link uint16, time int64) *reassembly.Packet {
	var header []byte
	switch link {
	case linkRaw:
	case linkSLL:
		header = []byte{14: 0x08, 15: 0x00}
	case linkSLL2:
		header = []byte{0: 0x08, 19: 0x00}
	default:
		link, header = linkEthernet, []byte{12: 0x08, 13: 0x00}
	}
	data := slices.Concat(header, []byte(emptyDatagram))
	return &reassembly.Packet{Data: data, Length: len(data), Link: link, At: reassembly.Position{Time: time}}
}
