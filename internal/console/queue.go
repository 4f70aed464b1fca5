package console

import (
	"bytes"
	"io"
	"math"
	"slices"
	"sync"
	"time"
)

// Forever is the patience of a writer that can wait for its reader, as one that reads files can.
const Forever time.Duration = math.MaxInt64

// atomicWrite is the most that a Linux pipe takes whole or not at all. Writing no more at once, and ending on a line,
// keeps the count of dropped lines exact and leaves the reader no half line.
const atomicWrite = 4096

// patientLimit is enough for a queue whose writer waits, and so only has to keep the reader busy.
const patientLimit = 128 << 10

var newline = []byte{'\n'}

// queue passes lines to a reader that may stop reading. One goroutine writes to it.
type queue struct {
	to    io.Writer
	limit int
	// notice, if not nil, words a line that stands where others were dropped.
	notice func(lines uint64) string
	// overflowed, if not nil, is called when dropping starts.
	overflowed func()

	patience    time.Duration // how long a full queue is waited for
	state       state
	midLine     bool
	unannounced uint64 // lines dropped since the last notice
	stopped     <-chan struct{}
	grace       time.Duration // what is left of the waiting that is allowed once stopped is closed

	filled, drained chan struct{}

	mu      sync.Mutex
	waiting bytes.Buffer // includes what is being written
	sent    int64        // bytes that have left waiting
	notices []int64      // the values of sent at which the notices in waiting will have left
	dropped uint64
	err     error
}

type state uint8

const (
	passing   state = iota
	dropping        // until the reader has caught up
	abandoned       // the reader has had its last chance
)

func (q *queue) start() *queue {
	q.filled, q.drained = make(chan struct{}, 1), make(chan struct{}, 1)
	if q.patience == Forever {
		q.limit = min(q.limit, patientLimit)
	}
	go q.deliver(make([]byte, 0, atomicWrite))
	return q
}

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (q *queue) deliver(chunk []byte) {
	for range q.filled {
		for chunk = q.peek(chunk); len(chunk) > 0; chunk = q.peek(chunk) {
			_, err := q.to.Write(chunk)
			q.remove(len(chunk), err)
		}
	}
}

func (q *queue) remove(written int, err error) {
	defer wake(q.drained)
	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil {
		q.err, written = err, q.waiting.Len()
	}
	q.waiting.Next(written)
	q.sent += int64(written)
	q.notices = slices.DeleteFunc(q.notices, func(end int64) bool { return end <= q.sent })
}

// peek copies the next lines to write into chunk.
func (q *queue) peek(chunk []byte) []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.waiting.Bytes()
	if len(next) > cap(chunk) {
		next = next[:cap(chunk)]
		if bytes.Contains(next, newline) { // This search is far quicker than the one from the end.
			next = next[:bytes.LastIndexByte(next, '\n')+1]
		}
	}
	return append(chunk[:0], next...)
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting.Len()
}

// Write queues p, or drops its lines. It fails only once the reader's own writer has.
func (q *queue) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, q.failure()
	}
	rest := p
	if q.midLine { // A line shares the fate of its first byte.
		if q.patience == Forever && q.state == passing && q.size() >= q.limit {
			q.await(q.limit / 2) // One line of a report may have many megabytes.
		}
		tail, _, _ := bytes.Cut(p, newline)
		end := min(len(p), len(tail)+1)
		q.put(p[:end])
		rest = p[end:]
	}
	if len(rest) > 0 {
		q.decide()
		q.put(rest)
	}
	q.midLine = p[len(p)-1] != '\n'
	if err := q.failure(); err != nil {
		return 0, err
	}
	return len(p), nil
}

// decide settles, between two lines, whether the next are passed on.
func (q *queue) decide() {
	switch {
	case q.state == passing && q.size() >= q.limit && !q.await(q.limit/2):
		q.state = dropping
		if q.overflowed != nil {
			q.overflowed()
		}
	case q.state == dropping && q.size() <= q.limit/2:
		q.resume()
	}
}

func (q *queue) resume() {
	q.state = passing
	if q.notice != nil && q.unannounced > 0 {
		q.put([]byte(q.notice(q.unannounced) + "\n"))
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.waiting.Len() > 0 {
			q.notices = append(q.notices, q.sent+int64(q.waiting.Len()))
		}
	}
	q.unannounced = 0
}

func (q *queue) put(p []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.err != nil:
	case q.state == passing:
		q.waiting.Write(p)
		wake(q.filled)
	default:
		lines := uint64(bytes.Count(p, newline))
		q.dropped, q.unannounced = q.dropped+lines, q.unannounced+lines
	}
}

// await reports whether the queue shrank to size before patience or grace ran out.
func (q *queue) await(size int) bool {
	stopped, impatient := q.stopped, time.After(q.patience)
	var graceOver <-chan time.Time
	var graceBegan time.Time
	defer func() {
		if graceOver != nil {
			q.grace -= time.Since(graceBegan)
		}
	}()
	for q.size() > size {
		select {
		case <-q.drained:
		case <-stopped:
			stopped, graceBegan, graceOver = nil, time.Now(), time.After(q.grace)
		case <-graceOver:
			return false
		case <-impatient:
			return false
		}
	}
	return true
}

// conclude makes the lines that follow wait for the reader.
func (q *queue) conclude() {
	q.patience, q.overflowed = Forever, nil
	if q.state == dropping && !q.midLine {
		q.resume()
	}
}

// close waits for the reader to take the rest, and counts what it does not take.
func (q *queue) close() error {
	if q.state == abandoned {
		return q.failure()
	}
	q.conclude()
	q.await(0)
	q.state = abandoned
	close(q.filled)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dropped += uint64(bytes.Count(q.waiting.Bytes(), newline) - len(q.notices))
	q.waiting.Reset()
	return q.err
}

func (q *queue) failure() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}

func (q *queue) droppedLines() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped
}
