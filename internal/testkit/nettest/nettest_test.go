package nettest

import (
	"net/netip"
	"os"
	"strings"
	"testing"
)

func TestDoAndCommandRunInTheSameNewNamespace(t *testing.T) {
	const link = "/proc/thread-self/ns/net"
	current := func() string {
		name, err := os.Readlink(link)
		if err != nil {
			t.Fatal(err)
		}
		return name
	}
	outer, inner := New(t), New(t)
	var before, inside, after string
	outer.Do(func() {
		before = current()
		inner.Do(func() { inside = current() })
		after = current()
	})
	if inside == before || inside == current() || after != before {
		t.Errorf("went from %s to %s and back to %s; the test runs in %s", before, inside, after, current())
	}
	out, err := inner.Command("readlink", link).Output()
	if got := strings.TrimSpace(string(out)); err != nil || got != inside {
		t.Errorf("the command ran in %q (%v), want %s", got, err, inside)
	}
}

func TestPairCarriesBothFamilies(t *testing.T) {
	a, b := Pair(t)
	for from, to := range map[netip.Addr]netip.Addr{a.IPv4: b.IPv4, a.IPv6: b.IPv6} {
		listener := b.Listen(netip.AddrPortFrom(to, 0).String())
		conn, err := a.DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if got := netip.MustParseAddrPort(conn.LocalAddr().String()).Addr(); got != from {
			t.Errorf("dialled %s from %s, want from %s", to, got, from)
		}
		conn.Close()
	}
}

func TestDialRefusesNames(t *testing.T) {
	_, err := New(t).DialContext(t.Context(), "tcp", "localhost:7000")
	if err == nil || !strings.Contains(err.Error(), "numeric") {
		t.Errorf("got %v, want a request for a numeric address", err)
	}
}
