// Package console writes to standard output and standard error without letting their readers hold up a capture.
package console

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"
)

const (
	outputQueueBytes  = 8 << 20
	messageQueueBytes = 64 << 10

	// Once a run is stopped, the two readers together may delay its end by this much.
	outputGrace  = 2500 * time.Millisecond
	messageGrace = 500 * time.Millisecond

	complaintSpacing = time.Minute
)

// Options configures a Console.
type Options struct {
	Stdout, Stderr *os.File
	// Patience is how long a full queue is waited for before lines are dropped.
	Patience time.Duration
	// Stopped is closed when the run has been told to end. Waiting is bounded from then on.
	Stopped <-chan struct{}
	// NoStatus leaves the status line out, for a terminal that another program writes to.
	NoStatus bool
	// Notice, if not nil, words the line that stands in standard output where others were dropped.
	Notice func(lines uint64) string
}

// Console is a run's standard output, and its messages and status line on standard error.
type Console struct {
	stdout        *os.File
	queued        *queue // nil for a regular file, which has no reader to wait for
	fileErr       error
	status        *statusLine
	nextComplaint time.Time

	mu       sync.Mutex
	messages *queue
}

// New starts a Console.
func New(options Options) *Console {
	c := &Console{stdout: options.Stdout, status: newStatusLine(options.Stderr, !options.NoStatus)}
	c.messages = (&queue{
		to: c.status.guard(options.Stderr), limit: messageQueueBytes, stopped: options.Stopped, grace: messageGrace,
		notice: func(lines uint64) string { return fmt.Sprintf("dvsniff: %d messages were dropped here", lines) },
	}).start()
	if info, err := options.Stdout.Stat(); err != nil || !info.Mode().IsRegular() {
		c.queued = (&queue{
			to: c.status.guard(options.Stdout), limit: outputQueueBytes, stopped: options.Stopped, grace: outputGrace,
			patience: options.Patience, notice: options.Notice, overflowed: c.complain,
		}).start()
	}
	return c
}

// Write writes to standard output. Only one goroutine may use it, Conclude and CloseOutput.
func (c *Console) Write(p []byte) (int, error) {
	if c.queued != nil {
		return c.queued.Write(p)
	}
	n, err := c.stdout.Write(p)
	c.fileErr = cmp.Or(c.fileErr, err)
	return n, err
}

func (c *Console) complain() {
	if now := time.Now(); now.After(c.nextComplaint) {
		c.nextComplaint = now.Add(complaintSpacing)
		c.Say("dvsniff: standard output is not read fast enough, so lines are being dropped; the capture and the files go on")
	}
}

// Say writes a line to standard error. Any goroutine may call it, and it never waits.
func (c *Console) Say(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintln(c.messages, line)
}

// Status redraws the status line, if standard error is a terminal. An empty text erases it.
func (c *Console) Status(text string) { c.status.show(text) }

// HasStatus reports whether Status shows anything.
func (c *Console) HasStatus() bool { return c.status.terminal != nil }

// Dropped counts the lines that standard output has lost. Any goroutine may call it.
func (c *Console) Dropped() uint64 {
	if c.queued == nil {
		return 0
	}
	return c.queued.droppedLines()
}

// Conclude says that the capture has ended, so that the report which follows waits for its reader.
func (c *Console) Conclude() {
	c.Status("")
	if c.queued != nil {
		c.queued.conclude()
	}
}

// CloseOutput waits for the reader of standard output, and says how many lines it missed. It returns the first write
// error, unless that only shows that the reader has left.
func (c *Console) CloseOutput() error {
	if c.queued == nil {
		return c.fileErr
	}
	err := c.queued.close()
	if lines := c.Dropped(); lines > 0 {
		c.Say(fmt.Sprintf("dvsniff: %d lines of standard output were dropped, because its reader did not take them; -o FILE loses none", lines))
	}
	if readerLeft(err) {
		return nil
	}
	return err
}

// Close waits for the reader of standard error.
func (c *Console) Close() {
	c.status.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.messages.close() // There is nowhere left to say it.
}

// readerLeft reports whether a write failed only because a pipe was closed, as by head, or a terminal hung up.
func readerLeft(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EIO)
}

// IsTerminal reports whether f is a terminal that understands escape sequences.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }
