// Package report gathers a run's results into a Document. Each format is a package below it, listed in package formats.
package report

import (
	_ "embed" // for the schema
	"slices"

	"dvsniff/dissect"
)

// SchemaVersion rises only when a member is removed or changes its meaning.
const SchemaVersion = 1

// Schema is the JSON Schema of a Document.
//
//go:embed schema.json
var Schema string

// Document is the whole report. Its lists are capped, and the counts in its Summary are exact.
type Document struct {
	SchemaVersion      int                       `json:"schema_version"`
	Summary            Summary                   `json:"summary"`
	Tool               Tool                      `json:"tool"`
	Command            *Command                  `json:"command,omitempty"`
	Inputs             []dissect.Input           `json:"inputs"`
	Findings           []*dissect.Finding        `json:"findings"` // by severity, then in capture order
	FindingsOmitted    map[dissect.RuleID]uint64 `json:"findings_omitted,omitempty"`
	Repeats            []Repeat                  `json:"repeats,omitempty"` // in the order of Findings
	Problems           []*dissect.Problem        `json:"problems"`          // causes before their victims
	ProblemsOmitted    uint64                    `json:"problems_omitted,omitempty"`
	Connections        []*ListedConnection       `json:"connections"` // by ID
	ConnectionsOmitted uint64                    `json:"connections_omitted,omitempty"`
	ScopesOmitted      uint64                    `json:"scopes_omitted,omitempty"` // in all, those of omitted connections included
	Frames             []*dissect.Frame          `json:"frames,omitzero"`
	FramesOmitted      uint64                    `json:"frames_omitted,omitempty"`

	packed *listing // in place of Connections, only with Options.OneByOne
}

// Packed reports whether the connections are so many that only EachConnection has them.
func (d *Document) Packed() bool { return d.packed != nil }

// EachConnection yields the listed connections. Each, with all that it points to, is valid only until the next.
func (d *Document) EachConnection(yield func(*ListedConnection) bool) {
	if d.Packed() {
		d.packed.lend(yield)
	} else {
		slices.Values(d.Connections)(yield)
	}
}

// Tool says what made the report.
type Tool struct {
	Name     string   `json:"name"`
	Version  string   `json:"version"`
	Protocol string   `json:"protocol"` // the revision that is checked
	Flags    []string `json:"flags"`
}

// Command is how the command ended during which an interface was captured. Its arguments may hold secrets, and are left out.
type Command struct {
	Name string `json:"name"`
	// Status is its exit status, or 128 plus the number of the Signal that ended it.
	Status int    `json:"status"`
	Signal string `json:"signal,omitempty"`
}

// ListedConnection is a Diverge connection with its scopes, in the order in which they opened.
type ListedConnection struct {
	*dissect.Connection
	Scopes        []*dissect.Scope `json:"scopes"`
	ScopesOmitted uint64           `json:"scopes_omitted,omitempty"`
}

// Summary holds the verdict and the exact counts. Narrowing adds Selection and Window, and a window has the Headline and the Diagnosis be about itself.
type Summary struct {
	Verdict dissect.Verdict `json:"verdict"`
	// Headline is the text report's first line, less its first word: the violations, or else the problem to look at first,
	// or else how much succeeded. When nothing was checked, it says what was there instead.
	Headline string `json:"headline"`
	// VerdictReason is what the headline would be, where a problem has taken its place.
	VerdictReason string         `json:"verdict_reason,omitempty"`
	Health        dissect.Health `json:"health"`
	// Diagnosis is the problem to look at first: a cause, and one that goes on if there is such.
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Episodes has the spans of time that had a violation or a problem, oldest first.
	Episodes []Episode `json:"episodes"`
	// EpisodesOmitted counts the earlier spans that a cap has left out.
	EpisodesOmitted uint64 `json:"episodes_omitted,omitempty"`
	// Comparison is there for two captures that are apart in time.
	Comparison *Comparison `json:"comparison,omitempty"`

	Packets              uint64 `json:"packets"`
	TCPConnections       uint64 `json:"tcp_connections"`
	WebSocketConnections uint64 `json:"websocket_connections"`
	WebSocketMessages    uint64 `json:"websocket_messages"`
	DivergeConnections   uint64 `json:"diverge_connections"`
	Frames               uint64 `json:"frames"`
	FramesChecked        uint64 `json:"frames_checked"`
	ConnectScopes        uint64 `json:"connect_scopes"`
	Tunnels              uint64 `json:"tunnels"`        // connects that were connected
	Relays               uint64 `json:"relays"`         // tunnels seen on both their sockets
	RelaysCertain        uint64 `json:"relays_certain"` // those whose ends are paired for certain
	RelaysAudited        uint64 `json:"relays_audited"` // those whose frames were compared, alone or as one of a group
	Violations           uint64 `json:"violations"`
	Warnings             uint64 `json:"warnings"`
	Notes                uint64 `json:"notes"`
	Problems             uint64 `json:"problems"`
	Ignored              uint64 `json:"ignored"`                    // findings and problems left out by --ignore
	IgnoredProblems      uint64 `json:"ignored_problems,omitempty"` // the problems among those
	NarrowedOut          uint64 `json:"narrowed_out"`               // findings that are counted, but not listed because of narrowing

	// Results counts each connect, call and request once, as its caller saw it. Open work counts as it stands.
	Results dissect.Results `json:"results"`

	Exercised *Exercised `json:"exercised,omitempty"`
	// Checks is the same in order, with the counts.
	Checks []dissect.Check `json:"-"`
	// ProblemKinds counts the problems by kind.
	ProblemKinds map[dissect.ProblemKind]uint64 `json:"problems_by_kind,omitempty"`

	Capture Quality                   `json:"capture"`
	Rules   map[dissect.RuleID]uint64 `json:"findings_by_rule"`
	Figures
	Errors []ErrorCount `json:"errors,omitzero"` // of connects and accepts, by endpoint, daemon and kind
	// ErrorsOmitted counts the errors beyond that table's cap.
	ErrorsOmitted uint64                 `json:"errors_omitted,omitempty"`
	Availability  []dissect.Availability `json:"availability"` // by name
	Series        *Series                `json:"series,omitempty"`
	Window        *Window                `json:"window,omitempty"`
	Selection     *Selection             `json:"selection,omitempty"`
}

// Diagnosis repeats what matters most of one problem, since narrowing may leave it out of the list.
type Diagnosis struct {
	Problem int                  `json:"problem"`
	Kind    dissect.ProblemKind  `json:"kind"`
	OwedBy  dissect.Party        `json:"owed_by,omitempty"`
	Daemon  string               `json:"daemon,omitempty"`
	Since   dissect.Time         `json:"since"`
	Until   dissect.Time         `json:"until,omitempty"` // absent while it goes on
	State   dissect.ProblemState `json:"state,omitempty"`
	Count   uint64               `json:"count,omitempty"`
	Message string               `json:"message"`
	Next    string               `json:"next"`
	Victims uint64               `json:"victims,omitempty"` // the other problems that it explains
	Example *dissect.Example     `json:"example,omitempty"`
}

// Selection counts what narrowing selected, whether or not a cap left it out.
type Selection struct {
	Findings    uint64 `json:"findings"` // other than notes
	Problems    uint64 `json:"problems"`
	Connections uint64 `json:"connections"`
	Scopes      uint64 `json:"scopes"`
}

// Quality says how much of the traffic the capture let dvsniff read.
type Quality struct {
	KernelDrops      uint64            `json:"kernel_drops"`
	Gaps             uint64            `json:"gaps"` // on Diverge connections, like the next two
	MissingBytes     uint64            `json:"missing_bytes"`
	Midstream        uint64            `json:"midstream_connections"`
	Unrecognised     uint64            `json:"unrecognised_midstream_connections"`
	TLSConnections   uint64            `json:"tls_connections"`
	TLSUndecrypted   uint64            `json:"tls_undecrypted,omitempty"` // of those, with a note or without
	PacketsNotTCP    uint64            `json:"packets_not_tcp"`
	PacketsFiltered  uint64            `json:"packets_filtered"`
	PacketsUndecoded map[string]uint64 `json:"packets_undecoded"` // by reason
}
