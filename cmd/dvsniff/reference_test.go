package main

import (
	"bytes"
	"path/filepath"
	"testing"
)

// The reference samples come from upstream's handlers, so nothing in them follows from our reading of the specification.
func TestReferenceSamples(t *testing.T) {
	for name, tunnels := range map[string]uint64{"reference-calls": 1, "reference-hangups": 12} {
		text := output(t, name+".pcap", "--format=json")
		golden(t, filepath.Join(samplesFolder, name+".json"), text)
		if doc := decode(t, text); len(doc.Findings) > 0 || doc.Summary.ConnectScopes != tunnels || doc.Summary.Relays != tunnels {
			t.Errorf("%s: want %d tunnels on both sockets and no finding, got %+v", name, tunnels, doc.Summary)
		}
		if bytes.Contains(output(t, name+".pcap", "--frames"), []byte("made-up")) {
			t.Errorf("the report on %s holds a credential", name)
		}
	}
}
