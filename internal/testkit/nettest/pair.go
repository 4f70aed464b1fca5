package nettest

import (
	"net"
	"net/netip"
	"testing"
	"time"
)

// Veth is the name of the veth device at both ends of a Pair.
const Veth = "veth0"

// Host is one end of a Pair.
type Host struct {
	*Namespace
	IPv4, IPv6 netip.Addr // the addresses of its Veth
}

// Pair makes two namespaces joined by a veth pair that is ready for traffic.
func Pair(t testing.TB) (a, b Host) {
	t.Helper()
	a = Host{New(t), netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")}
	b = Host{New(t), netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("2001:db8::2")}
	a.IP("link", "add", Veth, "type", "veth", "peer", "name", Veth, "netns", b.path())
	for _, host := range []Host{a, b} {
		// Without a link-local address the link stays nearly silent.
		host.IP("link", "set", Veth, "addrgenmode", "none")
		host.IP("link", "set", Veth, "up")
	}
	for _, host := range []Host{a, b} {
		host.AwaitCarrier(Veth)
		host.IP("address", "add", host.IPv4.String()+"/24", "dev", Veth)
		host.IP("address", "add", host.IPv6.String()+"/64", "dev", Veth, "nodad")
	}
	return a, b
}

// AwaitCarrier waits until a device that was set up can send. The kernel discards packets for a moment before that.
func (ns *Namespace) AwaitCarrier(device string) {
	ns.t.Helper()
	ns.Do(func() {
		for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			link, err := net.InterfaceByName(device)
			if err != nil {
				ns.t.Fatalf("%s: %v", device, err)
			}
			if link.Flags&net.FlagRunning != 0 {
				return
			}
		}
		ns.t.Fatalf("%s has no carrier", device)
	})
}
