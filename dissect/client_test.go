package dissect_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	w "dvsniff/internal/testkit/wiretest"
)

const (
	forgedField = "X-Forwarded-For: 198.51.100.9\r\n"
	proxyHeader = "PROXY TCP4 198.51.100.7 192.0.2.1 4711 14979\r\n"
)

// dialWith opens a socket whose upgrade request has a preamble and more fields.
func dialWith(c *w.Capture, dialer, preamble, fields string) *w.Socket {
	s := c.Dial(dialer, w.Provider)
	s.Write(w.Dialer, []byte(preamble+strings.TrimSuffix(w.UpgradeRequest, "\r\n")+fields+"\r\n"))
	s.Write(w.Listener, []byte("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"))
	return s.Authenticate()
}

// masqueraded adds a copy of each segment in which the dialer has a gateway's private address.
func masqueraded(segments []w.Segment) (both []w.Segment) {
	gateway := netip.MustParseAddrPort("10.0.0.1:40000")
	for _, s := range segments {
		inside := s
		if s.Dst.String() == w.Provider {
			inside.Src = gateway
		} else {
			inside.Dst = gateway
		}
		both = append(both, inside, s)
	}
	return both
}

func TestWhoIsBelievedAboutTheClient(t *testing.T) {
	direct := slices.Clone[[]w.Segment]
	for name, test := range map[string]struct {
		dialer, preamble string
		route            func([]w.Segment) []w.Segment
		want             string
	}{
		"a public dialer":            {"203.0.113.66:41000", "", direct, ""},
		"a private dialer":           {"10.1.2.3:41000", "", direct, "198.51.100.9"},
		"a dialer on loopback":       {"127.0.0.66:41000", "", direct, "198.51.100.9"},
		"a public dialer before NAT": {"203.0.113.66:41000", "", masqueraded, ""},
		"a private one before NAT":   {"10.1.2.3:41000", "", masqueraded, "198.51.100.9"},
		"a PROXY header":             {"203.0.113.66:41000", proxyHeader, direct, "198.51.100.7:4711"},
		"a public outer leg":         {"203.0.113.66:41000", "", w.ThroughProxy, "203.0.113.66:41000"},
		"an outer leg on loopback":   {"127.0.0.66:41000", "", w.ThroughProxy, "127.0.0.66:41000"},
		"an outer leg's PROXY":       {"10.1.2.3:41000", proxyHeader, w.ThroughProxy, "198.51.100.7:4711"},
	} {
		c := &w.Capture{}
		s := dialWith(c, test.dialer, test.preamble, forgedField)
		s.Connect(1, "farm")
		s.Refuse(1, "missing")
		got := readSegments(t, test.route(c.Segments)).connections
		if len(got) != 1 {
			t.Errorf("%s: %d connections", name, len(got))
		} else if got[0].TrueClient != test.want {
			t.Errorf("%s: the true client is %q, want %q", name, got[0].TrueClient, test.want)
		}
	}
}

func TestForgedFieldsDoNotHideRejectedLogins(t *testing.T) {
	c := &w.Capture{}
	for _, n := range []string{"1", "2", "3"} {
		dialWith(c, "203.0.113.66:4100"+n, "", "X-Forwarded-For: 198.51.100."+n+"\r\n").Shut(w.Listener)
	}
	if got := readSegments(t, c.Segments).Problems; len(got) != 1 || !strings.Contains(got[0].Message, "203.0.113.66") {
		t.Errorf("the problems are %+v", got)
	}
}
