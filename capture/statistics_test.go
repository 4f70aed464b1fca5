package capture

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/reassembly"
)

// withBlocks returns a file that has a packet for each time, and a block for each Statistics.
func withBlocks(blocks ...any) []byte {
	var file bytes.Buffer
	out := NewWriterFor(&file, Saved)
	for _, b := range blocks {
		switch b := b.(type) {
		case time.Duration:
			_ = out.WritePacket(&reassembly.Packet{Data: []byte("data"), Link: 1, At: reassembly.Position{Time: int64(b)}})
		case Statistics:
			_ = out.WriteStatistics(b)
		}
	}
	_ = out.Flush()
	return file.Bytes()
}

// timeline tells of the packets' numbers, the drops and the idle times, in their order.
func timeline(t *testing.T, contents ...[]byte) (string, []Input) {
	t.Helper()
	var names, told []string
	for _, content := range contents {
		names = append(names, store(t, t.TempDir(), "file", content))
	}
	files, err := Open(names, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	for {
		batch, err := files.Next(t.Context())
		if err != nil {
			return strings.Join(told, " "), files.Inputs()
		}
		for _, p := range batch.Packets {
			told = append(told, fmt.Sprint(p.At.Packet))
		}
		if batch.Dropped > 0 {
			told = append(told, fmt.Sprint("-", batch.Dropped))
		}
		if batch.Idle > 0 {
			told = append(told, batch.Idle.String())
		}
	}
}

func TestBatchesTellOfDropsAndOvertimeInPlace(t *testing.T) {
	const s, packetBlock, header = time.Second, 36, 52 + 32
	late := withBlocks(1*s, 2*s, Statistics{Overtime: 7 * s})
	for _, c := range []struct {
		name, want string
		files      [][]byte
	}{
		{"drops", "-1 1 2 -4 3 -4", [][]byte{withBlocks(Statistics{Dropped: 1}, 1*s, 2*s, Statistics{Dropped: 3}, Statistics{Dropped: 5}, 3*s, Statistics{Dropped: 9})}},
		{"drops in two files", "1 -2 1 2 -3", [][]byte{withBlocks(1*s, Statistics{Dropped: 2}, 3*s, Statistics{Dropped: 5}), withBlocks(2 * s)}},
		{"overtime", "1 2 7s", [][]byte{late}},
		{"another file goes on", "1 2 1 4s", [][]byte{late, withBlocks(5 * s)}},
		{"another file goes further", "1 2 1", [][]byte{late, withBlocks(20 * s)}},
		{"joined to another", "1 2 3", [][]byte{slices.Concat(late, withBlocks(3*s))}},
		{"joined after another", "1 2 3 7s", [][]byte{slices.Concat(withBlocks(s/2), late)}},
		{"a packet was removed", "1", [][]byte{slices.Concat(late[:header+packetBlock], late[header+2*packetBlock:])}},
		{"absurd overtime", "1", [][]byte{withBlocks(1*s, Statistics{Overtime: math.MaxInt64})}},
		{"another tool's end", "1", [][]byte{slices.Concat(withBlocks(1*s), block(le, blockStatistics, 0, 9, 0, uint16(optionEndTime), uint16(8), 9, 0))}},
	} {
		if got, _ := timeline(t, c.files...); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestOmissionsAreReadBack(t *testing.T) {
	for _, want := range []Omissions{0, InputDamaged, FileSkipped | ReadingFailed, ReadingStopped} {
		if _, inputs := timeline(t, withBlocks(time.Second, Statistics{DroppedSince: 1, Omissions: want})); inputs[0].Omissions != want || inputs[0].Damage != nil {
			t.Errorf("got %+v, want the omissions %b", inputs[0], want)
		}
	}
}

func TestStatisticsKeepToTheirSizes(t *testing.T) {
	out := NewWriter(new(bytes.Buffer))
	out.Declare(1)
	out.packets = math.MaxUint64
	sizeOf := func(s Statistics) int64 {
		before := out.Size()
		_ = out.WriteStatistics(s)
		return out.Size() - before
	}
	drops, most := sizeOf(Statistics{DroppedSince: 1, Dropped: 1}), sizeOf(Statistics{Dropped: 1, Overtime: math.MaxInt64, Omissions: math.MaxUint8})
	if drops != DropsSize || most > MaxStatisticsSize {
		t.Errorf("drops take %d bytes, and the largest block %d", drops, most)
	}
}
