package codec

import (
	"encoding/json"
	"math"
	"net/netip"
)

// DecodeAccepting decodes the response that opens a daemons::accept scope: the byte 0 and the identity that the
// acceptor is known by.
func DecodeAccepting(payload []byte) (identity string, ok bool) {
	var found [1]value
	if len(payload) == 0 || payload[0] != 0 || members(payload[1:], []string{"identity"}, found[:]) == 0 {
		return "", false
	}
	return found[0].text(), found[0].isString()
}

// Announcement is the server's channel request that offers a connection to an acceptor.
type Announcement struct {
	ConnectionID uint32
	Identity     string          // the connector's
	Address      netip.Addr      // the connector's, as the provider sees it; not valid if it is no address
	Mode         json.RawMessage // holds a credential
}

// DecodeAnnouncement decodes the payload of a server's channel request on an accept scope.
func DecodeAnnouncement(payload []byte) (a Announcement, ok bool) {
	var found [4]value
	members(payload, []string{"connection_id", "identity", "address", "mode"}, found[:])
	identity, address, mode := found[1], found[2], found[3]
	id, isNumber := found[0].number()
	if !isNumber || id < 0 || id > math.MaxUint32 || !identity.isString() || !address.isString() || mode == nil {
		return Announcement{}, false
	}
	ip, _ := netip.ParseAddr(address.text())
	return Announcement{
		ConnectionID: uint32(id),
		Identity:     identity.text(),
		Address:      ip.WithZone("").Unmap(),
		Mode:         json.RawMessage(mode),
	}, true
}

// DecodeTake decodes the acceptor's channel request that opens its half of an announced connection.
func DecodeTake(payload []byte) (connectionID uint32, ok bool) { return taggedID(0, payload) }

// IsStop reports whether an acceptor's channel request asks to end the accept scope.
func IsStop(payload []byte) bool { return len(payload) > 0 && payload[0] == 1 }
