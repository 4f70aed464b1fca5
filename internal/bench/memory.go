package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	w "dvsniff/internal/wiretest"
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
