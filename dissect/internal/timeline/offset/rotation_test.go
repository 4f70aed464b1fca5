package offset

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func rotate(files ...file) (Clocks, []int) {
	survey, extents := NewSurvey(len(files)), make([]Extent, len(files))
	for i, f := range files {
		segments := survey.Segments(i, f.name)
		for _, p := range f.packets {
			segments.Add(&p.Header, int64(time.Hour+p.at[f.host]+f.ahead))
		}
		extents[i] = segments.Extent()
	}
	return Rotated(extents, survey)
}

func TestTwoCapturesOfOneSocketAreTwoRecordings(t *testing.T) {
	packets := socket(seeded(1), 30, time.Second, ms)
	for pause, want := range map[time.Duration][]int{0: {0, 0}, 80 * time.Second: {0, 1}} {
		clocks, recordings := rotate(file{name: "x.0", packets: packets[:30]}, file{name: "x.1", packets: packets[30:], ahead: pause})
		if expectClocks(t, clocks, make(Clocks, 2)); !slices.Equal(recordings, want) {
			t.Errorf("after a pause of %v, the recordings are %v", pause, recordings)
		}
	}
}

func TestNumberedFilesNeedNoSocketInCommon(t *testing.T) {
	var files []file
	for i, name := range []string{"x.pcap", "x.pcap1", "x.pcap2", "x.pcap4"} {
		files = append(files, file{name: name, packets: socket(seeded(uint64(i)), 4, 0, ms), ahead: time.Duration(i) * 20 * time.Second})
	}
	if _, recordings := rotate(files...); !slices.Equal(recordings, []int{0, 0, 0, 3}) {
		t.Errorf("the recordings are %v", recordings)
	}
}

func TestAnotherHostsCopyIsNoSequel(t *testing.T) {
	packets := socket(seeded(1), 2, 0, ms)
	// The second host lacks the first exchange, and has the last data segment without its acknowledgement.
	clocks, _ := rotate(file{name: "x.0", packets: packets}, file{name: "x.1", packets: packets[2:3], host: 1, ahead: 50 * ms})
	expectClocks(t, clocks, Unrelated(2))
}

func TestAStepIsCarriedIntoLaterFiles(t *testing.T) {
	survey, extents := NewSurvey(3), make([]Extent, 3)
	for i, part := range slices.Collect(slices.Chunk(socket(seeded(1), 30, time.Second, ms), 20)) {
		segments, behind := survey.Segments(i, fmt.Sprint("x.", i)), time.Duration(min(i, 1))*time.Hour
		for _, p := range part {
			segments.Add(&p.Header, int64(2*time.Hour+p.at[0]-behind))
		}
		if i == 0 {
			segments.Stepped(time.Hour)
		}
		extents[i] = segments.Extent()
	}
	clocks, recordings := Rotated(extents, survey)
	if expectClocks(t, clocks, Clocks{{}, {Offset: time.Hour}, {Offset: time.Hour}}); !slices.Equal(recordings, []int{0, 0, 0}) {
		t.Errorf("the recordings are %v", recordings)
	}
}

func TestAWeekOfFilesIsOneRecording(t *testing.T) {
	const minutes = 7 * 24 * 60
	extents := make([]Extent, minutes)
	for i := range extents {
		e := Extent{source: i, name: fmt.Sprint("x.pcap", i), heads: []stream{{start: uint32(i)}}, tails: []stream{{flow: 1, end: uint32(i + 1)}}}
		e.cover(int64(i+1) * int64(time.Minute))
		e.cover(e.first + int64(40*time.Second))
		extents[i] = e
	}
	clocks, recordings := Rotated(extents, NewSurvey(minutes))
	if slices.Max(recordings) != 0 || len(clocks.Groups()) != 1 || len(clocks.WithNeighbours(extents)) != 0 {
		t.Errorf("%d groups, and recordings up to %d", len(clocks.Groups()), slices.Max(recordings))
	}
}

func TestOneWrongExchangeDoesNotPinAnOffset(t *testing.T) {
	right, wrong := bound{low: -3 * ms, high: 3 * ms}, bound{low: -5 * ms, high: -3 * ms}
	if e, ok := agree([]bound{right, right, right, wrong}); !ok || e.offset.Abs() > e.uncertainty {
		t.Errorf("got %+v, %t", e, ok)
	}
}
