package dissect_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dvsniff/capture"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// offerUntaken leaves a connect untaken for so many seconds, while a third socket goes on. It returns the index of the
// first packet after the offer.
func offerUntaken(seconds int) (segments []w.Segment, offered int) {
	c := w.Capture{ACKEvery: 1}
	acceptor, connector, other := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector), c.Dial("198.51.100.8:43000", "198.51.100.1:22")
	connector.Connect(1, "farm")
	acceptor.Announce(1, connector)
	offered = len(c.Segments)
	for range seconds {
		other.Write(w.Dialer, []byte("ping"))
		c.Wait(time.Second)
		other.Write(w.Listener, []byte("pong"))
	}
	return c.Segments, offered
}

func saveAll(t *testing.T, files ...[]w.Segment) (paths []string) {
	t.Helper()
	folder := t.TempDir()
	for i, segments := range files {
		var pcap bytes.Buffer
		w.WritePcap(&pcap, segments)
		paths = append(paths, filepath.Join(folder, fmt.Sprintf("x.%d.pcap", i)))
		if err := os.WriteFile(paths[i], pcap.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// expectWait checks that the untaken connect is the one problem and lasts so many seconds, or that there is none.
func expectWait(t *testing.T, result dissect.Result, seconds float64) {
	t.Helper()
	var waits []float64
	for _, p := range result.Problems {
		waits = append(waits, math.Round(p.Worst.Duration().Seconds()))
	}
	if want := slices.DeleteFunc([]float64{seconds}, func(s float64) bool { return s == 0 }); !slices.Equal(waits, want) {
		t.Errorf("the problems last %v seconds, want %v", waits, want)
	}
}

func TestWrongTimesNeitherHideNorMakeAHang(t *testing.T) {
	const to1970 = -time.Duration(w.Start) + time.Second
	hang, offered := offerUntaken(9)
	short, _ := offerUntaken(2)
	for name, c := range map[string]struct {
		segments []w.Segment
		seconds  float64
	}{
		"a step back":                 {w.Misdate(hang, offered+9, math.MaxInt, -time.Hour), 9},
		"a step forward":              {w.Misdate(short, offered+1, math.MaxInt, time.Hour), 0},
		"one packet ahead":            {w.Misdate(hang, 9, 10, time.Hour), 9},
		"the offer in 1970":           {w.Misdate(short, offered-2, offered-1, to1970), 0},
		"the first packet in 1970":    {w.Misdate(hang, 0, 1, to1970), 9},
		"the last packet is far away": {w.Misdate(short, len(short)-1, len(short), time.Hour), 0},
	} {
		var notes int
		events := dissect.Events{
			Finding: func(f *dissect.Finding) {
				if notes++; f.Rule != dissect.ClockJump || int64(f.Time) != c.segments[f.Packet-1].Time {
					t.Errorf("%s: %+v", name, f)
				}
			},
			Frame: func(f *dissect.Frame) {
				if own := c.segments[f.Packet-1].Time; int64(f.Time) != own {
					t.Errorf("%s: packet %d is given the time %d, and has %d", name, f.Packet, f.Time, own)
				}
			},
		}
		t.Run(name+" in a file", func(t *testing.T) {
			result, err := dissect.ReadFiles(t.Context(), saveAll(t, c.segments), events, dissect.Options{})
			if expectWait(t, result, c.seconds); err != nil || notes != 1 || result.Verdict != dissect.Clean {
				t.Errorf("%d notes, %s, %v", notes, result.Verdict, err)
			}
		})
		t.Run(name+" in a pipe", func(t *testing.T) {
			var pcap bytes.Buffer
			w.WritePcap(&pcap, c.segments)
			files, _ := capture.Open([]string{"-"}, capture.Options{Stdin: io.MultiReader(&pcap)})
			defer files.Close()
			reader, _ := dissect.NewReader(files, events, dissect.Options{}, dissect.Hooks{})
			err := reader.Read(t.Context())
			result, _ := reader.Close()
			if expectWait(t, result, c.seconds); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAHangIsMeasuredAcrossRotatedFiles(t *testing.T) {
	hang, offered := offerUntaken(9)
	inParts := func(segments []w.Segment) [][]w.Segment {
		return [][]w.Segment{segments[:offered+6], segments[offered+6 : offered+18], segments[offered+18:]}
	}
	for name, c := range map[string]struct {
		files   [][]w.Segment
		seconds float64
	}{
		"whole":              {inParts(hang), 9},
		"with a step back":   {inParts(w.Misdate(hang, offered+13, math.MaxInt, -time.Hour)), 9},
		"with a stray start": {inParts(w.Misdate(hang, offered+6, offered+7, time.Hour)), 9},
		"two captures":       {[][]w.Segment{hang[:offered+8], w.Misdate(hang[offered+8:], 0, math.MaxInt, 80*time.Second)}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := dissect.ReadFiles(t.Context(), saveAll(t, c.files...), dissect.Events{}, dissect.Options{})
			if expectWait(t, result, c.seconds); err != nil || slices.ContainsFunc(result.Inputs, func(in dissect.Input) bool { return in.ClockOffset != 0 }) {
				t.Errorf("%v, %+v", err, result.Inputs)
			}
		})
	}
}

func TestASegmentThatIsSentAgainInTheNextFileIsNoCopy(t *testing.T) {
	var c w.Capture
	c.Dial(w.Connector, w.Provider)
	var files [][]w.Segment
	for _, seconds := range []int64{0, 1, 3, 7} {
		syn := c.Segments[0]
		syn.Time += seconds * int64(time.Second)
		files = append(files, []w.Segment{syn})
	}
	result, err := dissect.ReadFiles(t.Context(), saveAll(t, files...), dissect.Events{}, dissect.Options{})
	expectWait(t, result, 7)
	if err != nil {
		t.Error(err)
	}
}

func TestALaggingDirectionHidesNoViolation(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
	for scope := range uint32(4) {
		c.Wait(400 * time.Millisecond)
		r := w.OpenRelay(connector, acceptor, scope+2, "farm")
		r.Up(w.Request(1, fmt.Sprint("\x01question ", scope)))
		r.Down(w.Response(1, fmt.Sprint("\x00answer ", scope)), w.Finish(1))
		if scope == 1 {
			connector.FromServer(w.Response(r.Scope, "\x00"))
		}
		r.Close()
	}
	for _, late := range []string{w.Provider, w.Connector, w.Acceptor} {
		for _, lag := range []time.Duration{300 * time.Millisecond, 2 * time.Second} {
			t.Run(fmt.Sprint(late, " ", lag), func(t *testing.T) {
				r := &result{}
				got, err := dissect.ReadFiles(t.Context(), saveAll(t, w.Lag(c.Segments, late, lag)), dissect.Events{Finding: collect(&r.Findings)}, dissect.Options{})
				if r.expect(t, dissect.Violation, "connected-twice 3 server"); err != nil || len(r.Findings) != 1 || len(got.Problems) > 0 {
					t.Errorf("%v, %d problems\n%s", err, len(got.Problems), r.messages())
				}
			})
		}
	}
}
