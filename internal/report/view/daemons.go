package view

import (
	"cmp"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// briefDaemon bounds the characters of a name in a row that has to fit a terminal.
const briefDaemon = 24

// Standing is how one daemon fared.
type Standing struct {
	report.Slice
	Availability *dissect.Availability // nil unless its accept scope was seen
	named        bool                  // by a listed violation or problem
}

// Standings returns every daemon that had work or was accepting, the worst first. Work is that of the window, if there is one.
func Standings(doc *report.Document) []*Standing {
	var all []*Standing
	byName := map[string]*Standing{}
	of := func(name string) *Standing {
		if byName[name] == nil {
			byName[name] = &Standing{Slice: report.Slice{Name: name}}
			all = append(all, byName[name])
		}
		return byName[name]
	}
	work, _ := ShownWork(&doc.Summary)
	for _, slice := range work.ByDaemon.Named {
		of(slice.Name).Slice = slice
	}
	for i, a := range doc.Summary.Availability {
		// Past the cap on names, a daemon's work is not known by its name.
		if a.State != dissect.AcceptorUnseen && (byName[a.Daemon] != nil || work.ByDaemon.Others == nil) {
			of(a.Daemon).Availability = &doc.Summary.Availability[i]
		}
	}
	name := func(daemon string) {
		if s := byName[daemon]; s != nil && daemon != "" {
			s.named = true
		}
	}
	for _, p := range doc.Problems {
		name(p.Daemon)
	}
	for _, f := range doc.Findings {
		if f.Severity == dissect.Violation {
			name(f.Daemon)
		}
	}
	slices.SortStableFunc(all, func(a, b *Standing) int { return slices.Compare(b.rank(), a.rank()) })
	return all
}

func (s *Standing) rank() []uint64 {
	var named, troubled, outages, count uint64
	if s.named {
		named = 1
	}
	for _, f := range s.Each {
		troubled, count = troubled+f.Failures+f.Results.Pending, count+f.Count
	}
	if s.Availability != nil {
		outages = s.Availability.Reconnects
	}
	return []uint64{named, troubled, outages, count}
}

// ShownWork returns the work of the window if there is one, and otherwise of the whole capture, with words to end a title.
func ShownWork(s *report.Summary) (work *report.Work, extent string) {
	if s.Window != nil {
		return &s.Window.Work, windowExtent
	}
	return &s.Work, wholeExtent(s)
}

// StandingTitles heads the result of Rows.
func StandingTitles() []Row {
	return titles("DAEMON", "CONNECTS OK", "P99", "CALLS OK", "MEDIAN", "P99", "ACCEPTOR")
}

// Rows returns the daemon's row, and one under it if some of its work failed or still waits.
func (s *Standing) Rows() []Row {
	connects, _, connectP99 := fareCells(s.Connects)
	calls, median, p99 := fareCells(s.Calls)
	rows := []Row{{Cells: []string{shortened(cmp.Or(s.Name, "(not known)"), briefDaemon), connects, connectP99, calls, median, p99, s.accepting()}}}
	if s.named {
		rows[0].Tone = Caution
	}
	var troubles []string
	for kind, f := range s.Each {
		if f.Failures+f.Results.Pending > 0 {
			troubles = append(troubles, string(kind)+"s: "+OtherResults(f))
		}
	}
	if len(troubles) > 0 {
		rows = append(rows, Row{Quiet, []string{"  " + strings.Join(troubles, "; ")}})
	}
	return rows
}

func fareCells(f *report.Fare) (succeeded, median, p99 string) {
	if f == nil {
		return "-", "-", "-"
	}
	succeeded = words.Number(f.Results.OK) + " of " + words.Number(f.Count)
	if f.Wait == nil {
		return succeeded, "-", "-"
	}
	return succeeded, words.Duration(f.Wait.Median), words.Duration(f.Wait.P99)
}

func (s *Standing) accepting() string {
	switch a := s.Availability; {
	case s.Name == "":
		return "-"
	case a == nil:
		return "not seen"
	case a.State == dissect.AcceptorDown && len(a.Outages) > 0:
		return "left " + a.Outages[len(a.Outages)-1].Start.UTC().Format("01-02 15:04:05")
	case a.Reconnects > 0:
		return string(a.State) + ", " + words.Count(a.Reconnects, "outage")
	default:
		return string(a.State)
	}
}

// OtherRequests sums up the requests to the provider's other endpoints, or is empty if they add nothing to the daemons' rows.
func OtherRequests(work *report.Work) string {
	f := work.Requests
	if f == nil || f.Failures+f.Results.Pending == 0 && len(work.ByDaemon.Named) > 0 {
		return ""
	}
	succeeded, median, p99 := fareCells(f)
	text := "Requests to the provider: " + succeeded + " ok"
	if f.Wait != nil {
		text += ", median " + median + ", p99 " + p99
	}
	if f.Results.OK < f.Count {
		text += "; " + OtherResults(f)
	}
	return text + "."
}
