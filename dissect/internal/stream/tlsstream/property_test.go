package tlsstream

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dvsniff/reassembly"
)

// TestMain fixes the seed, so that a run can be repeated. -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// sentRecord is the truth about one application record.
type sentRecord struct {
	from    reassembly.Side
	text    string
	packet  uint64 // that completes it
	damaged bool
}

func drawSession(t *rapid.T) (*script, map[int]string) {
	w := rapid.SampledFrom([]func() *script{
		func() *script { return newScript(tls12, 0xc030) }, func() *script { return newScript(tls12, 0xcca8) },
		func() *script { return newScript(tls13, 0x1301) }, func() *script { return newScript(tls13, 0x1303) },
	}).Draw(t, "suite")().shakeHands()
	texts := map[int]string{}
	for i := range rapid.IntRange(1, 30).Draw(t, "records") {
		from := reassembly.Side(rapid.IntRange(0, 1).Draw(t, "from"))
		if w.version == tls13 && i%8 == 7 {
			w.updateKey(from)
		}
		w.padding = rapid.IntRange(0, 20).Draw(t, "padding")
		// The text holds what looks like record headers, and is unique.
		text := fmt.Sprint(i, strings.Repeat("\x17\x03\x03", rapid.IntRange(0, 300).Draw(t, "length")))
		texts[w.say(from, text)] = text
	}
	if rapid.Bool().Draw(t, "without handshake secrets") {
		w.capture = w.without("HANDSHAKE")
	}
	return w, texts
}

// drawPackets cuts and joins the records into packets, and loses the given percentage of those after the hellos.
func drawPackets(t *rapid.T, w *script, texts map[int]string, lossPercent int) (packets []call, truth []sentRecord) {
	for i, r := range w.packets {
		damaged := false
		for rest := r.data; len(rest) > 0; {
			n := min(len(rest), rapid.IntRange(1, 600).Draw(t, "cut"))
			last := len(packets) - 1
			if last < 0 || packets[last].from != r.from || i == certificatePacket || rapid.Bool().Draw(t, "new packet") {
				packets, last = append(packets, call{from: r.from}), last+1
				if i >= certificatePacket && rapid.IntRange(0, 99).Draw(t, "luck") >= 100-lossPercent {
					packets[last].gap, damaged, rest = int64(n), true, rest[n:]
					continue
				}
			}
			if p := &packets[last]; p.gap > 0 {
				p.gap, damaged = p.gap+int64(n), true
			} else {
				p.data = append(p.data, rest[:n]...)
			}
			rest = rest[n:]
		}
		if text, ok := texts[i]; ok {
			truth = append(truth, sentRecord{r.from, text, uint64(len(packets)), damaged})
		}
	}
	return packets, truth
}

func TestAnySegmentationGivesTheSamePlaintext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, texts := drawSession(t)
		packets, truth := drawPackets(t, w, texts, 0)
		var want []call
		for _, r := range truth {
			want = append(want, call{from: r.from, data: []byte(r.text), packet: r.packet})
		}
		if k := decrypt(keysOf(w.keylog), packets); fmt.Sprint(k.calls) != fmt.Sprint(want) || k.notes != nil {
			t.Fatalf("got %v and notes %v, want %v", k.calls, k.notes, want)
		}
	})
}

// Every record that was captured whole is delivered at its packet, and before it each earlier loss of either direction
// has been announced, with a length that is either true or unknown.
func TestEveryOmissionIsAnnounced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, texts := drawSession(t)
		packets, truth := drawPackets(t, w, texts, rapid.IntRange(5, 60).Draw(t, "loss"))
		calls := decrypt(keysOf(w.keylog), packets).calls
		var omitted [2]int64
		for _, r := range truth {
			if r.damaged {
				omitted[r.from] += int64(len(r.text))
				continue
			}
			i := slices.IndexFunc(calls, func(c call) bool { return c.gap == 0 })
			if i < 0 || calls[i].from != r.from || string(calls[i].data) != r.text || calls[i].packet != r.packet {
				t.Fatalf("record %+v is not next in %v", r, calls)
			}
			var unknown [2]bool
			for _, c := range calls[:i] {
				omitted[c.from] -= max(c.gap, 0)
				unknown[c.from] = unknown[c.from] || c.gap == reassembly.UnknownLength
			}
			for side, n := range omitted {
				if n < 0 || n > 0 && !unknown[side] {
					t.Fatalf("before %+v, the gaps of side %d are off by %d: %v", r, side, n, calls[:i])
				}
			}
			calls, omitted = calls[i+1:], [2]int64{}
		}
		if slices.ContainsFunc(calls, func(c call) bool { return c.gap == 0 }) {
			t.Fatalf("delivered what was not sent: %v", calls)
		}
	})
}
