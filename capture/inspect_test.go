package capture

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dvsniff/reassembly"
)

// writtenFor returns a file with one packet for each comment. An empty comment is left out.
func writtenFor(purpose Purpose, comments ...string) []byte {
	var file bytes.Buffer
	out := NewWriterFor(&file, purpose)
	for _, comment := range comments {
		_ = out.WritePacket(&reassembly.Packet{Data: []byte("dvsniff data"), Link: 1}, strings.FieldsFunc(comment, func(r rune) bool { return r == '\n' })...)
	}
	_ = out.Flush()
	return file.Bytes()
}

func TestInspectGoesByContent(t *testing.T) {
	released := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join("..", "testdata", "release", name+".pcapng"))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	pcap, evidence := pcapOf("a\n", "b"), writtenFor(Evidence, "")
	for want, files := range map[Content]map[string][]byte{
		HoldsNoCapture: {"empty": nil, "a line end": []byte("\n"), "text": []byte("notes\n"), "a page": []byte("<!doctype html><p>é")},
		MayHoldCapture: {
			"an archive":          []byte("PK\x03\x04 and so on"),
			"unknown bytes":       {1, 2, 3, 0, 5},
			"behind a banner":     append([]byte("Welcome\n"), pcap...),
			"behind a long log":   append(bytes.Repeat([]byte("a line\n"), 5000), pcap...),
			"packed and cut":      gzipped(pcap)[:11],
			"pcapng via terminal": throughTerminal(mixedPcapng()),
		},
		HoldsCapture: {
			"pcap": pcap, "pcapng": mixedPcapng(), "packed": gzipped(pcap), "cut": pcap[:30], "only a magic": pcap[:4],
			"pcap without packets":     pcapOf(),
			"pcapng without packets":   slices.Concat(section(le), block(le, blockInterface, 1, 0)),
			"only a section":           section(le),
			"saved without packets":    writtenFor(Saved),
			"saved with our comment":   writtenFor(Saved, "dvsniff violation"),
			"bare with other comments": writtenFor("", "see dvsniff "),
			"evidence, then pcapng":    slices.Concat(evidence, mixedPcapng()),
			"evidence, then pcap":      slices.Concat(evidence, pcap),
			"pcapng, then evidence":    slices.Concat(mixedPcapng(), evidence),
			"released, joined":         slices.Concat(released("evidence"), released("saved")),
			"released":                 released("saved"),
			"released with secrets":    released("saved-tls"),
		},
		HoldsEvidence: {
			"marked": evidence, "marked without packets": writtenFor(Evidence),
			"released": released("evidence"), "released with secrets": released("evidence-tls"), "released without packets": writtenFor(""),
		},
	} {
		for name, content := range files {
			if got := Inspect(store(t, t.TempDir(), "file.pcapng", content)); got != want {
				t.Errorf("%s: got content %d, want %d", name, got, want)
			}
		}
	}
}
