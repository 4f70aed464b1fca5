package codec

import "encoding/binary"

// This file decodes the two halves of a connection that a tool's container makes to the daemon which runs it.

// The tags of those halves. The provider's differs between the layouts.
const (
	runOfferTag18 = 6
	runOfferTag23 = 5
	runTakeTag    = 7
)

// DecodeRunOffer decodes the provider's channel request that offers such a connection on a containers::tools::run scope.
func DecodeRunOffer(layout Layout, payload []byte) (connectionID uint32, ok bool) {
	switch layout {
	case L18:
		return taggedID(runOfferTag18, payload)
	case L23:
		return taggedID(runOfferTag23, payload)
	}
	return 0, false
}

// DecodeRunTake decodes the daemon's channel request that takes it.
func DecodeRunTake(payload []byte) (connectionID uint32, ok bool) {
	return taggedID(runTakeTag, payload)
}

func taggedID(tag byte, payload []byte) (id uint32, ok bool) {
	if len(payload) != 5 || payload[0] != tag {
		return 0, false
	}
	return binary.BigEndian.Uint32(payload[1:]), true
}
