package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/internal/console"
	"dvsniff/internal/evidence"
	"dvsniff/internal/outfile"
	"dvsniff/internal/outputs"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
	"dvsniff/internal/sensor/incidents"
	"dvsniff/internal/sensor/live"
	"dvsniff/internal/sensor/metrics"
	"dvsniff/internal/sensor/savefile"
	"dvsniff/reassembly"
)

const (
	refreshInterval = 100 * time.Millisecond // of the status line and the metrics
	refreshShare    = 30                     // a refresh takes one part in so many at most, even with thousands of problems to copy
	progressDelay   = 500 * time.Millisecond // a read that is quicker shows no progress bar
	// pipePatience lets a capture that is piped in faster than life wait for a reader that is only slow.
	pipePatience = time.Second
)

// analysis wires one run together: source, reader and outputs.
type analysis struct {
	config    *config
	source    capture.Source
	files     *capture.Files // nil for an interface
	streaming bool           // an interface or a pipe

	console *console.Console
	outputs *outputs.Outputs
	hooks   dissect.Hooks
	reader  *dissect.Reader

	reportRequests <-chan os.Signal
	pageRequests   chan chan<- *report.Document
	ended          chan struct{} // closed when no more requests are taken

	// Each of these is nil unless it was asked for.
	gate      *gate
	saved     *savefile.Saver
	evidence  *evidence.Case
	metrics   *metrics.Metrics
	incidents *incidents.Recorder

	collector *collector // nil unless the input is large files

	packets     uint64
	nextRefresh time.Time
}

func analyse(c *config) (int, error) {
	// The collector works harder rather than let garbage take the process past its budget.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(c.memory().Heap()))
	}
	a := &analysis{config: c, reportRequests: reportRequests(), pageRequests: make(chan chan<- *report.Document), ended: make(chan struct{})}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if c.command == nil {
		stopOnSignal(stop)
	}
	if err := a.openSource(); err != nil {
		return 0, err
	}
	defer a.source.Close()
	a.openConsole(ctx.Done())
	defer a.console.Close()

	status, err := a.run(ctx, stop)
	if err != nil {
		a.sayError(err)
		return a.gate.statusOr(exitFailure), nil
	}
	return status, nil
}

func (a *analysis) run(ctx context.Context, stop func()) (int, error) {
	c := a.config
	if c.command != nil {
		if err := prepareCommand(c.command[0]); err != nil {
			return 0, err
		}
	}
	if err := a.connect(); err != nil {
		return 0, err
	}
	if n := &c.report.Narrowing; n.Since.FromEnd() || n.Until.FromEnd() {
		end, _ := a.reader.FindEnd(ctx) // connect has refused what has no known end.
		n.Since.SetEnd(end)
		n.Until.SetEnd(end)
	}
	if c.iface != "" {
		a.console.Say("listening on " + report.Printable(c.iface))
	}
	if c.command != nil {
		if err := a.startCommand(stop); err != nil {
			a.outputs.Discard()
			return 0, err
		}
	}
	if c.duration > 0 {
		time.AfterFunc(c.duration, stop)
	}
	if !a.streaming {
		a.nextRefresh = time.Now().Add(progressDelay)
	}
	err := a.reader.Read(ctx)
	close(a.ended)
	ended := a.gate.finish()
	if c.iface != "" {
		stop() // However a capture ends, its reader gets only so long.
	}
	if err != nil && a.packets == 0 {
		a.outputs.Discard()
		return 0, err
	}
	result, finishErr := a.finish(ended)
	return exitStatus(&result, ended, c.failOn), errors.Join(err, finishErr)
}

func (a *analysis) openSource() (err error) {
	c := a.config
	if c.iface != "" {
		a.streaming = true
		a.source, err = live.Open(c.liveOptions())
		return err
	}
	if slices.Contains(c.files, "-") && console.IsTerminal(os.Stdin) {
		return errors.New("standard input (-) is a terminal; pipe a capture into it, as in tcpdump -U -w - | dvsniff -")
	}
	a.files, err = capture.Open(c.files, capture.Options{Hash: c.dissect.Hash, Stdin: os.Stdin, Memory: c.memory().Files()})
	if err != nil {
		return err
	}
	a.source, a.streaming = a.files, a.files.Streaming()
	if _, size := a.files.Progress(); !a.streaming && size >= largeInput {
		a.collector = collectSeldom()
	}
	return nil
}

func (a *analysis) openConsole(stopped <-chan struct{}) {
	options := console.Options{Stdout: os.Stdout, Stderr: os.Stderr, Stopped: stopped, Notice: a.config.format.Dropped, NoStatus: a.config.command != nil}
	switch {
	case !a.streaming:
		options.Patience = console.Forever
	case a.files != nil:
		options.Patience = pipePatience
	}
	a.console = console.New(options)
}

// inputFiles returns what no output may replace.
func (a *analysis) inputFiles() []string {
	if a.files == nil {
		return a.config.dissect.KeyLogs
	}
	return slices.Concat(a.config.dissect.KeyLogs, a.config.dissect.Inputs)
}

// connect builds everything downstream of the source.
func (a *analysis) connect() error {
	c := a.config
	for _, input := range a.source.Inputs() {
		c.dissect.Inputs = append(c.dissect.Inputs, input.Name)
	}
	c.dissect.Live = a.streaming
	if n := &c.report.Narrowing; (n.Since.FromEnd() || n.Until.FromEnd()) && (a.files == nil || !a.files.Rereadable()) {
		return errors.New("--since and --until count a time such as 1h back from the last packet, which a pipe or an interface does not show in advance; " +
			"give a time of day, or +1h for an hour after the first packet")
	}
	if err := c.checkDestinations(a.inputFiles()); err != nil {
		return err
	}
	if err := a.openOutputs(); err != nil {
		return err
	}
	a.hooks = dissect.Hooks{Batch: a.take, CaughtUp: a.caughtUp}
	// Saving is last, since it empties a file.
	for _, step := range []func() error{a.connectEvidence, a.connectIncidents, a.connectSites, a.connectReader, a.connectSaving} {
		if err := step(); err != nil {
			a.outputs.Discard()
			return err
		}
	}
	return nil
}

func (a *analysis) openOutputs() (err error) {
	c := a.config
	options := outputs.Options{
		Stdout: a.console, Format: c.format, Colour: colourful(os.Stdout), Detail: c.detail(a.streaming), Files: c.outputs, Mode: outfile.Public,
		Inputs: c.dissect.Inputs, Live: a.streaming, Frames: c.frames, Shared: c.command != nil, FailOn: c.failOn, Report: c.report,
	}
	if c.dissect.Payloads || c.dissect.Errors {
		options.Mode = outfile.Private
	}
	asked := c.serve != "" || c.incidents.Folder != ""
	options.Report.Lists, options.Report.Latest = asked, asked || c.iface != ""
	a.outputs, err = outputs.Open(options)
	return err
}

func (a *analysis) connectReader() (err error) {
	options := a.config.dissect
	if a.config.save.Size > 0 && a.numbersAsSaved() {
		options.Locate = func(at reassembly.Position) (string, uint64, bool) { return a.saved.Locate(at) }
	}
	a.reader, err = dissect.NewReader(a.source, a.outputs.Recorder.Events(), options, a.hooks)
	return err
}

func (a *analysis) take(batch *capture.Batch) {
	if a.saved != nil {
		a.saved.Write(batch)
	}
	if a.packets == 0 && len(batch.Packets) > 0 {
		a.outputs.Recorder.Begin(dissect.Time(batch.Packets[0].At.Time+int64(batch.Offset)), a.reader.Result().Inputs)
		a.outputs.Recorder.Compare(a.reader.Stretches())
		if since, until := a.outputs.Recorder.Window(); since != 0 || until != 0 {
			a.reader.Dissector().SetWindow(since, until)
		}
	}
	a.packets += uint64(len(batch.Packets))
	if a.collector != nil {
		a.collector.check(a.packets, a.reader.Assembler().Wait)
	}
	if a.gate != nil {
		a.gate.packets.Store(a.packets)
	}
}

// caughtUp puts out what has been found so far. It returns false once nobody wants more.
func (a *analysis) caughtUp() bool {
	a.refresh()
	a.answerRequests()
	if a.incidents != nil {
		a.incidents.Poll()
	}
	return a.outputs.Flush() || a.config.hasOutputBesideStdout() || a.gate != nil
}

// refresh updates what shows the run's progress, a few times a second.
func (a *analysis) refresh() {
	now := time.Now()
	if now.Before(a.nextRefresh) || a.metrics == nil && !a.console.HasStatus() {
		return
	}
	defer func() { a.nextRefresh = now.Add(max(refreshInterval, refreshShare*time.Since(now))) }()
	result := a.reader.Result()
	if a.metrics != nil {
		a.metrics.Update(&metrics.State{Result: result, Gauges: a.reader.Dissector().Gauges(), DroppedLines: a.console.Dropped()})
	}
	totals, violations := result.Totals, result.Findings.Violations
	if a.streaming {
		a.console.Status(fmt.Sprintf("packets %d  connections %d  open connects %d  violations %d  problems %d  drops %d",
			a.packets, totals.OpenConnections, totals.OpenConnects, violations, len(result.Problems), metrics.KernelDrops(&result)))
	} else {
		a.console.Status(fmt.Sprintf("%s  packets %d  violations %d", console.ProgressBar(a.files.Progress()), a.packets, violations))
	}
}

// soFar returns the run as it stands, for the CaughtUp hook or after the end.
func (a *analysis) soFar() *report.Run {
	run := &report.Run{Tool: a.config.tool(), Result: a.reader.Result()}
	run.OpenScopes, run.OpenConnections = a.reader.Dissector().Snapshot()
	return run
}

// finish writes the files first, so that none of them depends on the reader of standard output.
func (a *analysis) finish(ended *report.Command) (dissect.Result, error) {
	a.console.Status("")
	result, err := a.reader.Close()
	a.outputs.Recorder.End()
	doc := a.outputs.Recorder.Document(&report.Run{Tool: a.config.tool(), Command: ended, Result: result})
	errs := []error{err}
	if a.saved != nil {
		errs = append(errs, a.saved.Close(savefile.Ending{Dropped: metrics.KernelDrops(&result), Omissions: a.reader.Omissions()}))
	}
	errs = append(errs, a.outputs.FinishFiles(doc), a.writeEvidence(result.Problems, doc))
	if a.incidents != nil {
		errs = append(errs, a.incidents.Close())
	}
	if drops := metrics.KernelDrops(&result); ended != nil && drops > 0 {
		a.say("the kernel dropped %s, so a violation may have gone unseen; raise --ring-size, and add --fail-on partial to fail on this", words.Count(drops, "packet"))
	}
	a.console.Conclude()
	errs = append(errs, a.outputs.FinishStdout(doc))
	if err := a.console.CloseOutput(); err != nil {
		errs = append(errs, fmt.Errorf("cannot write standard output: %w", err))
	}
	return result, errors.Join(errs...)
}

func (a *analysis) say(format string, args ...any) {
	a.console.Say(message(fmt.Sprintf(format, args...)))
}

func (a *analysis) sayError(err error) { a.console.Say(errorMessage(err)) }
