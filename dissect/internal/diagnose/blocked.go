package diagnose

import (
	"slices"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

// troubleBehind returns the symptom of a trouble that accounts for a victim, or nil. A slow reader whose window opens
// now and then becomes a problem in this way, through those that it keeps waiting.
func (e *Engine) troubleBehind(victim *symptom, t *trouble, kinds []Kind) *symptom {
	if !slices.Contains(kinds, signKinds[t.sign]) || !e.accountsFor(t, victim) || !e.Watches(t.socket) {
		return nil
	}
	s := t.latest
	if s == nil || !s.counts() || s.until != 0 && s.until <= victim.since {
		// Work that was cut need not have waited, so it makes no problem of a brief trouble.
		if t.current.since.Time > victim.shownBy+e.stall || victim.facts.Standing.Result == model.Cut && victim.shownBy-victim.since < e.stall {
			return nil
		}
		s = e.symptomOf(t)
		s.heldUp = max(s.heldUp, time.Duration(t.overlap(victim.since, victim.shownBy)))
		s.victims++ // The victim is filed only after its cause.
		e.review(&s.symptom)
		s.victims--
	}
	if !s.counts() || s.inReview {
		return nil
	}
	return &s.symptom
}

func (e *Engine) accountsFor(t *trouble, victim *symptom) bool {
	from, until, p := victim.since, victim.shownBy, &t.current
	if t.sign == silent && p.lastSign != 0 && until <= t.expected() && (p.on() || p.until >= until) {
		// Whatever it has not sent, it could not have sent. TCP shows that only once there is something to repeat.
		if p.since.Time <= until || p.lastData < until && p.since.Time <= until+e.stall && t.latest != nil && t.latest.credible {
			return true
		}
	}
	if t.sign == tooLarge && p.on() && p.since.Time <= until-(until-from)/2 {
		return true // Nothing behind a hole is read, and any later segment would show that it was filled.
	}
	return t.overlap(from, until) >= max(1, (until-from)/2)
}

// overlap returns how much of the time from one moment until another the trouble took.
func (t *trouble) overlap(from, until int64) int64 {
	var sum int64
	for _, s := range t.spans {
		sum += min(s.length, max(0, min(s.until, until)-max(s.from, from)))
	}
	if p := &t.current; p.on() {
		sum += max(0, min(until, t.expected())-max(p.since.Time, from))
	}
	return sum
}

// Full returns how long one end has had a zero window, in all.
func (s *Socket) Full(side reassembly.Side, now int64) time.Duration {
	if s.health == nil {
		return 0
	}
	t := &s.health[side][full]
	if t.current.on() {
		return time.Duration(t.total + max(0, now-t.current.since.Time))
	}
	return time.Duration(t.total)
}

// Blocked returns for how long, between two times, a full socket held up what goes from one socket to another.
// Either may be nil.
func Blocked(from, to *Socket, start, end int64) time.Duration {
	var longest int64
	if to != nil && to.health != nil {
		longest = to.health[to.client()].blocked(start, end)
	}
	if from != nil && from.health != nil {
		longest = max(longest, from.health[from.Server].blocked(start, end))
	}
	return time.Duration(longest)
}

func (h *sideHealth) blocked(from, until int64) int64 {
	return min(until-from, max(h[full].overlap(from, until), h[slow].overlap(from, until)))
}
