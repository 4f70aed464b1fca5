package view

import (
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Measure is one quantity of a series.
type Measure struct {
	Name string
	Tone Tone
	Of   func(*report.Point) float64
	Kind MeasureKind
}

// MeasureKind says what the values of several steps come to.
type MeasureKind uint8

// The kinds of Measure.
const (
	Count    MeasureKind = iota // they add up
	Duration                    // the longest stands
	Level                       // the last stands, and holds through steps in which nothing happened
)

// Word gives one of its values.
func (m Measure) Word(value float64) string {
	if m.Kind == Duration {
		return words.Duration(dissect.Millis(value))
	}
	return words.Number(uint64(value))
}

func worst(t *report.Timing) float64 {
	if t == nil {
		return 0
	}
	return float64(t.Worst)
}

// The measures of all work, whatever its kind.
var (
	Succeeded = Measure{"succeeded", Plain, func(p *report.Point) float64 { return float64(p.Succeeded) }, Count}
	Failed    = Measure{"failed", Caution, func(p *report.Point) float64 { return float64(p.Failed) }, Count}
)

// Measures are the quantities that show when things changed.
var Measures = []Measure{
	Succeeded, Failed,
	{"connects", Plain, func(p *report.Point) float64 { return float64(p.Connects.Total()) }, Count},
	{"refused", Caution, func(p *report.Point) float64 { return float64(Failures(p.Connects)) }, Count},
	{"no answer", Caution, func(p *report.Point) float64 { return float64(p.Unanswered) }, Count},
	{"open tunnels", Plain, func(p *report.Point) float64 { return float64(p.OpenTunnels) }, Level},
	{"violations", Bad, func(p *report.Point) float64 { return float64(p.Violations) }, Count},
	{"longest wait", Plain, func(p *report.Point) float64 { return worst(p.Wait) }, Duration},
	{"slowest call", Plain, func(p *report.Point) float64 { return worst(p.CallLatency) }, Duration},
	{"slowest relay", Plain, func(p *report.Point) float64 { return worst(p.RelayDelay) }, Duration},
}

// Columns divides a series evenly into no more than a given number.
type Columns struct {
	Start, Step dissect.Time
	Count       int
	points      []report.Point
}

// ColumnsOf joins steps until they fit.
func ColumnsOf(s *report.Series, most int) Columns {
	start, step := s.Points[0].Time, dissect.Time(s.Step.Duration())
	steps := int((s.Points[len(s.Points)-1].Time-start)/step) + 1
	joined := (steps + most - 1) / most
	return Columns{start, step * dissect.Time(joined), (steps + joined - 1) / joined, s.Points}
}

// Time returns when a column begins.
func (c Columns) Time(column int) dissect.Time { return c.Start + dissect.Time(column)*c.Step }

// Values returns a measure's value in each column.
func (c Columns) Values(m Measure) []float64 {
	values := make([]float64, c.Count)
	for i := range c.points {
		p := &c.points[i]
		column := (p.Time - c.Start) / c.Step
		switch m.Kind {
		case Count:
			values[column] += m.Of(p)
		case Duration:
			values[column] = max(values[column], m.Of(p))
		case Level:
			for later := int(column); later < c.Count; later++ {
				values[later] = m.Of(p)
			}
		}
	}
	return values
}

// Worthwhile tells whether enough happened for a series to show a change.
func Worthwhile(s *report.Series) bool {
	const enough = 10
	if s == nil || len(s.Points) < 2 {
		return false
	}
	var events, work uint64
	for _, p := range s.Points {
		events, work = events+p.Connects.Total(), work+p.Succeeded+p.Failed
		if p.CallLatency != nil {
			events += p.CallLatency.Count
		}
	}
	return max(events, work) >= enough
}
