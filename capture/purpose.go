package capture

// Purpose says why dvsniff wrote a file. The section header has it as the name of the application.
type Purpose string

// The purposes. Stored files hold these words, so they must not change.
const (
	Evidence Purpose = "dvsniff evidence" // packets picked from a capture
	Saved    Purpose = "dvsniff capture"  // all the packets of a run
)
