package dissect_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// fuzzPayloads are what random bytes would never hit on.
var fuzzPayloads = []string{
	"", byteZero, missing, "\x01" + `{"kind":"held"}`, "\x01", "\x16", "\x00" + `{"identity":"farm"}`, "\x00\x00\x00\x00\x01", "\x00\x00\x00\x00\x02",
	w.Connect(0, "farm")[codec.HeaderSize:], w.Announcement(1, "198.51.100.7"), w.Announcement(2, "198.51.100.7"),
	w.Request(1, logsCall), w.Response(1, w.Secret), w.Finish(1), w.Auth(w.Secret), w.Response(1, strings.Repeat("x", 2000)),
	"\x02" + w.Response(1, w.Secret), "\x02" + w.Finish(1), "\x02" + w.Finish(2), "\x02", "\x17" + `{"daemon":"farm"}`,
}

// FuzzFrames reads four bytes as a frame on one of a relay's two sockets, and what becomes of it in the capture.
func FuzzFrames(f *testing.F) {
	f.Add(byte(0), []byte{2, 2, 0x11, 17, 1, 5, 0x11, 13, 2, 3, 0x01, 0, 0x20, 1, 0x01, 9})
	f.Add(byte(3), []byte{0, 1, 0x02, 9, 3, 4, 0x21, 11, 0x11, 4, 0x31, 8, 2, 2, 0x02, 1, 0x42, 2, 0x02, 18})
	f.Fuzz(func(t *testing.T, setting byte, script []byte) {
		var c w.Capture
		relay, acceptor := openRelay(&c)
		if setting&1 != 0 {
			c.Segments = nil
		}
		for b := range slices.Chunk(script[:len(script)/4*4], 4) {
			s := [...]*w.Socket{relay.Connector, acceptor}[b[0]&1]
			frame := w.Frame(codec.Type(b[1]%9), uint32(b[2]&3), [...]uint32{0, 1, 2, 101}[b[2]>>4&3], fuzzPayloads[int(b[3])%len(fuzzPayloads)])
			send := func() { [...]func(...string){s.FromClient, s.FromServer}[b[0]>>1&1](frame) }
			switch b[0] >> 4 {
			case 1:
				unseen(&c, send)
			case 2:
				c.Wait(time.Second)
				send()
			case 3:
				s.Shut(w.Dialer)
			case 4:
				send()
				c.Segments[len(c.Segments)-1].Snap = 60 + int(b[1]>>2)
			default:
				send()
			}
		}
		options, files := dissect.Options{}, [][]w.Segment{c.Segments}
		if setting&2 != 0 {
			options = dissect.Options{MaxScopes: 3, MaxCalls: 1, MaxRelayFrames: 2, MaxUnpaired: 2}
		}
		if setting&4 != 0 {
			files = [][]w.Segment{onSocket(c.Segments, w.Connector), onSocket(c.Segments, w.Acceptor)}
		}
		analyse(options, files...).checkInvariants(t)
	})
}
