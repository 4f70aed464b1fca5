//go:build !libpcap

package live

import (
	"bytes"
	"slices"
	"testing"

	"dvsniff/internal/testkit/nettest"
)

const (
	linkOfAny   = linkSLL2
	linkOfTun   = linkSLL2
	headerOfTun = sll2Length
)

func TestBigTCPFramesArriveWhole(t *testing.T) {
	a, b := nettest.Pair(t)
	a.Do(func() {
		if g := chooseGeometry(DefaultRingBytes); g.blockBytes != usualBlockBytes {
			t.Errorf("without BIG TCP, got %+v", g)
		}
	})
	if out, err := a.Command("ip", "link", "set", nettest.Veth, "gso_max_size", "524280").CombinedOutput(); err != nil {
		t.Skipf("needs BIG TCP: %v: %s", err, out)
	}
	n := longestFrame(t, a, b, nettest.Veth, b.IPv6)
	t.Logf("the longest frame has %d bytes", n)
	if n <= 70_000 {
		t.Error("want a frame well above 64 KiB")
	}
}

func TestSLL2HeaderOfATaggedPacket(t *testing.T) {
	a, b := nettest.Pair(t)
	d := device{}
	b.Do(func() { d, _ = findDevice(nettest.Veth) })
	s := open(t, b.Namespace, Options{Interface: "any"})
	tagged := slices.Concat(be16(100), be16(etherTypeIPv4), ipPacket(a.IPv4, b.IPv4, protocolTCP, 0, transport(1, 2, "tagged")))
	inject(t, a, ethernet(0x8100, tagged))

	const hardwareEthernet, toOtherHost, addressLength = 1, 3, 6
	want := slices.Concat([]byte{0x81, 0, 0, 0, 0, 0, 0, byte(d.index), 0, hardwareEthernet, toOtherHost, addressLength},
		[]byte{2, 0, 0, 0, 0, 1, 0, 0}, tagged)
	if p := only(t, untilIdle(t, s), "tagged"); !bytes.Equal(p.Data, want) || p.Length != len(want) {
		t.Errorf("got %x of length %d, want %x", p.Data, p.Length, want)
	}
}

func TestStartOnALinkThatIsDown(t *testing.T) {
	ns := nettest.New(t)
	ns.IP("link", "set", "lo", "down")
	s := open(t, ns, Options{Interface: "lo"})
	wantNoSpinning(t, s)
	ns.IP("link", "set", "lo", "up")
	datagrams(t, ns, ns, loopback)("first")
	only(t, untilIdle(t, s), "first")
}

func TestCancellationWithAFullRingAndABlockOnLoan(t *testing.T) {
	ns := nettest.New(t)
	send := datagrams(t, ns, ns, loopback)
	s := open(t, ns, Options{Interface: "lo", RingBytes: 1})
	const sent = 100
	for range sent {
		send(string(make([]byte, 60_000)))
	}
	_, err := s.Next(t.Context())
	must(t, err)
	drain(t, s)
	if input := s.Inputs()[0]; input.Dropped == 0 || input.Packets+input.Dropped != sent {
		t.Errorf("%d delivered and %d dropped, of %d", input.Packets, input.Dropped, sent)
	}
}

func TestExpressionNamesTheOtherBuild(t *testing.T) {
	wantOpenError(t, nettest.New(t), Options{Interface: "lo", Expression: "tcp"},
		"-tags libpcap", "tcpdump -U -w - ... | dvsniff -")
}
