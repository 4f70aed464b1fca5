package dissect

import (
	"slices"

	"dvsniff/codec"
)

const (
	// corroboration is how many frames must agree before content confirms a pairing.
	corroboration = 2
	// maxCompared bounds the candidates, and the frames of each, whose content is compared.
	maxCompared = 64
)

// fits reports whether an announcement could be for a connect, leaving time and addresses aside.
func fits(connect, announcement *tunnelEnd) bool {
	identity := announcement.accepted.identity
	return identity == "" || identity == connect.daemon
}

// within reports whether an announcement came between a connect's request and its answer, on the same clock.
func within(connect, announcement *tunnelEnd) bool {
	at := announcement.asked
	return fits(connect, announcement) && at.Input == connect.asked.Input && connect.asked.Time <= at.Time &&
		(!seen(connect.answer) || at.Time <= connect.answer.Time)
}

// prefer narrows the candidates to those that pass the test, if any do.
func prefer(candidates []*tunnelEnd, test func(*tunnelEnd) bool) []*tunnelEnd {
	if !slices.ContainsFunc(candidates, test) {
		return candidates
	}
	return slices.DeleteFunc(candidates, func(e *tunnelEnd) bool { return !test(e) })
}

func filter(ends []*tunnelEnd, test func(*tunnelEnd) bool) []*tunnelEnd {
	var kept []*tunnelEnd
	for _, e := range ends {
		if test(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// pairByTime pairs a connect with the announcement that came between its request and its answer.
func (m *matcher) pairByTime(e *tunnelEnd) bool {
	g := m.groups[e.mode]
	candidates := filter(g.announcements, func(a *tunnelEnd) bool { return within(e, a) })
	candidates = prefer(candidates, func(a *tunnelEnd) bool { return a.connector == e.connector })
	candidates = prefer(candidates, func(a *tunnelEnd) bool { return a.server == e.server })
	candidates = prefer(candidates, func(a *tunnelEnd) bool { return seen(a.accepted.takenAt) == e.connect.opened() })
	if len(candidates) == 0 {
		if len(g.announcements) > 0 {
			g.contest(e)
		}
		return false
	}
	chosen := closest(e, candidates)
	rivals := filter(g.connects, func(rival *tunnelEnd) bool {
		return rival != e && rival.connector == e.connector && within(rival, chosen)
	})
	crowded := len(candidates)+len(rivals) > 1 || g.hasOrphanNear(e)
	pairing := Certain
	if e.contested || chosen.contested || mayBeAnothers(e, chosen, len(rivals) > 0) || crowded && !g.singledOut(e, chosen) {
		pairing = Ambiguous
		g.contest(e)
	}
	m.pair(e, chosen, pairing)
	return true
}

// hasOrphanNear reports whether an announcement close to the connect lies within no connect at all. Packets of two
// sockets can be captured out of order, so it may be this one's.
func (g *group) hasOrphanNear(e *tunnelEnd) bool {
	return slices.ContainsFunc(g.announcements, func(a *tunnelEnd) bool {
		near := a.asked.Time > e.asked.Time-int64(settleTime) && a.asked.Time < e.answer.Time+int64(settleTime/2)
		return near && a.connector == e.connector && fits(e, a) &&
			!slices.ContainsFunc(g.connects, func(owner *tunnelEnd) bool { return within(owner, a) })
	})
}

// contest marks the ends that overlap a connect whose own announcement is not known for certain.
func (g *group) contest(e *tunnelEnd) {
	for _, a := range g.announcements {
		a.contested = a.contested || a.connector == e.connector && within(e, a)
	}
	for _, rival := range g.connects {
		overlaps := rival.asked.Time <= e.answer.Time && (!seen(rival.answer) || rival.answer.Time >= e.asked.Time)
		rival.contested = rival.contested || overlaps && rival.connector == e.connector && rival.daemon == e.daemon
	}
}

// mayBeAnothers reports whether the connect's own announcement may be missing from the capture, so that the one in
// sight belongs to another connect.
func mayBeAnothers(e, announcement *tunnelEnd, rivalled bool) bool {
	x := announcement.accepted
	return announcement.connector != e.connector || !seen(e.connect.connectedAt) ||
		x.watchedFrom > e.asked.Time || x.conn.lostBetween(codec.Server, e.asked.Time, e.answer.Time) ||
		rivalled && (x.identity == "" || announcement.server != e.server)
}

// singledOut reports whether content settles what time cannot: one announcement's frames agree with the connect's, and
// those of every other differ.
func (g *group) singledOut(e, chosen *tunnelEnd) bool {
	best, _ := agreement(e, chosen)
	return best >= corroboration && len(g.announcements) <= maxCompared && !slices.ContainsFunc(g.announcements, func(other *tunnelEnd) bool {
		frames, differs := agreement(e, other)
		return other != chosen && other.connector == e.connector && fits(e, other) && (!differs || frames >= best)
	})
}

// closest returns the candidate whose frames agree longest with the connect's, and the oldest among equals.
func closest(e *tunnelEnd, candidates []*tunnelEnd) *tunnelEnd {
	best, most := candidates[0], 0
	for _, a := range candidates[:min(len(candidates), maxCompared)] {
		if frames, _ := agreement(e, a); frames > most {
			best, most = a, frames
		}
	}
	return best
}

// agreement counts the first frames that two ends share, and reports whether a real difference follows them.
func agreement(a, b *tunnelEnd) (frames int, differs bool) {
	for sender := range a.logs {
		ours, theirs := a.logs[sender].all(), b.logs[sender].all()
		for i := range min(len(ours), len(theirs), maxCompared) {
			if x, y := &ours[i], &theirs[i]; !x.same(y) {
				differs = differs || !x.loss && !y.loss && !x.optional && !y.optional
				break
			}
			frames++
		}
	}
	return frames, differs
}
