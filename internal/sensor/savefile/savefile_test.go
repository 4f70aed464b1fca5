package savefile

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

const linkSLL2 = 276

// numbered returns packets that each hold their own number.
func numbered(numbers ...uint64) *capture.Batch {
	batch := &capture.Batch{}
	for _, n := range numbers {
		data := binary.BigEndian.AppendUint64(make([]byte, 92), n)
		batch.Packets = append(batch.Packets, reassembly.Packet{Data: data, Link: linkSLL2, At: reassembly.Position{Packet: n, Time: int64(n)}})
	}
	return batch
}

func numbersIn(t *testing.T, name string) (numbers []uint64) {
	t.Helper()
	files, err := capture.Open([]string{name}, capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	for {
		batch, err := files.Next(t.Context())
		if err != nil {
			return numbers
		}
		for _, p := range batch.Packets {
			numbers = append(numbers, binary.BigEndian.Uint64(p.Data[92:]))
		}
	}
}

func save(t *testing.T, options Options, batches ...*capture.Batch) *Saver {
	t.Helper()
	options.Warn = func(err error) { t.Error(err) }
	s, err := Create(options)
	if err != nil {
		t.Fatal(err)
	}
	for _, batch := range batches {
		s.Write(batch)
	}
	if err := s.Close(Ending{}); err != nil {
		t.Fatal(err)
	}
	return s
}

func expectFiles(t *testing.T, folder string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(folder)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

// threePackets is the size of a file that has room for exactly that many, and for its last block.
const threePackets = 52 + 32 + 3*132 + capture.MaxStatisticsSize

func TestEveryPacketIsWhereLocateSays(t *testing.T) {
	folder := t.TempDir()
	// Number 6 is a pcapng block that holds no packet.
	s := save(t, Options{Name: filepath.Join(folder, "saved.pcapng"), Size: threePackets}, numbered(1, 2), numbered(3, 4, 5, 7, 8), numbered(9))
	expectFiles(t, folder, "saved-000001.pcapng", "saved-000002.pcapng", "saved-000003.pcapng")
	for n := range uint64(11) {
		name, packet, saved := s.Locate(reassembly.Position{Packet: n})
		if saved != (n != 0 && n != 6 && n != 10) {
			t.Fatalf("packet %d: saved is %v", n, saved)
		}
		if !saved {
			continue
		}
		if got := numbersIn(t, name); got[packet-1] != n {
			t.Errorf("packet %d is said to be number %d of %s, which holds %v", n, packet, name, got)
		}
		if info, _ := os.Stat(name); info.Size() > threePackets || info.Mode().Perm() != 0o600 {
			t.Errorf("%s has %d bytes and mode %v", name, info.Size(), info.Mode())
		}
	}
}

func TestRestartCarriesOnAndRemovesOnlyItsOwn(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"saved-7.pcapng", "saved-999999.pcapng", "saved-old-000001.pcapng"} {
		if err := os.WriteFile(filepath.Join(folder, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	options := Options{Name: filepath.Join(folder, "saved.pcapng"), Size: 1, Count: 2}
	save(t, options, numbered(1))
	save(t, options, numbered(1))
	save(t, options, &capture.Batch{Idle: time.Second})
	expectFiles(t, folder, "saved-1000000.pcapng", "saved-1000001.pcapng", "saved-7.pcapng", "saved-old-000001.pcapng")

	options.Inputs = []string{filepath.Join(folder, "saved-1000000.pcapng")}
	if _, err := Create(options); err == nil || !strings.Contains(err.Error(), "is an input") {
		t.Errorf("a series that would remove an input gives %v", err)
	}
}

func TestSeriesResumesAfterAFailure(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "captures")
	mkdir := func() {
		if err := os.Mkdir(folder, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	mkdir()
	warnings := 0
	s, err := Create(Options{Name: filepath.Join(folder, "saved.pcapng"), Size: threePackets, Warn: func(error) { warnings++ }})
	if err != nil {
		t.Fatal(err)
	}
	os.Remove(folder)
	s.Write(numbered(1))
	mkdir()
	s.Write(numbered(2))
	s.retryAt = time.Time{}
	s.Write(numbered(3))
	if err := s.Close(Ending{}); err == nil || warnings != 1 {
		t.Errorf("%d warnings, and Close gives %v", warnings, err)
	}
	if _, _, saved := s.Locate(reassembly.Position{Packet: 2}); saved {
		t.Error("a packet that was not saved is located")
	}
	if name, packet, _ := s.Locate(reassembly.Position{Packet: 3}); packet != 1 || !slices.Equal(numbersIn(t, name), []uint64{3}) {
		t.Errorf("packet 3 is said to be number %d of %s", packet, name)
	}
}

func TestTcpdumpReadsAFileThatBeganQuietly(t *testing.T) {
	if _, err := exec.LookPath("tcpdump"); err != nil {
		t.Skipf("needs tcpdump: %v", err)
	}
	quiet := []*capture.Batch{{Idle: time.Second}, {Secrets: []byte("# none\n")}}
	for _, link := range []*uint16{nil, new(uint16(linkSLL2))} {
		for _, batches := range [][]*capture.Batch{quiet, append(quiet, numbered(1))} {
			name := filepath.Join(t.TempDir(), "saved.pcapng")
			save(t, Options{Name: name, Link: link}, batches...)
			if out, err := exec.Command("tcpdump", "-n", "-r", name).CombinedOutput(); err != nil {
				t.Errorf("tcpdump: %v\n%s", err, out)
			}
		}
	}
}
