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
	// Counts is set if the values of two steps add up. Otherwise they are durations, and the longer one stands.
	Counts bool
}

// Word gives one of its values.
func (m Measure) Word(value float64) string {
	if m.Counts {
		return words.Number(uint64(value))
	}
	return words.Duration(dissect.Millis(value))
}

func worst(t *report.Timing) float64 {
	if t == nil {
		return 0
	}
	return float64(t.Worst)
}

// Measures are the quantities that show when things changed.
var Measures = []Measure{
	{"connects", Plain, func(p *report.Point) float64 { return float64(p.Connects.Total()) }, true},
	{"refused", Caution, func(p *report.Point) float64 { return float64(Failures(p.Connects)) }, true},
	{"no answer", Caution, func(p *report.Point) float64 { return float64(p.Unanswered) }, true},
	{"violations", Bad, func(p *report.Point) float64 { return float64(p.Violations) }, true},
	{"longest wait", Plain, func(p *report.Point) float64 { return worst(p.Wait) }, false},
	{"slowest call", Plain, func(p *report.Point) float64 { return worst(p.CallLatency) }, false},
	{"slowest relay", Plain, func(p *report.Point) float64 { return worst(p.RelayDelay) }, false},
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
		if m.Counts {
			values[column] += m.Of(p)
		} else {
			values[column] = max(values[column], m.Of(p))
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
	var events uint64
	for _, p := range s.Points {
		events += p.Connects.Total()
		if p.CallLatency != nil {
			events += p.CallLatency.Count
		}
	}
	return events >= enough
}
