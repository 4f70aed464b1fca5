package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func build(folder string) (string, error) {
	path := filepath.Join(folder, "dvsniff")
	command := exec.Command("go", "build", "-o", path, "dvsniff/cmd/dvsniff")
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return path, command.Run()
}

// timeRun runs a command with its standard output in a file.
func timeRun(output string, command []string) (time.Duration, error) {
	file, err := os.Create(output)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	process := exec.Command(command[0], command[1:]...)
	process.Stdout = file
	start := time.Now()
	if err := process.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w", command[0], err)
	}
	return time.Since(start), nil
}

// peakMemory returns a run's peak resident size in MiB. It asks GNU time, because the kernel counts a child's peak from
// that of its parent.
func peakMemory(output string, command []string) (int, error) {
	if _, err := timeRun(output, slices.Concat([]string{"time", "-f", "%M", "-o", output + ".peak"}, command)); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(output + ".peak")
	if err != nil {
		return 0, err
	}
	kib, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return kib >> 10, err
}

// summary is what the benchmarks read of a JSON report.
type summary struct {
	Packets       int `json:"packets"`
	Violations    int `json:"violations"`
	RelaysCertain int `json:"relays_certain"`
	Capture       struct {
		KernelDrops int `json:"kernel_drops"`
	} `json:"capture"`
}

func readSummary(output string) (*summary, error) {
	text, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	var doc struct{ Summary summary }
	if err := json.Unmarshal(text, &doc); err != nil {
		return nil, err
	}
	return &doc.Summary, nil
}

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}
