// Command bench scripts large captures and times whole dvsniff processes on them, side by side with Suricata,
// tshark, tcpdump and an earlier release. It fails if a floor or a ceiling is missed.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/spf13/pflag"
)

var (
	program  = pflag.String("binary", "", "the dvsniff to time; by default ./cmd/dvsniff is built")
	released = pflag.String("released", "", "count instructions, and hold them against those of this dvsniff, built from "+baseline)
	folder   = pflag.String("keep", "", "keep the captures in this folder, and use those that are there")
	profile  = pflag.String("profile", "", "time nothing, but write a CPU profile for cmd/dvsniff/default.pgo to this file")
	runs     = pflag.Int("runs", 5, "how many runs each median is taken from; with 0 the captures are only written")
	scales   = pflag.IntSlice("scale", []int{1}, "multiply the size of each capture; with 1,10 the larger is held against the smaller")
	peers    = pflag.StringSlice("peers", []string{"suricata", "tshark", "tcpdump"}, "also time these, on the captures that have a floor, at scale 1")
)

// baseline is the commit that the floors refer to.
const baseline = "cfd3db5"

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
	for _, name := range *peers {
		if peerCommands[name] == nil {
			return fmt.Errorf("there is no peer %q", name)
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
	fmt.Println(tableHead())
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
