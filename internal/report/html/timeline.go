package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

const (
	chartHeight = 44 // in pixels, like the next
	barHeight   = 10
	// A fault has at most one mark in each of this many parts of the axis.
	markPlaces       = 60
	maxAcceptorLanes = 12
)

// timeline has lanes on one axis, which is the whole capture on the first input's clock.
type timeline struct {
	first, last dissect.Time
	Work        laneGroup // stands with the results
	Groups      []laneGroup
}

type laneGroup struct {
	Title      string
	Legend     []legendEntry
	Lanes      []lane
	Start, End string // of the axis
}

type legendEntry struct{ Class, Text string }

type lane struct {
	ID     string
	Label  link
	Detail string
	Height int
	Bars   []bar
	Marks  []mark
}

// bar has X and Width in percent, and Y and Height in pixels.
type bar struct {
	X, Width, Y, Height string
	Class, Title        string
	Href                string
}

type mark struct {
	X, Title, Target string
	Tone             view.Tone
}

func (a *atlas) timeline() *timeline {
	t := new(timeline)
	t.first, t.last = view.Extent(a.doc)
	t.last = max(t.last, t.first+1)
	start, end := words.Date(t.first)+" "+words.ShortTime(t.first)+" UTC", words.ShortTime(t.last)
	if words.Date(t.last) != words.Date(t.first) {
		end = words.Date(t.last) + " " + end
	}
	t.Work = a.workLanes(t)
	t.Work.Start, t.Work.End = start, end
	for _, group := range []laneGroup{a.faultLanes(t), a.seriesLanes(t), a.acceptorLanes(t), a.connectLanes(t)} {
		if group.Start, group.End = start, end; len(group.Lanes) > 0 {
			t.Groups = append(t.Groups, group)
		}
	}
	return t
}

func (t *timeline) share(at dissect.Time) float64 {
	return 100 * float64(min(max(at, t.first), t.last)-t.first) / float64(t.last-t.first)
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", share) }

// span is never too thin to see.
func (t *timeline) span(from, to dissect.Time, class, title string) bar {
	const thinnest = 0.4
	left := min(t.share(from), 100-thinnest)
	return bar{X: percent(left), Width: percent(max(t.share(to)-left, thinnest)), Y: "3", Height: fmt.Sprint(barHeight), Class: class, Title: title}
}

func thinLane(id string, label link, detail string) lane {
	return lane{ID: id, Label: label, Detail: detail, Height: barHeight + 6}
}

func (a *atlas) faultLanes(t *timeline) laneGroup {
	group := laneGroup{Title: "Findings and problems"}
	for _, g := range a.faults {
		f := g.Findings[0]
		l := thinLane(laneID(faultID(f)), link{view.FaultName(f), faultID(f)}, "")
		if r := g.Repeat; r != nil {
			// The bar goes on where the listed findings, and so the marks, run out.
			l.Detail = words.Count(r.Count, "time")
			l.Bars = []bar{t.span(r.First, r.Last, "repeats", view.RepeatSentence(r))}
			l.Bars[0].Href = "#" + faultID(f)
		}
		taken := map[int]bool{}
		for _, f := range g.Findings {
			m := a.mark(t, f)
			if place := int(t.share(a.clocks.Common(f.Input, f.Time)) * markPlaces / 100); !taken[place] {
				taken[place] = true
				if s := a.index.Of(f); s != nil && g.Repeat != nil {
					m.Target = scopeID(s)
				}
				l.Marks = append(l.Marks, m)
			}
		}
		group.Lanes = append(group.Lanes, l)
	}
	for _, p := range a.doc.Problems[:min(len(a.doc.Problems), maxProblems)] {
		l := thinLane(laneID(problemID(p.ID)), link{fmt.Sprintf("%d %s", p.ID, p.Kind), problemID(p.ID)}, p.Daemon)
		if p.SpansOmitted > 0 {
			l.Detail = strings.TrimSpace(l.Detail + " (" + omitted(p.SpansOmitted, "earlier span") + ")")
		}
		for _, span := range spansOf(p) {
			b := t.span(span.Since, cmp.Or(span.Until, t.last), "hung", span.Message)
			b.Href = "#" + problemID(p.ID)
			l.Bars = append(l.Bars, b)
		}
		group.Lanes = append(group.Lanes, l)
	}
	return group
}

// spansOf gives one span to a problem that has none, as in an event or a report of an earlier release.
func spansOf(p *dissect.Problem) []dissect.ProblemSpan {
	if len(p.Spans) > 0 {
		return p.Spans
	}
	return []dissect.ProblemSpan{{Since: p.Since, Until: p.Until, State: cmp.Or(p.State, dissect.StateOver), Message: p.Message}}
}

func (a *atlas) mark(t *timeline, f *dissect.Finding) mark {
	return mark{percent(t.share(a.clocks.Common(f.Input, f.Time))), fmt.Sprintf("%s %s in packet %d", f.Severity, f.Rule, f.Packet), faultID(f), severityTone(f)}
}

// layer is one colour of a chart.
type layer struct {
	class string
	view.Measure
}

func connectLayer(class, name string, of func(*report.Point) uint64) layer {
	return layer{class, view.Measure{Name: name, Kind: view.Count, Of: func(p *report.Point) float64 { return float64(of(p)) }}}
}

var connectLayers = []layer{
	connectLayer("hung", "no answer", func(p *report.Point) uint64 { return p.Unanswered }),
	connectLayer("refused", "refused or unserved", func(p *report.Point) uint64 { return view.Failures(p.Connects) }),
	connectLayer("unknown", "unknown", func(p *report.Point) uint64 { return p.Connects[dissect.Unknown] }),
	connectLayer("open", "open or cut", func(p *report.Point) uint64 { return p.Connects[dissect.Open] + p.Connects[dissect.Cut] - p.Unanswered }),
	connectLayer("closed", "closed", func(p *report.Point) uint64 { return p.Connects[dissect.Closed] }),
}

func (a *atlas) workLanes(t *timeline) laneGroup {
	series := a.doc.Summary.Series
	if !view.Worthwhile(series) {
		return laneGroup{}
	}
	group := laneGroup{Title: "Results over time, in steps of " + words.Duration(series.Step)}
	group.chart(t, view.ColumnsOf(series, report.MaxSteps), "connects, calls and requests", []layer{{"hung", view.Failed}, {"closed", view.Succeeded}})
	return group
}

func (a *atlas) seriesLanes(t *timeline) laneGroup {
	series := a.doc.Summary.Series
	if series == nil || !view.Worthwhile(series) && len(a.lanes) > 0 {
		return laneGroup{}
	}
	columns := view.ColumnsOf(series, report.MaxSteps)
	group := laneGroup{Title: "All traffic, listed or not, in steps of " + words.Duration(series.Step)}
	group.chart(t, columns, "connects by outcome", connectLayers)
	for _, m := range view.Measures {
		if m.Kind != view.Count {
			group.chart(t, columns, m.Name, []layer{{"time", m}})
		} else if m.Tone == view.Bad {
			group.chart(t, columns, m.Name, []layer{{"hung", m}})
		}
	}
	return group
}

// chart adds a lane of stacked columns, unless all are empty. Each column leads to the scopes of its time.
func (g *laneGroup) chart(t *timeline, columns view.Columns, name string, layers []layer) {
	values, totals := make([][]float64, len(layers)), make([]float64, columns.Count)
	for i, l := range layers {
		values[i] = columns.Values(l.Measure)
		for column, v := range values[i] {
			totals[column] += v
		}
		if len(layers) > 1 && slices.Max(values[i]) > 0 {
			g.Legend = append(g.Legend, legendEntry{l.class, l.Name})
		}
	}
	peak := slices.Max(totals)
	if peak == 0 {
		return
	}
	chart := lane{Label: link{Text: name}, Detail: "up to " + layers[0].Word(peak), Height: chartHeight}
	for column := range columns.Count {
		from, to, top := columns.Time(column), columns.Time(column+1), float64(chartHeight)
		for i, l := range layers {
			v := values[i][column]
			if v == 0 {
				continue
			}
			height := max(1, v/peak*(chartHeight-float64(len(layers))))
			top -= height
			b := t.span(from, to, "column "+l.class, fmt.Sprintf("%s: %s %s", words.ShortTime(from), l.Name, l.Word(v)))
			b.Y, b.Height = fmt.Sprintf("%.1f", top), fmt.Sprintf("%.1f", height)
			b.Href = fmt.Sprintf("#scopes?from=%d&to=%d", from.UTC().UnixMilli(), to.UTC().UnixMilli())
			chart.Bars = append(chart.Bars, b)
		}
	}
	g.Lanes = append(g.Lanes, chart)
}

func (a *atlas) acceptorLanes(t *timeline) laneGroup {
	group := laneGroup{Title: "Acceptors", Legend: []legendEntry{{"hung", "no accept scope"}}}
	all := view.ByDowntime(a.doc.Summary.Availability)
	if len(all) > maxAcceptorLanes {
		group.Title = fmt.Sprintf("The %d acceptors that were down longest", maxAcceptorLanes)
	}
	for _, daemon := range all[:min(len(all), maxAcceptorLanes)] {
		l := thinLane("", link{Text: daemon.Daemon}, view.AvailabilityRecord(&daemon))
		if daemon.OutagesOmitted > 0 {
			l.Detail += "; " + omitted(daemon.OutagesOmitted, "earlier outage")
		}
		for _, o := range daemon.Outages {
			l.Bars = append(l.Bars, t.span(o.Start, o.Start+dissect.Time(o.Duration.Duration()), "hung", "down for "+words.Duration(o.Duration)+" from "+words.ShortTime(o.Start)))
		}
		group.Lanes = append(group.Lanes, l)
	}
	return group
}

func (a *atlas) connectLanes(t *timeline) laneGroup {
	group := laneGroup{Title: "Each connect"}
	for _, s := range slices.SortedStableFunc(slices.Values(a.lanes), func(x, y *dissect.Scope) int { return cmp.Compare(a.start(x), a.start(y)) }) {
		l := thinLane(laneID(scopeID(s)), link{fmt.Sprintf("%d/%d %s", s.Connection, s.Scope, view.DaemonName(s.Daemon)), scopeID(s)}, view.Outcome(s))
		start, end := a.start(s), a.end(s)
		if s.Outcome == dissect.Open {
			end = t.last
		}
		kind := legendEntry{string(s.Outcome), string(s.Outcome)}
		if report.Unanswered(s) || len(a.problemsOn[s]) > 0 && !report.Failed(s) {
			kind = legendEntry{"hung", "no answer, or a problem"}
		}
		if !slices.Contains(group.Legend, kind) {
			group.Legend = append(group.Legend, kind)
		}
		l.Bars = []bar{t.span(start, end, kind.Class, l.Detail+", "+words.Duration(s.Duration))}
		l.Bars[0].Href = "#" + scopeID(s)
		for _, f := range a.findingsOn[s][:min(len(a.findingsOn[s]), markPlaces)] {
			l.Marks = append(l.Marks, a.mark(t, f))
		}
		group.Lanes = append(group.Lanes, l)
	}
	return group
}
