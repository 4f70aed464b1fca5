package results

import (
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
)

// maxRoutes bounds the record of early connects.
const maxRoutes = 256

// route is what both sockets show of a connect that has carried no frame.
type route struct {
	caller netip.Addr
	daemon string
	ok     bool
}

// earlyConnects were counted on acceptors' sockets, which happens only until a connector's shows. If that is on a
// second clock, it then shows the same ones.
type earlyConnects struct {
	counts map[route]uint32
	latest time.Duration
}

// countedBefore takes each connect that is about to count, and reports whether its announcement has.
func (e *earlyConnects) countedBefore(w *model.Work, t *timeline.Timeline) bool {
	if w.End.Side == model.Acceptor {
		e.add(route{w.End.Address, w.End.Daemon().Text, w.Result == model.OK}, t.Now())
		return false
	}
	if e.counts == nil || t.Passed(timeline.MaxOffset, e.latest) {
		e.counts = nil
		return false
	}
	r := route{w.Conn.Client, w.End.Daemon().Text, w.Result == model.OK}
	if e.counts[r] == 0 || w.Reply == codec.Missing { // A missing daemon was told of nothing.
		return false
	}
	e.counts[r]--
	return true
}

func (e *earlyConnects) add(r route, now time.Duration) {
	if e.counts == nil {
		e.counts = map[route]uint32{}
	}
	if _, known := e.counts[r]; known || len(e.counts) < maxRoutes {
		e.counts[r]++
		e.latest = now
	}
}
