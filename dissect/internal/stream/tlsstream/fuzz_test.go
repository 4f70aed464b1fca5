package tlsstream

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

// FuzzStream edits real sessions, since random bytes would never get past authentication. An edit is four bytes: the
// packet, the kind of edit and two arguments.
func FuzzStream(f *testing.F) {
	c13, _ := chat(tls13)
	renegotiated := established(tls12)
	renegotiated.say(client, "ping")
	renegotiated.shakeHands().say(server, "pong")
	sessions := []capture{
		c13, c13.without("HANDSHAKE"), c13.without("CLIENT_TRAFFIC"), renegotiated.capture, zeroRTT(retry, "a"),
		zeroRTT(accept, "a", "b"), zeroRTT(accept, "a").without("HANDSHAKE"), zeroRTT(reject, "a").without("EARLY"),
	}
	for i := range sessions {
		f.Add(uint8(i), []byte{3, 0, 9, 1, 6, 1, 2, 20, 7, 2, 8, 0, 5, 3, 0, 0}, []byte("\x17\x03\x03\x00\x20"))
	}
	f.Fuzz(func(t *testing.T, which uint8, edits, inserted []byte) {
		c := sessions[int(which)%len(sessions)]
		for edits = edits[:min(len(edits), 128)]; len(edits) >= 4; edits = edits[4:] {
			i, a, b := int(edits[0])%len(c.packets), int(edits[2]), int(edits[3])
			p := c.packets[i]
			switch kind := edits[1] % 5; {
			case kind == 0 && len(p.data) > 0:
				c = c.flipping(i, a%len(p.data), byte(b))
			case kind == 1 && len(p.data) > 0:
				c = c.losing(i, a%len(p.data), min(len(p.data), a%len(p.data)+b+1))
			case kind == 2:
				c.packets = slices.Insert(slices.Clone(c.packets), a%len(c.packets), p)
			case kind == 3:
				c.packets = slices.Insert(slices.Clone(c.packets), i, call{from: p.from, data: inserted})
			default:
				c.packets = slices.Insert(slices.Clone(c.packets), i, call{from: p.from, gap: int64(a - 1)})
			}
		}
		d := &Decryptor{Keys: keysOf(c.keylog)}
		k := c.decryptWith(d)
		for _, got := range k.calls {
			if !strings.Contains(c.sent[got.from], string(got.data)) {
				t.Errorf("delivered %q, which was not sent", got.data)
			}
		}
		if len(k.ends) != 1 || len(k.hellos) > 1 || len(k.notes) > 2 || d.heldBytes != 0 {
			t.Errorf("ends %v, hellos %v, notes %v, %d bytes held", k.ends, k.hellos, k.notes, d.heldBytes)
		}
	})
}

func FuzzKeylog(f *testing.F) {
	c, _ := chat(tls12)
	f.Add([]byte(c.keylog))
	f.Add([]byte(utf16(unicode.LittleEndian, "# note\r\n"+c.keylog)))
	f.Fuzz(func(t *testing.T, text []byte) {
		whole, bytewise := keysOf(string(text)), new(Keys)
		if err := newKeylogParser(bytewise).readFrom(iotest.OneByteReader(bytes.NewReader(text))); err != nil {
			t.Fatal(err)
		}
		if !maps.Equal(whole.secrets, bytewise.secrets) {
			t.Errorf("read whole: %v; byte by byte: %v", whole.secrets, bytewise.secrets)
		}
	})
}
