package capture

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"dvsniff/capture/internal/retime"
	"dvsniff/reassembly"
)

const (
	// idleInterval is how long a pipe may be silent before Next says so.
	idleInterval = 25 * time.Millisecond
	// drainTime is how long a pipe is still read after an interrupt.
	drainTime = 200 * time.Millisecond
)

// Files is a Source that merges capture files by time, keeping each file's own order. A file is opened only when the
// timeline reaches its first packet.
type Files struct {
	options Options
	inputs  []Input // as Open found them; each file has its own state since
	files   []*file
	skipped []Skipped

	waiting []*file    // not yet opened, in order of their first packets
	empty   []*cursor  // open, and in need of their next chunk
	merging cursorHeap // open, with packets at hand
	batch   Batch
	reached int64 // on the timeline: the latest packet that was handed over, and the idle time since
	closed  chan struct{}

	headers      *reassembly.HeaderReader // nil until a file is opened
	budget       budget
	readingAhead int
	spare        spareDecompressor // with maxWindow, for spilling
}

// Inputs implements Source.
func (f *Files) Inputs() []Input {
	inputs := slices.Clone(f.inputs)
	for _, file := range f.files {
		inputs[file.index] = file.state
	}
	return inputs
}

// Streaming reports whether an input is a pipe, whose packets arrive as they are captured.
func (f *Files) Streaming() bool {
	return slices.ContainsFunc(f.files, func(file *file) bool { return file.streaming })
}

// Progress returns how many of the stored bytes have been handed over.
func (f *Files) Progress() (done, total int64) {
	for _, file := range f.files {
		done, total = done+file.stored, total+file.state.Bytes
	}
	return done, total
}

// Skipped is an entry of a folder that was not read.
type Skipped struct {
	Path, Reason string
	MayBeCapture bool // it may hold traffic, as an archive or a mangled capture does
}

// Skipped returns the entries of folders that were not read.
func (f *Files) Skipped() []Skipped { return f.skipped }

// Close implements Source. A read from a pipe that is blocked ends when the pipe does.
func (f *Files) Close() error {
	if f.closed != nil {
		close(f.closed)
		f.closed = nil
	}
	for _, c := range slices.Concat(f.empty, f.merging) {
		f.stopReading(c)
	}
	f.waiting, f.empty, f.merging = nil, nil, nil
	return nil
}

// Next implements Source.
func (f *Files) Next(ctx context.Context) (*Batch, error) {
	f.batch = Batch{}
	for {
		switch {
		case len(f.empty) > 0:
			if err := f.refill(ctx); err != nil {
				return nil, err
			}
			if len(f.batch.Secrets) > 0 || f.batch.Idle > 0 || f.batch.Dropped > 0 {
				f.reached += int64(f.batch.Idle)
				return &f.batch, nil
			}
		case len(f.waiting) > 0 && (len(f.merging) == 0 || !f.merging[0].before(f.waiting[0].starts, f.waiting[0].rank)):
			f.empty, f.waiting = append(f.empty, f.startReading(ctx, f.waiting[0])), f.waiting[1:]
		case len(f.merging) > 0:
			f.takeRun()
			return &f.batch, nil
		default:
			return f.overtime()
		}
	}
}

// overtime tells how long the capture went on after the last packet, if a file says so, and then ends the timeline.
func (f *Files) overtime() (*Batch, error) {
	end := f.reached
	for _, file := range f.files {
		if until := file.state.Until; until != 0 {
			end = max(end, until+int64(file.offset+file.lastShift))
		}
	}
	if end == f.reached {
		return nil, io.EOF
	}
	f.batch.Idle, f.reached = time.Duration(end-f.reached), end
	return &f.batch, nil
}

// Lend keeps the latest batch's packets as they are until giveBack is called, from any goroutine, and in good time: Next
// may wait for that. It returns nil for a batch that has only part of a buffer, as where files overlap.
func (f *Files) Lend() (giveBack func()) {
	if len(f.empty) == 0 {
		return nil
	}
	c := f.empty[len(f.empty)-1]
	lent := c.current
	if c.spare == nil || lent == nil || lent.err != nil || len(c.unchecked) > 0 || len(f.batch.Packets) == 0 || len(lent.Packets) != len(f.batch.Packets) {
		return nil
	}
	c.current = nil
	return func() { c.spare <- lent }
}

// takeRun fills the batch from the earliest file, up to where another file's packet is due or packets were dropped.
func (f *Files) takeRun() {
	c := heap.Pop(&f.merging).(*cursor)
	run := c.packets
	if len(f.merging)+len(f.waiting)+len(c.drops) == 0 {
		c.packets = nil
	} else {
		until, rank := int64(math.MaxInt64), math.MaxInt
		if len(f.waiting) > 0 {
			until, rank = f.waiting[0].starts, f.waiting[0].rank
		}
		if len(f.merging) > 0 && f.merging[0].before(until, rank) {
			until, rank = f.merging[0].due(), f.merging[0].rank
		}
		for c.packets = c.packets[1:]; len(c.packets) > 0 && c.before(until, rank) && !c.atDrop(); {
			c.packets = c.packets[1:]
		}
	}
	f.batch.Packets, f.batch.Offset = run[:len(run)-len(c.packets)], c.offset+c.shift
	f.batch.Jump, c.jump, c.lastShift = c.jump, Jump{}, c.shift
	c.takeDrops(&f.batch)
	f.reached = f.batch.Packets[len(f.batch.Packets)-1].At.Time + int64(f.batch.Offset)
	if len(c.packets) > 0 {
		heap.Push(&f.merging, c)
	} else {
		f.empty = append(f.empty, c)
	}
}

// refill moves one exhausted cursor on to its next run or chunk, or drops it at the end of its file.
func (f *Files) refill(ctx context.Context) error {
	last := len(f.empty) - 1
	c := f.empty[last]
	if c.packets, c.shift, c.jump = c.nextRun(); len(c.packets) > 0 {
		f.empty = f.empty[:last]
		heap.Push(&f.merging, c)
		return nil
	}
	c.detach()
	used := c.current
	c.current = nil
	switch {
	case used == nil:
	case errors.Is(used.err, io.EOF):
		f.stopReading(c)
		c.stored, f.empty = c.state.Bytes, slices.Delete(f.empty, last, last+1)
		return nil
	case used.err != nil:
		return fmt.Errorf("cannot read %s: %w", displayName(c.name), explain(used.err))
	}
	next, err := f.await(ctx, c, used)
	if next == nil {
		if len(c.unchecked) > 0 {
			c.outlook, f.batch.Idle = retime.Pause, 0 // The packets come first.
		}
		c.corrector.Idle(f.batch.Idle)
		return err
	}
	c.add(next.Packets, outlookAfter(next))
	c.current, c.stored = next, min(next.stored, next.state.Bytes)
	c.state, f.batch.Secrets = next.state, next.Secrets
	c.drops = append(c.drops, next.drops...)
	c.takeDrops(&f.batch)
	return nil
}

func displayName(name string) string {
	if name == "-" {
		return "standard input (-)"
	}
	return name
}

// await trades a cursor's used chunk, if it has one, for the next. For a silent pipe it sets the batch's Idle instead.
func (f *Files) await(ctx context.Context, c *cursor, used *chunk) (*chunk, error) {
	switch {
	case !c.streaming && ctx.Err() != nil:
		return nil, io.EOF
	case c.reader != nil:
		return f.readOnDemand(c, used), nil
	case used != nil:
		c.spare <- used
	}
	if !c.streaming {
		return <-c.filled, nil
	}
	// The interrupt that ends a pipeline also makes its writer flush, so what is on its way is still taken.
	if ctx.Err() != nil {
		if c.drainUntil.IsZero() {
			c.drainUntil = time.Now().Add(drainTime)
		} else if time.Now().After(c.drainUntil) {
			return nil, io.EOF
		}
	}
	start := time.Now()
	select {
	case next := <-c.filled:
		return next, nil
	case <-time.After(idleInterval):
		f.batch.Idle = time.Since(start)
		return nil, nil
	}
}
