// Command bench scripts large captures and times whole dvsniff processes on them, side by side with tshark.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
	"dvsniff/internal/wiretest"
)

var (
	binary = pflag.String("binary", "", "the dvsniff to time; by default ./cmd/dvsniff is built")
	folder = pflag.String("keep", "", "keep the captures in this folder, and use those that are there")
	runs   = pflag.Int("runs", 5, "how many runs each median is taken from")
	scale  = pflag.Int("scale", 1, "multiply the size of each capture")
	peer   = pflag.Bool("tshark", true, "also time tshark")
)

func main() {
	log.SetFlags(0)
	pflag.Parse()
	if err := run(pflag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(only []string) error {
	scratch, err := os.MkdirTemp("", "dvsniff-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if *binary == "" {
		if *binary, err = build(scratch); err != nil {
			return err
		}
	}
	fmt.Println("| Capture | Packets | Size | dvsniff | Per packet | Peak memory | tshark | Ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	var missed []error
	for _, s := range shapes {
		if len(only) > 0 && !slices.Contains(only, s.name) {
			continue
		}
		ratio, err := measure(s, scratch)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if ratio > 0 && ratio < s.floor {
			missed = append(missed, fmt.Errorf("%s is below %.0f times tshark", s.name, s.floor))
		}
	}
	return errors.Join(missed...)
}

func build(folder string) (string, error) {
	path := filepath.Join(folder, "dvsniff")
	command := exec.Command("go", "build", "-o", path, "dvsniff/cmd/dvsniff")
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return path, command.Run()
}

// measure prints one row, and returns the ratio to tshark if that was run.
func measure(s shape, scratch string) (float64, error) {
	name := fmt.Sprintf("%s-x%d.pcap", s.name, *scale)
	path, output := filepath.Join(*folder, name), filepath.Join(scratch, "output")
	if *folder == "" {
		path = filepath.Join(scratch, name)
		defer os.Remove(path)
	}
	size, err := generate(s, path)
	if err != nil {
		return 0, err
	}
	command := []string{*binary, "--format", "json", "--fail-on", "never", path}
	peak, err := peakMemory(output, command)
	if err != nil {
		return 0, err
	}
	summary, err := readSummary(output)
	if err != nil {
		return 0, err
	}
	if summary.Violations != 1 {
		return 0, fmt.Errorf("found %d violations instead of the one", summary.Violations)
	}
	var ours, theirs []time.Duration
	for range *runs {
		if err := timeRun(&ours, output, command...); err != nil {
			return 0, err
		}
		if *peer && s.floor > 0 {
			if err := timeRun(&theirs, output, "tshark", "-n", "-r", path, "-Y", "websocket", "-T", "fields", "-e", "frame.number"); err != nil {
				return 0, err
			}
		}
	}
	took, ratio, comparison := median(ours), 0.0, "| |"
	if len(theirs) > 0 {
		ratio = float64(median(theirs)) / float64(took)
		comparison = fmt.Sprintf("%.2f s | %.0f |", median(theirs).Seconds(), ratio)
	}
	fmt.Printf("| %s | %d | %s | %d ms | %d ns | %d MiB | %s\n",
		s.name, summary.Packets, words.Size(uint64(size)), took.Milliseconds(), took.Nanoseconds()/int64(summary.Packets), peak>>10, comparison)
	return ratio, nil
}

func generate(s shape, path string) (size int64, err error) {
	if info, err := os.Stat(path); err == nil {
		return info.Size(), nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return 0, err
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	s.script(&wiretest.Capture{Sink: wiretest.PcapSink(out)}, *scale)
	// Syncing keeps the write-back out of the timings.
	if err := errors.Join(out.Flush(), file.Sync(), file.Close()); err != nil {
		return 0, errors.Join(err, os.Remove(path))
	}
	return generate(s, path)
}

func timeRun(times *[]time.Duration, output string, command ...string) error {
	file, err := os.Create(output)
	if err != nil {
		return err
	}
	defer file.Close()
	process := exec.Command(command[0], command[1:]...)
	process.Stdout = file
	start := time.Now()
	if err := process.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	*times = append(*times, time.Since(start))
	return nil
}

// peakMemory returns a run's peak resident size in KiB. It asks GNU time, because the kernel counts a child's peak from
// that of its parent.
func peakMemory(output string, command []string) (int, error) {
	if err := timeRun(new([]time.Duration), output, slices.Concat([]string{"time", "-f", "%M", "-o", output + ".peak"}, command)...); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(output + ".peak")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

func readSummary(output string) (*report.Summary, error) {
	text, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	var doc struct{ Summary report.Summary }
	if err := json.Unmarshal(text, &doc); err != nil {
		return nil, err
	}
	return &doc.Summary, nil
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
