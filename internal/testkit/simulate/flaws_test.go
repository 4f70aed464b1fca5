package simulate

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

func TestRotationKeepsEveryPacket(t *testing.T) {
	files := 0
	for seed := range uint64(20) {
		rotated, joined := Run(Faithful(seed, Rotated)), File{}
		for _, f := range rotated.Files {
			joined.Segments = append(joined.Segments, f.Segments...)
		}
		if !bytes.Equal(joined.encode(), pcapOf(Run(Faithful(seed, Direct)))) {
			t.Errorf("seed %d: the files do not add up to the whole capture", seed)
		}
		files += len(rotated.Files)
	}
	if files < 60 {
		t.Errorf("20 captures were cut into %d files", files)
	}
}

func TestClocksGoWrongBothWays(t *testing.T) {
	for vantage, changes := range map[Vantage]int{Stepped: 1, Stray: 2} {
		ahead := map[bool]int{}
		for seed := range uint64(20) {
			got, want := Run(Faithful(seed, vantage)).Files[0].Segments, Run(Faithful(seed, Direct)).Files[0].Segments
			var errors []int64
			for i := range want {
				errors = append(errors, got[i].Time-want[i].Time)
			}
			if errors = slices.Compact(errors); len(errors) != 1+changes {
				t.Fatalf("%s, seed %d: the clock is wrong by %v in turn", vantage, seed, errors)
			}
			ahead[errors[1] > 0]++
		}
		if len(ahead) != 2 {
			t.Errorf("%s: the clock was ahead in %d of 20 cases", vantage, ahead[true])
		}
	}
}

func TestHealthChecksCross(t *testing.T) {
	r := Run(Config{Seed: 1, Connectors: 1, Acceptors: 2, Calls: 1, HealthChecks: 1, Duration: time.Second})
	if len(r.Connects) != 2 {
		t.Fatalf("%d connects", len(r.Connects))
	}
	if a, b := r.Connects[0], r.Connects[1]; a.Socket != b.Acceptor || b.Socket != a.Acceptor || !a.Connected || !b.Connected {
		t.Errorf("%+v and %+v", a, b)
	}
}

func TestACaptureBeginsAmidTheOutage(t *testing.T) {
	provable := map[bool]int{}
	for seed := range uint64(20) {
		config := Troubled(seed, Late|After, Silent)
		r := Run(config)
		if first := time.Duration(r.Files[0].Segments[0].Time - wiretest.Start); first <= config.Onset {
			t.Errorf("seed %d: the first packet is at %v", seed, first)
		}
		if config.OnlyStanding {
			provable[r.OutageProvable]++
		}
	}
	if len(provable) != 2 {
		t.Errorf("of the cases with standing tunnels alone, %d are provable and %d are not", provable[true], provable[false])
	}
}

func TestWiresharkReadsTimestampsAndDrops(t *testing.T) {
	if _, err := exec.LookPath("tshark"); err != nil {
		t.Skip("tshark is not installed")
	}
	r := Run(Faithful(1, Overlay|Stepped|Drops))
	paths, err := r.Save(filepath.Join(t.TempDir(), "fleet.pcap"))
	if err != nil {
		t.Fatal(err)
	}
	tshark := func(args ...string) []string {
		out, err := exec.Command("tshark", append(args, "-n", "-r", paths[0], "-T", "fields")...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' || r == ',' })
	}
	const sound = "tcp.options.timestamp.tsval && all ip.checksum.status == 1 && !_ws.malformed"
	var lengths []string
	for _, s := range r.Files[0].Segments {
		lengths = append(lengths, strconv.Itoa(len(s.Payload)))
	}
	if got := tshark("-o", "ip.check_checksum:true", "-Y", sound, "-e", "tcp.len"); !slices.Equal(got, lengths) {
		t.Errorf("the payloads of the sound packets have %v bytes, want %v", got, lengths)
	}
	missing := len(Run(Faithful(1, Overlay)).Files[0].Segments) - len(lengths)
	counts := tshark("-X", "read_format:MIME Files Format", "-e", "pcapng.options.option.data.interface.dropped")
	if missing == 0 || len(counts) == 0 || counts[len(counts)-1] != strconv.Itoa(missing) {
		t.Errorf("the file counts %v drops, and lacks %d packets", counts, missing)
	}
}
