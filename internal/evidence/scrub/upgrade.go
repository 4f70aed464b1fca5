package scrub

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

// heads makes up an HTTP upgrade, by side.
func (r *rebuilt) heads() (heads [2]string) {
	const upgrade, guid = "Connection: Upgrade\r\nUpgrade: websocket\r\n", "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
	path, listener := "/", r.ends[0][r.dialer.Peer()]
	if r.upgrade != nil && r.upgrade.Path == "/daemon" {
		path = "/daemon" // It tells the daemon protocol. Any other path may be a secret.
	}
	// The two ways of naming a client are not believed alike, so the file has the same one.
	var proxy, forwarded string
	switch client := parseClient(r.diverge.trueClient); {
	case !client.IsValid():
	case r.proxied:
		proxy = proxyHeader(client, listener)
	default:
		forwarded = fmt.Sprintf("Forwarded: for=%q\r\n", strings.TrimSuffix(client.String(), ":0"))
	}
	key := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64([]byte("scrubbed"), uint64(r.key)))
	accept := sha1.Sum([]byte(key + guid))
	heads[r.dialer] = strings.Join([]string{
		proxy, "GET ", path, " HTTP/1.1\r\nHost: ", listener.String(), "\r\n", forwarded, upgrade,
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ", key, "\r\n\r\n",
	}, "")
	heads[r.dialer.Peer()] = "HTTP/1.1 101 Switching Protocols\r\n" + upgrade + "Sec-WebSocket-Accept: " + base64.StdEncoding.EncodeToString(accept[:]) + "\r\n\r\n"
	return heads
}

// parseClient takes an address with or without a port.
func parseClient(text string) netip.AddrPort {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(address, 0)
	}
	client, _ := netip.ParseAddrPort(text) // No client gives the zero value.
	return client
}

// proxyHeader returns a PROXY protocol line. Both its addresses must be of one family.
func proxyHeader(client, listener netip.AddrPort) string {
	family, from, to := 4, client.Addr(), listener.Addr()
	if !from.Is4() || !to.Is4() {
		family, from, to = 6, netip.AddrFrom16(from.As16()), netip.AddrFrom16(to.As16())
	}
	return fmt.Sprintf("PROXY TCP%d %s %s %d %d\r\n", family, from, to, client.Port(), listener.Port())
}
