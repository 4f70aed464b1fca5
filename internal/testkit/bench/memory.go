package main

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	w "dvsniff/internal/testkit/wiretest"
)

// These shapes press on the memory budget. Each has one size.

// violateAfresh uses a new socket, which no limit can have given up.
func violateAfresh(c *w.Capture) {
	s := c.Open(dialer(1 << 20))
	s.Connect(1, "farm")
	s.Connected(1)
	violate(s, 1)
}

// openTunnels leaves 50,000 tunnels open, each after 110 calls.
func openTunnels(c *w.Capture, _ int) {
	const sockets, tunnelsEach, calls = 50, 1000, 110
	for i := range sockets {
		s := c.Open(dialer(i))
		for scope := uint32(1); scope <= tunnelsEach; scope++ {
			s.Connect(scope, "farm")
			s.Connected(scope)
			s.Together(w.Dialer, func() {
				for call := range uint32(calls) {
					s.Up(scope, w.Request(call+1, "\x05{}"))
				}
			})
			s.Together(w.Listener, func() {
				for call := range uint32(calls) {
					s.Down(scope, w.Finish(call+1))
				}
			})
		}
	}
	violateAfresh(c)
}

// longNames asks for 100 daemons, each with a name of 8 MiB that permessage-deflate shrinks a thousandfold.
func longNames(c *w.Capture, _ int) {
	s, name := c.Dial(dialer(0), w.Provider).Upgrade(true).Authenticate(), strings.Repeat("a", 8<<20)
	for scope := range uint32(100) {
		s.Connect(scope+1, fmt.Sprint(name, scope))
	}
	violateAfresh(c)
}

// manyFiles fills a folder with 400 zstd files that cover the same time, so that all are open at once. Each holds
// 3 MB from a socket of its own.
func manyFiles(folder string, _ int) error {
	const files, frames = 400, 2000
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		return err
	}
	frame := w.Response(1, strings.Repeat("x", 1400))
	for i := range files {
		err := create(filepath.Join(folder, fmt.Sprintf("%03d.pcap.zst", i)), func(out io.Writer) error {
			encoder.Reset(out)
			c := &w.Capture{Sink: w.PcapSink(encoder), Dialled: uint32(i)}
			s := c.Open(dialer(i))
			s.Connect(1, fmt.Sprint("farm-", i))
			s.Connected(1)
			s.Up(1, w.Request(1, "\x49{}"))
			for range frames {
				s.Down(1, frame)
			}
			if i == files-1 {
				violate(s, 1)
			}
			return encoder.Close()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// synFlood has four million unanswered dials to a port that is not the provider's.
func synFlood(c *w.Capture, _ int) {
	const dials = 4_000_000
	target := netip.MustParseAddrPort("198.51.100.1:443")
	for i := range dials {
		c.Sink(&w.Segment{Src: netip.MustParseAddrPort(dialer(i)), Dst: target, Seq: uint32(i) * 0x9e3779b1, Flags: w.SYN, Time: w.Start + int64(i)*int64(time.Microsecond)})
	}
	c.Wait(dials * time.Microsecond)
	violateAfresh(c)
}

// week fills a folder with 10,080 files of a minute each. One tunnel runs through them all.
func week(folder string, _ int) error {
	const files = 7 * 24 * 60
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	var c w.Capture
	s := tunnels(&c, 1)[0]
	for i := range uint32(files) {
		request, answers := smallCall(i + 1)
		s.Up(1, request)
		for _, answer := range answers {
			s.Down(1, answer)
		}
		if i == files-1 {
			violate(s, 1)
		}
		var file bytes.Buffer
		w.WritePcap(&file, c.Segments)
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprintf("%05d.pcap", i)), file.Bytes(), 0o644); err != nil {
			return err
		}
		c.Segments = c.Segments[:0]
		c.Wait(time.Minute)
	}
	return nil
}

// stuckDaemons has 40,000 acceptors, each of which leaves an announcement untaken.
func stuckDaemons(c *w.Capture, _ int) {
	c.ACKEvery = 1
	connector := c.Open(w.Connector)
	for i := range 40_000 {
		name := fmt.Sprint("farm-", i)
		acceptor := c.Open(dialer(i)).Accept(name)
		connector.Connect(uint32(i+1), name)
		acceptor.Announce(1, connector)
	}
	c.Wait(time.Minute)
	violateAfresh(c)
}

// longSocket has two million frames on the socket with the violation, all of which go into the evidence.
func longSocket(c *w.Capture, _ int) {
	chatter(tunnels(c, 1), 2_000_000)
}
