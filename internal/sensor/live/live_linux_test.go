package live

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"dvsniff/capture"
	"dvsniff/internal/testkit/nettest"
	"dvsniff/reassembly"
)

func TestLoopbackGivesEachPacketOnce(t *testing.T) {
	for name, link := range map[string]uint16{"lo": linkEthernet, "any": linkOfAny} {
		t.Run(name, func(t *testing.T) {
			ns := nettest.New(t)
			send := datagrams(t, ns, ns, loopback)
			s := open(t, ns, Options{Interface: name, Promiscuous: true})
			texts := []string{"one", "two", "three"}
			before := time.Now().UnixNano()
			for _, text := range texts {
				send(text)
			}
			after := time.Now().UnixNano()

			packets := untilIdle(t, s)
			if len(packets) != len(texts) {
				t.Fatalf("got %d packets, want %d", len(packets), len(texts))
			}
			want := capture.Input{Name: name, Format: "live", Packets: 3, First: packets[0].At.Time, Last: packets[2].At.Time}
			for i, p := range packets {
				if !bytes.HasSuffix(p.Data, []byte(texts[i])) || p.Length != len(p.Data) || p.Link != link ||
					p.At.Packet != uint64(i+1) || p.At.Input != 0 || p.At.Time < before || p.At.Time > after {
					t.Errorf("packet %d is %+v", i+1, p)
				}
				want.Bytes += int64(len(p.Data))
			}
			must(t, s.Close())
			if got := s.Inputs(); len(got) != 1 || got[0] != want {
				t.Errorf("got inputs %+v, want %+v", got, want)
			}
			if _, err := s.Next(t.Context()); !errors.Is(err, os.ErrClosed) {
				t.Errorf("Next after Close gave %v", err)
			}
		})
	}
}

func TestInterfaceGivesBothDirectionsAndNothingElse(t *testing.T) {
	a, b := nettest.Pair(t)
	veth, all := open(t, a.Namespace, Options{Interface: nettest.Veth}), open(t, a.Namespace, Options{Interface: "any"})
	datagrams(t, a.Namespace, b.Namespace, b.IPv4)("outgoing")
	datagrams(t, b.Namespace, a.Namespace, a.IPv4)("incoming")
	datagrams(t, a.Namespace, a.Namespace, loopback)("local")

	onVeth, onAll := drain(t, veth), drain(t, all)
	for _, text := range []string{"outgoing", "incoming"} {
		only(t, onVeth, text)
		only(t, onAll, text)
	}
	only(t, onAll, "local")
	if len(carrying(onVeth, "local")) != 0 {
		t.Error("a packet from lo was captured on the veth")
	}
}

func TestRawDevice(t *testing.T) {
	ns := nettest.New(t)
	arrive := tun(t, ns, "tun0")
	s := open(t, ns, Options{Interface: "tun0", Ports: []uint16{7000}})
	var want [][]byte
	for _, host := range []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")} {
		want = append(want, ipPacket(host, host.Next(), protocolTCP, 0, transport(1, 7000, "marked")))
		arrive(want[len(want)-1])
		arrive(ipPacket(host, host.Next(), protocolTCP, 0, transport(1, 7001, "marked")))
	}
	packets := carrying(drain(t, s), "marked")
	if len(packets) != len(want) {
		t.Fatalf("got %d packets, want %d", len(packets), len(want))
	}
	for i, p := range packets {
		if p.Link != linkOfTun || !bytes.Equal(p.Data[headerOfTun:], want[i]) {
			t.Errorf("got link type %d and %x, want %d and %x", p.Link, p.Data, linkOfTun, want[i])
		}
	}
}

func TestStrippedVLANTagIsPutBack(t *testing.T) {
	a, b := nettest.Pair(t)
	for _, tagType := range []int{0x8100, 0x88a8} {
		s := open(t, b.Namespace, Options{Interface: nettest.Veth, Ports: []uint16{7000}})
		ip := ipPacket(a.IPv4, b.IPv4, protocolTCP, 0, transport(1, 7000, "tagged"))
		frame := ethernet(tagType, slices.Concat(be16(0xa064), be16(etherTypeIPv4), ip))
		inject(t, a, frame)
		if p := only(t, untilIdle(t, s), "tagged"); !bytes.Equal(p.Data, frame) || p.Length != len(frame) {
			t.Errorf("got %x of length %d, want %x", p.Data, p.Length, frame)
		}
	}
}

// longestFrame runs a bulk transfer and checks that no frame of it was cut.
func longestFrame(t *testing.T, a, b nettest.Host, name string, to netip.Addr) int {
	t.Helper()
	s := open(t, a.Namespace, Options{Interface: name})
	transfer(t, a.Namespace, b.Namespace, to, 0, strings.Repeat("x", 8<<20))
	longest := 0
	for _, p := range drain(t, s) {
		if p.Length != len(p.Data) {
			t.Fatalf("a frame of %d bytes was cut to %d", p.Length, len(p.Data))
		}
		longest = max(longest, p.Length)
	}
	return longest
}

func TestOffloadedFramesArriveWhole(t *testing.T) {
	a, b := nettest.Pair(t)
	for _, name := range []string{nettest.Veth, "any"} {
		if n := longestFrame(t, a, b, name, b.IPv4); n <= 1514 {
			t.Errorf("on %s the longest frame has %d bytes, want more than the MTU", name, n)
		}
	}
}

func TestFilterOnARealSocket(t *testing.T) {
	a, b := nettest.Pair(t)
	third := b.IPv4.Next()
	b.IP("address", "add", third.String()+"/24", "dev", nettest.Veth)
	ports, hosts := longestLists(7000, b.IPv6)
	hosts[1] = netip.PrefixFrom(b.IPv4, 32)
	var sources []capture.Source
	for _, name := range []string{nettest.Veth, "any"} {
		sources = append(sources, open(t, a.Namespace, Options{Interface: name, Ports: ports, Hosts: hosts}))
	}
	for _, host := range []netip.Addr{b.IPv4, b.IPv6} {
		transfer(t, a.Namespace, b.Namespace, host, 7000, "keep "+host.String())
		transfer(t, a.Namespace, b.Namespace, host, 7001, "discard another port")
		datagrams(t, a.Namespace, b.Namespace, host)("discard UDP")
	}
	transfer(t, a.Namespace, b.Namespace, third, 7000, "discard another host")
	datagrams(t, a.Namespace, b.Namespace, third)("keep a fragment" + strings.Repeat(".", 2000))

	for _, s := range sources {
		packets := drain(t, s)
		for _, text := range []string{"keep " + b.IPv4.String(), "keep " + b.IPv6.String(), "keep a fragment"} {
			if len(carrying(packets, text)) == 0 {
				t.Errorf("%s: no packet carries %q", s.Inputs()[0].Name, text)
			}
		}
		for _, p := range carrying(packets, "discard") {
			t.Errorf("%s: kept %q", s.Inputs()[0].Name, p.Data)
		}
	}
}

func TestTunnelsOnOtherPortsPassTheFilter(t *testing.T) {
	a, b := nettest.Pair(t)
	for _, name := range []string{nettest.Veth, "any"} {
		for _, to := range []netip.Addr{b.IPv4, b.IPv6} {
			send := datagrams(t, a.Namespace, b.Namespace, to)
			s := open(t, b.Namespace, Options{Interface: name, Ports: []uint16{7000}})
			for kind, header := range tunnelHeaders {
				send(string(tunnelled(header, "<"+kind+">")))
			}
			send("no tunnel")
			packets := drain(t, s)
			for kind := range tunnelHeaders {
				only(t, packets, "<"+kind+">")
			}
			if len(carrying(packets, "no tunnel")) != 0 {
				t.Errorf("on %s, an ordinary datagram to %s was kept", name, to)
			}
		}
	}
}

func TestEveryPacketIsDeliveredOrCountedAsDropped(t *testing.T) {
	a, b := nettest.Pair(t)
	send := datagrams(t, a.Namespace, b.Namespace, b.IPv4)
	send("resolves the neighbour")
	s := open(t, b.Namespace, Options{Interface: nettest.Veth, RingBytes: 1})
	const burst = 3000
	delivered, dropped := 0, uint64(0)
	for round := 1; round <= 2; round++ {
		for range burst {
			send(strings.Repeat("burst", 280))
		}
		now := s.Inputs()[0].Dropped
		if now <= dropped {
			t.Fatalf("round %d: drops went from %d to %d", round, dropped, now)
		}
		dropped = now
		delivered += len(carrying(untilIdle(t, s), "burst"))
		const chatter = 20 // the kernel's own ARP and MLD packets may be among the drops
		if extra := delivered + int(dropped) - round*burst; extra < 0 || extra > chatter {
			t.Errorf("%d delivered and %d dropped, of %d", delivered, dropped, round*burst)
		}
	}
}

func TestQuietLinkReportsTheTimeThatPassed(t *testing.T) {
	ns := nettest.New(t)
	start := time.Now()
	s := open(t, ns, Options{Interface: "lo"})
	var total time.Duration
	for range 4 {
		batch, err := s.Next(t.Context())
		must(t, err)
		if len(batch.Packets) != 0 || batch.Idle < idleInterval {
			t.Fatalf("got %+v", batch)
		}
		total += batch.Idle
	}
	if passed := time.Since(start); total > passed {
		t.Errorf("reported %v of quiet within %v", total, passed)
	}

	// A late caller gets the packet that the kernel is still holding, and not the quiet before it.
	send := datagrams(t, ns, ns, loopback)
	time.Sleep(2 * idleInterval)
	send("late")
	only(t, untilIdle(t, s), "late")
}

func TestCancellationDrainsWhatWasHeldAndNoMore(t *testing.T) {
	ns := nettest.New(t)
	send := datagrams(t, ns, ns, loopback)
	s := open(t, ns, Options{Interface: "lo"})
	const held = 40
	for range held {
		send(strings.Repeat("held", 10_000))
	}
	// More arrives for each batch that is read, so the ring never runs dry.
	packets := collect(cancelled(), t, s, func(*capture.Batch) bool {
		for range 15 {
			send(strings.Repeat("late", 10_000))
		}
		return false
	})
	if n := len(carrying(packets, "heldheld")); n != held {
		t.Errorf("drained %d packets of %d", n, held)
	}
	if _, err := s.Next(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("after the end, Next gave %v", err)
	}
	if input := s.Inputs()[0]; input.Damage != nil || input.Dropped != 0 {
		t.Errorf("got %+v", input)
	}
}

func TestDropsAfterCancellationAreNoLoss(t *testing.T) {
	ns := nettest.New(t)
	send := datagrams(t, ns, ns, loopback)
	s := open(t, ns, Options{Interface: "lo", RingBytes: 1})
	send("held")
	_, err := s.Next(cancelled())
	must(t, err)
	for range 100 {
		send(strings.Repeat("late", 10_000))
	}
	drain(t, s)
	if n := s.Inputs()[0].Dropped; n != 0 {
		t.Errorf("counted %d drops", n)
	}
}

// countingTap counts the reads of the tap inside it.
type countingTap struct {
	tap
	reads int
}

func (c *countingTap) read(packets []reassembly.Packet, wait time.Duration) ([]reassembly.Packet, error) {
	c.reads++
	return c.tap.read(packets, wait)
}

// wantNoSpinning reads from a quiet link. A poll that returns at once would take thousands of reads.
func wantNoSpinning(t *testing.T, s capture.Source) {
	t.Helper()
	counter := &countingTap{tap: s.(*source).tap}
	s.(*source).tap = counter
	for range 4 {
		untilIdle(t, s)
	}
	if counter.reads > 100 {
		t.Errorf("four quiet intervals took %d reads", counter.reads)
	}
}

func TestLinkFlapIsSurvived(t *testing.T) {
	ns := nettest.New(t)
	s := open(t, ns, Options{Interface: "lo"})
	for range 2 {
		datagrams(t, ns, ns, loopback)("before")
		ns.IP("link", "set", "lo", "down")
		only(t, untilIdle(t, s), "before")
		wantNoSpinning(t, s)
		ns.IP("link", "set", "lo", "up")
		datagrams(t, ns, ns, loopback)("after")
		only(t, untilIdle(t, s), "after")
	}
}

func TestRemovedInterfaceEndsTheCapture(t *testing.T) {
	for name, downFirst := range map[string]bool{"while up": false, "while down": true} {
		t.Run(name, func(t *testing.T) {
			a, b := nettest.Pair(t)
			s := open(t, a.Namespace, Options{Interface: nettest.Veth})
			datagrams(t, a.Namespace, b.Namespace, b.IPv4)("last")
			if downFirst {
				a.IP("link", "set", nettest.Veth, "down")
				only(t, untilIdle(t, s), "last")
			}
			a.IP("link", "delete", nettest.Veth)
			if rest := collect(t.Context(), t, s, never); !downFirst {
				only(t, rest, "last")
			}
			input := s.Inputs()[0]
			want := capture.Damage{
				Reason:      "the interface was removed",
				Advice:      "start the capture again once the interface is back, or capture on any",
				AfterPacket: input.Packets,
			}
			if input.Damage == nil || *input.Damage != want {
				t.Errorf("got damage %+v, want %+v", input.Damage, want)
			}
		})
	}
}

func TestPromiscuousModeLastsAsLongAsTheCapture(t *testing.T) {
	a, _ := nettest.Pair(t)
	promiscuous := func() bool {
		out, err := a.Command("ip", "-details", "link", "show", nettest.Veth).Output()
		must(t, err)
		return !bytes.Contains(out, []byte("promiscuity 0"))
	}
	open(t, a.Namespace, Options{Interface: nettest.Veth})
	before := promiscuous()
	s := open(t, a.Namespace, Options{Interface: nettest.Veth, Promiscuous: true})
	during := promiscuous()
	must(t, s.Close())
	if after := promiscuous(); before || !during || after {
		t.Errorf("promiscuous before: %t, during: %t, after: %t", before, during, after)
	}
}

func TestOpenErrorsNameTheWayOut(t *testing.T) {
	ns := nettest.New(t)
	for _, name := range []string{"absent0", "much-too-long-for-an-interface", ""} {
		wantOpenError(t, ns, Options{Interface: name}, name, "no such interface", "dvsniff -D")
	}
	wantOpenError(t, ns, Options{Interface: "lo", RingBytes: -1}, "lo", "below 2 GiB")
}

func TestOpenWithoutPermission(t *testing.T) {
	ns := nettest.New(t)
	// Capabilities belong to a thread. This one is never unlocked, so it ends with the test.
	runtime.LockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	must(t, unix.Capget(&header, &sets[0]))
	sets[0].Effective &^= 1 << unix.CAP_NET_RAW
	sets[0].Permitted &^= 1 << unix.CAP_NET_RAW
	must(t, unix.Capset(&header, &sets[0]))
	wantOpenError(t, ns, Options{Interface: "lo"}, "on lo", "permission denied", "sudo", "setcap cap_net_raw+ep")
}

func TestInterfaces(t *testing.T) {
	a, _ := nettest.Pair(t)
	a.IP("link", "add", "spare0", "type", "veth", "peer", "name", "spare1")
	byName := map[string]Interface{}
	a.Do(func() {
		list, err := Interfaces()
		must(t, err)
		for _, entry := range list {
			byName[entry.Name] = entry
		}
	})
	for name, up := range map[string]bool{"any": true, "lo": true, nettest.Veth: true, "spare0": false} {
		if entry, ok := byName[name]; !ok || entry.Up != up {
			t.Errorf("%s: listed %t and up %t, want up %t", name, ok, entry.Up, up)
		}
	}
	if got, want := byName[nettest.Veth].Addresses, []netip.Addr{a.IPv4, a.IPv6}; !slices.Equal(got, want) {
		t.Errorf("got addresses %v, want %v", got, want)
	}
}
