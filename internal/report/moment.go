package report

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"dvsniff/dissect"
)

// Moment is a point in a capture. It may depend on when the capture starts, or ends.
type Moment struct {
	resolve func(start time.Time) time.Time
	back    time.Duration // from the last packet, if resolve is nil
	at      dissect.Time
}

// FromEnd reports whether a Moment, which may be nil, has to be given the capture's end.
func (m *Moment) FromEnd() bool { return m != nil && m.resolve == nil }

// SetEnd gives the time of the last packet.
func (m *Moment) SetEnd(end dissect.Time) {
	if m.FromEnd() {
		m.at = max(1, end-dissect.Time(m.back))
	}
}

func (m *Moment) time() dissect.Time {
	if m == nil {
		return 0
	}
	return m.at
}

var errMoment = errors.New("want a time such as 2026-09-21T14:13:20Z, 14:13:20 (UTC), +1.5s (after the first packet) or 1h (before the last)")

// ParseMoment reads a date and time, a time of day, an offset from the first packet or back from the last, or seconds since the Unix epoch.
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
		if !strings.HasPrefix(text, "+") {
			return &Moment{back: offset}, nil
		}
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
