package capture

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestNoRecordThatZerosMayHaveReachedIsDelivered(t *testing.T) {
	contents := []string{"one\x00", "two", "three\x00\x00", "four", "five"}
	whole, _ := piped(t, pcapOf(contents...))
	for from := pcapHeaderSize; from < len(pcapOf(contents...)); from++ {
		for _, beyond := range []int{1, 15, 16, 4096} {
			file := append(pcapOf(contents...), make([]byte, beyond)...)
			clear(file[from:])
			// What stands in for a file on standard input must not be taken for a pipe, which may not wait.
			r, c := newReader(iotest.OneByteReader(bytes.NewReader(file)), 0, Input{}), new(chunk).recycled(32)
			var got []string
			for c.err == nil {
				r.fill(c)
				for _, p := range c.Packets {
					got = append(got, string(p.Data))
				}
			}
			intact := 0
			for intact < len(contents) && len(pcapOf(contents[:intact+1]...)) <= from {
				intact++
			}
			if c.state.Damage == nil || len(got) < intact-1 || !slices.Equal(got, contents[:len(got)]) {
				t.Fatalf("zeros from byte %d: %q, %+v", from, got, c.state.Damage)
			}
		}
	}
	if len(whole.packets) != len(contents) || whole.inputs[0].Damage != nil {
		t.Errorf("the undamaged file gives %+v", whole)
	}
}

func TestDropsToldByPackets(t *testing.T) {
	start := slices.Concat(section(le), block(le, blockInterface, 1, 0))
	dropping := func(n uint64) []byte {
		return block(le, blockEnhanced, 0, 0, 0, 1, 1, "a\x00\x00\x00", uint16(optionPacketDrop), uint16(8), n)
	}
	obsolete := func(n uint16) []byte { return block(le, blockObsolete, uint16(0), n, 0, 0, 1, 1, "a") }
	statistics := block(le, blockStatistics, 0, 0, 0, uint16(optionInterfaceDrop), uint16(8), uint64(6))
	for want, blocks := range map[uint64][][]byte{
		0: {dropping(0), obsolete(0xffff)}, 2: {obsolete(2)}, 5: {dropping(2), dropping(3)}, 6: {dropping(2), statistics, dropping(3)},
		1<<64 - 1: {dropping(1 << 63), dropping(1 << 63)},
	} {
		if r, err := piped(t, append(start, slices.Concat(blocks...)...)); err != nil || r.inputs[0].Dropped != want {
			t.Errorf("%+v, %v; want %d drops", r.inputs, err, want)
		}
	}
}

func TestHugeRecordsOneAfterAnother(t *testing.T) {
	huge := strings.Repeat("x", 3*chunkSize)
	r, err := readAll(t, Options{}, store(t, t.TempDir(), "huge", pcapOf("a", huge, huge, "b", huge)))
	if err != nil || len(r.packets) != 5 || r.inputs[0].Damage != nil {
		t.Errorf("%+v, %v", r, err)
	}
}
