package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Episodes returns a row for each episode, oldest first. It has no rows unless there are several.
func Episodes(s *report.Summary) Table {
	if len(s.Episodes) < 2 {
		return Table{}
	}
	t := Table{"Episodes", titles("BEGAN (UTC)", "ENDED", "CAUSE", "TOLL")}
	if s.EpisodesOmitted > 0 {
		t.Title += " (the latest)"
	}
	for i := range s.Episodes {
		e := &s.Episodes[i]
		row := Row{Caution, []string{e.Since.UTC().Format(time.DateTime), episodeEnd(e), episodeCause(e), episodeToll(e)}}
		if e.Until == 0 || e.Violations > 0 {
			row.Tone = Bad
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func episodeEnd(e *report.Episode) string {
	end := e.Until.UTC().Format(time.DateTime)
	if words.Date(e.Since) == words.Date(e.Until) {
		end = e.Until.UTC().Format(time.TimeOnly)
	}
	switch e.State {
	case dissect.StateOngoing:
		return "ongoing"
	case dissect.StateOutOfSight:
		return "out of sight from " + end
	case dissect.StateCeased:
		return "work ceased at " + end
	}
	return end
}

func episodeCause(e *report.Episode) string {
	c := &e.Causes[0]
	text := cmp.Or(string(c.Kind), string(c.Rule))
	if c.Daemon != "" {
		text += " (" + DaemonName(c.Daemon) + ")"
	}
	if more := uint64(len(e.Causes)-1) + e.CausesOmitted; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func episodeToll(e *report.Episode) string {
	var parts []string
	add := func(n uint64, text string) {
		if n > 0 {
			parts = append(parts, text)
		}
	}
	add(e.Toll.Failed, words.Number(e.Toll.Failed)+" failed")
	add(e.Toll.Delayed, words.Number(e.Toll.Delayed)+" delayed")
	add(e.Toll.Dials, words.Count(e.Toll.Dials, "failed dial"))
	add(e.Violations, words.Count(e.Violations, "violation"))
	return cmp.Or(strings.Join(parts, ", "), "none counted")
}
