package dissect_test

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/reassembly"
)

func samplePath(name string) []string {
	return []string{filepath.Join("..", "testdata", "pcaps", name+".pcap")}
}

func TestReadFilesDecidesTheVerdict(t *testing.T) {
	ignoring := func(rules ...dissect.RuleID) dissect.Options { return dissect.Options{Ignore: rules} }
	for _, c := range []struct {
		name, sample string
		options      dissect.Options
		verdict      dissect.Verdict
		counts       dissect.FindingCounts
	}{
		{"healthy", "healthy", dissect.Options{}, dissect.Clean, dissect.FindingCounts{}},
		{"tcpdump -i any", "any-interface", dissect.Options{}, dissect.Violations, dissect.FindingCounts{Violations: 2}},
		{"a warning", "trailing-bytes", dissect.Options{}, dissect.Clean, dissect.FindingCounts{Warnings: 1}},
		{"a cut file", "input-truncated", dissect.Options{}, dissect.Partial, dissect.FindingCounts{Notes: 1}},
		{"an ignored note", "input-truncated", ignoring(dissect.InputTruncated), dissect.Clean, dissect.FindingCounts{Ignored: 1}},
		{"an ignored violation", "connected-twice", ignoring(dissect.ConnectedTwice), dissect.Clean, dissect.FindingCounts{Ignored: 1}},
		{"stopped early", "healthy", dissect.Options{MaxPackets: 30}, dissect.Partial, dissect.FindingCounts{Notes: 1}},
		{"another port", "incident", dissect.Options{Reassembly: reassembly.Options{Ports: []uint16{1}}}, dissect.Unchecked, dissect.FindingCounts{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var delivered uint64
			events := dissect.Events{Finding: func(*dissect.Finding) { delivered++ }}
			result, err := dissect.ReadFiles(t.Context(), samplePath(c.sample), events, c.options)
			if err != nil || result.Verdict != c.verdict || result.Findings != c.counts {
				t.Errorf("got %s, %+v, %v; want %s, %+v", result.Verdict, result.Findings, err, c.verdict, c.counts)
			}
			if want := c.counts.Violations + c.counts.Warnings + c.counts.Notes; delivered != want {
				t.Errorf("%d findings were delivered, want %d", delivered, want)
			}
			if len(result.Inputs) != 1 || result.Inputs[0].Packets != result.Packets.Packets {
				t.Errorf("the inputs are %+v, for %d packets", result.Inputs, result.Packets.Packets)
			}
		})
	}
}

// negativeOptions sets each signed number in Options to -1 in turn, so that a new limit cannot be forgotten.
func negativeOptions() map[string]dissect.Options {
	all := map[string]dissect.Options{}
	var options dissect.Options
	for _, group := range []reflect.Value{reflect.ValueOf(&options).Elem(), reflect.ValueOf(&options.Reassembly).Elem()} {
		for field, value := range group.Fields() {
			if value.CanInt() && value.CanSet() {
				value.SetInt(-1)
				all[field.Name] = options
				value.SetInt(0)
			}
		}
	}
	return all
}

func TestReadFilesRefusesBadOptions(t *testing.T) {
	bad := negativeOptions()
	bad["no-such-rule"] = dissect.Options{Ignore: []dissect.RuleID{"no-such-rule"}}
	bad["L99"] = dissect.Options{Layout: "L99"}
	bad["absent.log"] = dissect.Options{KeyLogs: []string{"absent.log"}}
	for name, options := range bad {
		if _, err := dissect.ReadFiles(t.Context(), samplePath("incident"), dissect.Events{}, options); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestReadFilesRefusesWhatIsNoCapture(t *testing.T) {
	for _, paths := range [][]string{nil, {"absent.pcap"}, {"read.go"}} {
		if _, err := dissect.ReadFiles(t.Context(), paths, dissect.Events{}, dissect.Options{}); err == nil {
			t.Errorf("%q gave no error", paths)
		}
	}
}

func TestReadFilesSaysThatItWasCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var rules []dissect.RuleID
	events := dissect.Events{Finding: func(f *dissect.Finding) { rules = append(rules, f.Rule) }}
	result, err := dissect.ReadFiles(ctx, samplePath("healthy"), events, dissect.Options{})
	if !errors.Is(err, context.Canceled) || result.Verdict != dissect.Unchecked || !slices.Contains(rules, dissect.InputTruncated) {
		t.Errorf("got %s, %v and %v", result.Verdict, rules, err)
	}
}

// failingSource gives an error where its source would end.
type failingSource struct{ capture.Source }

var errUnplugged = errors.New("unplugged")

func (s failingSource) Next(ctx context.Context) (*capture.Batch, error) {
	batch, err := s.Source.Next(ctx)
	if err != nil {
		return nil, errUnplugged
	}
	return batch, nil
}

func TestAFailedSourceIsNotClean(t *testing.T) {
	files, err := capture.Open(samplePath("healthy"), capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	reader, err := dissect.NewReader(failingSource{files}, dissect.Events{}, dissect.Options{}, dissect.Hooks{})
	if err != nil {
		t.Fatal(err)
	}
	if err := reader.Read(t.Context()); !errors.Is(err, errUnplugged) {
		t.Errorf("Read returned %v", err)
	}
	if result, err := reader.Close(); err != nil || result.Verdict != dissect.Partial {
		t.Errorf("got %s and %v", result.Verdict, err)
	}
}
