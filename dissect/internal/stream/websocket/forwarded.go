package websocket

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// origin is what an upgrade request says of where it came from.
type origin struct {
	key, host uint64 // digests
	client    netip.AddrPort
}

// claim is what one forwarding field says of the client. Its address is not valid if the field hides it.
type claim struct {
	client netip.AddrPort
	made   bool
}

// origin goes by the last entry of a forwarding field. The nearest proxy wrote that one, and the client may have written
// all the others.
func (fs *fields) origin() origin {
	o := origin{key: fs.digest(keyField)}
	if fs[hostField] != nil {
		o.host = hostDigest(fs.value(hostField))
	}
	var legacy, standard claim
	if fs[forwardedForField] != nil {
		list := fs.value(forwardedForField)
		legacy = claim{parseNode(list[bytes.LastIndexByte(list, ',')+1:]), true}
	}
	if fs[forwardedField] != nil {
		standard = forwardedFor(fs.value(forwardedField))
	}
	o.client = agreed(legacy, standard)
	return o
}

// hostDigest leaves out the port and the case.
func hostDigest(host []byte) uint64 {
	if colon := bytes.LastIndexByte(host, ':'); colon >= 0 && bytes.IndexByte(host[colon:], ']') < 0 {
		host = host[:colon]
	}
	var lower [256]byte
	n := copy(lower[:], host)
	for i, b := range lower[:n] {
		if 'A' <= b && b <= 'Z' {
			lower[i] = b - 'A' + 'a'
		}
	}
	return xxhash.Sum64(lower[:n])
}

// agreed returns the zero value for claims that differ, since a proxy that writes one field passes the client's other on.
func agreed(a, b claim) netip.AddrPort {
	switch {
	case !a.made:
		return b.client
	case !b.made || a.client == b.client:
		return a.client
	case a.client.Addr() == b.client.Addr():
		return netip.AddrPortFrom(a.client.Addr(), 0)
	}
	return netip.AddrPort{}
}

// forwardedFor reads the last element of a Forwarded field (RFC 7239).
func forwardedFor(list []byte) (c claim) {
	for separator := byte(';'); separator == ';'; {
		var parameter []byte
		list, separator, parameter = cutLastParameter(list)
		name, node, _ := bytes.Cut(bytes.TrimSpace(parameter), []byte("="))
		switch {
		case !bytes.EqualFold(name, []byte("for")):
		case c.made:
			return claim{made: true} // One of the two came in with a value that the client chose, such as the host.
		default:
			c = claim{parseNode(node), true}
		}
	}
	return c
}

// cutLastParameter reads from the end, so that a quote which the client left open cannot swallow the proxy's element.
// The separator is 0 at the start of the list.
func cutLastParameter(list []byte) (rest []byte, separator byte, parameter []byte) {
	quoted := false
	for i, b := range slices.Backward(list) {
		switch {
		case b == '"' && (!quoted || i == 0 || list[i-1] != '\\'):
			quoted = !quoted
		case !quoted && (b == ';' || b == ','):
			return list[:i], b, list[i+1:]
		}
	}
	return nil, 0, list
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
