package main

import (
	"bytes"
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
	"syscall"
	"testing"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

// sensor is a dvsniff that reads a pipe which stays open, in a folder of its own. What the script does reaches it at once.
type sensor struct {
	*process
	script w.Capture
}

func startSensor(t *testing.T, stdout *os.File, command ...string) *sensor {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], append(command[1:], "-")...)
	cmd.Dir = t.TempDir()
	if stdout != nil {
		cmd.Stdout = stdout
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	s := &sensor{process: start(t, cmd)}
	s.script = w.Capture{ACKEvery: 2, Sink: w.PcapSink(stdin)}
	return s
}

// misbehave leaves scope 1 open, with a violation on it.
func (s *sensor) misbehave() *w.Socket {
	socket := s.script.Open(w.Connector)
	socket.Connect(1, "render-farm")
	socket.Connected(1)
	socket.Up(1, w.Request(1, listAgents+w.Secret))
	socket.Down(1, w.Response(1, anAgent))
	socket.FromServer(w.Response(1, "\x00"))
	return socket
}

func (s *sensor) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *sensor) read(name string) []byte {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	if err != nil {
		s.t.Fatal(err)
	}
	return text
}

func (s *sensor) expectFiles(want ...string) {
	s.t.Helper()
	entries, _ := os.ReadDir(s.Dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the folder holds %q, want %q", got, want)
	}
}

// said waits for a line of standard error, and returns what the pattern's group matched.
func (p *process) said(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.stderr.String())
		return match != nil
	}, func() string { return fmt.Sprintf("no %q in:\n%s", pattern, &p.stderr) })
	return match[1]
}

// unread returns a pipe whose reader takes nothing.
func unread(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return writer
}

func fetch(client *http.Client, address string) ([]byte, error) {
	response, err := client.Get(address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func TestHangUpsEndTheRunWithItsReports(t *testing.T) {
	t.Parallel()
	s := startSensor(t, nil, "env", "--default-signal=HUP", "dvsniff", "-o", "report.json", "-o", "events.ndjson")
	s.misbehave()
	s.await(&s.stdout, "connected-twice")
	s.signal(syscall.SIGHUP).signal(syscall.SIGHUP).exits(exitFindings)
	expectFindings(t, "report.json", decode(t, s.read("report.json")), "violation connected-twice 1")
	s.expectFiles("events.ndjson", "report.json")
}

func TestHangUpIsIgnoredUnderNohup(t *testing.T) {
	t.Parallel()
	s := startSensor(t, nil, "nohup", "dvsniff")
	socket := s.misbehave()
	s.await(&s.stdout, "connected-twice")
	s.signal(syscall.SIGHUP)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	if !regexp.MustCompile(`SigIgn:\s+\w*[13579bdf]\n`).Match(status) {
		t.Errorf("SIGHUP is not ignored:\n%s", status)
	}
	socket.FromServer(w.Finish(1), w.Finish(1))
	s.await(&s.stdout, "frame-after-finish")
	s.signal(syscall.SIGTERM).exits(exitFindings)
}

// flood makes far more lines of --frames than standard output's queue holds.
func (s *sensor) flood(socket *w.Socket) (frames uint64) {
	const bursts, each = 1000, 60
	burst := slices.Repeat([]string{w.Response(1, "\x02"+w.Response(1, anAgent))}, each)
	for range bursts {
		socket.Together(w.Listener, func() { socket.FromServer(burst...) })
	}
	return bursts * each
}

func TestBlockedReaderCostsOnlyLines(t *testing.T) {
	t.Parallel()
	s := startSensor(t, unread(t), "dvsniff", "--format=ndjson", "--frames", "-w", "saved.pcapng", "-o", "events.ndjson")
	socket := s.misbehave()
	frames := s.flood(socket)
	socket.FromServer(w.Finish(1), w.Finish(1))
	s.await(&s.stderr, "lines are being dropped")
	eventually(t, func() bool { return reportOn(t, s.path("saved.pcapng")).Summary.Violations == 2 }, func() string { return "-w has stalled" })

	s.signal(syscall.SIGTERM).exits(exitFindings)
	if dropped, _ := strconv.ParseUint(s.said(`(\d+) lines of standard output were dropped`), 10, 64); dropped < frames-1000 {
		t.Errorf("%d lines were dropped, of over %d", dropped, frames)
	}
	if lines := bytes.Count(s.read("events.ndjson"), []byte("\n")); uint64(lines) < frames {
		t.Errorf("the file has %d lines, for %d frames", lines, frames)
	}
}

func TestSecondSignalLeavesNoTemporaryFile(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	command := exec.CommandContext(t.Context(), "dvsniff", "-", "--frames", "--format=ndjson", "-o", "events.ndjson")
	var capture bytes.Buffer
	s := &sensor{script: w.Capture{Sink: w.PcapSink(&capture)}}
	s.flood(s.misbehave())
	input := create(t, filepath.Join(t.TempDir(), "flood.pcap"))
	_, _ = input.WriteAt(capture.Bytes(), 0)
	command.Dir, command.Stdin, command.Stdout = folder, input, unread(t)
	s.process = start(t, command)
	eventually(t, func() bool { entries, _ := os.ReadDir(folder); return len(entries) > 0 }, func() string { return "no file is begun" })
	go func() {
		for s.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(echoTime / 5)
		}
	}()
	if err := s.Wait(); s.ProcessState.Exited() {
		t.Errorf("the signal did not end it: %v", err)
	}
	if left, _ := filepath.Glob(s.path(".*")); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

func TestDurationEndsACaptureWithBothOutputsBlocked(t *testing.T) {
	t.Parallel()
	ns, file, pipe := nettest.New(t), filepath.Join(t.TempDir(), "report.json"), unread(t)
	if _, err := pipe.Write(make([]byte, 64<<10)); err != nil { // what a pipe holds
		t.Fatal(err)
	}
	command := ns.Command("sh", "-c", `exec dvsniff -i lo --duration 100ms -o "$0" 2>&1`, file)
	command.Stdout = pipe
	start(t, command).exits(exitUnchecked)
	if _, err := os.Stat(file); err != nil {
		t.Error(err)
	}
}

func TestReportsOnRequestHaveWhatIsOpen(t *testing.T) {
	t.Parallel()
	s := startSensor(t, nil, "dvsniff", "-o", "report.json", "-o", "events.ndjson")
	socket := s.misbehave()
	s.await(&s.stdout, "connected-twice")
	s.signal(syscall.SIGUSR1).await(&s.stderr, "wrote the report so far")
	if doc := decode(t, s.read("report.json")); len(doc.Connections) != 1 || doc.Connections[0].Scopes[0].Outcome != dissect.Open {
		t.Errorf("the open scope is not in:\n%s", s.read("report.json"))
	}
	events := func() string {
		return strings.Join(regexp.MustCompile(`"event":"\w+"|"outcome":"\w+"`).FindAllString(string(s.read("events.ndjson")), -1), " ")
	}
	want := `"event":"finding" "event":"scope" "outcome":"open" "event":"connection" "event":"summary"`
	if got := events(); got != want {
		t.Errorf("so far the events are %s", got)
	}

	socket.FromServer(w.Finish(1))
	s.signal(syscall.SIGTERM).exits(exitFindings)
	if got := events(); got != strings.Replace(want, "open", "closed", 1) {
		t.Errorf("in the end the events are %s", got)
	}
	s.expectFiles("events.ndjson", "report.json")
}

func TestServedReportNeverShowsPayloads(t *testing.T) {
	t.Parallel()
	s := startSensor(t, nil, "dvsniff", "--show-payloads", "--serve", "0", "--metrics", "0")
	s.misbehave()
	s.await(&s.stdout, "connected-twice")
	site := s.said(`report at (http://127\.0\.0\.1:\d+/)\n`)
	for path, want := range map[string]string{"": "render-farm", "report.json": `"outcome": "open"`, "metrics": "dvsniff_packets_total"} {
		body, err := fetch(http.DefaultClient, site+path)
		if !bytes.Contains(body, []byte(want)) || bytes.Contains(body, []byte(w.Secret)) || bytes.Contains(body, []byte(`"payload"`)) {
			t.Errorf("/%s lacks %q, or shows a payload: %v\n%s", path, want, err, body)
		}
	}
	if text := s.signal(syscall.SIGTERM).exits(exitFindings); !bytes.Contains(text, []byte(w.Secret)) {
		t.Error("standard output shows no payload, so this test proves nothing")
	}
}

func TestOutageStaysInTheMetricsUntilTheDaemonIsBack(t *testing.T) {
	t.Parallel()
	const down = `problems_ongoing{kind="daemon-down",owed_by="acceptor"}`
	for name, c := range map[string]struct {
		idle  time.Duration
		leave func(*w.Socket)
		root  string
	}{
		"closed":           {0, func(s *w.Socket) { s.Close(w.Dialer) }, down},
		"reset":            {0, func(s *w.Socket) { s.Reset(w.Dialer) }, down},
		"closed when idle": {time.Minute, func(s *w.Socket) { s.Close(w.Dialer) }, down},
		"reset when idle":  {time.Minute, func(s *w.Socket) { s.Reset(w.Dialer) }, `problems_ongoing{kind="idle-cut",owed_by="none"}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSensor(t, nil, "dvsniff", "--metrics", "0")
			connector, acceptor := s.script.Open(w.Connector), s.script.Open(w.Acceptor).Accept("render-farm")
			s.script.Wait(c.idle)
			c.leave(acceptor)
			s.script.Wait(time.Second)
			connector.Connect(1, "render-farm")
			connector.FromServer(w.Response(1, "\x01"+`{"kind":"missing"}`), w.Finish(1))
			for minute := range 180 { // An interface's clock goes on in small steps, where a pipe's needs packets.
				s.script.Wait(time.Minute)
				s.script.Dial(fmt.Sprint("198.51.100.20:", 44000+minute), "198.51.100.1:22")
			}
			s.awaitMetrics("tcp_connections_total 182", "acceptors_up 0", "acceptors_down 1", c.root+" 1")
			s.script.Open("198.51.100.9:42001").Accept("render-farm")
			s.awaitMetrics("acceptors_up 1", "acceptors_down 0", c.root+" 0")
			s.signal(syscall.SIGTERM).exits(exitOK)
		})
	}
}

func TestAcceptorOlderThanTheSensorIsSeenToLeave(t *testing.T) {
	t.Parallel()
	s := startSensor(t, nil, "dvsniff", "--metrics", "0")
	sink := s.script.Sink
	s.script.Sink = func(*w.Segment) {}
	connector, acceptor := s.script.Open(w.Connector), s.script.Open(w.Acceptor).Accept("render-farm")
	s.script.Sink = sink
	for id := range uint32(3) {
		acceptor.Announce(id+1, connector).Take().Deliver(w.Request(1, listAgents))
	}
	s.awaitMetrics("acceptors_up 1", "acceptors_down 0")
	acceptor.Close(w.Dialer)
	s.awaitMetrics("acceptors_up 0", "acceptors_down 1")
	s.script.Open("198.51.100.9:42001").Accept("render-farm")
	s.awaitMetrics("acceptors_up 1", "acceptors_down 0")
	s.signal(syscall.SIGTERM).exits(exitOK)
}

// awaitMetrics waits for one scrape that has all the series.
func (s *sensor) awaitMetrics(series ...string) {
	s.t.Helper()
	address := s.said(`metrics at (\S+)\n`)
	var page []byte
	eventually(s.t, func() bool {
		page, _ = fetch(http.DefaultClient, address)
		return !slices.ContainsFunc(series, func(line string) bool { return !bytes.Contains(page, []byte("\ndvsniff_"+line+"\n")) })
	}, func() string {
		return fmt.Sprintf("want %q, and these are not zero:\n%s", series, bytes.Join(regexp.MustCompile(`(?m)^dvsniff_.* [1-9]\d*\n`).FindAll(page, -1), nil))
	})
}
