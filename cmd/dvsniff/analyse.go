package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/internal/evidence"
	"dvsniff/internal/live"
	"dvsniff/internal/metrics"
	"dvsniff/internal/report"
	"dvsniff/reassembly"
)

const (
	refreshInterval = 100 * time.Millisecond // of the status line and the metrics
	progressDelay   = 500 * time.Millisecond // a read that is quicker shows no progress bar
)

// analysis wires one run together: source, reader and outputs.
type analysis struct {
	config    *config
	source    capture.Source
	files     *capture.Files // nil for an interface
	streaming bool           // an interface or a pipe

	reader  *dissect.Reader
	outputs *outputs
	status  statusLine

	// Each of these is nil unless it was asked for.
	saved    *savedCapture
	evidence *evidence.Case
	metrics  *metrics.Server

	packets     uint64
	nextRefresh time.Time
}

func analyse(c *config) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	// A closed pipe becomes a write error, so that the report files are still written.
	signal.Ignore(syscall.SIGPIPE)

	a := &analysis{config: c, status: statusLine{enabled: isTerminal(os.Stderr)}}
	if err := a.openSource(); err != nil {
		return 0, err
	}
	defer a.source.Close()
	if err := a.connect(); err != nil {
		return 0, err
	}
	if c.iface != "" {
		fmt.Fprintln(os.Stderr, "listening on", report.Printable(c.iface))
	}
	if c.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.duration)
		defer cancel()
	}
	if !a.streaming {
		a.nextRefresh = time.Now().Add(progressDelay)
	}
	err := a.reader.Read(ctx)
	a.status.clear()
	if err != nil && a.packets == 0 {
		a.outputs.discard()
		return 0, err
	}
	result, finishErr := a.finish()
	return exitStatus(&result, c.failOn), errors.Join(err, finishErr)
}

func (a *analysis) openSource() (err error) {
	c := a.config
	if c.iface != "" {
		a.streaming = true
		a.source, err = live.Open(c.liveOptions())
		return err
	}
	if slices.Contains(c.files, "-") && isTerminal(os.Stdin) {
		return errors.New("standard input (-) is a terminal; pipe a capture into it, as in tcpdump -U -w - | dvsniff -")
	}
	if a.files, err = capture.Open(c.files, capture.Options{Hash: c.dissect.Hash, Stdin: os.Stdin}); err != nil {
		return err
	}
	a.source, a.streaming = a.files, a.files.Streaming()
	return nil
}

// connect builds everything downstream of the source.
func (a *analysis) connect() (err error) {
	c := a.config
	for _, input := range a.source.Inputs() {
		c.dissect.Inputs = append(c.dissect.Inputs, input.Name)
	}
	inputs := c.dissect.KeyLogs
	if a.files != nil {
		inputs = slices.Concat(inputs, c.dissect.Inputs)
	}
	if err := checkDestinations(slices.Concat(c.outputs, []string{c.save, c.evidence}), inputs); err != nil {
		return err
	}
	c.dissect.Live = a.streaming

	if a.outputs, err = openOutputs(c, a.streaming, &a.status); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			a.outputs.discard()
		}
	}()
	recorder := a.outputs.recorder
	if c.evidence != "" {
		if err := checkWritable(c.evidence); err != nil {
			return err
		}
		// Standard input cannot be read again, even when it is a file.
		a.evidence = evidence.New(a.streaming || slices.Contains(c.files, "-"))
		recorder.Listen(dissect.Events{Finding: a.evidence.Finding})
		recorder.Observe(dissect.Events{Scope: a.evidence.Scope, Connection: a.evidence.Connection})
	}
	if c.metrics != "" {
		if a.metrics, err = metrics.Serve(c.metrics); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "metrics at", a.metrics.URL())
		recorder.Observe(a.metrics.Events())
	}
	events := recorder.Events()
	if a.evidence != nil {
		events.Secrets = a.evidence.Secrets
	}
	if a.metrics != nil {
		events.Connected = a.metrics.Connected
	}
	hooks := dissect.Hooks{Batch: a.take, CaughtUp: a.show}
	if a.evidence != nil {
		hooks.Packet = func(p *reassembly.Packet, placement reassembly.Placement) {
			a.evidence.Packet(p, placement, a.reader.Assembler())
		}
	}
	if a.reader, err = dissect.NewReader(a.source, events, c.dissect, hooks); err != nil {
		return err
	}
	if c.save != "" {
		a.saved, err = createSaved(c.save)
	}
	return err
}

func (a *analysis) take(batch *capture.Batch) {
	if a.saved != nil {
		a.saved.write(batch)
	}
	if a.packets == 0 && len(batch.Packets) > 0 {
		a.outputs.recorder.Begin(dissect.Time(batch.Packets[0].At.Time))
	}
	a.packets += uint64(len(batch.Packets))
}

// show puts out what has been found so far. It returns false once nobody wants more.
func (a *analysis) show() bool {
	a.refresh()
	return a.outputs.flush() || a.evidence != nil || a.saved != nil
}

// refresh updates what shows the run's progress, a few times a second.
func (a *analysis) refresh() {
	now := time.Now()
	if now.Before(a.nextRefresh) {
		return
	}
	a.nextRefresh = now.Add(refreshInterval)
	result := a.reader.Result()
	totals, violations := result.Totals, result.Findings.Violations
	var drops uint64
	for _, input := range result.Inputs {
		drops += input.KernelDrops
	}
	if a.metrics != nil {
		a.metrics.Update(result.Packets, totals, drops)
	}
	if a.streaming {
		a.status.show(fmt.Sprintf("packets %d  connections %d  open connects %d  violations %d  drops %d",
			a.packets, totals.OpenConnections, totals.OpenConnects, violations, drops))
	} else {
		a.status.show(fmt.Sprintf("%s  packets %d  violations %d", progressBar(a.files.Progress()), a.packets, violations))
	}
}

func (a *analysis) finish() (dissect.Result, error) {
	c := a.config
	result, err := a.reader.Close()
	errs := []error{err}
	doc := a.outputs.recorder.Document(&report.Run{
		Tool:   report.Tool{Name: "dvsniff", Version: fullVersion(), Protocol: protocol, Flags: c.given},
		Result: result,
	})
	if a.saved != nil {
		errs = append(errs, a.saved.close())
	}
	errs = append(errs, a.outputs.finish(c, doc))
	if a.evidence != nil {
		errs = append(errs, a.writeEvidence())
	}
	return result, errors.Join(errs...)
}

func (a *analysis) writeEvidence() error {
	c := a.config
	file, err := createPending(c.evidence, privateMode)
	if err != nil {
		return err
	}
	result, err := a.evidence.Write(file, evidence.Rereading{Files: c.files, Options: c.dissect.Reassembly, Packets: a.packets})
	if err = file.commit(err); err == nil {
		warn("%s %s", c.evidence, result)
	}
	return err
}

func exitStatus(r *dissect.Result, failOn string) int {
	switch {
	case r.Verdict == dissect.Unchecked:
		return exitUnchecked
	case failOn != "never" && r.Findings.Violations > 0, failOn == "warning" && r.Findings.Warnings > 0:
		return exitFindings
	}
	return exitOK
}
