package encode

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

var hostileTexts = []string{
	"", "plain", "plain, and longer than two words", "<a href=\"&\">\\", "\x00\x1b[2J\b\f\n\r\t\x7f", "\u0085\u2028\u2029\u202e\ufffd\U000e0001",
	"\xff\xe2\x80", "\xed\xa0\x80", "é日本\U0001f600", ` {"kind" : ["\u00e9\n", 1e5, null]} `, "\"\u2028\x7f\"",
}

func expectAsEncodingJSON(t *testing.T, got []byte, value any) {
	t.Helper()
	var want bytes.Buffer
	if err := report.NewJSONEncoder(&want).Encode(value); err != nil {
		t.Fatal(err)
	}
	if string(got)+"\n" != want.String() {
		t.Fatalf("got  %s\nwant %s", got, &want)
	}
}

func checkFilled[T any](t *testing.T, appendRecord func([]byte, *T) []byte, seed uint64, text string, number float64) {
	t.Helper()
	record := new(T)
	reporttest.Fill(record, seed, text, number)
	expectAsEncodingJSON(t, appendRecord(nil, record), record)
}

func TestFilledRecords(t *testing.T) {
	var e Encoder // One for all, since it remembers the last time and error.
	numbers := []float64{0, 1e-6, 1e-7, 1.5, 1e21, -700.000125, 1.0 / 3}
	for seed := range uint64(400) {
		text, number := hostileTexts[int(seed)%len(hostileTexts)], numbers[int(seed)%len(numbers)]
		checkFilled(t, e.ListedConnection, seed, text, number)
		checkFilled(t, e.Connection, seed, text, number)
		checkFilled(t, e.Scope, seed, text, number)
		checkFilled(t, e.Overflow, seed, text, number)
		checkFilled(t, e.Finding, seed, text, number)
		checkFilled(t, e.Frame, seed, text, number)
	}
	if e.Err != nil {
		t.Error(e.Err)
	}
}

func TestEveryByteInEveryPlace(t *testing.T) {
	for length := 1; length <= 18; length++ {
		for place := range length {
			for c := range 256 {
				text := bytes.Repeat([]byte("!#[]~ "), 3)[:length]
				text[place] = byte(c)
				expectAsEncodingJSON(t, appendString(nil, string(text)), string(text))
			}
		}
	}
}

func FuzzString(f *testing.F) {
	for _, text := range hostileTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := appendString(nil, text)
		expectAsEncodingJSON(t, got, text)
		var decoded string
		if err := json.Unmarshal(got, &decoded); err != nil || decoded != string([]rune(text)) || report.Printable(string(got)) != string(got) {
			t.Errorf("%q is encoded as %q: %v", text, got, err)
		}
	})
}

func TestNumbersAndTimes(t *testing.T) {
	var e Encoder
	check := func(n int64) {
		expectAsEncodingJSON(t, appendInt(nil, n), n)
		expectAsEncodingJSON(t, appendUint(nil, uint64(n)), uint64(n))
		expectAsEncodingJSON(t, e.time(nil, dissect.Time(n)), dissect.Time(n))
		m := float64(dissect.MillisOf(time.Duration(n)))
		for _, near := range []float64{m, -m, math.Nextafter(m, math.Inf(1)), math.Nextafter(m, math.Inf(-1))} {
			expectAsEncodingJSON(t, e.millis(nil, dissect.Millis(near)), near)
		}
	}
	check(math.MinInt64)
	check(math.MaxInt64)
	rng := rand.New(rand.NewPCG(1, 2))
	for power := int64(1); power > 0 && power <= 1e18; power *= 10 {
		for _, n := range []int64{power - 1, power, power + 1, -power} {
			check(n)
		}
		for range 500 {
			check(int64(rng.Uint64()) >> rng.IntN(64) / power * power)
		}
	}
}

func TestWhatIsNotJSONIsAnError(t *testing.T) {
	for _, s := range []*dissect.Scope{
		{Error: json.RawMessage(`{"kind":"a"},"forged":1`)}, {Idle: new(dissect.Millis(math.NaN()))}, {Idle: new(dissect.Millis(math.Inf(1)))},
	} {
		var e Encoder
		for range 2 {
			e.Err = nil
			if text := e.Scope(nil, s); e.Err == nil {
				t.Errorf("got %s", text)
			}
		}
	}
}

func TestALongListNeedsNoLongBuffer(t *testing.T) {
	s := &dissect.Scope{}
	for range 5000 {
		s.Accepted = append(s.Accepted, &dissect.Accepted{Connector: strings.Repeat("x", 100)})
	}
	var out bytes.Buffer
	e := Encoder{Spill: &out}
	if buffer := e.Flush(e.Scope(nil, s)); cap(buffer) > 2*spillSize {
		t.Errorf("the buffer has grown to %d bytes", cap(buffer))
	}
	expectAsEncodingJSON(t, out.Bytes(), s)
}
