package dissect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// catchUpPackets is how often the reading of files waits for the dissector, to show progress and results.
const catchUpPackets = 1 << 16

// ReadFiles checks capture files as one timeline, exactly as the dvsniff command does. A path may be a file, a folder
// of files, a pipe, or "-" for standard input. Notes about the inputs come as findings too.
//
// Events are called one at a time, though not always on the caller's goroutine, and never after ReadFiles returns.
// If reading fails midway or ctx ends, the Result covers what was read, and comes with the error.
func ReadFiles(ctx context.Context, paths []string, events Events, options Options) (Result, error) {
	if len(paths) == 0 {
		return Result{}, errors.New("nothing to read: name a capture file")
	}
	// A Reader has no such floor, since it may be one of several in a process.
	if options.MaxMemory != 0 && options.MaxMemory < budget.Least {
		return Result{}, fmt.Errorf("the option MaxMemory is below %d MiB; leave it zero for the default", budget.Least>>20)
	}
	files, err := capture.Open(paths, capture.Options{Hash: options.Hash, Stdin: os.Stdin, Memory: options.memory().Files()})
	if err != nil {
		return Result{}, err
	}
	defer files.Close()
	reader, err := NewReader(files, events, options, Hooks{})
	if err != nil {
		return Result{}, err
	}
	err = reader.Read(ctx)
	if err == nil && reader.progress == stopped {
		err = ctx.Err()
	}
	result, closeErr := reader.Close()
	return result, errors.Join(err, closeErr)
}

// Hooks let a program act between the steps of a Reader. They run on the goroutine that called Read, and may be nil.
type Hooks struct {
	// Batch comes before a batch is analysed, while its packets have the times of their own file. The Dissector may
	// still be busy with earlier ones.
	Batch func(*capture.Batch)
	// Packet comes after each packet. It keeps the Dissector in step with the Assembler, which costs the second core.
	Packet func(*reassembly.Packet, reassembly.Placement)
	// CaughtUp comes when every event so far has been delivered: after each batch of a pipe or an interface, idle
	// ones too, and now and then for files. It may call the Reader's methods, and returns false to stop the reading.
	CaughtUp func() bool
}

// progress is how far a Reader has got.
type progress uint8

const (
	reading   progress = iota
	exhausted          // the source ended
	stopped            // by the context, a hook or Options.MaxPackets
	failed             // the source gave an error
)

// Reader takes one source through TCP reassembly and a Dissector, to a verdict. ReadFiles is enough for most programs;
// a Reader is for those with a source of their own, or with work to do while it runs.
type Reader struct {
	source  capture.Source
	files   *capture.Files // nil for any other source
	options Options
	hooks   Hooks

	assembler *reassembly.Assembler
	dissector *Dissector
	findings  findingTally
	drops     dropNotes

	progress             progress
	packets, nextCatchUp uint64
	taken                []capture.Input // counts what was analysed, which may be less than the source has read
	times                []inputTimes
	offsets              []time.Duration // by input; nil unless files were aligned
	lookedAhead          bool
	stretches            []Stretch // nil unless files were aligned
	jumpNotes            map[capture.JumpKind]int
}

// NewReader checks the options and opens the key logs. It sets Options.Inputs and Options.Clocks itself. The source
// stays the caller's to close.
func NewReader(source capture.Source, events Events, options Options, hooks Hooks) (*Reader, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	inputs := source.Inputs()
	options.Inputs = make([]string, len(inputs))
	for i := range inputs {
		options.Inputs[i] = inputs[i].Name
	}
	options.Clocks = nil
	files, _ := source.(*capture.Files)
	options.Live = options.Live || files != nil && files.Streaming()
	options.DivergePorts = slices.Concat(options.DivergePorts, options.Reassembly.Ports)
	options.Reassembly.Memory = cmp.Or(options.Reassembly.Memory, options.memory().TCP())
	// A stream's findings are due at once.
	options.Reassembly.Concurrent = !options.Live && hooks.Packet == nil
	options.Reassembly.AwaitLag = !options.Live

	r := &Reader{
		source: capture.Retimed(source), files: files, options: options, hooks: hooks,
		findings: findingTally{ignore: options.Ignore, pass: events.Finding},
		drops:    dropNotes{noted: make([]uint64, len(inputs))},
		taken:    make([]capture.Input, len(inputs)),
		times:    make([]inputTimes, len(inputs)), jumpNotes: map[capture.JumpKind]int{},
	}
	r.dissector = New(r.findings.intercept(events), options)
	r.assembler = reassembly.NewAssembler(r.dissector, options.Reassembly)
	for _, path := range options.KeyLogs {
		if err := r.dissector.FollowKeyLog(path); err != nil {
			return nil, errors.Join(err, r.dissector.Close())
		}
	}
	return r, nil
}

// Dissector returns the Reader's Dissector. While Read runs, only the CaughtUp and Packet hooks may use it.
func (r *Reader) Dissector() *Dissector { return r.dissector }

// Assembler returns the Reader's Assembler, for the hooks to query.
func (r *Reader) Assembler() *reassembly.Assembler { return r.assembler }

// Read analyses packets until the source ends, ctx ends, or the reading is stopped. Only the source's failure is an
// error. Call it once, and then Close.
func (r *Reader) Read(ctx context.Context) error {
	r.dissector.stopSoonAfter(ctx)
	r.lookAhead(ctx)
	return r.run(ctx)
}

func (r *Reader) run(ctx context.Context) error {
	defer r.assembler.Wait()
	for r.progress == reading {
		batch, err := r.source.Next(ctx)
		switch {
		case err == nil:
			r.take(batch)
		case !errors.Is(err, io.EOF):
			r.progress = failed
			return err
		case ctx.Err() != nil:
			r.progress = stopped
		default:
			r.progress = exhausted
		}
	}
	return nil
}

func (r *Reader) take(batch *capture.Batch) {
	if limit := r.options.MaxPackets; limit > 0 {
		room, offered := limit-r.packets, uint64(len(batch.Packets))
		// Files go on to the packet after the count, to learn whether there is one.
		if offered > room || offered == room && r.options.Live {
			batch.Packets, r.progress = batch.Packets[:room], stopped
		}
	}
	if r.hooks.Batch != nil {
		r.hooks.Batch(batch)
	}
	r.analyse(batch)
	if r.options.Live || r.packets >= r.nextCatchUp {
		r.catchUp()
	}
}

func (r *Reader) analyse(batch *capture.Batch) {
	if len(batch.Secrets) > 0 {
		r.assembler.Wait()
		r.dissector.AddSecrets(batch.Secrets)
	}
	r.tellTimeline(batch)
	if taken := &r.taken[inputOf(batch)]; batch.Jump.Kind == capture.StrayTime {
		taken.Packets += uint64(len(batch.Packets))
	} else {
		taken.Count(batch.Packets)
	}
	r.packets += uint64(len(batch.Packets))
	if batch.Offset != 0 {
		for i := range batch.Packets {
			batch.Packets[i].At.Time += int64(batch.Offset)
		}
	}
	r.assemble(batch.Packets)
	if batch.Idle > 0 {
		r.assembler.Idle(0) // The idle time counts from a tick after the last packet.
		r.assembler.Idle(batch.Idle)
	}
}

func (r *Reader) assemble(packets []reassembly.Packet) {
	if r.files != nil && r.options.Reassembly.Concurrent {
		if giveBack := r.files.Lend(); giveBack != nil {
			r.assembler.Borrow(packets, giveBack)
			return
		}
	}
	for i := range packets {
		placement := r.assembler.Packet(&packets[i])
		if r.hooks.Packet != nil {
			r.hooks.Packet(&packets[i], placement)
		}
	}
}

func (r *Reader) catchUp() {
	r.nextCatchUp = r.packets + catchUpPackets
	r.assembler.Wait()
	if r.files == nil && r.options.Live {
		r.pollDrops()
	}
	if r.hooks.CaughtUp != nil && !r.hooks.CaughtUp() {
		r.progress = stopped
	}
}

// Close ends every connection, delivers the last events and the notes about the inputs, and returns the final Result.
func (r *Reader) Close() (Result, error) {
	r.assembler.Close()
	err := r.dissector.Close()
	r.noteUnread()
	return r.Result(), err
}
