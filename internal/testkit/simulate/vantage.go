package simulate

import (
	"net/netip"
	"strings"

	"dvsniff/internal/testkit/wiretest"
)

// Vantage is where and how the traffic is captured: a set of the points below.
type Vantage uint32

// Direct is one whole capture of each packet once, on the provider's host. The other points add to it.
const Direct Vantage = 0

// The points of capture.
const (
	DNAT       Vantage = 1 << iota // before and after the listener's address is translated
	Masquerade                     // before and after both addresses are
	Overlay                        // inside VXLAN, and again outside it
	SplitVNI                       // inside VXLAN, with a VNI for each direction
	Sidecar                        // redirected on the way in, so that the directions differ in address
	Proxy                          // both legs of a proxy
	Late                           // from some way into the traffic
	Lossy                          // with packets missing
	Hosts                          // also on each daemon's host, in a file and on a clock of its own
	NoProvider                     // with Hosts: without the provider's file
	Merged                         // on the daemons' hosts only, in one file; the acceptors have a second clock
	Rotated                        // each capture is cut into files, by size or by time
	Stepped                        // the provider's clock steps once, forwards or back; packets have TCP timestamps
	Stray                          // one packet on the provider's host has a wrong time
	Drops                          // the provider's kernel drops bursts of packets, and the file counts them
	After                          // with Late: once the trouble has begun, amid tunnels that are older than the capture
	Mutual                         // of acceptors that also check each other's health, on the sockets on which they accept
	OneHost                        // with Hosts and NoProvider: only on the first acceptor's host
)

// Incomplete has the points at which a running capture misses packets.
const Incomplete = Lossy | Drops

var pointNames = []string{
	"dnat", "masquerade", "overlay", "split-vni", "sidecar", "proxy", "late", "lossy", "hosts", "no-provider", "merged",
	"rotated", "stepped", "stray", "drops", "after", "mutual", "one-host",
}

// Has tells whether the vantage includes any of the points.
func (v Vantage) Has(points Vantage) bool { return v&points != 0 }

func (v Vantage) String() string {
	if v == Direct {
		return "direct"
	}
	var names []string
	for i, name := range pointNames {
		if v.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

// Each socket has a port for its dialer, one for a masquerade and one for a proxy.
const (
	firstPort      = 32768
	portsPerSocket = 3
)

const daemonPort = 14980

var (
	providerAddress  = netip.MustParseAddrPort("192.0.2.1:14979")
	serviceAddress   = netip.MustParseAddrPort("198.51.100.80:8443")
	containerAddress = netip.MustParseAddrPort("172.17.0.2:14979")
	sidecarAddress   = netip.MustParseAddrPort("127.0.0.1:15006")
	upstreamAddress  = netip.MustParseAddrPort("127.0.0.1:8080")
	bridgeAddress    = netip.MustParseAddr("172.17.0.1")
)

// view is how a connection looks on one interface.
type view struct {
	dialer netip.AddrPort
	// The listener's address and the VNI, by the side that sent the packet.
	listener [2]netip.AddrPort
	vni      [2]uint32
}

func plainView(dialer, listener netip.AddrPort) view {
	return view{dialer: dialer, listener: [2]netip.AddrPort{listener, listener}}
}

// daemonView is the socket on its daemon's own host.
func (v Vantage) daemonView(s *Socket) view {
	dialer := netip.AddrPortFrom(s.daemon.host.address, s.port)
	switch {
	case s.side == wiretest.Listener:
		return plainView(netip.AddrPortFrom(providerAddress.Addr(), s.port), netip.AddrPortFrom(s.daemon.host.address, daemonPort))
	case v.Has(DNAT):
		return plainView(dialer, s.reaches(serviceAddress))
	}
	return plainView(dialer, s.reaches(providerAddress))
}

// reaches returns one of the first provider's addresses, or the second's counterpart if the socket leads there.
func (s *Socket) reaches(address netip.AddrPort) netip.AddrPort {
	if s.daemon.astray {
		return netip.AddrPortFrom(address.Addr().Next(), address.Port())
	}
	return address
}

// The providers, as a Slice names them.
const (
	firstProvider  = "first"
	secondProvider = "second"
)

// ProviderAt returns the provider that has an address at some point of capture, or "".
func ProviderAt(address string) string {
	parsed, _ := netip.ParseAddrPort(address) // The zero value matches none.
	for _, first := range []netip.AddrPort{providerAddress, serviceAddress, containerAddress, sidecarAddress, upstreamAddress} {
		switch parsed {
		case first:
			return firstProvider
		case netip.AddrPortFrom(first.Addr().Next(), first.Port()):
			return secondProvider
		}
	}
	return ""
}

// views gives each observation of a socket on the provider's host, from the outside in.
func (v Vantage) views(s *Socket) []view {
	outside := v.daemonView(s)
	views := []view{outside}
	switch {
	case v.Has(SplitVNI):
		views[0].vni = [2]uint32{4100 + uint32(outside.dialer.Addr().As4()[3]), 4001}
	case v.Has(Overlay):
		views[0].vni = [2]uint32{1, 1}
	}
	if v.Has(Overlay) {
		views = append(views, outside)
	}
	if v.Has(DNAT) {
		views = append(views, plainView(outside.dialer, s.reaches(providerAddress)))
	}
	if v.Has(Masquerade) {
		views = append(views, plainView(netip.AddrPortFrom(bridgeAddress, s.port+1), s.reaches(containerAddress)))
	}
	if v.Has(Sidecar) {
		views[len(views)-1].listener[0] = s.reaches(sidecarAddress)
	}
	return views
}

func proxyView(s *Socket) view {
	return plainView(netip.AddrPortFrom(upstreamAddress.Addr(), s.port+2), s.reaches(upstreamAddress))
}

// clientAddress is where the provider believes that a host's sockets come from.
func (v Vantage) clientAddress(h *host) netip.Addr {
	switch {
	case v.Has(Proxy):
		return upstreamAddress.Addr()
	case v.Has(Masquerade):
		return bridgeAddress
	}
	return h.address
}
