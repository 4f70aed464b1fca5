package live

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"dvsniff/capture"
	"dvsniff/internal/testkit/nettest"
	"dvsniff/reassembly"
)

// patience bounds waits that end at once unless something is broken.
const patience = 20 * time.Second

var loopback = netip.MustParseAddr("127.0.0.1")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, ns *nettest.Namespace, o Options) capture.Source {
	t.Helper()
	var s capture.Source
	var err error
	ns.Do(func() { s, err = Open(o) })
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func wantOpenError(t *testing.T, ns *nettest.Namespace, o Options, words ...string) {
	t.Helper()
	ns.Do(func() {
		s, err := Open(o)
		if err == nil {
			s.Close()
			t.Fatalf("opened %+v", o)
		}
		wantWords(t, err, words...)
	})
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
}

// collect copies packets until the source ends or a batch is the last one wanted.
func collect(ctx context.Context, t *testing.T, s capture.Source, last func(*capture.Batch) bool) []reassembly.Packet {
	t.Helper()
	var packets []reassembly.Packet
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		batch, err := s.Next(ctx)
		if errors.Is(err, io.EOF) {
			return packets
		}
		must(t, err)
		for _, p := range batch.Packets {
			p.Data = bytes.Clone(p.Data)
			packets = append(packets, p)
		}
		if last(batch) {
			return packets
		}
	}
	t.Fatalf("still reading after %d packets", len(packets))
	return nil
}

func never(*capture.Batch) bool { return false }

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func drain(t *testing.T, s capture.Source) []reassembly.Packet {
	t.Helper()
	return collect(cancelled(), t, s, never)
}

func untilIdle(t *testing.T, s capture.Source) []reassembly.Packet {
	t.Helper()
	return collect(t.Context(), t, s, func(b *capture.Batch) bool { return b.Idle > 0 })
}

func carrying(packets []reassembly.Packet, text string) []reassembly.Packet {
	var found []reassembly.Packet
	for _, p := range packets {
		if bytes.Contains(p.Data, []byte(text)) {
			found = append(found, p)
		}
	}
	return found
}

func only(t *testing.T, packets []reassembly.Packet, text string) reassembly.Packet {
	t.Helper()
	found := carrying(packets, text)
	if len(found) != 1 {
		t.Fatalf("%d of %d packets carry %q, want 1", len(found), len(packets), text)
	}
	return found[0]
}

// datagrams returns a function that sends a datagram and waits for its arrival. By then a capture has it too.
func datagrams(t *testing.T, from, to *nettest.Namespace, address netip.Addr) func(string) {
	t.Helper()
	var receiver net.PacketConn
	var err error
	to.Do(func() { receiver, err = net.ListenPacket("udp", netip.AddrPortFrom(address, 0).String()) })
	must(t, err)
	t.Cleanup(func() { receiver.Close() })
	must(t, receiver.SetDeadline(time.Now().Add(patience)))
	sender, err := from.DialContext(t.Context(), "udp", receiver.LocalAddr().String())
	must(t, err)
	t.Cleanup(func() { sender.Close() })
	return func(text string) {
		t.Helper()
		_, err := io.WriteString(sender, text)
		must(t, err)
		_, _, err = receiver.ReadFrom(make([]byte, 1))
		must(t, err)
	}
}

// transfer sends text over a new TCP connection and waits until all of it has arrived.
func transfer(t *testing.T, from, to *nettest.Namespace, address netip.Addr, port uint16, text string) {
	t.Helper()
	listener := to.Listen(netip.AddrPortFrom(address, port).String())
	defer listener.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	sender, err := from.DialContext(ctx, "tcp", listener.Addr().String())
	must(t, err)
	defer sender.Close()
	receiver, err := listener.Accept()
	must(t, err)
	defer receiver.Close()
	must(t, receiver.SetDeadline(time.Now().Add(patience)))
	go io.WriteString(sender, text) //nolint:errcheck // a failure shows as a short read
	_, err = io.CopyN(io.Discard, receiver, int64(len(text)))
	must(t, err)
}

// inject sends a frame out of a host's veth.
func inject(t *testing.T, host nettest.Host, frame []byte) {
	t.Helper()
	host.Do(func() {
		link, err := net.InterfaceByName(nettest.Veth)
		must(t, err)
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
		must(t, err)
		defer unix.Close(fd)
		must(t, unix.Sendto(fd, frame, 0, &unix.SockaddrLinklayer{Ifindex: link.Index}))
	})
}

// tun makes a device without a link header, and returns a function that makes a packet arrive on it.
func tun(t *testing.T, ns *nettest.Namespace, name string) func([]byte) {
	t.Helper()
	var fd int
	var err error
	ns.Do(func() { fd, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0) })
	if err != nil {
		t.Skipf("needs /dev/net/tun: %v", err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	request, err := unix.NewIfreq(name)
	must(t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	must(t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	ns.IP("link", "set", name, "up")
	return func(packet []byte) {
		_, err := unix.Write(fd, packet)
		must(t, err)
	}
}
