package diagnose

import (
	"slices"
	"time"

	"dvsniff/dissect/internal/model"
)

const (
	// leastFailures in a row, or as a fifth of a slice's work in the shareWindow, are a problem.
	leastFailures = 10
	// maxUnclaimed bounds the failures that are kept in case they turn out to be part of one.
	maxUnclaimed = 4096
)

// failure is one piece of failed work.
type failure struct {
	cell         *cell // nil once a symptom has claimed it
	asked, ended int64
	standing     model.Standing
	party        Party
	scope        VictimScope
	// before is how much work each of the cell's slices had had.
	before [len(slicings)]uint32
}

// Counted takes work whose result is final, once.
func (e *Engine) Counted(w *model.Work) {
	x := e.endOf(w.End)
	if w.Result == model.Pending || w.Result == model.Unknown || w.End != nil && x == nil && !inRun(w) {
		return
	}
	var on *Socket
	if x != nil {
		on = x.socket
	} else {
		on = e.host.Socket(w.Conn)
	}
	c, ended := e.cellOf(w, x, on), max(w.Ended.Time, w.Asked.Time)
	var claimant *failing
	if c.unposted == 0 { // Otherwise it had none lately, and only a failure makes one.
		claimant = c.claimant()
	}
	if c.lately <<= 1; !w.Failed(ended - w.Asked.Time) {
		if w.Result == model.OK {
			c.succeeded = max(c.succeeded, w.Answered.Time)
		}
		if claimant != nil {
			claimant.pass(w, c)
			return
		}
		e.countUnclaimed(c, ended)
		return
	}
	e.postAll()
	c.lately |= 1
	f := failure{cell: c, asked: w.Asked.Time, ended: ended, standing: w.Standing, party: e.whoFailed(w, x, on), scope: scopeOfWork(w, on)}
	if claimant != nil {
		if claimant.add(&f); claimant.events == leastFailures {
			e.review(&claimant.symptom)
		}
		e.noteWork(&claimant.symptom, w, x, on)
		e.exemplify(&claimant.symptom, w, x, on, ended)
	} else if i := e.addUnclaimed(&f, on); i >= 0 {
		e.beginFailing(i, w, x, on)
	}
}

// addUnclaimed returns the index of a slicing in which the failure makes a problem, or -1.
func (e *Engine) addUnclaimed(f *failure, on *Socket) (failing int) {
	failing = -1
	for i, s := range f.cell.slices {
		if s == nil {
			continue
		}
		// A success may be among lost bytes.
		if s.run == 0 || on.lostSince(s.runFrom+1, false) {
			s.run, s.runFrom = 0, f.ended
		}
		f.before[i], s.total, s.run = s.total, s.total+1, s.run+1
		b := s.bucketAt(f.ended)
		b.work, b.failures = b.work+1, b.failures+1
		if sum := s.window(); failing < 0 && (s.run >= leastFailures || sum.failures >= leastFailures && 5*uint64(sum.failures) >= uint64(sum.work)) {
			failing = i
		}
	}
	if e.unclaimed.Push(*f); e.unclaimed.Len() > maxUnclaimed {
		e.unclaimed.Pop()
	}
	return failing
}

// recentFailures returns the unclaimed ones of a slice, newest first. Beyond the least that make a problem, it goes back
// only as long as they come about as often.
func (e *Engine) recentFailures(s *slice, slicing int) (found []*failure) {
	all := e.unclaimed.All()
	for i := len(all) - 1; i >= 0; i-- {
		f := &all[i]
		if f.cell == nil || f.cell.slices[slicing] != s {
			continue
		}
		if n := len(found); n >= leastFailures {
			usual := (s.total - found[n-1].before[slicing]) / uint32(n)
			if found[n-1].before[slicing]-f.before[slicing] > 3*usual || found[n-1].ended-f.ended > shareWindow {
				break
			}
		}
		found = append(found, f)
	}
	return found
}

// bestSlicing returns the slice of the latest failure that has most of some failures, and least else. A tie goes to the
// widest, and then to the order of slicings.
func bestSlicing(failures []*failure, best, least int) int {
	latest, bestScore := failures[0].cell, 0.0
	for i, s := range latest.slices {
		var count, work float64
		for _, f := range failures {
			if s != nil && f.cell.slices[i] == s {
				count, work = count+1, float64(s.total-f.before[i])
			}
		}
		if score := count * count / max(work, 1); 5*count >= 4*float64(len(failures)) && count >= float64(least) && score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// beginFailing makes a symptom of the failures that have just become a problem in one of some work's slices.
func (e *Engine) beginFailing(slicing int, w *model.Work, x *end, on *Socket) {
	c := on.cell
	failures := e.recentFailures(c.slices[slicing], slicing)
	if len(failures) < leastFailures { // The others have been forgotten.
		c.slices[slicing].buckets, c.slices[slicing].run = [numBuckets]bucket{}, 0
		return
	}
	// A run is a problem as it is. A share may have taken in some noise.
	least := leastFailures / 2
	if c.slices[slicing].run >= leastFailures {
		least = leastFailures
	}
	slicing = bestSlicing(failures, slicing, least)
	s := c.slices[slicing]
	failures = slices.DeleteFunc(failures, func(f *failure) bool { return f.cell.slices[slicing] != s })
	first := failures[len(failures)-1]
	// Failures that came before the rest by more than twice the usual distance are the noise that there always was.
	for len(failures) > least {
		second := failures[len(failures)-2]
		if usual := (s.total - second.before[slicing]) / uint32(len(failures)-1); second.before[slicing]-first.before[slicing] <= 2*usual+1 {
			break
		}
		failures, first = failures[:len(failures)-1], second
	}
	p := &failing{key: s.key, facets: slicings[slicing], passed: uint64(s.total-first.before[slicing]) - uint64(len(failures))}
	p.engine, p.detector, s.failing = e, p, p
	p.reading = reading{at: w.Asked, since: first.asked, shownBy: failures[0].ended, socket: on}
	p.detail = e.describeWork(w, x)
	p.detail.addReply(w)
	p.detail.Waited = time.Duration(failures[0].ended - w.Asked.Time)
	if x != nil && x.Side == model.Connector {
		if a := e.acceptorOf(x); a != nil {
			p.peer, p.facts.DaemonAt = a.socket, a.Conn.Client
		}
	} else if w.End != nil {
		p.facts.DaemonAt = w.Conn.Client
	}
	for _, f := range slices.Backward(failures) {
		p.add(f)
		e.addVictimScope(&p.symptom, f.scope)
		for _, other := range f.cell.slices {
			if other != nil {
				b := other.bucketAt(f.ended)
				b.failures, other.run = max(b.failures, 1)-1, 0
			}
		}
		f.cell = nil
	}
	e.review(&p.symptom)
	e.noteWork(&p.symptom, w, x, on)
}
