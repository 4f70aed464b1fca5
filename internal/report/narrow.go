package report

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"dvsniff/dissect"
)

// Narrowing selects what is listed. An empty list or a nil Moment selects everything.
type Narrowing struct {
	Connections  []uint64
	Scopes       []uint32
	Daemons      []string
	Since, Until *Moment
}

// Moment is a point in a capture. It may depend on when the capture starts.
type Moment struct {
	resolve func(start time.Time) time.Time
	at      dissect.Time
}

var errMoment = errors.New("want a time such as 2026-09-21T14:13:20Z, 14:13:20 (UTC) or +1.5s (after the first packet)")

// ParseMoment reads a date and time, a time of day, an offset from the first packet, or seconds since the Unix epoch.
// Times without a zone are UTC, as the reports print them.
func ParseMoment(text string) (*Moment, error) {
	fixed := func(t time.Time) (*Moment, error) {
		return &Moment{resolve: func(time.Time) time.Time { return t }}, nil
	}
	text = strings.TrimSuffix(strings.TrimSpace(text), " UTC")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && t.Year() > 1700 && t.Year() < 2262 {
			return fixed(t)
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return &Moment{resolve: func(start time.Time) time.Time { return nearestDay(t, start) }}, nil
		}
	}
	// A small bare number could be an offset, a packet number or 1970.
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		if sinceEpoch, err := time.ParseDuration(text + "s"); err == nil && seconds >= 1e8 {
			return fixed(time.Unix(0, int64(sinceEpoch)))
		}
		return nil, errMoment
	}
	if offset, err := time.ParseDuration(text); err == nil && offset >= 0 {
		return &Moment{resolve: func(start time.Time) time.Time { return start.Add(offset) }}, nil
	}
	return nil, errMoment
}

// nearestDay puts a time of day on the capture's first day, or on the next if it lies hours before the start.
func nearestDay(clock, start time.Time) time.Time {
	t := time.Date(start.Year(), start.Month(), start.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), time.UTC)
	if start.Sub(t) > 12*time.Hour {
		t = t.AddDate(0, 0, 1)
	}
	return t
}

func (n *Narrowing) begin(start dissect.Time) {
	for _, m := range []*Moment{n.Since, n.Until} {
		if m != nil {
			m.at = dissect.Time(m.resolve(start.UTC()).UnixNano())
		}
	}
}

func (n *Narrowing) byScope() bool { return len(n.Scopes) > 0 || len(n.Daemons) > 0 }

func (n *Narrowing) active() bool {
	return n.byScope() || len(n.Connections) > 0 || n.Since != nil || n.Until != nil
}

func selects[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func (n *Narrowing) during(first dissect.Time, length dissect.Millis) bool {
	return (n.Since == nil || first+dissect.Time(length.Duration()) >= n.Since.at) && (n.Until == nil || first <= n.Until.at)
}

func (n *Narrowing) onScope(number *uint32, daemon string) bool {
	return (len(n.Scopes) == 0 || number != nil && slices.Contains(n.Scopes, *number)) && selects(n.Daemons, daemon)
}

// finding keeps the notes about the capture and about the selected connections, since they qualify what is listed.
func (n *Narrowing) finding(f *dissect.Finding) bool {
	onConnection := selects(n.Connections, f.Connection)
	if f.Severity == dissect.Note {
		return onConnection || f.Connection == 0
	}
	return onConnection && n.onScope(f.Scope, f.Daemon) && n.during(f.Time, 0)
}

// scope takes one that was never finished to last until the end of the capture.
func (n *Narrowing) scope(s *dissect.Scope) bool {
	inTime := n.during(s.Start, s.Duration) || s.Outcome == dissect.Open && (n.Until == nil || s.Start <= n.Until.at)
	return selects(n.Connections, s.Connection) && n.onScope(&s.Scope, s.Daemon) && inTime
}

func (n *Narrowing) connection(c *dissect.Connection) bool {
	return selects(n.Connections, c.ID) && !n.byScope() && n.during(c.Start, c.Duration)
}

func (n *Narrowing) frame(f *dissect.Frame) bool {
	return selects(n.Connections, f.Connection) && n.onScope(f.Scope, f.Daemon) && n.during(f.Time, 0)
}

func (n *Narrowing) overflow(o *dissect.Overflow) bool {
	return selects(n.Connections, o.Connection) && n.onScope(&o.Scope, o.Daemon)
}
