package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	dropNoteSpacing = 10 * time.Second
	// catchUpPackets is how often the reading of files waits for the dissector, to show progress and results.
	catchUpPackets = 1 << 16
)

// analysis wires one run together: source, assembler, dissector and outputs.
type analysis struct {
	config    *config
	source    capture.Source
	files     *capture.Files // nil for an interface
	streaming bool           // an interface or a pipe

	assembler *reassembly.Assembler
	dissector *dissect.Dissector
	outputs   *outputs
	status    statusLine

	// Each of these is nil unless it was asked for.
	saved    *savedCapture
	evidence *evidence.Case
	metrics  *metrics.Server

	packets, nextCatchUp uint64
	taken                []capture.Input // counts what was analysed, which an early stop leaves short of what was read
	stoppedEarly         bool
	notedDrops           []uint64
	nextRefresh          time.Time
	nextDropNote         time.Time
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
	err := a.read(ctx)
	a.status.clear()
	if err != nil && a.packets == 0 {
		a.outputs.discard()
		return 0, err
	}
	summary, finishErr := a.finish()
	return exitStatus(summary, c.failOn), errors.Join(err, finishErr)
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
	if a.files, err = capture.Open(c.files, capture.Options{Hash: c.hash, Stdin: os.Stdin}); err != nil {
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
	inputs := c.keyLogs
	if a.files != nil {
		inputs = slices.Concat(inputs, c.dissect.Inputs)
	}
	if err := checkDestinations(slices.Concat(c.outputs, []string{c.save, c.evidence}), inputs); err != nil {
		return err
	}
	c.dissect.Live = a.streaming
	a.taken, a.notedDrops = make([]capture.Input, len(c.dissect.Inputs)), make([]uint64, len(c.dissect.Inputs))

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
	a.dissector = dissect.New(events, c.dissect)
	// A stream's findings are due at once, and evidence follows the dissector packet by packet.
	options := c.reassembly
	options.Concurrent = !a.streaming && a.evidence == nil
	a.assembler = reassembly.NewAssembler(a.dissector, options)
	for _, path := range c.keyLogs {
		if err := a.dissector.FollowKeyLog(path); err != nil {
			return err
		}
	}
	if c.save != "" {
		a.saved, err = createSaved(c.save)
	}
	return err
}

func (a *analysis) read(ctx context.Context) error {
	defer a.assembler.Wait()
	limit := a.config.count
	if !a.streaming {
		a.nextRefresh = time.Now().Add(progressDelay)
	}
	for {
		batch, err := a.source.Next(ctx)
		if errors.Is(err, io.EOF) {
			a.stoppedEarly = ctx.Err() != nil
			return nil
		} else if err != nil {
			return err
		}
		if limit > 0 && a.packets+uint64(len(batch.Packets)) > limit {
			batch.Packets, a.stoppedEarly = batch.Packets[:limit-a.packets], true
		}
		a.take(batch)
		// Files go on to the packet after the count, to learn whether there is one.
		if !a.show() || a.stoppedEarly || a.streaming && limit > 0 && a.packets == limit {
			a.stoppedEarly = true
			return nil
		}
	}
}

// show puts out what has been found so far. It returns false once nobody wants more.
func (a *analysis) show() bool {
	if !a.streaming && a.packets < a.nextCatchUp {
		return true
	}
	a.nextCatchUp = a.packets + catchUpPackets
	a.assembler.Wait()
	a.refresh()
	return a.outputs.flush() || a.evidence != nil || a.saved != nil
}

func (a *analysis) take(batch *capture.Batch) {
	if a.saved != nil {
		a.saved.write(batch)
	}
	if len(batch.Secrets) > 0 {
		a.assembler.Wait()
		a.dissector.AddSecrets(batch.Secrets)
	}
	if len(batch.Packets) > 0 {
		first := batch.Packets[0].At
		if a.taken[first.Input].Count(batch.Packets); a.packets == 0 {
			a.outputs.recorder.Begin(dissect.Time(first.Time))
		}
	}
	a.packets += uint64(len(batch.Packets))
	for i := range batch.Packets {
		p := &batch.Packets[i]
		if placement := a.assembler.Packet(p); a.evidence != nil {
			a.evidence.Packet(p, placement, a.assembler)
		}
	}
	if batch.Idle > 0 {
		a.assembler.Idle(batch.Idle)
	}
}

// refresh updates what shows the run's progress, a few times a second.
func (a *analysis) refresh() {
	now := time.Now()
	if now.Before(a.nextRefresh) {
		return
	}
	a.nextRefresh = now.Add(refreshInterval)
	var drops uint64
	if a.files == nil {
		inputs := a.source.Inputs()
		if drops = inputs[0].Dropped; drops > a.notedDrops[0] && now.After(a.nextDropNote) {
			a.noteDrops(inputs)
			a.nextDropNote = now.Add(dropNoteSpacing)
		}
	}
	totals, violations := a.dissector.Totals(), a.outputs.recorder.Violations()
	if a.metrics != nil {
		a.metrics.Update(a.assembler.Stats(), totals, drops)
	}
	if a.streaming {
		a.status.show(fmt.Sprintf("packets %d  connections %d  open connects %d  violations %d  drops %d",
			a.packets, totals.OpenConnections, totals.OpenConnects, violations, drops))
	} else {
		a.status.show(fmt.Sprintf("%s  packets %d  violations %d", progressBar(a.files.Progress()), a.packets, violations))
	}
}

func (a *analysis) finish() (*report.Summary, error) {
	c := a.config
	inputs := a.source.Inputs()
	if a.stoppedEarly {
		for i, taken := range a.taken {
			inputs[i].Packets, inputs[i].First, inputs[i].Last = taken.Packets, taken.First, taken.Last
		}
	}
	a.assembler.Close()
	errs := []error{a.dissector.Close()}
	stats := a.assembler.Stats()
	a.noteUnread(inputs, stats.Undecoded)
	doc := a.outputs.recorder.Document(&report.Run{
		Tool:   report.Tool{Name: "dvsniff", Version: fullVersion(), Protocol: protocol, Flags: c.given},
		Inputs: inputRecords(inputs), Packets: stats, Totals: a.dissector.Totals(),
	})
	if a.saved != nil {
		errs = append(errs, a.saved.close())
	}
	errs = append(errs, a.outputs.finish(c, doc))
	if a.evidence != nil {
		errs = append(errs, a.writeEvidence())
	}
	return &doc.Summary, errors.Join(errs...)
}

func (a *analysis) writeEvidence() error {
	c := a.config
	file, err := createPending(c.evidence, privateMode)
	if err != nil {
		return err
	}
	result, err := a.evidence.Write(file, evidence.Rereading{Files: c.files, Options: c.reassembly, Packets: a.packets})
	if err = file.commit(err); err == nil {
		warn("%s %s", c.evidence, result)
	}
	return err
}

func exitStatus(s *report.Summary, failOn string) int {
	switch {
	case s.Verdict == report.Unchecked:
		return exitUnchecked
	case failOn != "never" && s.Violations > 0, failOn == "warning" && s.Warnings > 0:
		return exitFindings
	}
	return exitOK
}
