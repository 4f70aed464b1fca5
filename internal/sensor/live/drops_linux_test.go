package live

import (
	"os"
	"testing"

	"dvsniff/capture"
	"dvsniff/internal/testkit/nettest"
)

func TestDropsAreToldAfterTheOlderPackets(t *testing.T) {
	for _, then := range []string{"more packets", "silence", "the end"} {
		t.Run(then, func(t *testing.T) {
			// On loopback, libpcap's ring takes each packet twice, and counts both drops.
			a, b := nettest.Pair(t)
			for _, ns := range []*nettest.Namespace{a.Namespace, b.Namespace} {
				ns.IP("link", "set", nettest.Veth, "mtu", "65000")
				// A new link's IPv6 announcements would count among the packets.
				ns.Do(func() { must(t, os.WriteFile("/proc/sys/net/ipv6/conf/all/disable_ipv6", []byte("1"), 0)) })
			}
			send := datagrams(t, a.Namespace, b.Namespace, b.IPv4)
			send("so that ARP is done")
			s := open(t, b.Namespace, Options{Interface: nettest.Veth, RingBytes: 1})
			const sent = 100
			for range sent {
				send(string(make([]byte, 60_000)))
			}
			ctx, dropped := t.Context(), s.Inputs()[0].Dropped
			if dropped == 0 {
				t.Fatal("the ring did not overflow")
			}
			if then == "the end" {
				ctx = cancelled()
			}
			batch, read := &capture.Batch{}, uint64(0)
			for batch.Dropped == 0 && batch.Idle == 0 {
				if then == "more packets" && read == sent-dropped {
					send("first")
					send("second")
				}
				var err error
				batch, err = s.Next(ctx)
				must(t, err)
				read += uint64(len(batch.Packets))
			}
			told := batch.Dropped
			if then == "more packets" {
				only(t, batch.Packets, "first")
				only(t, untilIdle(t, s), "second")
				read--
			}
			if told != dropped || read != sent-dropped {
				t.Errorf("%d drops are told after %d packets, want %d after %d", told, read, dropped, sent-dropped)
			}
		})
	}
}
