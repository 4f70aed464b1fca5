package incidents

import "time"

// After a failure of the disk, a writer rests for restFactor times as long as the attempt took, and for minRest at least.
const (
	restFactor = 9
	minRest    = time.Second
)

// writer saves one incident at a time on a goroutine of its own, and tries again for as long as the disk fails.
type writer struct {
	folder *folder
	saved  func(stem string, err error)
	now    func() time.Time

	current *incident     // nil once it is saved
	attempt chan struct{} // closed when the attempt is over; nil between attempts
	// The attempt sets these.
	retryAt time.Time
	failure string // the latest that was told
}

func (w *writer) start(i *incident) {
	w.current, w.attempt = i, make(chan struct{})
	go func(over chan<- struct{}) {
		defer close(over)
		began := w.now()
		err := w.folder.save(i)
		w.retryAt = w.now().Add(max(minRest, restFactor*w.now().Sub(began)))
		if len(i.files) == 0 {
			w.failure = ""
			w.saved(i.stem, err)
		} else if err.Error() != w.failure {
			w.failure = err.Error()
			w.saved(i.stem, err)
		}
	}(w.attempt)
}

// idle reports whether no attempt is under way. It waits for that unless live.
func (w *writer) idle(live bool) bool {
	if w.attempt == nil {
		return true
	}
	if live {
		select {
		case <-w.attempt:
		default:
			return false
		}
	}
	<-w.attempt
	if w.attempt = nil; len(w.current.files) == 0 {
		w.current = nil
	}
	return true
}

// ready reports whether the writer can take another incident. It retries one that the disk failed.
func (w *writer) ready(live bool) bool {
	if w.idle(live) && w.current != nil && !w.now().Before(w.retryAt) {
		w.start(w.current)
		w.idle(live)
	}
	return w.current == nil
}

// finish gives the current incident its last try, and reports whether it was saved.
func (w *writer) finish() bool {
	if w.idle(false); w.current != nil {
		w.start(w.current)
		w.idle(false)
	}
	saved := w.current == nil
	w.current = nil
	return saved
}
