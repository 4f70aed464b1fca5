package main

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"dvsniff/internal/testkit/nettest"
	"dvsniff/reassembly"
)

// link is a veth pair between two namespaces of its own, with a raw socket at one end and dvsniff at the other.
type link struct {
	b       *testing.B
	socket  int
	report  string
	sniffer *exec.Cmd
	lines   *bufio.Scanner
}

func newLink(b *testing.B) *link {
	program, err := build(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	sender, receiver := nettest.Pair(b)
	l := &link{b: b, report: filepath.Join(b.TempDir(), "report.json")}
	l.sniffer = receiver.Command(program, "-i", nettest.Veth, "-o", l.report, "--duration=2m")
	sender.Do(func() {
		device, err := net.InterfaceByName(nettest.Veth)
		l.check(err)
		l.socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
		l.check(err)
		l.check(unix.Bind(l.socket, &unix.SockaddrLinklayer{Ifindex: device.Index}))
	})
	b.Cleanup(func() { unix.Close(l.socket) })
	out, err := l.sniffer.StdoutPipe()
	l.check(err)
	l.sniffer.Stderr, l.lines = l.sniffer.Stdout, bufio.NewScanner(out)
	l.check(l.sniffer.Start())
	l.await("listening on")
	return l
}

func (l *link) check(err error) {
	l.b.Helper()
	if err != nil {
		l.b.Fatal(err)
	}
}

// await reads output up to a line that has the text.
func (l *link) await(text string) {
	for l.lines.Scan() {
		if strings.Contains(l.lines.Text(), text) {
			return
		}
	}
	l.b.Fatalf("dvsniff ended without printing %s", text)
}

// send paces the packets, as far as one core can keep up, and returns the rate that it reached.
func (l *link) send(packets []reassembly.Packet, perSecond float64) float64 {
	var vectors [64]unix.Iovec
	var messages [len(vectors)]struct { // struct mmsghdr, which x/sys lacks
		header unix.Msghdr
		length uint32
	}
	start := time.Now()
	for sent := 0; sent < len(packets); {
		time.Sleep(time.Until(start.Add(time.Duration(float64(sent) / perSecond * float64(time.Second)))))
		batch := packets[sent:min(len(packets), sent+len(messages))]
		for i, p := range batch {
			vectors[i].Base, messages[i].header.Iov, messages[i].header.Iovlen = &p.Data[0], &vectors[i], 1
			vectors[i].SetLen(len(p.Data))
		}
		n, _, errno := unix.Syscall6(unix.SYS_SENDMMSG, uintptr(l.socket), uintptr(unsafe.Pointer(&messages)), uintptr(len(batch)), 0, 0, 0)
		if errno != 0 {
			l.b.Fatal(errno)
		}
		sent += int(n)
	}
	return float64(len(packets)) / time.Since(start).Seconds()
}

func (l *link) stop() (_ *summary, cpu time.Duration) {
	l.check(l.sniffer.Process.Signal(os.Interrupt))
	for l.lines.Scan() {
		continue
	}
	_ = l.sniffer.Wait() // The status only repeats the verdict.
	found, err := readSummary(l.report)
	l.check(err)
	return found, l.sniffer.ProcessState.UserTime() + l.sniffer.ProcessState.SystemTime()
}
