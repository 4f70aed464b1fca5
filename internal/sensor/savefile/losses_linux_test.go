package savefile

import (
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// withRoomFor makes writes fail past a size, as on a full disk.
func withRoomFor(t *testing.T, size uint64, write func()) {
	t.Helper()
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	write()
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
}

func TestFailedWriteIsNeverForgotten(t *testing.T) {
	const header, packet = 52 + 32, 132
	for _, room := range []uint64{0, header + packet, header + packet + 40, header + 2*packet, header + 2*packet + 77} {
		for _, resumes := range []bool{false, true} {
			folder := t.TempDir()
			s, err := Create(Options{Name: filepath.Join(folder, "saved.pcapng"), Size: 1 << 20, Warn: func(error) {}})
			if err != nil {
				t.Fatal(err)
			}
			withRoomFor(t, room, func() {
				s.Write(dropping(10, numbered(1)))
				s.Write(numbered(2, 3, 4))
			})
			s.Write(numbered(5))
			if resumes {
				s.retryAt = time.Time{}
			}
			s.Write(numbered(6))
			if s.Close(Ending{Dropped: 10}) == nil {
				t.Error("Close forgets the failure")
			}
			inputs, accounted := inputsIn(t, folder), uint64(0)
			for _, input := range inputs {
				accounted += input.Packets + input.Dropped
			}
			if accounted != 16 || room > 0 && inputs[0].Damage == nil {
				t.Errorf("with room for %d bytes, the files tell of %d packets, want 16 and a cut: %+v", room, accounted, inputs)
			}
		}
	}
}
