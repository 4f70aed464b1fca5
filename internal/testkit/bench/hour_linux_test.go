package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/internal/testkit/simulate"
	w "dvsniff/internal/testkit/wiretest"
)

const (
	hourTunnels = 72_000
	hourSockets = 600_000
	hourFaults  = 12
	// maxGrowth is how far the lowest heap goal in the last third of the hour may be above that in the middle one.
	maxGrowth = 1.10
)

var everyOutput = strings.Fields(`- --format ndjson --fail-on never -o report.html -o report.json -o report.txt -o report.md -o events.ndjson
	-w saved.pcapng --rotate-size 64MiB --rotate-count 4 --evidence evidence.pcapng --incidents incidents --incidents-quiet 1s
	--serve 0 --metrics 0 --metrics-daemons 10`)

// hour scripts the simulated provider, and between its packets short sockets that each ask for a missing daemon.
func hour(sink func(*w.Segment)) {
	var now int64
	short := w.Capture{Sink: func(s *w.Segment) {
		s.Time = now
		sink(s)
	}}
	opened := 0
	simulate.Run(simulate.Config{
		Seed: 1, Connectors: 40, Acceptors: 2, Connects: hourTunnels, Burst: 20, Calls: 3, Standing: 2, Reference: true,
		Duration: time.Hour, Vantage: simulate.Direct,
		Sink: func(s *w.Segment) {
			now = s.Time
			for ; int64(opened) < (now-w.Start)/int64(time.Hour/hourSockets); opened++ {
				socket := short.Open(dialer(opened))
				socket.Connect(1, fmt.Sprint("retired-", opened%3))
				socket.Refuse(1, codec.KindMissing)
				if opened%(hourSockets/hourFaults) == hourSockets/hourFaults/2 {
					violate(socket, 1)
				}
				socket.Close(w.Dialer)
			}
			sink(s)
		},
	})
}

// sensor is a dvsniff that reads a pipe.
type sensor struct {
	*exec.Cmd
	b     *testing.B
	stdin io.WriteCloser
}

func startSensor(b *testing.B) *sensor {
	program, err := build(b.TempDir())
	check(b, err)
	s := &sensor{Cmd: exec.CommandContext(b.Context(), program, everyOutput...), b: b}
	s.Dir, s.Stdout = b.TempDir(), io.Discard
	s.stdin, err = s.StdinPipe()
	check(b, err)
	s.Stderr, err = os.Create(filepath.Join(s.Dir, "stderr"))
	check(b, err)
	check(b, s.Start())
	return s
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (s *sensor) messages() []byte {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "stderr"))
	return text
}

func (s *sensor) get(path string) ([]byte, error) {
	response, err := http.Get(string(regexp.MustCompile(`http://[\d.:]+/`).Find(s.messages())) + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func (s *sensor) askForReports() {
	_, pageErr := s.get("")
	_, jsonErr := s.get("report.json")
	if err := errors.Join(pageErr, jsonErr, s.Process.Signal(syscall.SIGUSR1)); err != nil {
		s.b.Error(err)
	}
}

// memory returns in MiB the resident size, and the heap that the collector will let the program grow to, which
// follows what was still in use at its last cycle.
func (s *sensor) memory() (resident, heap float64) {
	page, err := s.get("metrics")
	check(s.b, err)
	read := func(name string) float64 {
		value, err := strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindSubmatch(page)[1]), 64)
		check(s.b, err)
		return value / (1 << 20)
	}
	return read("process_resident_memory_bytes"), read("go_memstats_next_gc_bytes")
}

// BenchmarkHour pipes an hour's traffic into a sensor that has every output on, as fast as it is taken. It reads the
// metrics every ten seconds of traffic, and asks for the reports every ten minutes.
func BenchmarkHour(b *testing.B) {
	const sampleEvery, askEvery, third = 10 * time.Second, 10 * time.Minute, time.Hour / 3
	for b.Loop() {
		s := startSensor(b)
		out := bufio.NewWriterSize(s.stdin, 64<<10)
		write := w.PcapSink(out)
		var resident, heap [3][]float64
		var asking sync.WaitGroup
		next := sampleEvery
		hour(func(segment *w.Segment) {
			write(segment)
			if time.Duration(segment.Time-w.Start) < next || next >= time.Hour {
				return
			}
			if next%askEvery == askEvery/2 {
				// A pause in the pipe would be silence on the link, and make problems of the waits that are open.
				asking.Go(s.askForReports)
			}
			r, h := s.memory()
			resident[next/third], heap[next/third] = append(resident[next/third], r), append(heap[next/third], h)
			next += sampleEvery
		})
		check(b, out.Flush())
		asking.Wait()
		check(b, errors.Join(s.stdin.Close(), s.Wait()))

		summary, err := readSummary(filepath.Join(s.Dir, "report.json"))
		check(b, err)
		if summary.Violations != hourFaults || !bytes.Contains(s.messages(), []byte("saved an incident")) {
			b.Errorf("%d violations instead of %d, or no incident:\n%s", summary.Violations, hourFaults, s.messages())
		}
		for i := range resident {
			b.Logf("third %d: resident %.0f MiB (at most %.0f), heap goal %.0f MiB (at least %.0f)",
				i+1, median(resident[i]), slices.Max(resident[i]), median(heap[i]), slices.Min(heap[i]))
		}
		// A leak raises the floor. The median also follows how long reports take to write, and so the machine's load.
		growth := slices.Min(heap[2]) / slices.Min(heap[1])
		if growth > maxGrowth {
			b.Errorf("memory is still growing, by %.0f%% in a third of the hour", 100*(growth-1))
		}
		b.ReportMetric(growth, "growth")
		b.ReportMetric(float64(summary.Packets), "packets")
		b.ReportMetric((s.ProcessState.UserTime() + s.ProcessState.SystemTime()).Seconds(), "cpu-s")
	}
}
