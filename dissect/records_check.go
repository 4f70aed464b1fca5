package dissect

// CheckGroup is the part of the specification that a Check belongs to.
type CheckGroup string

// The groups.
const (
	SequenceChecks CheckGroup = "sequence" // the rows of the connect sequence
	EndingChecks   CheckGroup = "endings"  // the ways in which a connect ends
	RuleChecks     CheckGroup = "rules"    // every rule other than the notes
)

// CheckState is what a run has shown of a Check.
type CheckState string

// The states.
const (
	Met     CheckState = "met"     // its situation was seen, and nothing speaks against it
	Broken  CheckState = "broken"  // by a violation or, if its rule is only a warning, by that warning
	Suspect CheckState = "suspect" // it has a warning that proves less
	Untried CheckState = "untried" // its situation was never seen whole
)

// CheckRefused is the name of the row of the sequence that any refusal tries.
const CheckRefused = "refused"

// Check is one thing that a run may exercise.
type Check struct {
	Group CheckGroup
	Name  string
	Needs string // the situation that tries it
	State CheckState
	// Tried counts the scopes that were read whole and showed that situation. For auth-misplaced it counts sockets.
	Tried uint64
	// These two include the findings that Options.Ignore has left out.
	Violations, Warnings uint64
	Ignored              bool
}
