package dissect

import "dvsniff/dissect/internal/diagnose"

var problemStates = [...]ProblemState{
	diagnose.Over: StateOver, diagnose.Ceased: StateCeased, diagnose.OutOfSight: StateOutOfSight,
	diagnose.PastWindow: StatePastWindow, diagnose.Ongoing: StateOngoing,
}

// SetWindow asks for Problem.InWindow. Either time may be zero. Call it before the first packet.
func (d *Dissector) SetWindow(since, until Time) { d.diagnosis.SetWindow(int64(since), int64(until)) }

func (d *Dissector) addHistory(r *Problem, p *diagnose.Problem) {
	r.SpansOmitted = p.SpansOmitted
	for i := range p.Spans {
		s := d.problem(&p.Spans[i])
		s.Examples[0].Context = nil
		r.Spans = append(r.Spans, ProblemSpan{s.Since, s.Until, s.State, s.Count, s.Total, s.Worst, Toll(p.Spans[i].Toll), s.Message, s.Examples[0]})
	}
	if w := p.InWindow; w != nil && !d.ignores(w.Kinds) {
		r.InWindow = d.problem(w)
	}
	for _, v := range p.VictimScopes {
		r.Victims = append(r.Victims, VictimScope{v.Socket, v.Number, d.time(v.At), v.AllCut})
	}
}
