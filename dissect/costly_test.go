package dissect_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func deflated(c *w.Capture) *w.Socket {
	return c.Dial(w.Connector, w.Provider).Upgrade(true).Authenticate()
}

func numbers(size int) string { return "[" + strings.Repeat("0,", size/2) + "0]" }

func dribble(s *w.Socket, text string) {
	for piece := range slices.Chunk([]byte(text), 1) {
		s.Write(w.Dialer, piece)
	}
}

// costlyPeers are scripts in which a peer asks for as much work as it can. The time of each must grow as n does.
var costlyPeers = map[string]func(c *w.Capture, n int){
	"proxy-line": func(c *w.Capture, n int) {
		dribble(c.Dial(w.Connector, w.Provider), "PROXY "+strings.Repeat("x", 16*n))
	},
	"http-head": func(c *w.Capture, n int) {
		dribble(c.Dial(w.Connector, w.Provider), "GET / HTTP/1.1\r\n"+strings.Repeat("upgrade: x\r\n x\r\n", n)+"\r\n")
	},
	"stops": func(c *w.Capture, n int) {
		connector, s := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		for id := range uint32(n) {
			s.Announce(id, connector)
		}
		for range n {
			s.FromClient(w.Frame(codec.ChannelRequest, w.AcceptScope, 1, "\x01"))
		}
	},
	"calls": func(c *w.Capture, n int) {
		r := w.OpenRelay(c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm"), 2, "farm")
		for i := range uint32(n) {
			r.Up(w.Request(7*i, "\x01{}"))
		}
		for i := range uint32(n) {
			r.Down(w.Finish(7 * (uint32(n) - 1 - i)))
		}
	},
	"channels": func(c *w.Capture, n int) {
		s := c.Open(w.Connector)
		s.FromClient(w.Request(1, "\x00{}"))
		for i := range uint32(4 * n) {
			s.FromServer(w.Frame(codec.ChannelRequest, 1, i, "{}"))
		}
	},
	"lookalike-connects": func(c *w.Capture, n int) {
		connector, s := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		for id := range uint32(n) {
			connector.Connect(id, "farm")
		}
		for id := range uint32(n) {
			s.Announce(id, connector).Take()
		}
	},
	"daemons": func(c *w.Capture, n int) {
		s := c.Open(w.Connector)
		for i := range uint32(n) {
			s.Connect(i, fmt.Sprint(i, strings.Repeat("\\u001b", 100)))
			s.Refuse(i, fmt.Sprint("kind", i))
		}
	},
	"faults": func(c *w.Capture, n int) {
		s := c.Open(w.Connector)
		for i := range uint32(2 * n) {
			s.Connect(3*i, "farm")
			s.FromServer(w.Finish(3*i), w.Finish(3*i), w.Response(3*i+1, "x"))
		}
	},
	"deflated-mode": func(c *w.Capture, n int) {
		deflated(c).FromClient(w.Request(1, "\x17"+`{"daemon":"farm","mode":`+numbers(400*n)+"}"))
	},
	"deflated-request": func(c *w.Capture, n int) {
		deflated(c).FromClient(w.Request(1, "\x03"+`{"list":`+numbers(400*n)+"}"))
	},
	"deflated-error": func(c *w.Capture, n int) {
		s := deflated(c)
		s.Connect(1, "farm")
		s.FromServer(w.Response(1, "\x01"+`{"kind":"x","list":`+numbers(400*n)+"}"))
	},
	"deflated-names": func(c *w.Capture, n int) {
		s := deflated(c)
		s.Connect(1, strings.Repeat("\\n", 100*n))
		s.Refuse(1, strings.Repeat("x", 200*n))
	},
	"deflated-auth": func(c *w.Capture, n int) {
		c.Dial(w.Connector, w.Provider).Upgrade(true).FromClient(w.Auth("\x00" + strings.Repeat("A", 400*n) + ".e30.x"))
	},
	"final-blocks": func(c *w.Capture, n int) {
		s := deflated(c)
		s.FromClient(w.Request(1, strings.Repeat("x", 40_000)))
		s.Write(w.Dialer, w.AppendWebSocket(nil, w.Dialer, 0xc2, 1, bytes.Repeat([]byte{3, 0}, 8*n)))
	},
	"resyncing": func(c *w.Capture, n int) {
		s := c.Dial(w.Connector, w.Provider)
		s.Write(w.Dialer, []byte(w.UpgradeRequest))
		s.Write(w.Dialer, bytes.Repeat([]byte{0xc2}, 16*n))
	},
}

func storeScript(tb testing.TB, name string, c *w.Capture) {
	tb.Helper()
	var file bytes.Buffer
	w.WritePcap(&file, c.Segments)
	if err := os.WriteFile(name, file.Bytes(), 0o600); err != nil {
		tb.Fatal(err)
	}
}

func BenchmarkCostlyPeers(b *testing.B) {
	for name, play := range costlyPeers {
		for _, n := range []int{10_000, 40_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				var c w.Capture
				play(&c, n)
				path := filepath.Join(b.TempDir(), "costly.pcap")
				storeScript(b, path, &c)
				for b.Loop() {
					if _, err := dissect.ReadFiles(b.Context(), []string{path}, dissect.Events{}, dissect.Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
