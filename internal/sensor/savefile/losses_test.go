package savefile

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// inputsIn reads all files of a folder together.
func inputsIn(t *testing.T, folder string) []capture.Input {
	t.Helper()
	files, err := capture.Open([]string{folder}, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	for err == nil {
		_, err = files.Next(t.Context())
	}
	return files.Inputs()
}

func dropping(count uint64, batch *capture.Batch) *capture.Batch {
	batch.Dropped = count
	return batch
}

func TestEachFileHasItsOwnDropsAndKeepsItsSize(t *testing.T) {
	folder := t.TempDir()
	s, err := Create(Options{Name: filepath.Join(folder, "saved.pcapng"), Size: threePackets + capture.DropsSize, Warn: func(err error) { t.Error(err) }})
	if err != nil {
		t.Fatal(err)
	}
	s.Write(dropping(1, numbered()))
	s.Write(numbered(1, 2, 3, 4, 5, 6))
	s.Write(numbered(7, 8, 9))
	for range 50 {
		s.Write(dropping(2, numbered()))
	}
	s.Write(numbered(10))
	if err := s.Close(Ending{Dropped: 108, Omissions: capture.ReadingStopped}); err != nil {
		t.Fatal(err)
	}
	var drops []uint64
	for i, input := range inputsIn(t, folder) {
		drops = append(drops, input.Dropped)
		if info, _ := os.Stat(input.Name); info.Size() > s.options.Size || (input.Omissions != 0) != (i == 3) {
			t.Errorf("%s has %d bytes and the omissions %b", input.Name, info.Size(), input.Omissions)
		}
	}
	if want := []uint64{1, 0, 100, 7}; !slices.Equal(drops, want) {
		t.Errorf("the files have %v drops, want %v", drops, want)
	}
}

func TestOnlyAPacketsOwnInputMakesOvertime(t *testing.T) {
	folder, other := t.TempDir(), numbered(900)
	other.Packets[0].At.Input = 1
	first := func(p *reassembly.Packet) bool { return p.At.Packet == 1 }
	save(t, Options{Name: filepath.Join(folder, "saved.pcapng"), Selects: first}, numbered(1, 20), &capture.Batch{Idle: 5}, other)
	if input := inputsIn(t, folder)[0]; input.Packets != 1 || input.Until != 25 {
		t.Errorf("got %+v, want one packet and an end at 25", input)
	}
}
