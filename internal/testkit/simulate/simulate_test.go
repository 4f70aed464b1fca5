package simulate

import (
	"bytes"
	"hash/crc32"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dvsniff/internal/testkit/wiretest"
)

func pcapOf(r *Result) []byte {
	var pcap bytes.Buffer
	for _, f := range r.Files {
		wiretest.WritePcap(&pcap, f.Segments)
	}
	return pcap.Bytes()
}

func TestASeedReplaysItsCase(t *testing.T) {
	for seed := range uint64(20) {
		config := Faulty(seed, Mixed(seed), Skipped)
		if !bytes.Equal(pcapOf(Run(config)), pcapOf(Run(config))) {
			t.Errorf("seed %d gave two captures", seed)
		}
	}
}

func TestEveryFaultIsOftenProvable(t *testing.T) {
	for _, fault := range Faults {
		provable := 0
		for seed := range uint64(40) {
			if slices.ContainsFunc(Run(Faulty(seed, Direct, fault)).Planted, func(p Planted) bool { return p.Provable }) {
				provable++
			}
		}
		if provable < 5 {
			t.Errorf("%s is provable in %d of 40 cases", fault, provable)
		}
	}
}

func TestTunnelsOvertakeEachOtherAndEndInEveryWay(t *testing.T) {
	overtaken, enders, refusals := 0, map[Ender]int{}, map[string]int{}
	for seed := range uint64(200) {
		connects := Run(Faithful(seed, Direct)).Connects
		for i, c := range connects {
			if before := connects[max(0, i-1)]; c.Acceptor == before.Acceptor && c.AcceptScope == before.AcceptScope && c.ConnectionID < before.ConnectionID {
				overtaken++
			}
			if c.Connected && len(c.EndedBy) > 0 {
				enders[c.EndedBy[0]]++
			}
			refusals[c.Refusal]++
		}
	}
	if overtaken < 100 || len(enders) != 5 || refusals["missing"] == 0 || refusals["denied"] == 0 {
		t.Errorf("%d connects overtook another; the enders are %v and the refusals %v", overtaken, enders, refusals)
	}
}

// Wireshark is the judge of whether the model's packets mean what they are meant to.
func TestWiresharkSeesTheTCPTrouble(t *testing.T) {
	if _, err := exec.LookPath("tshark"); err != nil {
		t.Skip("tshark is not installed")
	}
	for outage, want := range map[Outage][]string{
		"":                  {"WebSocket Binary"},
		AcceptorUnplugged:   {"[TCP Retransmission] 14979"},
		ConnectorNotReading: {"[TCP ZeroWindow] 14979", "[TCP ZeroWindow] 327"},
	} {
		paths, err := Run(Troubled(1, SplitVNI, outage)).Save(filepath.Join(t.TempDir(), "fleet.pcap"))
		if err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command("tshark", "-n", "-r", paths[0]).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range want {
			if !strings.Contains(string(out), text) {
				t.Errorf("%q: tshark does not show %s", outage, text)
			}
		}
		if outage == "" && strings.Contains(string(out), "[TCP") {
			t.Errorf("tshark finds fault with a healthy fleet:\n%s", out)
		}
	}
}

func BenchmarkSmallCase(b *testing.B) {
	for seed := uint64(0); b.Loop(); seed++ {
		Run(Faithful(seed, Direct))
	}
}

// Tests elsewhere name seeds for what they bring about, so a change to the simulator must leave these captures alone.
func TestSeedsKeepTheirCaptures(t *testing.T) {
	sum := crc32.NewIEEE()
	for seed := range uint64(36) {
		for _, config := range []Config{
			Faithful(seed, Mixed(seed)),
			Faulty(seed, Mixed(seed), Faults[int(seed)%len(Faults)]),
			Troubled(seed, Mixed(seed), Problems[int(seed)%len(Problems)].Outage),
		} {
			sum.Write(pcapOf(Run(config)))
		}
	}
	if got, want := sum.Sum32(), uint32(0xdedb0cbf); got != want {
		t.Errorf("the captures' checksum is %#x, want %#x; draw new choices from a random stream of their own", got, want)
	}
}
