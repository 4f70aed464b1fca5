package capture

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func throughTerminal(content []byte) []byte {
	return bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
}

func zipped(content []byte) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	file, _ := archive.Create("a.pcap")
	_, _ = file.Write(content)
	archive.Close()
	return out.Bytes()
}

func tarred(content []byte) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	_ = archive.WriteHeader(&tar.Header{Name: "a.pcap", Size: int64(len(content))})
	_, _ = archive.Write(content)
	archive.Close()
	return out.Bytes()
}

func TestWhatIsNoCaptureIsNamed(t *testing.T) {
	wants := map[string]string{"": "empty", "hi": "not a pcap", "12:00 IP a > b": "not a pcap", string(gzipped([]byte("some text"))): "unpacked as gzip"}
	for _, plain := range [][]byte{pcapOf("a\n", "b"), mixedPcapng()} {
		withBanner := append([]byte("Welcome to host\n"), plain...)
		asUTF8, _ := charmap.CodePage437.NewDecoder().Bytes(throughTerminal(plain))
		asUTF16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(asUTF8)
		wants[string(zipped(plain))], wants[string(tarred(plain))], wants[string(gzipped(tarred(plain)))] = "zip archive", "tar archive", "tar archive"
		wants[string(withBanner)], wants[string(throughTerminal(withBanner))] = "text in front", "terminal"
		wants["\ufeff"+string(asUTF8)], wants[string(asUTF16)] = "PowerShell", "PowerShell"
	}
	wants[string(throughTerminal(mixedPcapng()))] = "terminal"
	for content, want := range wants {
		if _, err := readAll(t, Options{}, store(t, t.TempDir(), "odd", []byte(content))); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "odd") {
			t.Errorf("%.40q: %v, want the name and %q", content, err, want)
		}
	}
}

func TestTerminalIsBlamedOnlyForItsOwnDamage(t *testing.T) {
	whole := pcapOf("a", "GET / HTTP/1.1\r\n\r\n", "c", "d")
	for content, blamed := range map[string]bool{string(throughTerminal(whole)): true, string(whole[:len(whole)-1]): false} {
		r, err := piped(t, []byte(content))
		if err != nil || r.inputs[0].Damage == nil || (r.inputs[0].Damage.Reason == terminalReason) != blamed {
			t.Errorf("%q: %+v, %v", content, r.inputs[0].Damage, err)
		}
	}
}

func TestSkippedFilesThatMayBeCaptures(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string][]byte{
		"ring.pcap1": pcapOf("a"), "ring.pcap0.zip": zipped(pcapOf("a")), "ring.pcap2": []byte("1MOyoQIABAA="), "trace.etl": {0, 1, 2, 3, 4},
		"ring.pcap3.gz": gzipped(pcapOf("a"))[:12], "notes.txt": []byte("notes"), "report.json.gz": gzipped([]byte("{}")), ".DS_Store": {0, 0, 0, 1},
	} {
		store(t, folder, name, content)
	}
	r, err := readAll(t, Options{}, folder)
	var got []string
	for _, skipped := range r.skipped {
		if skipped.MayBeCapture {
			got = append(got, filepath.Base(skipped.Path))
		}
	}
	if want := []string{"ring.pcap0.zip", "ring.pcap2", "ring.pcap3.gz", "trace.etl"}; err != nil || len(r.skipped) != 7 || !slices.Equal(got, want) {
		t.Errorf("%q of %+v, %v; want %q", got, r.skipped, err, want)
	}
}
