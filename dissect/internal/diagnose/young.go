package diagnose

import (
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/timeline/clock"
)

// youngWaits has everything that is waited for and has lasted less than half the stall time. Nearly all of it ends
// there, so one timer serves the whole list.
type youngWaits struct {
	engine *Engine
	list   linked.List[youngWait]
	// late has those that were already older when they became known, as in frames that were held back.
	late  linked.List[youngWait]
	timed bool
}

// youngWait is a place in that list.
type youngWait struct {
	since int64
	owner interface{ aged(e *Engine) }
	link  linked.Link[youngWait]
}

func (y *youngWaits) add(w *youngWait) {
	e := y.engine
	if e.now()-w.since < e.stall/2 {
		y.list.Push(&w.link, w)
		y.setTimer()
		return
	}
	if y.late.Push(&w.link, w); y.late.Len() == 1 {
		e.timeline.AtTime(e.now(), clock.Func(y.age))
	}
}

func (y *youngWaits) setTimer() {
	if w := y.list.First(); w != nil && !y.timed {
		y.timed = true
		y.engine.timeline.AtTime(w.since+y.engine.stall/2, y)
	}
}

// Fire implements clock.Timer.
func (y *youngWaits) Fire() {
	y.age()
	y.timed = false
	y.setTimer()
}

func (y *youngWaits) age() {
	e := y.engine
	for _, list := range [...]*linked.List[youngWait]{&y.late, &y.list} {
		for w := list.First(); w != nil && e.now()-w.since >= e.stall/2; w = list.First() {
			w.link.Leave()
			w.owner.aged(e)
		}
	}
}
