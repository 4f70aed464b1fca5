package report

import (
	"fmt"
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	start := time.Date(2026, 3, 14, 23, 59, 0, 0, time.UTC)
	for text, after := range map[string]time.Duration{
		"2026-03-14T23:59:01.5Z": 1500 * time.Millisecond, "2026-03-15 01:00+01:00": time.Minute, "2026-03-14 23:59:02 UTC": 2 * time.Second,
		"23:58": -time.Minute, "00:01:00": 2 * time.Minute, "+1.5s": 1500 * time.Millisecond, fmt.Sprint(start.Unix()+3, ".25"): 3250 * time.Millisecond,
	} {
		if m, err := ParseMoment(text); err != nil || m.resolve(start).Sub(start) != after {
			t.Errorf("%q is not %v after the start: %v", text, after, err)
		}
	}
	for _, ambiguous := range []string{"42", "01/02/2026", "-5s", ""} {
		if _, err := ParseMoment(ambiguous); err == nil {
			t.Errorf("%q is taken", ambiguous)
		}
	}
}
