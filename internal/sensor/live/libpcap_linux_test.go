//go:build libpcap

package live

import (
	"testing"

	"github.com/google/gopacket/pcap"

	"dvsniff/internal/testkit/nettest"
)

const (
	linkOfAny   = linkSLL
	linkOfTun   = linkRaw
	headerOfTun = 0
)

func TestExpressionIsANDedWithPorts(t *testing.T) {
	for _, name := range []string{"lo", "any"} {
		ns := nettest.New(t)
		s := open(t, ns, Options{Interface: name, Ports: []uint16{7000, 7001}, Expression: "port 7001 or port 7002"})
		transfer(t, ns, ns, loopback, 7000, "only the ports")
		transfer(t, ns, ns, loopback, 7001, "both of them")
		transfer(t, ns, ns, loopback, 7002, "only the expression")
		packets := drain(t, s)
		if both, one := len(carrying(packets, "both of them")), len(carrying(packets, "only the")); both == 0 || one != 0 {
			t.Errorf("%s: kept %d packets that match both and %d that match one", name, both, one)
		}
	}
}

func TestLibpcapErrors(t *testing.T) {
	ns := nettest.New(t)
	wantOpenError(t, ns, Options{Interface: "lo", Expression: "port and"}, `"port and"`, "syntax error")
	ns.IP("link", "set", "lo", "down")
	wantOpenError(t, ns, Options{Interface: "lo"}, "on lo", "is down")
}

func TestLinkTypeIsRecoveredFromItsLowBits(t *testing.T) {
	offered := []pcap.Datalink{{Name: "LINUX_SLL"}, {Name: "LINUX_SLL2"}, {Name: "RAW"}, {Name: "EN10MB"}}
	for lowBits, want := range map[uint8]uint16{113: linkSLL, 20: linkSLL2, 12: linkRaw, 1: linkEthernet, 9: 9} {
		if got := resolveLinkType(lowBits, offered); got != want {
			t.Errorf("%d became %d, want %d", lowBits, got, want)
		}
	}
}
