package view

import (
	"cmp"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// OutcomeCounts says how some connects ended.
func OutcomeCounts(outcomes report.Outcomes, unanswered uint64) string {
	var counts []string
	for _, outcome := range report.ScopeOutcomes {
		if n := outcomes[outcome]; n > 0 {
			counts = append(counts, words.Number(n)+" "+string(outcome))
		}
	}
	text := cmp.Or(strings.Join(counts, ", "), "-")
	if unanswered > 0 {
		text += " (" + words.Number(unanswered) + " with no answer)"
	}
	return text
}

func busiest(daemons []report.Daemon) []report.Daemon {
	return slices.SortedStableFunc(slices.Values(daemons), func(a, b report.Daemon) int { return cmp.Compare(b.Attempts, a.Attempts) })
}

// daemonRows returns the titles, and the daemons in order of how often they were asked for.
func daemonRows(daemons []report.Daemon) []Row {
	rows := titles("DAEMON", "ATTEMPTS", "OUTCOMES", "TIME TO CONNECT")
	for _, d := range busiest(daemons) {
		times := "-"
		if d.TimeToConnect != nil {
			times = words.Spread(d.TimeToConnect)
		}
		rows = append(rows, Row{Cells: []string{DaemonName(d.Name), words.Number(d.Attempts), OutcomeCounts(d.Outcomes, d.Unanswered), times}})
	}
	return rows
}

// ByDowntime returns the daemons whose accept scopes were seen, the longest down first.
func ByDowntime(all []dissect.Availability) []dissect.Availability {
	all = slices.DeleteFunc(slices.Clone(all), func(a dissect.Availability) bool { return a.State == dissect.AcceptorUnseen })
	slices.SortStableFunc(all, func(a, b dissect.Availability) int { return cmp.Compare(b.Down, a.Down) })
	return all
}

func availabilityRows(all []dissect.Availability) []Row {
	rows := titles("DAEMON", "AT THE END", "RECORD")
	for _, a := range ByDowntime(all) {
		r := Row{Cells: []string{DaemonName(a.Daemon), string(a.State), AvailabilityRecord(&a)}}
		if a.Reconnects > 0 {
			r.Tone = Caution
		}
		rows = append(rows, r)
	}
	return rows
}

// AvailabilityRecord sums up a daemon's time as an acceptor.
func AvailabilityRecord(a *dissect.Availability) string {
	var parts []string
	if a.Reconnects > 0 {
		parts = append(parts, "reconnected "+words.Count(a.Reconnects, "time"))
	}
	if a.Down > 0 {
		parts = append(parts, "down "+words.Duration(a.Down))
	}
	if a.Refused > 0 {
		parts = append(parts, words.Number(a.Refused)+" of "+words.Count(max(a.Connects, a.Refused), "connect")+" refused")
	}
	if n := len(a.Outages); n > 0 {
		parts = append(parts, "last left at "+words.ShortTime(a.Outages[n-1].Start))
	}
	return cmp.Or(strings.Join(parts, ", "), "no outage")
}

func timingCells(t *report.Timing) []string {
	return []string{words.Number(t.Count), words.Duration(t.Median), words.Duration(t.P99), words.Duration(t.Worst)}
}

// latencyRows returns the titles, and the latency by daemon and endpoint, the slowest first.
func latencyRows(latencies []report.Latency) []Row {
	rows := titles("DAEMON", "ENDPOINT", "CALLS", "MEDIAN", "P99", "WORST")
	for _, l := range slices.SortedStableFunc(slices.Values(latencies), func(a, b report.Latency) int { return cmp.Compare(b.P99, a.P99) }) {
		rows = append(rows, Row{Cells: append([]string{DaemonName(l.Daemon), cmp.Or(l.Endpoint, "(not known)")}, timingCells(&l.Timing)...)})
	}
	return rows
}

// delayRows returns the titles, and the relay's delay by daemon and direction, the slowest first.
func delayRows(delays []report.Delay) []Row {
	rows := titles("DAEMON", "TO THE", "FRAMES", "MEDIAN", "P99", "WORST")
	for _, d := range slices.SortedStableFunc(slices.Values(delays), func(a, b report.Delay) int { return cmp.Compare(b.P99, a.P99) }) {
		rows = append(rows, Row{Cells: append([]string{DaemonName(d.Daemon), string(d.To)}, timingCells(&d.Timing)...)})
	}
	return rows
}

// windowTitle names the time that --since and --until select.
func windowTitle(w *report.Window) string {
	switch {
	case w.Before == nil:
		return "The window up to " + words.ShortTime(w.Until) + " UTC"
	case w.After == nil:
		return "The window from " + words.ShortTime(w.Since) + " UTC"
	}
	return "The window " + Period(w.Since, w.Until)
}

// windowRows returns the titles, and the figures with a column for the window and one for each side of it.
func windowRows(w *report.Window) []Row {
	rows := titles("")
	for _, label := range []string{"connects", "refused or unserved", "with no answer", "time to connect (median, p99)", "calls answered", "call latency (median, p99)", "relay delay (median, p99)"} {
		rows = append(rows, Row{Cells: []string{label}})
	}
	usual := func(t *report.Timing) string {
		if t == nil {
			return "-"
		}
		return words.Duration(t.Median) + ", " + words.Duration(t.P99)
	}
	for i, f := range []*report.Figures{w.Before, &w.Figures, w.After} {
		if f == nil {
			continue
		}
		for row, cell := range []string{
			[]string{"BEFORE", "WITHIN", "AFTER"}[i],
			words.Number(f.Outcomes.Total()), words.Number(Failures(f.Outcomes)), words.Number(f.Unanswered), usual(f.TimeToConnect),
			words.Number(cmp.Or(f.CallLatency, &report.Timing{}).Count), usual(f.CallLatency), usual(f.RelayDelay),
		} {
			rows[row].Cells = append(rows[row].Cells, cell)
		}
	}
	return rows
}

// Failures counts the connects that were turned down.
func Failures(o report.Outcomes) uint64 { return o[dissect.Refused] + o[dissect.Unserved] }

// FigureTables returns those of the summary's tables that have something to say: the results, the window's, and the rest.
func FigureTables(s *report.Summary) []Table {
	return slices.Concat(ResultTables(s), WindowTables(s.Window), WholeTables(s))
}

// WindowTables returns nothing for nil.
func WindowTables(w *report.Window) []Table {
	if w == nil {
		return nil
	}
	return append([]Table{{windowTitle(w), windowRows(w)}}, breakdown(&w.Figures, windowExtent)...)
}

const windowExtent = ", within the window"

// wholeExtent ends the title of a table that narrowing does not touch.
func wholeExtent(s *report.Summary) string {
	if s.Selection != nil {
		return ", in the whole capture"
	}
	return ""
}

// WholeTables returns the tables for the whole capture.
func WholeTables(s *report.Summary) []Table {
	extent := wholeExtent(s)
	return append(filled(Table{"Acceptors", availabilityRows(s.Availability)}, Table{"Errors" + extent, errorRows(s)}), breakdown(&s.Figures, extent)...)
}

func breakdown(f *report.Figures, extent string) []Table {
	daemons := f.Daemons
	if f.Outcomes.Total() < 2 {
		daemons = nil
	}
	return filled(
		Table{askedForTitle + extent, daemonRows(daemons)},
		Table{"Time from a call to its first reply" + extent, latencyRows(f.Latencies)},
		Table{"Time that frames spent in the provider" + extent, delayRows(f.RelayDelays)})
}

const askedForTitle = "Daemons asked for"

// WithoutRepeats leaves out the table of connects by daemon, for a report that has ResultTables.
func WithoutRepeats(tables []Table) []Table {
	return slices.DeleteFunc(tables, func(t Table) bool { return strings.HasPrefix(t.Title, askedForTitle) })
}

func filled(tables ...Table) []Table {
	return slices.DeleteFunc(tables, func(t Table) bool { return len(t.Rows) < 2 })
}
