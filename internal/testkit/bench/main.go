// Command bench scripts large captures and times whole dvsniff processes on them, side by side with tshark, tcpdump
// and an earlier release. It fails if a floor or a ceiling is missed.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"dvsniff/internal/report/words"
)

var (
	program  = pflag.String("binary", "", "the dvsniff to time; by default ./cmd/dvsniff is built")
	released = pflag.String("released", "", "also time this earlier dvsniff")
	folder   = pflag.String("keep", "", "keep the captures in this folder, and use those that are there")
	profile  = pflag.String("profile", "", "time nothing, but write a CPU profile for cmd/dvsniff/default.pgo to this file")
	runs     = pflag.Int("runs", 5, "how many runs each median is taken from; with 0 the captures are only written")
	scales   = pflag.IntSlice("scale", []int{1}, "multiply the size of each capture; with 1,10 the larger is held against the smaller")
	tshark   = pflag.Bool("tshark", true, "also time tshark, on the captures that have a floor, at scale 1")
	tcpdump  = pflag.Bool("tcpdump", true, "also time tcpdump, on the captures that have a floor")
)

// At a larger scale, time per packet and peak memory may grow by these factors.
const timeGrowth, memoryGrowth = 1.2, 2

func main() {
	log.SetFlags(0)
	pflag.Usage = func() {
		log.Printf("usage: go run ./internal/testkit/bench [flags] [SHAPE...]\n\nThe shapes are %v.\n\n%s", shapeNames(), pflag.CommandLine.FlagUsages())
	}
	pflag.Parse()
	if err := run(pflag.Args()); err != nil {
		log.Fatal(err)
	}
}

func shapeNames() []string {
	var names []string
	for _, s := range shapes {
		names = append(names, s.name)
	}
	return names
}

func run(only []string) error {
	for _, name := range only {
		if !slices.Contains(shapeNames(), name) {
			return fmt.Errorf("there is no shape %q; there are %v", name, shapeNames())
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return len(only) > 0 && !slices.Contains(only, s.name) })
	scratch, err := os.MkdirTemp("", "dvsniff-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if *profile != "" {
		return profileShapes(chosen, cmp.Or(*folder, scratch))
	}
	if *program == "" && *runs > 0 {
		*program, err = build(scratch)
		if err != nil {
			return err
		}
	}
	fmt.Println("| Capture | Packets | Size | dvsniff | Per packet | Peak memory | tshark | tcpdump | Released |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	var missed []error
	for _, s := range chosen {
		var first *row
		for _, scale := range *scales {
			r := &row{shape: s, scale: scale}
			if err := r.measure(scratch); err != nil {
				return fmt.Errorf("%s: %w", r.title(), err)
			}
			if *runs > 0 {
				fmt.Println(r)
				first = cmp.Or(first, r)
				missed = append(missed, r.misses(first)...)
			}
		}
	}
	return errors.Join(missed...)
}

// row is the measurements of one capture. A program that was not run has no times.
type row struct {
	shape
	scale int
	size  int64
	*summary
	peak                            int // MiB
	ours, tshark, tcpdump, released []time.Duration
}

func (r *row) title() string {
	if r.scale == 1 {
		return r.name
	}
	return fmt.Sprintf("%s-x%d", r.name, r.scale)
}

func (r *row) measure(scratch string) (err error) {
	path, output := filepath.Join(cmp.Or(*folder, scratch), r.title()+".pcap"), filepath.Join(scratch, "output")
	if *folder == "" {
		defer os.RemoveAll(path)
	}
	r.size, err = r.generate(path)
	if err != nil || *runs == 0 {
		return err
	}
	arguments := []string{"--format", "json", "--fail-on", "never", path}
	ours := append([]string{*program}, arguments...)
	for _, flag := range r.outputs {
		ours = append(ours, flag, filepath.Join(scratch, flag))
	}
	r.peak, err = peakMemory(output, ours)
	if err != nil {
		return err
	}
	r.summary, err = readSummary(output)
	if err != nil {
		return err
	}
	programs := []struct {
		wanted  bool
		times   *[]time.Duration
		command []string
	}{
		{true, &r.ours, ours},
		{*released != "", &r.released, append([]string{*released}, arguments...)},
		{*tcpdump && r.floor > 0, &r.tcpdump, []string{"tcpdump", "-r", path, "-w", os.DevNull}},
		{*tshark && r.floor > 0 && r.scale == 1, &r.tshark, []string{"tshark", "-n", "-r", path, "-Y", "websocket", "-T", "fields", "-e", "frame.number"}},
	}
	// They take turns, so that a change in the machine's load touches all alike.
	for range *runs {
		for _, p := range programs {
			if !p.wanted {
				continue
			}
			took, err := timeRun(output, p.command)
			if err != nil {
				return err
			}
			*p.times = append(*p.times, took)
		}
	}
	return nil
}

// generate writes the capture, which may be a folder, unless it is there. It returns its size.
func (r *row) generate(path string) (size int64, err error) {
	if _, err := os.Stat(path); err != nil {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return 0, err
		}
		unfinished := path + ".part"
		defer os.RemoveAll(unfinished)
		if err := r.write(unfinished, r.scale); err != nil {
			return 0, err
		}
		if err := os.Rename(unfinished, path); err != nil {
			return 0, err
		}
	}
	err = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}

func (r *row) perPacket() float64 { return float64(median(r.ours)) / float64(r.Packets) }

// ratio is how many times as long another program took.
func (r *row) ratio(theirs []time.Duration) float64 {
	return float64(median(theirs)) / float64(median(r.ours))
}

func (r *row) String() string {
	line := fmt.Sprintf("| %s | %d | %s | %d ms | %.0f ns | %d MiB |", r.title(), r.Packets, words.Size(uint64(r.size)), median(r.ours).Milliseconds(), r.perPacket(), r.peak)
	for _, theirs := range [][]time.Duration{r.tshark, r.tcpdump, r.released} {
		if len(theirs) > 0 {
			line += fmt.Sprintf(" %d ms (%.2f×)", median(theirs).Milliseconds(), r.ratio(theirs))
		}
		line += " |"
	}
	return line
}

// misses holds the row against its shape's limits, and against the same shape at the first scale.
func (r *row) misses(first *row) []error {
	var missed []error
	check := func(miss bool, format string, args ...any) {
		if miss {
			missed = append(missed, fmt.Errorf("%s %s", r.title(), fmt.Sprintf(format, args...)))
		}
	}
	check(r.Violations != 1, "gave %d violations instead of the one", r.Violations)
	check(r.RelaysCertain < r.certain, "paired %d tunnels with certainty, not %d", r.RelaysCertain, r.certain)
	check(len(r.tshark) > 0 && r.ratio(r.tshark) < r.floor, "is below %.0f times tshark", r.floor)
	check(r.scale == 1 && r.ceiling > 0 && r.peak > r.ceiling, "takes more than %d MiB", r.ceiling)
	check(r.floor > 0 && r.perPacket() > timeGrowth*first.perPacket(), "takes over %v times as long per packet as %s", timeGrowth, first.title())
	check(r.floor > 0 && r.peak > memoryGrowth*first.peak, "takes over %v times the memory of %s", memoryGrowth, first.title())
	return missed
}
