package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

const outputBuffer = 64 << 10

type format string

const (
	formatText   format = "text"
	formatJSON   format = "json"
	formatNDJSON format = "ndjson"
	formatHTML   format = "html"
)

var formatsByExtension = map[string]format{
	".json": formatJSON, ".ndjson": formatNDJSON, ".jsonl": formatNDJSON, ".html": formatHTML, ".htm": formatHTML, ".txt": formatText,
}

// outputs are the reports of a run: one on standard output, and one for each -o.
type outputs struct {
	recorder  *report.Recorder
	stdout    *bufio.Writer
	endStdout func(*report.Document) error
	files     []*reportFile
}

type reportFile struct {
	name    string
	pending *pendingFile // from the start for a stream, and otherwise only while the report is written
	write   func(io.Writer, *report.Document) error
}

// openOutputs sets up the recorder. With streaming set, text shows findings as they happen.
func openOutputs(c *config, streaming bool, screen *statusLine) (*outputs, error) {
	o := &outputs{stdout: bufio.NewWriterSize(screen.guard(os.Stdout), outputBuffer)}
	options := c.report
	options.Lists, options.Frames = c.format != formatNDJSON, c.frames && (c.format == formatJSON || c.format == formatHTML)
	formats := make([]format, len(c.outputs))
	for i, name := range c.outputs {
		if formats[i] = formatsByExtension[strings.ToLower(filepath.Ext(name))]; formats[i] == "" {
			return nil, fmt.Errorf("cannot tell the format of %s: end the name in .json, .ndjson, .html or .txt, or use --format for standard output", name)
		}
		if err := checkWritable(name); err != nil {
			return nil, err
		}
		if formats[i] != formatNDJSON {
			options.Lists, options.Frames = true, c.frames
		}
	}
	o.recorder = report.NewRecorder(options)
	o.endStdout = o.startStdout(c, streaming)
	for i, name := range c.outputs {
		file := &reportFile{name: name, write: documentWriter(c, formats[i])}
		if formats[i] == formatNDJSON {
			var err error
			if file.pending, err = createPending(name, c.reportMode()); err != nil {
				o.discard()
				return nil, err
			}
			stream := report.NewNDJSON(file.pending)
			o.recorder.Listen(stream.Events(c.frames))
			file.write = func(_ io.Writer, doc *report.Document) error { return stream.Finish(doc) }
		}
		o.files = append(o.files, file)
	}
	return o, nil
}

func (c *config) reportMode() os.FileMode {
	if c.dissect.Payloads {
		return privateMode
	}
	return publicMode
}

func (c *config) text(w io.Writer) *report.Text {
	return &report.Text{Writer: w, SeveralInputs: len(c.dissect.Inputs) > 1}
}

func documentWriter(c *config, f format) func(io.Writer, *report.Document) error {
	switch f {
	case formatJSON:
		return report.WriteJSON
	case formatHTML:
		return report.WriteHTML
	}
	return func(w io.Writer, doc *report.Document) error {
		c.text(w).Report(doc)
		return nil
	}
}

// startStdout connects what standard output shows as it happens, and returns what ends it.
func (o *outputs) startStdout(c *config, streaming bool) func(*report.Document) error {
	switch c.format {
	case formatNDJSON:
		stream := report.NewNDJSON(o.stdout)
		o.recorder.Listen(stream.Events(c.frames))
		return stream.Finish
	case formatText:
		text := c.text(o.stdout)
		text.Colour = colourful(os.Stdout)
		running := &report.RunningText{Text: text, AllFindings: streaming}
		var events dissect.Events
		if c.frames {
			events.Frame = running.Frame
		}
		if streaming || c.frames {
			events.Finding = running.Finding
		}
		o.recorder.Listen(events)
		return func(doc *report.Document) error {
			running.Report(doc)
			return nil
		}
	}
	return func(doc *report.Document) error { return documentWriter(c, c.format)(o.stdout, doc) }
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
			file.pending, err = createPending(file.name, c.reportMode())
		}
		if err == nil {
			err = file.pending.commit(file.write(file.pending, doc))
		}
		errs = append(errs, err)
	}
	err := o.endStdout(doc)
	if err == nil {
		err = o.stdout.Flush()
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		errs = append(errs, fmt.Errorf("cannot write standard output: %w", err))
	}
	return errors.Join(errs...)
}
