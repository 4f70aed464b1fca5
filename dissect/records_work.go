package dissect

import "time"

// WorkKind is what sort of work was asked for.
type WorkKind string

// The kinds of work.
const (
	ConnectWork WorkKind = "connect"
	CallWork    WorkKind = "call"    // in a tunnel, or on a daemon's own socket
	RequestWork WorkKind = "request" // to another endpoint of a provider
)

// WorkResult is what became of a connect, a call or a request.
type WorkResult string

// The results.
const (
	ResultOK        WorkResult = "ok"        // a success, and no refusal or error after it
	ResultRefused   WorkResult = "refused"   // a refusal, which may be an ordinary answer such as not_found
	ResultError     WorkResult = "error"     // an error, even after items
	ResultUnserved  WorkResult = "unserved"  // a bare finish, where an answer was due
	ResultAbandoned WorkResult = "abandoned" // no answer when its own side hung up
	ResultCut       WorkResult = "cut"       // no answer when the other side or the network ended it
	ResultPending   WorkResult = "pending"   // no answer yet
	ResultUnknown   WorkResult = "unknown"   // it may have had one in bytes that were not read
)

// WorkResults lists the results, in the order of ResultCounts.
func WorkResults() []WorkResult {
	return []WorkResult{ResultOK, ResultRefused, ResultError, ResultUnserved, ResultAbandoned, ResultCut, ResultPending, ResultUnknown}
}

// Work is one connect, call or request, as its caller saw it. Text that is not known is empty.
type Work struct {
	Kind   WorkKind
	Result WorkResult
	Reason string // of a refusal
	// Failed is false for an ordinary refusal, and for work that was abandoned within a second.
	Failed bool

	Daemon   string
	Endpoint string
	Address  string // the caller's
	Listener string // the address of the provider, or of the daemon on its own socket

	Connection uint64
	Scope      uint32 // on that connection
	// Time is when it was asked for. Wait lasts until the first frame in reply, if Answered, and otherwise until its end.
	Time     Time
	Wait     time.Duration
	Answered bool
}

// ResultCounts counts work by result.
type ResultCounts struct {
	OK        uint64 `json:"ok,omitempty"`
	Refused   uint64 `json:"refused,omitempty"`
	Error     uint64 `json:"error,omitempty"`
	Unserved  uint64 `json:"unserved,omitempty"`
	Abandoned uint64 `json:"abandoned,omitempty"`
	Cut       uint64 `json:"cut,omitempty"`
	Pending   uint64 `json:"pending,omitempty"`
	Unknown   uint64 `json:"unknown,omitempty"`
}

// Of returns the place of one count.
func (c *ResultCounts) Of(result WorkResult) *uint64 {
	switch result {
	case ResultOK:
		return &c.OK
	case ResultRefused:
		return &c.Refused
	case ResultError:
		return &c.Error
	case ResultUnserved:
		return &c.Unserved
	case ResultAbandoned:
		return &c.Abandoned
	case ResultCut:
		return &c.Cut
	case ResultPending:
		return &c.Pending
	}
	return &c.Unknown
}

// Total adds up all the counts.
func (c ResultCounts) Total() uint64 {
	return c.OK + c.Refused + c.Error + c.Unserved + c.Abandoned + c.Cut + c.Pending + c.Unknown
}

// Results counts each kind of work. Work that is seen on both its sockets counts once.
type Results struct {
	Connects ResultCounts `json:"connects"`
	Calls    ResultCounts `json:"calls"`
	Requests ResultCounts `json:"requests"`
}

// Of returns the place of one kind's counts.
func (r *Results) Of(kind WorkKind) *ResultCounts {
	switch kind {
	case ConnectWork:
		return &r.Connects
	case CallWork:
		return &r.Calls
	}
	return &r.Requests
}

// All adds up the three kinds.
func (r Results) All() (sum ResultCounts) {
	for _, result := range WorkResults() {
		*sum.Of(result) = *r.Connects.Of(result) + *r.Calls.Of(result) + *r.Requests.Of(result)
	}
	return sum
}
