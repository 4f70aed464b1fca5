package websocket

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"dvsniff/internal/budget"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

const (
	upgradeAnswer = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"
	plainFrame    = "\x82\x09" + marker + "a"
)

func TestOpenings(t *testing.T) {
	const get = "GET /health HTTP/1.1\r\n\r\n"
	for name, c := range map[string]struct {
		turns []string // before the upgrade, the dialer's first
		want  []string
	}{
		"earlier requests": {turns: []string{
			"POST /a HTTP/1.1\r\nContent-Length: 4\r\n\r\nGET ", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
			get, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nb;x=y\r\n" + plainFrame + "\r\n0\r\nTrailer: z\r\n\r\n",
			"HEAD /b HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n",
		}},
		"empty lines":  {turns: []string{"\r\n", "", "\n\r\n" + get + "\r\n", "HTTP/1.1 204 No Content\r\n\r\n", "\r\n\r\n"}},
		"connect":      {turns: []string{"CONNECT provider.example:80 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 Connection established\r\n\r\n"}},
		"refused once": {[]string{w.UpgradeRequest, "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n"}, []string{"refused 401"}},
		"proxy v1":     {[]string{"PROXY TCP6 2001:db8::7 2001:db8::1 4711 80\r\n"}, []string{"proxied [2001:db8::7]:4711"}},
		"proxy v2":     {[]string{proxySignature + "\x21\x11\x00\x0f\xc0\x00\x02\x07\xc0\x00\x02\x01\x12\x67\x00\x50\x04\x00\x00"}, []string{"proxied 192.0.2.7:4711"}},
		"health check": {turns: []string{proxySignature + "\x20\x00\x00\x00"}},
	} {
		t.Run(name, func(t *testing.T) {
			writes := script(func(s *w.Socket) {
				for i, turn := range c.turns {
					s.Write(reassembly.Side(i%2), []byte(turn))
				}
				s.Write(w.Dialer, []byte("GET /ws?key=secret HTTP/1.1\nuPgRaDe: WebSocket\nOdd field\n\n"))
				s.Write(w.Listener, []byte(upgradeAnswer+plainFrame))
			})
			for piece := 1; piece < 200; piece++ {
				read(t, writes, piece, true).expect(t, append(c.want, "upgraded /ws", marker+"a")...)
			}
		})
	}
}

func TestOddPaths(t *testing.T) {
	for target, path := range map[string]string{
		"/100%?a=%zz": "/100%", "/a b": "/a b", "ws": "ws", "/\x7f\xff": "/\x7f\xff", " /two ": "/two", "": "", "ws://host:80/ws?x": "/ws",
	} {
		writes := script(func(s *w.Socket) {
			s.Write(w.Dialer, []byte("GET "+target+" HTTP/1.1\r\nUpgrade: websocket\r\n\r\n"))
			s.Write(w.Listener, []byte(upgradeAnswer))
			s.FromClient(marker + "a")
		})
		r := read(t, writes, w.MSS, true)
		if r.expect(t, "upgraded "+path, marker+"a"); r.messages[0].Doubtful {
			t.Errorf("%q: the first message is in doubt", target)
		}
	}
}

func TestOtherProtocols(t *testing.T) {
	for sent, want := range map[string]string{
		"\x16\x03\x01\x02\x00\x01":                        "tls",
		"SSH-2.0-x\r\n" + strings.Repeat("x", 5000):       "foreign",
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + plainFrame:   "foreign",
		"HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n":         "foreign",
		"GET / HTTP/1.1\r\n" + strings.Repeat("x", 2<<20): longHead.Reason,
	} {
		read(t, []write{{data: []byte(sent)}}, w.MSS, true).expect(t, want)
	}
}

func text(rng *rand.Rand, size int) string {
	var b strings.Builder
	for b.Len() < size {
		fmt.Fprint(&b, rng.IntN(1000), " ")
	}
	return b.String()[:size]
}

func TestMessagesSurviveAnyFramingAndSegmentation(t *testing.T) {
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var sent []string
		writes := script(func(s *w.Socket) {
			s.Upgrade(seed%2 == 0)
			for _, size := range []int{0, 1, PeekSize - 1, PeekSize, PeekSize + 1, 125, 126, 65535, 65536} {
				s.Fragment = rng.IntN(2) * (1 + rng.IntN(300))
				sent = append(sent, text(rng, size))
				s.Message(reassembly.Side(rng.IntN(2)), []byte(sent[len(sent)-1]))
			}
		})
		r := read(t, writes, 1+rng.IntN(1<<rng.IntN(12)), true)
		if len(r.messages) != len(sent) {
			t.Fatalf("seed %d: %q", seed, r.events)
		}
		for i, m := range r.messages {
			if string(m.Head) != sent[i] || !m.Whole() || m.Doubtful || m.Size > 0 && m.Digest != xxhash.Sum64String(sent[i][1:]) {
				t.Fatalf("seed %d: the message of %d bytes came as %d, or with another content", seed, len(sent[i]), m.Size)
			}
		}
	}
}

func TestGaps(t *testing.T) {
	long := marker + "b" + strings.Repeat(" ", 3*w.MSS)
	for name, c := range map[string]struct {
		deflate bool
		lost    int
		want    []string
	}{
		"inside a payload": {false, 4, []string{marker + "a", fmt.Sprintf("%.12s cut from %d", long, len(long)), marker + "c"}},
		"over a header":    {false, 3, []string{marker + "a", "lost", marker + "c"}},
		"deflate context":  {true, 3, []string{marker + "a", "lost", lostContext.Reason}},
	} {
		t.Run(name, func(t *testing.T) {
			writes := script(func(s *w.Socket) { s.Upgrade(c.deflate).FromServer(marker+"a", long, marker+"c") })
			writes[c.lost].lost = true
			r := read(t, writes, w.MSS, true)
			r.events = r.events[1:]
			r.expect(t, c.want...)
		})
	}
}

func TestFramingFoundMidstreamIsDoubtedAtFirst(t *testing.T) {
	writes := script(func(s *w.Socket) {
		s.FromClient(marker+strings.Repeat("\x82", 2*w.MSS), marker+"a")
		for range 10 {
			s.FromClient(marker + "b")
		}
	})
	r := read(t, writes[1:], w.MSS, false)
	if m := r.messages; len(m) != 11 || !m[0].Doubtful || !m[0].Aligned || !m[2].Doubtful || m[10].Doubtful {
		t.Errorf("the messages are %+v", m)
	}
}

func TestCopyInAPayloadEarnsNoTrustByItsLength(t *testing.T) {
	for name, c := range map[string]struct {
		frame, start string
		sizes        []int // of the segments, in turn
	}{
		"small frames":              {frame: plainFrame, sizes: []int{w.MSS}},
		"large frames":              {frame: "\x82\x7e\x10\x00" + marker + strings.Repeat("x", 0x1000-len(marker)), sizes: []int{w.MSS}},
		"frames that fit the MSS":   {frame: "\x82\x7e\x05\xa4" + marker + strings.Repeat("x", 0x5a4-len(marker)), sizes: []int{3 * 1448, 1448, 2 * 1448}},
		"segments of any size":      {frame: plainFrame, sizes: []int{1, 700, 23, 11, 1448, 90, 4, 301}},
		"a stream with its upgrade": {frame: plainFrame, start: upgradeAnswer, sizes: []int{w.MSS}},
	} {
		var writes []write
		for stream := []byte(c.start + strings.Repeat(c.frame, 5<<20/len(c.frame)/len(c.sizes))); len(stream) > 0; {
			n := min(len(stream), c.sizes[len(writes)%len(c.sizes)])
			writes, stream = append(writes, write{data: stream[:n]}), stream[n:]
		}
		pool, r := &Pool{Memory: budget.NewLedger(budget.Default), MaxMessage: testMaxMessage, MaxBuffered: MaxHead}, &trustCounter{}
		s := pool.Open(r, false)
		for _, write := range writes {
			s.Data(write.from, write.data, reassembly.Position{})
		}
		if r.trusted > 0 || r.doubted == 0 {
			t.Errorf("%s: %d messages are trusted, and %d doubted", name, r.trusted, r.doubted)
		}
	}
}

type trustCounter struct {
	recorder
	trusted, doubted int
}

func (c *trustCounter) Message(m *Message) {
	if m.Doubtful {
		c.doubted++
	} else {
		c.trusted++
	}
}

func TestInflatedSizeIsCapped(t *testing.T) {
	writes := script(func(s *w.Socket) { s.Upgrade(true).FromServer(marker + strings.Repeat("x", 100*testMaxMessage)) })
	if r := read(t, writes, w.MSS, true); r.events[1] != bigMessage.Reason || r.messages[0].Size > 2*testMaxMessage {
		t.Errorf("the events are %q", r.events)
	}
}

// Each part is a deflate stream of its own, with a final block, that refers to what came before it.
func TestDeflateGoesOnAfterAFinalBlock(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		shared, terms := seed%2 == 0, "permessage-deflate"
		if !shared {
			terms += "; server_no_context_takeover"
		}
		stream := []byte("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: " + terms + "\r\n\r\n")
		var sent []string
		var window []byte
		for range 4 {
			var payload bytes.Buffer
			var content string
			for range 1 + rng.IntN(4) {
				part := text(rng, rng.IntN(1<<rng.IntN(15))) + string(window[len(window)*2/3:][:min(len(window)/3, 50)])
				z, _ := flate.NewWriterDict(&payload, flate.BestCompression, window)
				_, _ = z.Write([]byte(part))
				z.Close()
				content, window = content+part, append(window, part...)
			}
			payload.Write(make([]byte, rng.IntN(2))) // the empty block that the RFC asks for, and some senders omit
			stream = append(binary.BigEndian.AppendUint16(append(stream, 0xc2, 126), uint16(payload.Len())), payload.Bytes()...)
			sent = append(sent, content)
			if !shared {
				window = nil
			}
		}
		r := read(t, []write{{data: stream}}, w.MSS, true)
		if !slices.EqualFunc(r.messages, sent, func(m Message, want string) bool { return m.Whole() && string(m.Head) == want }) {
			t.Fatalf("seed %d: %q", seed, r.events)
		}
	}
}

// FuzzSocket reads a script of writes, each behind a byte with its side, whether it is lost, and its length.
func FuzzSocket(f *testing.F) {
	for mode := range byte(4) {
		var seed []byte
		for _, write := range script(func(s *w.Socket) {
			if mode == 0 {
				s.Write(w.Dialer, []byte("PROXY TCP4 192.0.2.7 192.0.2.1 1 2\r\nPUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"))
			}
			s.Fragment = int(mode) * 5
			s.Upgrade(mode > 1).FromServer(marker+"a", marker+strings.Repeat("b", 200))
			s.FromClient(marker + "c")
			s.Close(w.Dialer)
		}) {
			for data := write.data; len(data) > 0; data = data[min(len(data), 63):] {
				seed = append(append(seed, byte(write.from)<<7|byte(min(len(data), 63))), data[:min(len(data), 63)]...)
			}
		}
		f.Add(seed, mode != 3)
	}
	f.Fuzz(func(t *testing.T, data []byte, fromStart bool) {
		var writes []write
		for len(data) > 0 {
			end := min(len(data), 1+int(data[0]&63))
			writes, data = append(writes, write{reassembly.Side(data[0] >> 7), data[1:end], data[0]&64 != 0}), data[end:]
		}
		for _, m := range read(t, writes, w.MSS, fromStart).messages {
			if int64(len(m.Head)) > m.Size || m.Cut && m.Digested {
				t.Errorf("the message contradicts itself: %+v", m)
			}
		}
	})
}
