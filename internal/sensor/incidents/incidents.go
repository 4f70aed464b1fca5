// Package incidents is a flight recorder. When a violation or a problem begins, it saves files about it in a folder of
// bounded size. It goes by capture time, so a file gives the incidents that its traffic gave live.
package incidents

import (
	"errors"
	"io"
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
	// together is how soon after one cause another shares its incident, if that has not been gathered yet.
	together = time.Second

	maxCauses     = 64 // findings and problems that share one incident
	maxRemembered = 4096
)

// File is one of an incident's files. Write may run on another goroutine, and again if the disk failed it.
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
	// Live says that the input cannot wait, so that Poll must not wait for the disk.
	Live bool
	// Gather is called by Poll and Close. It returns the files about what has begun, the most valuable first.
	Gather func([]*dissect.Finding, []*dissect.Problem) []File
	// Saved is told the name that an incident's files share, and what could not be saved. Any goroutine may call it.
	Saved func(stem string, err error)
}

// cause tells one incident from another.
type cause struct {
	name   string // of a rule or a kind of problem
	daemon string
}

// incident is what has begun, and then the files about it that have yet to be written.
type incident struct {
	name     string
	began    dissect.Time
	due      time.Duration
	findings []*dissect.Finding
	problems []*dissect.Problem

	files []File
	stem  string
	room  int64
}

// Recorder decides what is an incident. Its methods are for one goroutine.
type Recorder struct {
	options Options
	clock   clock
	writer  writer

	lastSeen map[cause]time.Duration
	nextDue  [burst]time.Duration // the earliest that the next incidents may be due
	pending  []*incident
}

// New makes the folder if need be, and carries on from the incidents that are in it.
func New(options Options) (*Recorder, error) {
	folder, err := openFolder(options.Folder, options.MaxBytes)
	if err != nil {
		return nil, err
	}
	return &Recorder{options: options, writer: writer{folder: folder, saved: options.Saved, now: time.Now}, lastSeen: map[cause]time.Duration{}}, nil
}

// Reached takes the time of each packet on the common clock, once it has been analysed.
func (r *Recorder) Reached(at dissect.Time) { r.clock.reach(at) }

// Idle takes a time in which a live source had no packet.
func (r *Recorder) Idle(span time.Duration) { r.clock.idle(span) }

// Finding takes every finding, with its time on the common clock.
func (r *Recorder) Finding(f *dissect.Finding, at dissect.Time) {
	if f.Severity != dissect.Violation {
		return
	}
	if i := r.admit(cause{string(f.Rule), f.Daemon}, f.Time, r.clock.reading(at)); i != nil {
		i.findings = append(i.findings, f)
	}
}

// ProblemBegan takes a problem when it begins.
func (r *Recorder) ProblemBegan(p *dissect.Problem) {
	if i := r.admit(cause{string(p.Kind), p.Daemon}, p.Since, r.clock.now); i != nil {
		i.problems = append(i.problems, p)
	}
}

// ProblemEnded starts the quiet after a problem.
func (r *Recorder) ProblemEnded(p *dissect.Problem) {
	c := cause{string(p.Kind), p.Daemon}
	if last, seen := r.lastSeen[c]; seen {
		r.lastSeen[c] = max(last, r.clock.reading(p.Until))
	}
}

// admit notes that a cause was seen, and returns the incident that it joins, or nil.
func (r *Recorder) admit(c cause, began dissect.Time, at time.Duration) *incident {
	if last, seen := r.lastSeen[c]; seen && at-last < r.options.Quiet {
		r.lastSeen[c] = max(last, at)
		return nil
	}
	if n := len(r.pending); n == 0 || n < burst && at >= r.pending[n-1].due+together {
		due := max(at, r.nextDue[0])
		r.nextDue = [burst]time.Duration(append(r.nextDue[1:], due+window))
		r.pending = append(r.pending, &incident{name: c.name, began: began, due: due})
	}
	i := r.pending[len(r.pending)-1]
	if len(i.findings)+len(i.problems) == maxCauses {
		return nil
	}
	if len(r.lastSeen) >= maxRemembered {
		clear(r.lastSeen)
	}
	r.lastSeen[c] = at
	return i
}

// Poll saves what is due. Only one incident is held at a time, since each pins its packets in memory.
func (r *Recorder) Poll() {
	until := r.clock.now
	if !r.options.Live {
		until -= together
	}
	for r.writer.ready(r.options.Live) && len(r.pending) > 0 && r.pending[0].due <= until {
		r.writer.start(r.gather())
	}
}

func (r *Recorder) gather() *incident {
	i := r.pending[0]
	r.pending[0], r.pending = nil, r.pending[1:]
	i.files = r.options.Gather(i.findings, i.problems)
	return i
}

// Close saves whatever was still waiting. It fails if the disk has cost an incident.
func (r *Recorder) Close() error {
	saved := r.writer.finish()
	for len(r.pending) > 0 {
		r.writer.start(r.gather())
		saved = r.writer.finish() && saved
	}
	if !saved {
		return errors.New("not every incident could be saved in " + r.options.Folder)
	}
	return nil
}
