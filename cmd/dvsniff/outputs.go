package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"syscall"

	"dvsniff/internal/report"
	"dvsniff/internal/report/formats"
)

const outputBuffer = 64 << 10

// outputs are the reports of a run: one on standard output, and one for each -o.
type outputs struct {
	recorder *report.Recorder
	stdout   *bufio.Writer
	onStdout report.Writer
	files    []*reportFile
}

type reportFile struct {
	name   string
	format formats.Format
	// These two exist from the start for a stream, and otherwise only while the report is written.
	pending *pendingFile
	writer  report.Writer
}

// openOutputs sets up the recorder. With streaming set, text shows findings as they happen.
func openOutputs(c *config, streaming bool, screen *statusLine) (*outputs, error) {
	o := &outputs{stdout: bufio.NewWriterSize(screen.guard(os.Stdout), outputBuffer)}
	o.onStdout = c.format.New(o.stdout, report.Settings{Inputs: c.dissect.Inputs, Frames: c.frames, Watched: true, Live: streaming, Colour: colourful(os.Stdout)})
	options := c.report
	options.Lists, options.Frames = !c.format.Stream, c.frames && o.onStdout.Events().Frame == nil
	for _, name := range c.outputs {
		format, err := formats.OfFile(name)
		if err != nil {
			return nil, err
		}
		if err := checkWritable(name); err != nil {
			return nil, err
		}
		if !format.Stream {
			options.Lists, options.Frames = true, c.frames
		}
		o.files = append(o.files, &reportFile{name: name, format: format})
	}
	o.recorder = report.NewRecorder(options)
	o.recorder.Listen(o.onStdout.Events())
	for _, file := range o.files {
		if !file.format.Stream {
			continue
		}
		if err := file.open(c); err != nil {
			o.discard()
			return nil, err
		}
		o.recorder.Listen(file.writer.Events())
	}
	return o, nil
}

func (f *reportFile) open(c *config) (err error) {
	if f.pending, err = createPending(f.name, c.reportMode()); err == nil {
		f.writer = f.format.New(f.pending, report.Settings{Inputs: c.dissect.Inputs, Frames: c.frames})
	}
	return err
}

func (c *config) reportMode() os.FileMode {
	if c.dissect.Payloads {
		return privateMode
	}
	return publicMode
}

// flush shows what has been found so far. It returns false once nobody is left to report to.
func (o *outputs) flush() bool {
	return o.stdout.Flush() == nil || len(o.files) > 0
}

func (o *outputs) discard() {
	for _, file := range o.files {
		if file.pending != nil {
			file.pending.discard()
		}
	}
}

// finish writes every report, whether or not another fails. A reader that has left, such as head, is no failure.
func (o *outputs) finish(c *config, doc *report.Document) error {
	var errs []error
	for _, file := range o.files {
		var err error
		if file.pending == nil {
			err = file.open(c)
		}
		if err == nil {
			err = file.pending.commit(file.writer.Finish(doc))
		}
		errs = append(errs, err)
	}
	err := o.onStdout.Finish(doc)
	if err == nil {
		err = o.stdout.Flush()
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		errs = append(errs, fmt.Errorf("cannot write standard output: %w", err))
	}
	return errors.Join(errs...)
}
