package tlsstream

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dvsniff/reassembly"
)

// The client is not the first side, so that no test passes by taking one for the other.
const (
	client = reassembly.Second
	server = reassembly.First

	testServerName = "provider.test"
)

// call is a Data call, or a Gap call if gap is not zero.
type call struct {
	from   reassembly.Side
	data   []byte
	gap    int64
	packet uint64
}

// capture is a connection's traffic, one call a packet, with the secrets and what each side really sent.
type capture struct {
	packets []call
	keylog  string
	sent    [2]string
}

type note struct {
	Reason string
	Final  bool
}

// sink is the inner stream and the observer.
type sink struct {
	calls  []call
	ends   []reassembly.End
	hellos []string
	notes  []note
	names  []string // of the notes
}

func (k *sink) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	k.calls = append(k.calls, call{from: from, data: bytes.Clone(data), packet: at.Packet})
}

func (k *sink) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	k.calls = append(k.calls, call{from: from, gap: length, packet: at.Packet})
}

func (k *sink) Close(end reassembly.End) { k.ends = append(k.ends, end) }

func (k *sink) Hello(version, serverName string) { k.hellos = append(k.hellos, version+" "+serverName) }

func (k *sink) Undecrypted(reason, serverName string, final bool, _ reassembly.Position) {
	k.notes, k.names = append(k.notes, note{reason, final}), append(k.names, serverName)
}

func (k *sink) plaintext() (text [2]string) {
	for _, c := range k.calls {
		text[c.from] += string(c.data)
	}
	return text
}

// story lists the calls, like "c:ping s:? s:4" for client data, a gap of unknown length and one of four bytes.
// Repeated gaps of unknown length are listed once.
func (k *sink) story() string {
	var words []string
	for _, c := range k.calls {
		word := map[reassembly.Side]string{client: "c:", server: "s:"}[c.from]
		switch {
		case c.gap > 0:
			word += fmt.Sprint(c.gap)
		case c.gap < 0:
			word += "?"
		}
		if c.gap >= 0 || len(words) == 0 || words[len(words)-1] != word {
			words = append(words, word+string(c.data))
		}
	}
	return strings.Join(words, " ")
}

var bothDrained = reassembly.End{Cause: reassembly.Closed, Drained: [2]bool{true, true}}

func keysOf(keylog string) *Keys {
	keys := new(Keys)
	keys.Add([]byte(keylog))
	return keys
}

// feed numbers the packets from 1, and wipes each after its call, since the bytes are only lent.
func feed(s *Stream, packets []call) {
	for i, p := range packets {
		at := reassembly.Position{Packet: uint64(i + 1)}
		if p.gap != 0 {
			s.Gap(p.from, p.gap, at)
			continue
		}
		lent := bytes.Clone(p.data)
		s.Data(p.from, lent, at)
		clear(lent)
	}
}

func start(d *Decryptor, packets []call) (*Stream, *sink) {
	k := new(sink)
	s := d.NewStream(client, k, k)
	feed(s, packets)
	return s, k
}

func decrypt(keys *Keys, packets []call) *sink {
	return capture{packets: packets}.decryptWith(&Decryptor{Keys: keys})
}

func (c capture) decrypt() *sink { return decrypt(keysOf(c.keylog), c.packets) }

func (c capture) decryptWith(d *Decryptor) *sink {
	s, k := start(d, c.packets)
	s.Close(bothDrained)
	return k
}

// without leaves out the key log lines that hold the word.
func (c capture) without(word string) capture {
	lines := slices.Collect(strings.Lines(c.keylog))
	c.keylog = strings.Join(slices.DeleteFunc(lines, func(l string) bool { return strings.Contains(l, word) }), "")
	return c
}

// withWrong spoils the secrets of the key log lines that hold the word.
func (c capture) withWrong(word string) capture {
	var keylog string
	for line := range strings.Lines(c.keylog) {
		if strings.Contains(line, word) {
			line = line[:len(line)-17] + "0123456789abcdef\n"
		}
		keylog += line
	}
	c.keylog = keylog
	return c
}

func (c capture) cutInto(size int) capture {
	var packets []call
	for _, p := range c.packets {
		for piece := range slices.Chunk(p.data, size) {
			packets = append(packets, call{from: p.from, data: piece})
		}
	}
	c.packets = packets
	return c
}

// losing turns the bytes from begin to end of one packet into a gap. An end of 0 or below counts from the packet's end.
func (c capture) losing(packet, begin, end int) capture {
	p := c.packets[packet]
	if end <= 0 {
		end += len(p.data)
	}
	c.packets = slices.Concat(c.packets[:packet], []call{
		{from: p.from, data: p.data[:begin]}, {from: p.from, gap: int64(end - begin)}, {from: p.from, data: p.data[end:]},
	}, c.packets[packet+1:])
	return c
}

func (c capture) flipping(packet, offset int, mask byte) capture {
	c.packets = slices.Clone(c.packets)
	c.packets[packet].data = bytes.Clone(c.packets[packet].data)
	c.packets[packet].data[offset] ^= mask
	return c
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectWhole checks that everything was delivered, without a gap or a note.
func expectWhole(t testing.TB, c capture, k *sink) {
	t.Helper()
	expect(t, "plaintext", k.plaintext(), c.sent)
	expect(t, "notes", k.notes, nil)
	expect(t, "has a gap", slices.ContainsFunc(k.calls, func(c call) bool { return c.gap != 0 }), false)
	expect(t, "closes", len(k.ends), 1)
}

// expectWholeInAnySegments also checks the hello and the end.
func expectWholeInAnySegments(t *testing.T, c capture, version string) {
	t.Helper()
	for _, size := range []int{1, 7, 1448, 1 << 20} {
		k := c.cutInto(size).decrypt()
		expectWhole(t, c, k)
		expect(t, "hellos", k.hellos, []string{version + " " + testServerName})
		expect(t, "ends", k.ends, []reassembly.End{bothDrained})
	}
}
