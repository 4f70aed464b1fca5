package websocket

import (
	"bytes"
	"net/netip"

	"github.com/cespare/xxhash/v2"
)

// origin is what an upgrade request says of where it came from. These fields differ from one request to the next, so
// they are kept from net/http, whose results are remembered.
type origin struct {
	key    uint64
	client netip.AddrPort
}

// readOrigin goes by the first entry of the first forwarding field, which names the client that is furthest out.
func readOrigin(request []byte) (o origin) {
	forwarded := false
	for line := range bytes.Lines(request) {
		if key, ok := fieldValue(line, "sec-websocket-key:"); ok {
			o.key = xxhash.Sum64(key)
		} else if list, ok := fieldValue(line, "x-forwarded-for:"); ok && !forwarded {
			first, _, _ := bytes.Cut(list, []byte(","))
			o.client, forwarded = parseNode(first), true
		} else if list, ok := fieldValue(line, "forwarded:"); ok && !forwarded {
			o.client, forwarded = forwardedFor(list)
		}
	}
	return o
}

// readAccept returns a digest of a 101's Sec-WebSocket-Accept, or 0.
func readAccept(response []byte) uint64 {
	for line := range bytes.Lines(response) {
		if accept, ok := fieldValue(line, "sec-websocket-accept:"); ok {
			return xxhash.Sum64(accept)
		}
	}
	return 0
}

func fieldValue(line []byte, name string) ([]byte, bool) {
	n := len(name)
	if len(line) < n || line[n-1] != ':' || !bytes.EqualFold(line[:n], []byte(name)) {
		return nil, false
	}
	return bytes.TrimSpace(line[n:]), true
}

// forwardedFor reads the first element of a Forwarded field (RFC 7239).
func forwardedFor(list []byte) (client netip.AddrPort, found bool) {
	element, _, _ := bytes.Cut(list, []byte(","))
	for parameter := range bytes.SplitSeq(element, []byte(";")) {
		if name, node, _ := bytes.Cut(bytes.TrimSpace(parameter), []byte("=")); bytes.EqualFold(name, []byte("for")) {
			return parseNode(node), true
		}
	}
	return client, false
}

// parseNode takes an address with or without a port. Anything else, such as "unknown" or "_hidden", gives the zero
// value. A zone is free text, and is dropped.
func parseNode(node []byte) netip.AddrPort {
	node = bytes.Trim(node, "\" \t")
	node, _, _ = bytes.Cut(node, []byte(":_")) // a hidden port
	client, err := netip.ParseAddrPort(string(node))
	if err != nil {
		address, _ := netip.ParseAddr(string(bytes.Trim(node, "[]")))
		client = netip.AddrPortFrom(address, 0)
	}
	return netip.AddrPortFrom(client.Addr().WithZone("").Unmap(), client.Port())
}
