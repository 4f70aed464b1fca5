// Package outputs writes a run's reports: one on standard output, and any number of files.
package outputs

import (
	"bufio"
	"errors"
	"io"
	"io/fs"

	"dvsniff/internal/outfile"
	"dvsniff/internal/report"
	"dvsniff/internal/report/formats"
)

const stdoutBuffer = 64 << 10

// Options says which reports are wanted.
type Options struct {
	Stdout io.Writer // its errors are left to its owner to report
	Format formats.Format
	Colour bool
	Detail report.Detail // on standard output; a file has it all
	// Shared says that a command writes to standard output too, so that the report has to wait for the end.
	Shared bool
	FailOn report.FailOn

	Files []string
	Mode  fs.FileMode

	Inputs []string
	Live   bool // the packets arrive as they are sent
	Frames bool
	// Report is completed with the lists that the formats need. Set its Lists if something else needs them.
	Report report.Options
}

// Outputs is for the goroutine that gets the run's events.
type Outputs struct {
	Recorder *report.Recorder

	options  Options
	stdout   *bufio.Writer
	onStdout report.Writer
	files    []*file
	interim  chan struct{} // holds a token while an interim report is being written
}

type file struct {
	name   string
	format formats.Format
	// A stream is written throughout the run.
	pending *outfile.Pending
	stream  report.Writer
}

// Open checks that every file can be written, and sets up the Recorder.
func Open(options Options) (*Outputs, error) {
	o := &Outputs{options: options, stdout: bufio.NewWriterSize(options.Stdout, stdoutBuffer), interim: make(chan struct{}, 1)}
	settings := o.settings()
	settings.Watched, settings.Live, settings.Colour = !options.Shared, options.Live, options.Colour
	settings.Detail = options.Detail
	o.onStdout = options.Format.New(o.stdout, settings)

	lists := options.Report
	lists.Frames = options.Frames && (lists.Lists || o.onStdout.Events().Frame == nil)
	lists.OneByOne = !lists.Lists && options.Format.OneByOne
	lists.Lists = lists.Lists || !options.Format.Stream
	for _, name := range options.Files {
		f, err := o.openFile(name)
		if err != nil {
			o.Discard()
			return nil, err
		}
		if f.stream == nil {
			lists.Lists, lists.Frames = true, options.Frames
		}
		lists.OneByOne = lists.OneByOne && f.format.OneByOne
		o.files = append(o.files, f)
	}
	o.Recorder = report.NewRecorder(lists)
	o.Recorder.Subscribe(report.Selected, o.onStdout.Events())
	for _, f := range o.files {
		if f.stream != nil {
			o.Recorder.Subscribe(report.Selected, f.stream.Events())
		}
	}
	return o, nil
}

func (o *Outputs) settings() report.Settings {
	return report.Settings{Inputs: o.options.Inputs, Frames: o.options.Frames, FailOn: o.options.FailOn}
}

func (o *Outputs) openFile(name string) (*file, error) {
	format, err := formats.OfFile(name)
	if err != nil {
		return nil, err
	}
	f := &file{name: name, format: format}
	if !format.Stream {
		return f, outfile.CheckWritable(name)
	}
	f.pending, err = outfile.Create(name, o.options.Mode)
	if err != nil {
		return nil, err
	}
	f.stream = format.New(f.pending, o.settings())
	return f, nil
}

// Flush shows what has been found so far, and reports whether standard output still takes it.
func (o *Outputs) Flush() bool { return o.stdout.Flush() == nil }

// Discard gives up the files.
func (o *Outputs) Discard() {
	for _, f := range o.files {
		if f.pending != nil {
			f.pending.Discard()
		}
	}
}

// Busy reports whether an interim report is still being written.
func (o *Outputs) Busy() bool { return len(o.interim) > 0 }

// WriteInterim writes the files as they stand, on a goroutine of its own, and then calls done there. It waits if Busy.
func (o *Outputs) WriteInterim(run *report.Run, done func(error)) {
	o.interim <- struct{}{}
	doc := o.Recorder.Document(run)
	var errs []error
	writers := map[*file]func(io.Writer) error{}
	for _, f := range o.files {
		if f.stream == nil {
			writers[f] = o.documentWriter(f, doc)
		} else if past, err := f.pending.SoFar(); err != nil {
			errs = append(errs, err)
		} else {
			writers[f] = o.streamCopier(f, past, run, doc)
		}
	}
	go func() {
		defer func() { <-o.interim }()
		for _, f := range o.files {
			if write := writers[f]; write != nil {
				errs = append(errs, outfile.Write(f.name, o.options.Mode, write))
			}
		}
		done(errors.Join(errs...))
	}()
}

func (o *Outputs) documentWriter(f *file, doc *report.Document) func(io.Writer) error {
	return func(w io.Writer) error { return f.format.New(w, o.settings()).Finish(doc) }
}

// streamCopier writes a stream as if the run ended now: its past events, then what is open, then the summary.
func (o *Outputs) streamCopier(f *file, past io.Reader, run *report.Run, doc *report.Document) func(io.Writer) error {
	narrowed := report.NewRecorder(report.Options{Narrowing: o.options.Report.Narrowing})
	return func(w io.Writer) error {
		if _, err := io.Copy(w, past); err != nil {
			return err
		}
		stream := f.format.New(w, o.settings())
		narrowed.Subscribe(report.Selected, stream.Events())
		events := narrowed.Events()
		for _, scope := range run.OpenScopes {
			events.Scope(scope)
		}
		for _, connection := range run.OpenConnections {
			events.Connection(connection)
		}
		return stream.Finish(doc)
	}
}

// FinishFiles writes every file, whether or not another fails.
func (o *Outputs) FinishFiles(doc *report.Document) error {
	o.interim <- struct{}{} // An interim report must not replace the last one.
	var errs []error
	for _, f := range o.files {
		if f.stream != nil {
			errs = append(errs, f.pending.Commit(f.stream.Finish(doc)))
		} else {
			errs = append(errs, outfile.Write(f.name, o.options.Mode, o.documentWriter(f, doc)))
		}
	}
	return errors.Join(errs...)
}

// FinishStdout ends the report on standard output.
func (o *Outputs) FinishStdout(doc *report.Document) error {
	err := o.onStdout.Finish(doc)
	if !o.Flush() {
		return nil
	}
	return err
}
