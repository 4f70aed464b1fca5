package relay

import (
	"slices"

	"dvsniff/dissect/internal/scope"
)

// maxReassigned bounds the claims that are reconsidered to make room for one connect.
const maxReassigned = 256

// resolveConnect places a connect that is over and that nothing has singled out. The ends that cannot be told apart are
// audited as a group: each connect claims an announcement that fits it, and one that can have none, however the others
// choose, shows a difference that no pairing explains. It reports whether the connect was placed.
func (a *Auditor) resolveConnect(connect *End) bool {
	if connect.side != Connector || connect.answer != Connected && connect.answer != Denied {
		return false
	}
	// Its own announcement may yet come on another clock, if it is not here or fits nothing that is.
	early := a.timeline.SeveralClocks() && connect.answer == Connected && !a.passed(reach, connect.overSince)
	if early && !connect.field.holdsOwn() && connect.field.size > 0 {
		return false
	}
	search := reassignment{auditor: a}
	switch {
	case search.claim(connect):
		connect.moveTo(guessing)
		connect.guessed = true
		a.countGuess(connect, 1)
		connect.reviewIn(2 * grace) // The rest of its burst may yet show that it is the one that fits nothing.
		return true
	case connect.answer == Denied:
		if connect.field.coverage == complete && len(search.visited) < maxReassigned {
			connect.field.coverage = noneDeclined
		}
		return false
	case connect.field.size == 0:
		a.suspectSecondClock(connect)
		return false
	case !search.exhaustive(), early:
		return false
	}
	rivals := make([]*End, len(search.visited))
	for i, e := range search.visited {
		rivals[i] = e.claim
	}
	return a.dispute(connect, rivals)
}

func (a *Auditor) countGuess(connect *End, delta int) {
	if connect.answer != Connected {
		return
	}
	a.totals.Relays += uint64(delta)
	if connect.field.holdsOwn() {
		a.totals.Audited += uint64(delta)
	}
}

// retract sends a guessing connect back to the search.
func (a *Auditor) retract(guess *End) {
	a.countGuess(guess, -1)
	guess.claim.claim, guess.claim = nil, nil
	guess.moveTo(seeking)
}

// reassignment is one search for an augmenting path among the claims.
type reassignment struct {
	auditor *Auditor
	visited []*End
	partial bool // the announcement of a connect on the way may be missing from the capture
}

// exhaustive reports whether a search that failed has tried every pairing that there could be.
func (r *reassignment) exhaustive() bool { return !r.partial && len(r.visited) < maxReassigned }

func (r *reassignment) claim(connect *End) bool {
	a := r.auditor
	candidates, field := a.candidatesOf(connect)
	r.partial = r.partial || !field.holdsOwn()
	var free *End
	var claimed []*End
	for _, e := range candidates {
		switch {
		case e.claim != nil && (free != nil || slices.Contains(r.visited, e)), !a.compatible(connect, e):
		case connect.answer == Denied && !a.endedFirst(e, connect):
		case e.claim != nil:
			claimed = append(claimed, e)
		case free == nil || imbalance(connect, e) < imbalance(connect, free):
			free = e
		}
		if free != nil && imbalance(connect, free) == 0 {
			break
		}
	}
	for _, e := range claimed {
		if free == nil && r.vacate(e) {
			free = e
		}
	}
	if free != nil {
		connect.claim, free.claim = free, connect
	}
	return free != nil
}

// vacate finds another announcement for the connect that has claimed this one.
func (r *reassignment) vacate(announcement *End) bool {
	if len(r.visited) >= maxReassigned || slices.Contains(r.visited, announcement) {
		return false
	}
	r.visited = append(r.visited, announcement)
	if !r.claim(announcement.claim) {
		return false
	}
	announcement.claim = nil
	return true
}

// imbalance counts the frames that only one of two compatible ends has.
func imbalance(connect, announcement *End) int {
	n := 0
	for sender := range connect.logs {
		difference := connect.logs[sender].count - announcement.logs[sender].count
		n += max(difference, -difference)
	}
	return n
}

// suspectSecondClock draws the conclusion from a connect that was taken, though its daemon was offered nothing then.
func (a *Auditor) suspectSecondClock(connect *End) {
	s := a.roster.at(connect.daemon, connect.answered.Time)
	if s == nil || connect.group == nil || !scope.Seen(connect.answered) || s.EndedBy(connect.asked.Time) {
		return
	}
	if !s.Socket.linkTo(connect.Socket).vouches(&a.sightings, 0) && a.accounted(connect, s) && !connect.mayBeForgotten() {
		a.markSkewed(connect.Socket, s.Socket)
	}
}
