package capture

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/google/gopacket/pcapgo"
	"github.com/klauspost/compress/zstd"

	"dvsniff/reassembly"
)

func piped(t *testing.T, content []byte) (reading, error) {
	t.Helper()
	return readAll(t, Options{Stdin: bytes.NewReader(content)}, "-")
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	_, _ = z.Write(content)
	z.Close()
	return out.Bytes()
}

func TestFormats(t *testing.T) {
	micro, plain := []string{"1 0:1 276 99 1000005000", "2 0:2 276 99 2000005000"}, pcapFile(le, magicMicro, 1, 2)
	encoder, _ := zstd.NewWriter(nil)
	for name, c := range map[string]struct {
		content []byte
		want    []string
	}{
		"little-endian":   {plain, micro},
		"big-endian":      {pcapFile(binary.BigEndian, magicMicro, 1, 2), micro},
		"nanoseconds":     {pcapFile(le, magicNano, 1), []string{"1 0:1 276 99 1000000005"}},
		"joined with cat": {slices.Concat(pcapFile(le, magicMicro, 1), pcapFile(le, magicMicro, 2)), micro},
		"gzip":            {slices.Concat(gzipped(plain[:30]), gzipped(plain[30:])), micro},
		"zstd":            {encoder.EncodeAll(plain, nil), micro},
		"pcapng":          {mixedPcapng(), []string{"a 0:1 1 60 7000", "b 0:3 276 1 11500000000", "c 0:4 101 1 11500000000"}},
	} {
		for _, source := range []string{store(t, t.TempDir(), "misnamed.txt", c.content), "-"} {
			r, err := readAll(t, Options{Hash: true, Stdin: iotest.OneByteReader(bytes.NewReader(c.content))}, source)
			if err != nil || !slices.Equal(r.packets, c.want) {
				t.Fatalf("%s from %s: %q, %v; want %q", name, source, r.packets, err, c.want)
			}
			in := r.inputs[0]
			if in.Damage != nil || in.Packets != uint64(len(c.want)) || in.Bytes != int64(len(c.content)) || in.SHA256 != fmt.Sprintf("%x", sha256.Sum256(c.content)) {
				t.Errorf("%s from %s: %+v", name, source, in)
			}
			if name == "pcapng" && (r.secrets != "keys\n" || in.Dropped != 3) {
				t.Errorf("the secrets are %q, and the drops %d", r.secrets, in.Dropped)
			}
		}
	}
}

// pcapgo takes some cuts for a clean end.
func TestEveryCutIsNoticedAndKeepsWhatCameBefore(t *testing.T) {
	for name, c := range map[string]struct {
		content   []byte
		cleanEnds int
	}{"pcap": {pcapFile(le, magicMicro, 1, 2, 3), 3}, "pcapng": {mixedPcapng(), 10}, "gzip": {gzipped(mixedPcapng()), 0}} {
		whole, _ := piped(t, c.content)
		clean, kept := 0, 0
		for size := range len(c.content) {
			r, err := piped(t, c.content[:size])
			if len(r.packets) < kept || !slices.Equal(r.packets, whole.packets[:len(r.packets)]) {
				t.Fatalf("%s cut at %d: %q, %v", name, size, r.packets, err)
			}
			kept = len(r.packets)
			if err == nil && r.inputs[0].Damage == nil {
				clean++
			}
		}
		if clean != c.cleanEnds || kept < 2 {
			t.Errorf("%s: %d cuts look clean, want %d; the last keeps %d packets", name, clean, c.cleanEnds, kept)
		}
	}
}

// pcapgo allocates what a length claims.
func TestRecordLimit(t *testing.T) {
	for _, start := range [][]byte{append(pcapFile(le, magicMicro, 1), fields(le, 2, 0, 1<<30, 1<<30)...), append(mixedPcapng(), fields(binary.BigEndian, blockEnhanced, 1<<30, 0)...)} {
		if r, err := piped(t, start); err != nil || len(r.packets) == 0 || !r.inputs[0].Damage.OverLimit {
			t.Errorf("%+v, %v", r, err)
		}
	}
	largest := slices.Concat(pcapFile(le, magicMicro), fields(le, 1, 0, MaxRecord, MaxRecord), make([]byte, MaxRecord))
	if r, err := piped(t, largest); err != nil || len(r.packets) != 1 {
		t.Errorf("the largest record gives %d packets, %v", len(r.packets), err)
	}
}

func TestFolderIsOneTimeline(t *testing.T) {
	folder := t.TempDir()
	named := store(t, folder, "a10", pcapFile(le, magicMicro, 6, 8, 7))
	store(t, folder, "a9", gzipped(pcapFile(le, magicMicro, 1, 4, 6)))
	store(t, folder, "b", pcapFile(le, magicMicro, 2, 3, 5, 9))
	store(t, folder, "notes", []byte("not a capture"))
	r, err := readAll(t, Options{}, folder, named)
	for i, p := range r.packets {
		r.packets[i] = p[:5]
	}
	if want := []string{"1 1:1", "2 2:1", "3 2:2", "4 1:2", "5 2:3", "6 1:3", "6 0:1", "8 0:2", "7 0:3", "9 2:4"}; err != nil || !slices.Equal(r.packets, want) {
		t.Errorf("%q, %v; want %q", r.packets, err, want)
	}
}

func TestLentPacketsOutliveTheirBatch(t *testing.T) {
	contents := make([]string, 3*chunksPerFile*chunkSize/1000)
	for i := range contents {
		contents[i] = fmt.Sprintf("%01000d", i)
	}
	files, err := Open([]string{store(t, t.TempDir(), "long.pcap", pcapOf(contents...))}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	first, err := files.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	lent, giveBack := first.Packets, files.Lend()
	if giveBack == nil || files.Lend() != nil {
		t.Fatal("a whole buffer is to be lent once")
	}
	defer giveBack()
	for err == nil {
		_, err = files.Next(t.Context())
	}
	if read := files.Inputs()[0].Packets; read != uint64(len(contents)) {
		t.Errorf("%d packets were read, up to: %v", read, err)
	}
	for i, p := range lent {
		if string(p.Data) != contents[i] {
			t.Fatalf("packet %d was overwritten", i+1)
		}
	}
}

func TestSilentPipeReportsIdleTime(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	go writer.Write(pcapFile(le, magicMicro, 1)) //nolint:errcheck // The packet must arrive.
	files, err := Open([]string{"-"}, Options{Stdin: reader})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	for packets, tries := 0, 0; tries < 1000; tries++ {
		batch, err := files.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		packets += len(batch.Packets)
		if packets == 1 && batch.Idle > 0 {
			return
		}
	}
	t.Error("the packet, or the silence after it, was not reported")
}

func TestWrittenFileOpensInAnotherReader(t *testing.T) {
	var file bytes.Buffer
	out := NewWriter(&file)
	_ = out.WriteSecrets([]byte("keys"))
	_ = out.WritePacket(&reassembly.Packet{Data: []byte("abc"), Length: 60, Link: 1, At: reassembly.Position{Time: 5e9 + 1}}, "a comment")
	_ = out.WritePacket(&reassembly.Packet{Data: []byte("de"), Link: 101})
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	if r, err := piped(t, file.Bytes()); err != nil || r.secrets != "keys\n" || !slices.Equal(r.packets, []string{"abc 0:1 1 60 5000000001", "de 0:2 101 2 0"}) {
		t.Errorf("%+v, %v", r, err)
	}
	other, err := pcapgo.NewNgReader(&file, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	if err != nil {
		t.Fatal(err)
	}
	if data, info, err := other.ReadPacketData(); err != nil || string(data) != "abc" || info.Length != 60 || info.Timestamp.UnixNano() != 5e9+1 {
		t.Errorf("pcapgo reads %q, %+v, %v", data, info, err)
	}
}

// FuzzRead checks that how the bytes arrive makes no difference.
func FuzzRead(f *testing.F) {
	f.Add(pcapFile(le, magicMicro, 1, 2))
	f.Add(pcapFile(binary.BigEndian, magicNano, 1))
	f.Add(mixedPcapng())
	f.Add(gzipped(mixedPcapng()))
	f.Add(append(pcapOf("a", "b\x00"), make([]byte, 20)...))
	f.Add(throughTerminal(pcapOf("a\n", "b\n", "c")))
	f.Add(append([]byte("banner\n"), mixedPcapng()...))
	f.Fuzz(func(t *testing.T, content []byte) {
		count := func(source io.Reader) uint64 {
			r, c := newReader(source, 0, Input{}), new(chunk).recycled(64)
			r.window = ordinaryWindow
			for c.err == nil {
				r.fill(c)
			}
			return c.state.Packets
		}
		if atOnce, slowly := count(bytes.NewReader(content)), count(iotest.OneByteReader(bytes.NewReader(content))); atOnce != slowly {
			t.Errorf("%d packets at once, and %d a byte at a time", atOnce, slowly)
		}
	})
}
