package view

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Facts lists what qualifies the verdict.
func Facts(s *report.Summary) []string {
	var facts []string
	for _, fact := range []struct {
		n               uint64
		noun, qualifier string
	}{
		{s.FramesChecked, "frame", " checked"}, {s.Relays, "tunnel", " seen on both sockets"}, {s.Relays - s.RelaysCertain, "pairing", " not certain"},
		{s.Warnings, "warning", ""}, {s.Notes, "note", ""},
		{s.Capture.Gaps, "gap", ""}, {s.Capture.KernelDrops, "kernel drop", ""},
		{s.Capture.TLSUndecrypted, "TLS connection", " not decrypted"},
		{s.Ignored - s.IgnoredProblems, "finding", " ignored"}, {s.IgnoredProblems, "problem", " ignored"},
		{s.NarrowedOut, "finding", " outside the selection"},
	} {
		if fact.n > 0 {
			facts = append(facts, words.Count(fact.n, fact.noun)+fact.qualifier)
		}
	}
	if s.Selection != nil && s.Problems > s.Selection.Problems {
		facts = append(facts, words.Count(s.Problems-s.Selection.Problems, "problem")+" outside the selection")
	}
	if s.Capture.Unrecognised > 0 && s.Verdict != dissect.Unchecked {
		facts = append(facts, words.Count(s.Capture.Unrecognised, "other connection")+" joined midstream with no sign of Diverge")
	}
	return facts
}

// Lead is one of the lines that open a report.
type Lead struct {
	Tone Tone
	Word string // in capitals, or empty
	Text string
}

var verdictTones = map[dissect.Verdict]Tone{dissect.Clean: Good, dissect.Partial: Caution, dissect.Violations: Bad, dissect.Unchecked: Caution}

// Leads says what is wrong and what to do next. Violations come first and then problems, and the word CLEAN is kept
// for a capture that has neither, and in which some of the work, if there was any, succeeded. A command's failure comes before all.
func Leads(doc *report.Document) []Lead {
	leads := trafficLeads(doc)
	if c := doc.Command; c != nil && c.Status != 0 {
		return append([]Lead{{Bad, "FAILED", CommandEnd(c) + "."}}, leads...)
	}
	return leads
}

// CommandEnd says how a command ended.
func CommandEnd(c *report.Command) string {
	if c.Signal != "" {
		return fmt.Sprintf("the command %s was ended by a signal (%s)", c.Name, c.Signal)
	}
	return fmt.Sprintf("the command %s exited with status %d", c.Name, c.Status)
}

func trafficLeads(doc *report.Document) []Lead {
	s := &doc.Summary
	verdict := Lead{verdictTones[s.Verdict], strings.ToUpper(string(s.Verdict)), cmp.Or(s.VerdictReason, s.Headline)}
	if s.Health == dissect.HealthUnknown && (s.Verdict == dissect.Clean || s.Verdict == dissect.Partial) {
		verdict.Tone, verdict.Word = Caution, "UNKNOWN"
	}
	violations, problems := s.Violations, s.Problems
	if w := s.Window; w != nil {
		violations, problems = w.Violations, w.Problems
		if all := w.Results().All(); violations+problems == 0 && all.Total() > 0 && all.OK == 0 {
			verdict.Tone, verdict.Word = Caution, "UNKNOWN"
		}
		if violations == 0 && (s.Violations > 0 || problems == 0 && s.Problems > 0) {
			verdict.Tone, verdict.Word = Caution, "ELSEWHERE" // Neither the capture's verdict nor CLEAN would be true of both.
		}
	}
	d := s.Diagnosis
	if d == nil {
		if len(doc.Findings) == 0 || doc.Findings[0].Severity != dissect.Violation {
			return []Lead{verdict}
		}
		f := doc.Findings[0]
		rule, _ := f.Rule.Rule()
		first := fmt.Sprintf("%s, at %s UTC: %s.", f.Rule, words.ShortTime(f.Time), f.Message)
		if violations > 1 {
			first = "The first listed is " + first
		}
		return []Lead{verdict, {Text: first}, {Text: "Next: " + rule.Next}}
	}
	when := string(d.Kind) + OwedBy(d.OwedBy) + ", " + Lasting(d.Since, d.Until, d.State) + "."
	if d.Victims > 0 {
		when += " It caused " + words.Count(d.Victims, "other problem") + "."
	}
	if apart := problems - 1 - d.Victims; apart > 0 {
		when += " See also " + words.Count(apart, "separate problem") + "."
	}
	problem := []Lead{{Bad, "DEGRADED", words.ProblemSentence(d.Message, d.Daemon)}, {Text: "Next: " + d.Next}, {Text: "This is " + when}}
	if s.Verdict == dissect.Violations && (s.Window == nil || violations > 0) {
		return append([]Lead{verdict}, problem...)
	}
	if s.Window != nil {
		problem[0].Text = s.Headline // It names the window.
	}
	if s.Verdict == dissect.Clean || s.Verdict == dissect.Violations {
		verdict = Lead{Text: "No violation. " + verdict.Text}
	}
	return append(problem, verdict)
}

// Overall sums up the whole capture in a sentence, for a report on a part of it.
func Overall(s *report.Summary) string {
	return fmt.Sprintf("The whole capture has %s and %s.", words.Count(s.Violations, "violation"), words.Count(s.Problems, "problem"))
}

// InputLine describes one input.
func InputLine(input *dissect.Input) string {
	text := input.Name + ": " + words.Count(input.Packets, "packet")
	if input.Packets > 0 {
		text += fmt.Sprintf(" over %s from %s", words.Duration(dissect.Millis(input.Last-input.First)/1e6), input.First.UTC().Format("2006-01-02 15:04:05 UTC"))
	}
	if clock := words.Clock(input); clock != "" {
		text += ", " + clock
	}
	if input.SHA256 != "" {
		text += ", SHA-256 " + input.SHA256
	}
	return text
}

// InputsLine describes all the inputs at once.
func InputsLine(doc *report.Document) string {
	first, last := Extent(doc)
	name := doc.Inputs[0].Name + " and " + words.Count(len(doc.Inputs)-1, "other input")
	return InputLine(&dissect.Input{Name: name, Packets: doc.Summary.Packets, First: first, Last: last})
}

// shownHints bounds the names that NothingSelected offers.
const shownHints = 8

// NothingSelected says so if narrowing has left nothing to list, and what there is instead. Otherwise it is empty.
func NothingSelected(s *report.Summary) string {
	if s.Selection == nil || *s.Selection != (report.Selection{}) {
		return ""
	}
	text := "Nothing matches the narrowing flags."
	if len(s.Daemons) == 0 {
		return text
	}
	var names []string
	for _, d := range busiest(s.Daemons)[:min(len(s.Daemons), shownHints)] {
		names = append(names, DaemonName(d.Name))
	}
	if more := len(s.Daemons) - len(names); more > 0 {
		names = append(names, words.Count(more, "more daemon"))
	}
	text += fmt.Sprintf(" The capture has connects to %s: %s.", words.List(names), OutcomeCounts(s.Outcomes, s.Unanswered))
	if s.TimeToConnect != nil {
		text += " The slowest to connect took " + words.Duration(s.TimeToConnect.Worst) + "."
	}
	return text
}

// QualityRows lists everything that was not read or is not shown, so that a report hides none of it.
func QualityRows(doc *report.Document) []Row {
	s := &doc.Summary
	var undecoded, cut, omitted uint64
	for n := range maps.Values(s.Capture.PacketsUndecoded) {
		undecoded += n
	}
	for n := range maps.Values(doc.FindingsOmitted) {
		omitted += n
	}
	for _, input := range doc.Inputs {
		if input.Truncated {
			cut++
		}
	}
	rows := []Row{counted(Plain, s.Packets, "packet{s}")}
	// Where something was not read, a row of zeros would read as a sound capture.
	checked := s.FramesChecked > 0
	if !checked {
		rows = append(rows, Row{Caution, []string{"0", "frames checked"}})
	}
	for _, measure := range []struct {
		n      uint64
		what   string
		always bool
	}{
		{s.Capture.Gaps, "gap{s}", true}, {s.Capture.MissingBytes, "byte{s} missing", false}, {s.Capture.KernelDrops, "kernel drop{s}", true},
		{s.Capture.Midstream, "joined midstream", true}, {s.Frames - s.FramesChecked, "frame{s} not checked", true},
		{s.Capture.Unrecognised, "unrecognised midstream connection{s}", false}, {s.Notes, "note{s} on what was not read", false},
		{undecoded, "packet{s} undecoded", true}, {cut, "input{s} cut", false}, {s.Capture.TLSUndecrypted, "TLS undecrypted", false},
		{s.Rules[dissect.LimitReached], "limit{s} reached", false}, {omitted, "finding{s} not listed", false},
		{doc.ConnectionsOmitted, "connection{s} not listed", false}, {doc.ScopesOmitted, "scope{s} not listed", false}, {doc.FramesOmitted, "frame{s} not listed", false},
	} {
		if measure.n > 0 {
			rows = append(rows, counted(Caution, measure.n, measure.what))
		} else if measure.always && checked && s.Notes == 0 && s.Verdict != dissect.Partial {
			rows = append(rows, counted(Plain, 0, measure.what))
		}
	}
	return rows
}

// counted gives a number and what it counts, in which {s} stands for the ending of a plural.
func counted(tone Tone, n uint64, what string) Row {
	ending := "s"
	if n == 1 {
		ending = ""
	}
	return Row{tone, []string{words.Number(n), strings.Replace(what, "{s}", ending, 1)}}
}

// Title names a report by its inputs.
func Title(doc *report.Document) string {
	title := "dvsniff report"
	if len(doc.Inputs) > 0 {
		title += " on " + doc.Inputs[0].Name
	}
	if len(doc.Inputs) > 1 {
		title += " and " + words.Count(len(doc.Inputs)-1, "other input")
	}
	return title
}

// Extent returns the times of the first and the last packet on the first input's clock, or zeros.
func Extent(doc *report.Document) (first, last dissect.Time) {
	clocks := report.ClocksOf(doc.Inputs)
	for _, input := range doc.Inputs {
		if input.Packets > 0 {
			from := clocks.Common(input.Name, input.First)
			first, last = min(cmp.Or(first, from), from), max(last, clocks.Common(input.Name, input.Last))
		}
	}
	return first, last
}

// Packet gives a packet's number, with its file unless that is the only input.
func Packet(doc *report.Document, input string, packet uint64) string {
	if len(doc.Inputs) == 1 && input == doc.Inputs[0].Name {
		return fmt.Sprint(packet)
	}
	return fmt.Sprintf("%d of %s", packet, input)
}
