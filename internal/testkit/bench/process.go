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

// timings has one entry for each run.
type timings struct{ elapsed, processor []time.Duration }

func (t *timings) String() string {
	if t == nil || len(t.elapsed) == 0 {
		return ""
	}
	return fmt.Sprintf("%d / %d ms", median(t.elapsed).Milliseconds(), median(t.processor).Milliseconds())
}

type contestant struct {
	command []string
	*timings
}

// takeTurns runs the contestants in turn, so that a change in the machine's load touches all alike.
func takeTurns(output string, contestants []contestant, runs int) error {
	for range runs {
		for _, c := range contestants {
			_ = os.Remove(output) // Emptying a large report would count as the next run's time.
			start := time.Now()
			state, err := execute(output, c.command)
			if err != nil {
				return err
			}
			c.elapsed, c.processor = append(c.elapsed, time.Since(start)), append(c.processor, state.UserTime()+state.SystemTime())
		}
	}
	return nil
}

// execute runs a command with its standard output in a file.
func execute(output string, command []string) (*os.ProcessState, error) {
	file, err := os.Create(output)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	process := exec.Command(command[0], command[1:]...)
	process.Stdout = file
	if err := process.Run(); err != nil {
		return nil, fmt.Errorf("%s: %w", command[0], err)
	}
	return process.ProcessState, nil
}

// countInstructions asks cachegrind. On one core, no instructions are spent on waiting.
func countInstructions(output string, command []string) (uint64, error) {
	counts := output + ".counts"
	valgrind := []string{"env", "GOMAXPROCS=1", "valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=" + counts}
	if _, err := execute(output, slices.Concat(valgrind, command)); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(counts)
	if err != nil {
		return 0, err
	}
	_, total, _ := strings.Cut(string(text), "\nsummary:")
	return strconv.ParseUint(strings.TrimSpace(total), 10, 64)
}

// peakMemory returns a run's peak resident size in MiB. It asks GNU time, because the kernel counts a child's peak from
// that of its parent.
func peakMemory(output string, command []string) (int, error) {
	if _, err := execute(output, slices.Concat([]string{"time", "-f", "%M", "-o", output + ".peak"}, command)); err != nil {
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
