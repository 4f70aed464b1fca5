package results

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
)

// maxLikenesses bounds the record of early work.
const maxLikenesses = 4096

// likeness is what both sockets show of a connect or a call. NAT may hide the caller's address, so that is no part of it.
type likeness struct {
	daemon uint64 // the digest of its name, or 0
	what   uint64 // the digest of a connect's mode, or of a call's request
	kind   model.WorkKind
	result model.Result // OK, Abandoned, or Error for any other, since the two sockets may name a failure differently
}

func likenessOf(w *model.Work) likeness {
	l := likeness{w.End.Daemon().Digest, w.Digest, w.Kind, w.Result}
	if w.Result != model.OK && w.Result != model.Abandoned {
		l.result = model.Error
	}
	if w.Kind == model.Connect {
		l.what = w.End.Mode
	}
	return l
}

// earlyWork was counted on acceptors' sockets, since no connector's had shown it. One that is on a second clock shows
// the same work later.
type earlyWork struct {
	counts map[likeness]uint32
	latest time.Duration
}

func (e *earlyWork) expire(t *timeline.Timeline) {
	if e.counts != nil && t.Passed(timeline.MaxOffset, e.latest) {
		e.counts = nil
	}
}

// add takes work that counts on an acceptor's socket.
func (e *earlyWork) add(w *model.Work, t *timeline.Timeline) {
	if e.expire(t); e.counts == nil {
		e.counts = map[likeness]uint32{}
	}
	if l := likenessOf(w); len(e.counts) < maxLikenesses || e.counts[l] > 0 {
		e.counts[l]++
		e.latest = t.Now()
	}
}

// countedBefore takes work that has ended on a connector's socket, and reports whether it has counted on the other one.
func (e *earlyWork) countedBefore(w *model.Work, t *timeline.Timeline) bool {
	if e.expire(t); len(e.counts) == 0 || w.Reply == codec.Missing { // A missing daemon was told of nothing.
		return false
	}
	named := likenessOf(w)
	unnamed := named
	unnamed.daemon = 0
	return e.take(named) || e.take(unnamed)
}

func (e *earlyWork) take(l likeness) bool {
	count := e.counts[l]
	if count > 1 {
		e.counts[l]--
	} else {
		delete(e.counts, l)
	}
	return count > 0
}
