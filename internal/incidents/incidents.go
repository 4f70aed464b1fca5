// Package incidents is a flight recorder. When a violation or a problem begins, it saves files about it in a folder of
// bounded size.
package incidents

import (
	"io"
	"sync/atomic"
	"time"

	"dvsniff/dissect"
)

// The defaults of Options.
const (
	DefaultMaxBytes = 512 << 20
	DefaultQuiet    = 5 * time.Minute
)

const (
	// No more than burst incidents are saved in one window. What begins meanwhile shares the next.
	burst  = 5
	window = time.Minute

	maxPending    = 64 // findings and problems that share one incident
	maxRemembered = 4096
)

// File is one of an incident's files. Write runs on the Recorder's own goroutine.
type File struct {
	Extension string
	Write     func(io.Writer) error
}

// Options configures a Recorder.
type Options struct {
	Folder   string
	MaxBytes int64
	// Quiet is how long a cause must have been absent for its return to be a new incident. One fault that goes on
	// therefore never pushes its own beginning out of the folder.
	Quiet time.Duration
	// Gather is called by Poll and Close. It returns the files about what has begun, the most valuable first.
	Gather func([]*dissect.Finding, []*dissect.Problem) []File
	// Saved is told the name that an incident's files share, and what could not be saved.
	Saved func(stem string, err error)
}

// cause tells one incident from another.
type cause struct {
	name   string // of a rule or a kind of problem
	daemon string
}

// incident is what waits to be written.
type incident struct {
	name  string
	began dissect.Time
	files []File
}

// Recorder decides what is an incident. Its methods are for one goroutine, and only Close waits for the disk.
type Recorder struct {
	options Options
	now     func() time.Time

	lastSeen map[cause]time.Time
	recent   [burst]time.Time // when the last incidents were gathered, oldest first

	next     incident
	findings []*dissect.Finding
	problems []*dissect.Problem

	writing atomic.Bool // Only one incident is held at a time, since each pins its packets in memory.
	toWrite chan incident
	written chan struct{}
}

// New makes the folder if need be, and carries on from the incidents that are in it.
func New(options Options) (*Recorder, error) {
	folder, err := openFolder(options.Folder, options.MaxBytes)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		options: options, now: time.Now, lastSeen: map[cause]time.Time{},
		toWrite: make(chan incident, 1), written: make(chan struct{}),
	}
	go func() {
		defer close(r.written)
		for i := range r.toWrite {
			stem, err := folder.save(i)
			r.writing.Store(false)
			options.Saved(stem, err)
		}
	}()
	return r, nil
}

// Finding takes every finding.
func (r *Recorder) Finding(f *dissect.Finding) {
	if f.Severity == dissect.Violation && r.admit(cause{string(f.Rule), f.Daemon}, f.Time) {
		r.findings = append(r.findings, f)
	}
}

// Problem takes a problem when it begins.
func (r *Recorder) Problem(p *dissect.Problem) {
	if r.admit(cause{string(p.Kind), p.Daemon}, p.Since) {
		r.problems = append(r.problems, p)
	}
}

func (r *Recorder) pending() int { return len(r.findings) + len(r.problems) }

// admit notes that a cause was seen, and reports whether it joins the next incident.
func (r *Recorder) admit(c cause, began dissect.Time) bool {
	now := r.now()
	if last, seen := r.lastSeen[c]; seen && now.Sub(last) < r.options.Quiet {
		r.lastSeen[c] = now
		return false
	}
	if r.pending() == maxPending {
		return false
	}
	if len(r.lastSeen) >= maxRemembered {
		clear(r.lastSeen)
	}
	r.lastSeen[c] = now
	if r.pending() == 0 {
		r.next = incident{name: c.name, began: began}
	}
	return true
}

// Poll starts to save what has begun, if the rate allows it and the last incident has been written.
func (r *Recorder) Poll() {
	if r.pending() == 0 || r.writing.Load() || r.now().Sub(r.recent[0]) < window {
		return
	}
	copy(r.recent[:], r.recent[1:])
	r.recent[burst-1] = r.now()
	r.gather()
}

func (r *Recorder) gather() {
	r.next.files = r.options.Gather(r.findings, r.problems)
	r.writing.Store(true)
	r.toWrite <- r.next
	r.next, r.findings, r.problems = incident{}, nil, nil
}

// Close saves whatever was still waiting.
func (r *Recorder) Close() {
	if r.pending() > 0 {
		r.gather()
	}
	close(r.toWrite)
	<-r.written
}
