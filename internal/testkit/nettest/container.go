package nettest

import (
	"net/netip"
	"os"
)

// Gateway is the address at which a Container reaches its host.
var Gateway = netip.MustParseAddr("198.51.100.1")

// Container makes a namespace behind the host, which forwards IPv4 to it as a Docker host does.
func (h Host) Container() Host {
	h.t.Helper()
	const hostEnd = "veth1"
	c := Host{Namespace: New(h.t), IPv4: Gateway.Next()}
	h.IP("link", "add", hostEnd, "type", "veth", "peer", "name", Veth, "netns", c.path())
	h.IP("link", "set", hostEnd, "up")
	c.IP("link", "set", Veth, "up")
	h.AwaitCarrier(hostEnd)
	c.AwaitCarrier(Veth)
	h.IP("address", "add", Gateway.String()+"/24", "dev", hostEnd)
	c.IP("address", "add", c.IPv4.String()+"/24", "dev", Veth)
	c.IP("route", "add", "default", "via", Gateway.String())
	var err error
	h.Do(func() { err = os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
	if err != nil {
		h.t.Skipf("needs to turn on forwarding in its namespace: %v", err)
	}
	return c
}
