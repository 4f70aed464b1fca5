package compare_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// These stand for something other than a whole frame that is due.
const (
	gap      = '_'
	optional = '?'
)

var mismatchNames = map[compare.Mismatch]string{
	compare.Altered: "altered", compare.Repeated: "repeated", compare.Reordered: "reordered",
	compare.Crossed: "crossed", compare.Skipped: "skipped", compare.Invented: "invented",
}

// recordOf returns the frame that a letter stands for. A capital is distinctive. The digest is the letter.
func recordOf(letter rune, at int64) *compare.Record {
	r := &compare.Record{Frame: model.Frame{At: reassembly.Position{Time: at}, Size: codec.HeaderSize + 1, Digest: uint64(letter)}}
	switch {
	case unicode.IsUpper(letter):
		r.Size += 63
	case letter == optional:
		r.Sight = model.Optional
	}
	return r
}

// bench is a Direction, and its Context in a capture of one tunnel on one clock.
type bench struct {
	compare.Direction
	entered, left compare.Log
	now           int64
	copies        map[uint64][2]int // that entered, and that left

	captured timeline.Answer
	common   string // frames that are known to have duplicates
	final    bool   // every wait is over
	found    []string
}

func newBench() *bench {
	b := &bench{copies: map[uint64][2]int{}, captured: timeline.Yes}
	b.Start(b, &b.entered, &b.left)
	return b
}

func (b *bench) enter(letters string) { b.write(&b.entered, 0, letters) }
func (b *bench) leave(letters string) { b.write(&b.left, 1, letters) }

func (b *bench) write(l *compare.Log, way int, letters string) {
	for _, letter := range letters {
		if b.now += int64(10 * time.Millisecond); letter == gap {
			addGap(l, b.now)
		} else {
			copies := b.copies[uint64(letter)]
			copies[way]++
			b.copies[uint64(letter)] = copies
			l.Add(recordOf(letter, b.now))
		}
		b.Run()
	}
}

// play takes words that enter and leave in turn.
func (b *bench) play(script string) {
	for i, word := range strings.Split(script, " ") {
		if i%2 == 0 {
			b.enter(word)
		} else {
			b.leave(word)
		}
	}
}

func (b *bench) finish() {
	b.final = true
	b.Run()
}

func (b *bench) Rare(r *compare.Record) bool {
	copies := b.copies[r.Digest]
	return r.Distinctive() && max(copies[0], copies[1]) <= 1 && !strings.ContainsRune(b.common, rune(r.Digest))
}

func (b *bench) NeverLeft(r *compare.Record) bool {
	return b.Rare(r) && b.copies[r.Digest] == [2]int{1, 0}
}

func (*bench) LeftFirst(in, out *compare.Record) timeline.Answer {
	if out.At.Time < in.At.Time {
		return timeline.Yes
	}
	return timeline.No
}

func (b *bench) EntryCaptured(*compare.Record) timeline.Answer { return b.captured }
func (b *bench) Waited(*compare.Record, compare.Wait) bool     { return b.final }
func (*bench) Matched(_, _ *compare.Record)                    {}
func (*bench) Crossed(*compare.Record, bool, bool) bool        { return false }

// Differs notes the frame as it entered and as it left, and marks an unsure entry with "?".
func (b *bench) Differs(d compare.Difference) {
	text := mismatchNames[d.Kind] + " "
	for _, f := range []*model.Frame{d.Entered, d.Left} {
		if f != nil {
			text += string(rune(f.Digest))
		}
	}
	if d.EntryUnsure {
		text += "?"
	}
	b.found = append(b.found, text)
}

func TestDifferencesAndCounts(t *testing.T) {
	for _, c := range []struct {
		name, script, want  string
		matched, unverified uint64
	}{
		{"equal", "ABCD ABCD", "", 4, 0},
		{"in flight", "ABCD AB", "", 2, 2},
		{"the exit is read first", " ABC ABC", "", 3, 0},
		{"altered", "ABCD ABXD", "altered CX", 3, 0},
		{"the last is altered", "AB AX", "altered BX", 1, 0},
		{"repeated", "ABC ABBC", "repeated BB", 3, 0},
		{"repeated later", "ABC ABCA", "repeated AA", 3, 0},
		{"repeated before its duplicate enters", "ab abb cb cb", "repeated bb", 4, 0},
		{"reordered", "ABCD ACBD", "reordered BB", 3, 0},
		{"skipped", "ABCD ABD", "skipped C", 3, 0},
		{"two are skipped", "ABCD AD", "skipped B, skipped C", 2, 0},
		{"invented", "ABC ABXC", "invented X", 3, 0},
		{"invented at the end", "A AX", "invented X", 1, 0},
		{"an optional frame is dropped", "A?B AB", "", 2, 0},
		{"an optional frame is forwarded", "A?B A?B", "", 3, 0},
		{"a gap at the entry", "A_D ABCD", "", 2, 2},
		{"a gap at the exit", "ABCD A_D", "", 2, 2},
		{"altered before a gap", "ABC AXC _", "altered BX", 2, 0},
		{"a rare frame ends a gap's doubt", "_BCD ABXD", "altered CX", 2, 1},
		{"a common frame does not", "_bcd abxd", "", 2, 3},
		{"skipped after the exit's gap had ended", "A _ BC C", "skipped B", 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench()
			b.play(c.script)
			b.finish()
			if got, want := strings.Join(b.found, ", "), (compare.Counts{Matched: c.matched, Unverified: c.unverified}); got != c.want || b.Total() != want {
				t.Errorf("found %q with %+v, want %q with %+v", got, b.Total(), c.want, want)
			}
		})
	}
}

func TestAnInventedFrameNeedsAWholeEntry(t *testing.T) {
	for captured, want := range map[timeline.Answer][]string{timeline.Yes: {"invented X"}, timeline.Unknown: {"invented X?"}, timeline.No: nil} {
		b := newBench()
		b.captured = captured
		b.play("A AX")
		if b.finish(); !slices.Equal(b.found, want) {
			t.Errorf("with the answer %d: found %q, want %q", captured, b.found, want)
		}
	}
}

func TestNothingIsReportedWhileALaterFrameCouldExplainIt(t *testing.T) {
	for _, script := range []string{"A AX", "AB AX", "ABC AC", "AB ABB"} {
		b := newBench()
		if b.play(script); b.found != nil || b.Idle() {
			t.Errorf("%s: found %q, idle: %t", script, b.found, b.Idle())
		}
		if b.finish(); len(b.found) != 1 || !b.Idle() {
			t.Errorf("%s, at the end: found %q, idle: %t", script, b.found, b.Idle())
		}
	}
}

func TestUndelivered(t *testing.T) {
	for script, want := range map[string]rune{"AB AB": 0, "ABC A": 'B', "A?B A": 'B', "A_B A": 0, "abc _a": 0} {
		b, got := newBench(), rune(0)
		b.play(script)
		if r := b.Undelivered(); r != nil {
			got = rune(r.Digest)
		}
		if got != want {
			t.Errorf("%s: %q, want %q", script, got, want)
		}
	}
}

func TestASurrenderedFrameIsNotSkipped(t *testing.T) {
	isB := func(f *model.Frame) bool { return f.Digest == 'B' }
	for _, c := range []struct {
		before, after string
		next, want    bool
	}{{"AC", "", false, true}, {"A", "C", true, true}, {"A", "C", false, false}, {"", "AC", true, false}} {
		b := newBench()
		b.enter("ABC")
		b.leave(c.before)
		taken := b.Surrender(isB, c.next) != nil
		b.leave(c.after)
		if b.finish(); taken != c.want || taken != (b.found == nil) {
			t.Errorf("%+v: taken: %t, found %q", c, taken, b.found)
		}
	}
}

// recurring lists the frames that a faithful script may send more than once.
const recurring = "aAbB"

// faithfulScript forwards frames unchanged, and hides runs of them behind gaps on either socket.
func faithfulScript(rng *rand.Rand) string {
	var script strings.Builder
	var inFlight []rune
	common, unique, lossy := []rune(recurring)[:1+rng.IntN(4)], 'Α', 2+rng.IntN(12)
	seen := func(letter rune) rune {
		if rng.IntN(lossy) == 0 {
			return gap
		}
		return letter
	}
	for range 1 + rng.IntN(20) {
		for range rng.IntN(5) {
			letter := common[rng.IntN(len(common))]
			if rng.IntN(4) == 0 {
				letter, unique = unique, unique+1
			}
			inFlight = append(inFlight, letter)
			script.WriteRune(seen(letter))
		}
		script.WriteByte(' ')
		for range rng.IntN(len(inFlight) + 1) {
			script.WriteRune(seen(inFlight[0]))
			inFlight = inFlight[1:]
		}
		script.WriteByte(' ')
	}
	return script.String()
}

func TestEqualLogsWithGapsNeverDiffer(t *testing.T) {
	var matched uint64
	for seed := range uint64(3000) {
		b, script := newBench(), faithfulScript(rand.New(rand.NewPCG(seed, 0)))
		b.common = recurring // A gap could hide every duplicate. The caller of a Direction has to allow for that.
		b.play(script)
		if b.finish(); b.found != nil {
			t.Fatalf("seed %d: %q gives %q", seed, script, b.found)
		}
		matched += b.Counts.Matched
	}
	if matched < 10_000 {
		t.Errorf("only %d frames were matched", matched)
	}
}
