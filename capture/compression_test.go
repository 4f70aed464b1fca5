package capture

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func packedBy(t *testing.T, command string, content []byte) []byte {
	t.Helper()
	words := strings.Fields(command)
	if _, err := exec.LookPath(words[0]); err != nil {
		t.Skipf("%s is not installed", words[0])
	}
	program := exec.CommandContext(t.Context(), words[0], append(words[1:], "-c")...)
	program.Stdin = bytes.NewReader(content)
	packed, err := program.Output()
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

func TestFilesPackedByTheRealPrograms(t *testing.T) {
	plain := pcapFile(le, magicMicro, 1, 2, 3)
	want, _ := piped(t, plain)
	for _, command := range []string{"gzip", "zstd", "zstd --long", "xz", "xz --lzma2=preset=0,dict=16MiB", "bzip2", "lz4", "lz4 -l"} {
		t.Run(command, func(t *testing.T) {
			packed := slices.Concat(packedBy(t, command, plain[:50]), packedBy(t, command, plain[50:]))
			r, err := readAll(t, Options{}, store(t, t.TempDir(), "packed", packed))
			if err != nil || !slices.Equal(r.packets, want.packets) || r.inputs[0].Damage != nil || !strings.HasPrefix(command, r.inputs[0].Compression) {
				t.Fatalf("%+v, %v", r, err)
			}
			if r, err := piped(t, packed[:len(packed)-5]); err != nil || r.inputs[0].Damage == nil || len(r.packets) == 0 {
				t.Errorf("cut short: %+v, %v", r, err)
			}
		})
	}
}

func skippable(variant, size int) []byte {
	return append(fields(le, 0x184d2a50+variant, size), bytes.Repeat([]byte{0x28}, size)...)
}

func TestSkippableFramesArePassedOver(t *testing.T) {
	plain := pcapFile(le, magicMicro, 1, 2, 3)
	want, _ := piped(t, plain)
	var every []byte
	for variant := range 16 {
		every = append(every, skippable(15-variant, variant)...)
	}
	for _, command := range []string{"zstd", "lz4", "lz4 -l"} {
		t.Run(command, func(t *testing.T) {
			first, second := packedBy(t, command, plain[:50]), packedBy(t, command, plain[50:])
			for _, extra := range [][]byte{skippable(0, 0), skippable(0, 4), skippable(7, 9<<20), every} {
				for place, packed := range map[string][]byte{
					"start": slices.Concat(extra, first, second), "middle": slices.Concat(first, extra, second), "end": slices.Concat(first, second, extra),
				} {
					fromFile, fileErr := readAll(t, Options{Hash: true}, store(t, t.TempDir(), "packed", packed))
					fromPipe, pipeErr := piped(t, packed)
					if fileErr != nil || pipeErr != nil {
						t.Errorf("%d bytes at the %s: %v, and piped %v", len(extra), place, fileErr, pipeErr)
						continue
					}
					in := fromFile.inputs[0]
					if !slices.Equal(fromFile.packets, want.packets) || in.Damage != nil || in.Compression != strings.Fields(command)[0] ||
						in.SHA256 != fmt.Sprintf("%x", sha256.Sum256(packed)) ||
						!slices.Equal(fromPipe.packets, want.packets) || fromPipe.inputs[0].Damage != nil {
						t.Errorf("%d bytes at the %s: %+v, and piped %+v", len(extra), place, fromFile, fromPipe)
					}
				}
			}
			if r, err := piped(t, slices.Concat(first, second, skippable(0, 9)[:12])); err != nil || !slices.Equal(r.packets, want.packets) || r.inputs[0].Damage == nil {
				t.Errorf("cut in the last frame: %+v, %v", r, err)
			}
		})
	}
}

func TestSkippableFramesAloneAreNoCapture(t *testing.T) {
	frame := skippable(1, 9)
	for length, want := range map[int]error{4: errCutInSkippable, 8: errCutInSkippable, 12: errCutInSkippable, len(frame): errEmpty} {
		if _, err := piped(t, frame[:length]); err == nil || !strings.Contains(err.Error(), want.Error()) {
			t.Errorf("%d bytes: %v", length, err)
		}
	}
}

func TestVastWindowIsRefused(t *testing.T) {
	for _, packed := range []string{
		"\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x",
		"\xfd7zXZ\x00\x00\x00\xff\x12\xd9\x41\x02\x00\x21\x01\x28\x00\x00\x00\xe6\xa0\x11\xb3",
	} {
		if _, err := readAll(t, Options{}, store(t, t.TempDir(), "vast", []byte(packed))); err == nil || !strings.Contains(err.Error(), errWindow.Error()) {
			t.Errorf("%q: %v", packed, err)
		}
	}
}

// overlapping stores zstd files that each have a packet in second 1, 2 and 3, and a window of 1 MiB.
func overlapping(t *testing.T, count int, content string) string {
	t.Helper()
	var packed bytes.Buffer
	encoder, _ := zstd.NewWriter(&packed, zstd.WithWindowSize(1<<20))
	_, _ = encoder.Write(pcapOf(content, content))
	_ = encoder.Flush() // so that the frame cannot declare a size in place of its window
	_, _ = encoder.Write(fields(le, 3, 5, 1, 1, "z"))
	encoder.Close()
	folder := t.TempDir()
	for i := range count {
		store(t, folder, fmt.Sprintf("%03d", i), packed.Bytes())
	}
	return folder
}

func TestOverlappingCompressedFilesAreSpilled(t *testing.T) {
	folder, temporary := overlapping(t, 20, "a"), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	stored, _ := os.ReadFile(filepath.Join(folder, "019"))
	want, _ := readAll(t, Options{Memory: 1 << 30}, folder)
	got, err := readAll(t, Options{Hash: true}, folder)
	if err != nil || len(got.packets) != 60 || !slices.Equal(got.packets, want.packets) || want.inputs[19].Spilled {
		t.Fatalf("%+v, %v", got, err)
	}
	last := want.inputs[19]
	last.Spilled, last.SHA256 = true, fmt.Sprintf("%x", sha256.Sum256(stored))
	if left, _ := os.ReadDir(temporary); got.inputs[19] != last || got.inputs[0].Spilled || len(left) > 0 {
		t.Errorf("%+v, want %+v; %d temporary files are left", got.inputs[19], last, len(left))
	}

	t.Setenv("TMPDIR", filepath.Join(temporary, "missing"))
	got, err = readAll(t, Options{}, folder)
	if damage := got.inputs[19].Damage; err != nil || got.inputs[0].Packets != 3 || damage == nil || !strings.Contains(damage.Advice, "TMPDIR") {
		t.Errorf("without a temporary folder: %+v, %v", got.inputs[19], err)
	}
}

func TestOverlappingFilesStayWithinTheirMemory(t *testing.T) {
	const memory = 16 << 20
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for size, whole := range map[int]bool{1000: true, 400_000: false} {
		folder, before := overlapping(t, 100, strings.Repeat("x", size)), live()
		files, err := Open([]string{folder}, Options{Memory: memory})
		for err == nil && (len(files.waiting) > 0 || len(files.empty) > 0) {
			_, err = files.Next(t.Context())
		}
		if used := live() - before; err != nil || used > memory {
			t.Errorf("packets of %d bytes take %d bytes, %v", size, used, err)
		}
		if damage := files.Inputs()[99].Damage; (damage == nil) != whole {
			t.Errorf("packets of %d bytes: the last file has the damage %v", size, damage)
		}
		files.Close()
	}
}
