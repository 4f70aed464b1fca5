package codec

import (
	"encoding/json"
	"math"
	"net/netip"

	"github.com/tidwall/gjson"
)

// DecodeAccepting decodes the response that opens a daemons::accept scope: the byte 0 and the identity that the
// acceptor is known by.
func DecodeAccepting(payload []byte) (identity string, ok bool) {
	var found [1]gjson.Result
	if len(payload) == 0 || payload[0] != 0 || members(payload[1:], []string{"identity"}, found[:]) == 0 {
		return "", false
	}
	return text(found[0]), found[0].Type == gjson.String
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
	var found [4]gjson.Result
	members(payload, []string{"connection_id", "identity", "address", "mode"}, found[:])
	id, identity, address, mode := found[0], found[1], found[2], found[3]
	if id.Type != gjson.Number || id.Num < 0 || id.Num > math.MaxUint32 ||
		identity.Type != gjson.String || address.Type != gjson.String || !mode.Exists() {
		return Announcement{}, false
	}
	ip, _ := netip.ParseAddr(address.Str)
	return Announcement{
		ConnectionID: uint32(id.Num),
		Identity:     text(identity),
		Address:      ip.WithZone("").Unmap(),
		Mode:         json.RawMessage(mode.Raw),
	}, true
}

// DecodeTake decodes the acceptor's channel request that opens its half of an announced connection.
func DecodeTake(payload []byte) (connectionID uint32, ok bool) { return taggedID(0, payload) }

// IsStop reports whether an acceptor's channel request asks to end the accept scope.
func IsStop(payload []byte) bool { return len(payload) > 0 && payload[0] == 1 }
