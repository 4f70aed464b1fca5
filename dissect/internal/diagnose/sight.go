package diagnose

import (
	"cmp"
	"slices"
	"sort"
)

// maxGaps bounds the gaps in time that are remembered.
const maxGaps = 256

// State is how a symptom, or the latest of several, was left.
type State uint8

// The states.
const (
	Over       State = iota
	Ceased           // failing or slow work stopped, and was not seen to recover
	OutOfSight       // it went on for as long as the capture shows it
	PastWindow       // it went on after the window
	Ongoing
)

// gap is a long time without any packet.
type gap struct{ from, until int64 }

// noteGap looks for a jump of the clock. That of a live capture goes on in small steps while nothing is sent.
func (e *Engine) noteGap() {
	now := e.now()
	if e.advanced != 0 && now-e.advanced >= historyWindow {
		if e.gaps = append(e.gaps, gap{e.advanced, now}); len(e.gaps) > maxGaps {
			e.gaps = slices.Delete(e.gaps, 0, 1)
		}
	}
	e.advanced = now
}

// seenUntil returns when the capture lost sight of a symptom: its files ended, or a gap followed after which its socket
// did not go on.
func (e *Engine) seenUntil(s *symptom) (time int64, lost bool) {
	active := max(s.since, s.at.Time, s.latest, s.lastEvent)
	time = max(e.Horizon(s.socket), active)
	if s.latest == 0 {
		active = max(active, s.socket.heard.Time)
	}
	// The clock may lag behind the last packet before a gap.
	if i := sort.Search(len(e.gaps), func(i int) bool { return e.gaps[i].until > active+e.stall }); i < len(e.gaps) {
		time = min(time, max(e.gaps[i].from, active))
	}
	return time, time < e.now()-e.stall
}

// ending returns how a symptom was left, and when. The time is the present for one that goes on.
func (e *Engine) ending(s *symptom) (State, int64) {
	seen, lost := e.seenUntil(s)
	switch {
	case s.lapsed != 0 && lost && seen < s.lapsed:
		return OutOfSight, s.until
	case s.lapsed != 0 && s.facts.Total > 0:
		return Ceased, s.until
	case lost && (s.until == 0 || s.until >= seen && s.until > s.latest):
		return OutOfSight, cmp.Or(s.latest, seen)
	case s.until == 0:
		return Ongoing, e.now()
	}
	return Over, max(s.until, s.at.Time)
}

// patience returns how long after its latest event a series ends by itself. Work that was frequent is missed sooner.
func (s *symptom) patience() int64 {
	if s.facts.Total == 0 {
		return historyWindow
	}
	usualPause := (s.latest - s.since) / int64(max(s.events, 1))
	return min(max(historyWindow/5, 10*usualPause), historyWindow)
}
