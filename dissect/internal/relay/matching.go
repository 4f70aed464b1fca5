package relay

import (
	"slices"

	"dvsniff/codec"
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
	search := reassignment{auditor: a}
	switch {
	case search.claim(connect):
		connect.moveTo(guessing)
		a.countGuess(connect)
		connect.settle()
		return true
	case connect.answer == Denied:
		if connect.field.coverage == complete && len(search.visited) < maxReassigned {
			connect.field.coverage = noneDeclined
		}
		return false
	case connect.field.size == 0:
		a.suspectSecondClock(connect)
		return false
	}
	return connect.field.holdsOwn() && len(search.visited) < maxReassigned && a.joinClosest(connect)
}

func (a *Auditor) countGuess(connect *End) {
	if connect.answer != Connected {
		return
	}
	a.totals.Relays++
	if connect.field.holdsOwn() {
		a.totals.Audited++
	}
}

// reassignment is one search for an augmenting path among the claims.
type reassignment struct {
	auditor *Auditor
	visited []*End
}

func (r *reassignment) claim(connect *End) bool {
	a := r.auditor
	candidates, _ := a.candidatesOf(connect)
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
		if free == nil && len(r.visited) < maxReassigned && !slices.Contains(r.visited, e) {
			r.visited = append(r.visited, e)
			if r.claim(e.claim) {
				free = e
			}
		}
	}
	if free != nil {
		connect.claim, free.claim = free, connect
	}
	return free != nil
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

// joinClosest pairs a connect that fits no announcement with the one that agrees longest, so as to locate the difference.
func (a *Auditor) joinClosest(connect *End) bool {
	candidates, best := a.candidatesOf(connect)
	var closest *End
	most := -1
	for _, e := range candidates[:best] {
		agreed := connect.logs[codec.Client].agreement(&e.logs[codec.Client]) + connect.logs[codec.Server].agreement(&e.logs[codec.Server])
		if e.claim == nil && agreed > most {
			closest, most = e, agreed
		}
	}
	if closest != nil {
		a.join(connect, closest, byDefault)
	}
	return closest != nil
}

// suspectSecondClock draws the conclusion from a connect that was taken, though its daemon was offered nothing then.
func (a *Auditor) suspectSecondClock(connect *End) {
	s := a.roster.at(connect.daemon, connect.answered.Time)
	if s == nil || connect.group == nil || !scope.Seen(connect.answered) || s.endedBy(connect.asked.Time) {
		return
	}
	if !s.Socket.linkTo(connect.Socket).vouches(&a.sightings, 0) && a.accounted(connect, s) && connect.group.forgotten < connect.asked.Time {
		a.markSkewed(connect.Socket, s.Socket)
	}
}
