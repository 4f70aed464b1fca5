package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dvsniff/internal/report/words"
)

// peerCommands gives each peer's command line for a capture, and a folder that it may write to.
var peerCommands = map[string]func(path, scratch string) []string{
	// The scripts leave checksums at zero, as a card with offload does. One thread costs Suricata least.
	"suricata": func(path, scratch string) []string {
		return []string{"suricata", "-r", path, "-S", os.DevNull, "-k", "none", "--runmode", "single", "-l", scratch, "--set", "unix-command.enabled=no"}
	},
	"tshark": func(path, _ string) []string {
		return []string{"tshark", "-n", "-r", path, "-Y", "websocket", "-T", "fields", "-e", "frame.number"}
	},
	"tcpdump": func(path, _ string) []string { return []string{"tcpdump", "-r", path, "-w", os.DevNull} },
}

// row is the measurements of one capture. A program that was not run has none.
type row struct {
	shape
	scale int
	size  int64
	*summary
	peak int // MiB

	ours, released                     timings
	peers                              map[string]*timings
	instructions, releasedInstructions uint64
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
	ours, theirs := append([]string{*program}, arguments...), append([]string{*released}, arguments...)
	for _, flag := range r.outputs {
		ours = append(ours, flag, filepath.Join(scratch, flag))
	}
	if r.peak, err = peakMemory(output, ours); err != nil {
		return err
	}
	if r.summary, err = readSummary(output); err != nil {
		return err
	}
	contestants, compared := []contestant{{ours, &r.ours}}, r.floor > 0 && r.scale == 1
	if compared && *released != "" {
		contestants = append(contestants, contestant{theirs, &r.released})
		if r.instructions, err = countInstructions(output, ours); err != nil {
			return err
		}
		if r.releasedInstructions, err = countInstructions(output, theirs); err != nil {
			return err
		}
	}
	if compared {
		r.peers = map[string]*timings{}
		for _, name := range *peers {
			r.peers[name] = new(timings)
			contestants = append(contestants, contestant{peerCommands[name](path, scratch), r.peers[name]})
		}
	}
	return takeTurns(output, contestants, *runs)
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

func (r *row) perPacket() float64 { return float64(median(r.ours.processor)) / float64(r.Packets) }

func (r *row) instructionShare() float64 {
	return float64(r.instructions) / float64(r.releasedInstructions)
}

func tableHead() string {
	titles := append([]string{"Capture", "Packets", "Size", "Peak memory", "Instructions", "Per packet", "dvsniff", baseline}, *peers...)
	return "Times are elapsed / processor.\n\n| " + strings.Join(titles, " | ") + " |\n|---|" + strings.Repeat("--:|", len(titles)-1)
}

func (r *row) String() string {
	var instructions string
	if r.instructions > 0 {
		instructions = fmt.Sprintf("%d M (%.3f)", r.instructions/1e6, r.instructionShare())
	}
	cells := []string{
		r.title(), fmt.Sprint(r.Packets), words.Size(uint64(r.size)), fmt.Sprint(r.peak, " MiB"), instructions,
		fmt.Sprintf("%.0f ns", r.perPacket()), r.ours.String(), r.released.String(),
	}
	for _, name := range *peers {
		cells = append(cells, r.peers[name].String())
	}
	return "| " + strings.Join(cells, " | ") + " |"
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
	check(r.instructions > 0 && r.instructionShare() > r.floor, "takes over %.2f of the instructions of %s", r.floor, baseline)
	check(r.scale == 1 && r.ceiling > 0 && r.peak > r.ceiling, "takes more than %d MiB", r.ceiling)
	check(r.floor > 0 && r.perPacket() > timeGrowth*first.perPacket(), "takes over %v times as long per packet as %s", timeGrowth, first.title())
	check(r.floor > 0 && r.peak > memoryGrowth*first.peak, "takes over %v times the memory of %s", memoryGrowth, first.title())
	return missed
}
