package compare_test

import (
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
)

// logOf stamps each record with its index.
func logOf(letters string) *compare.Log {
	l := &compare.Log{}
	for i, letter := range letters {
		if letter == gap {
			addGap(l, int64(i))
		} else {
			l.Add(recordOf(letter, int64(i)))
		}
	}
	return l
}

func TestLogCounts(t *testing.T) {
	for letters, want := range map[string]struct {
		count, intact int
		due           uint64
	}{"": {}, "ABC": {3, 3, 3}, "A_C": {3, 1, 2}, "A___C": {3, 1, 2}, "A?C": {3, 1, 2}, "_A": {2, 0, 1}} {
		l := logOf(letters)
		if l.Count() != want.count || l.Intact() != want.intact || l.Due() != want.due || l.Unbroken() != (want.count == want.intact) {
			t.Errorf("%q: %d records, %d intact and %d due, want %+v", letters, l.Count(), l.Intact(), l.Due(), want)
		}
	}
}

func TestHalveLeavesAGapAndKeepsTheIndexes(t *testing.T) {
	l := logOf("ABCDEF")
	l.Halve()
	if l.At(2) != nil || !l.At(3).IsGap() || l.At(4).Digest != 'E' || l.At(6) != nil || len(l.Since(0)) != 3 || len(l.Since(5)) != 1 {
		t.Errorf("%+v", l.All())
	}
}

func TestBeginsLike(t *testing.T) {
	for other, want := range map[string]bool{"": true, "AB": true, "ABCD": true, "A_X": true, "ABX": false, "XBC": false, "BAC": false, "X_": false} {
		if x, y := logOf("ABC"), logOf(other); x.BeginsLike(y) != want || y.BeginsLike(x) != want {
			t.Errorf("ABC and %q: want %t", other, want)
		}
	}
}

func TestSame(t *testing.T) {
	for name, c := range map[string]struct {
		change func(r *compare.Record)
		want   bool
	}{
		"another time":      {func(r *compare.Record) { r.At.Time++ }, true},
		"content not seen":  {func(r *compare.Record) { r.Digest = 0 }, true},
		"another content":   {func(r *compare.Record) { r.Digest++ }, false},
		"another size":      {func(r *compare.Record) { r.Digest, r.Size = 0, r.Size+1 }, false},
		"another header":    {func(r *compare.Record) { r.Digest, r.Header[0] = 0, 1 }, false},
		"turned into a gap": {func(r *compare.Record) { r.Sight = model.Unsized }, false},
	} {
		x, y := recordOf('A', 0), recordOf('A', 0)
		if c.change(y); x.Same(y) != c.want || y.Same(x) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestADigestCoversTheDirection(t *testing.T) {
	digest := compare.DigestOf
	if up, down, unseen := digest(7, codec.Client), digest(7, codec.Server), digest(0, codec.Server); up == down || unseen != 0 {
		t.Errorf("the digests are %x, %x and %x", up, down, unseen)
	}
}

func TestDistance(t *testing.T) {
	for left, want := range map[string][2]int{"ABCD": {0, 0}, "AB": {0, 2}, "ABD": {1, 0}, "ABXCD": {2, 0}, "ABXD": {3, 0}} {
		var d compare.Distance
		d.Add(logOf("ABCD"), logOf(left), func(_, _ *compare.Record) bool { return false })
		if got := [2]int{d.Faults, d.LeftOver}; got != want {
			t.Errorf("%s: the faults and frames left over are %v, want %v", left, got, want)
		}
	}
}

func addGap(l *compare.Log, until int64) {
	if !l.ExtendGap(until) {
		l.Add(new(compare.Gap(until)))
	}
}
