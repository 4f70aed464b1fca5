package report

import "dvsniff/dissect"

// Exercised says what a run put to the test. Only what was seen whole, and kept, is met.
type Exercised struct {
	Sequence map[string]dissect.CheckState `json:"sequence"` // the rows of the connect sequence
	Endings  map[string]dissect.CheckState `json:"endings"`  // the ways in which a connect ends
	Rules    map[string]dissect.CheckState `json:"rules"`    // every violation and warning, ignored or not
}

func exercisedOf(checks []dissect.Check) *Exercised {
	states := func(group dissect.CheckGroup) map[string]dissect.CheckState {
		byName := map[string]dissect.CheckState{}
		for _, c := range checks {
			if c.Group == group {
				byName[c.Name] = c.State
			}
		}
		return byName
	}
	return &Exercised{states(dissect.SequenceChecks), states(dissect.EndingChecks), states(dissect.RuleChecks)}
}
