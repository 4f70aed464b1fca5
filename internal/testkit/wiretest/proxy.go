package wiretest

import (
	"net/netip"
	"time"
)

// Backend is where the provider listens when a proxy has taken its usual address.
const Backend = "127.0.0.1:8080"

// ThroughProxy puts a proxy at the provider's address, which passes each segment on at once, on a socket of its own to
// Backend.
func ThroughProxy(segments []Segment) []Segment {
	const lag, shift = int64(10 * time.Microsecond), 0x3c6ef372
	front, backend := netip.MustParseAddrPort(Provider), netip.MustParseAddrPort(Backend)
	var out []Segment
	for _, s := range segments {
		back := s
		back.Seq, back.Ack = s.Seq+shift, s.Ack+shift
		if s.Dst == front {
			back.Src, back.Dst, back.Time = netip.AddrPortFrom(backend.Addr(), s.Src.Port()), backend, s.Time+lag
			out = append(out, s, back)
		} else {
			back.Src, back.Dst, s.Time = backend, netip.AddrPortFrom(backend.Addr(), s.Dst.Port()), s.Time+lag
			out = append(out, back, s)
		}
	}
	return out
}

// Behind reports whether a segment is on the proxy's socket to Backend.
func (s *Segment) Behind() bool { return s.Src.Addr().IsLoopback() }
