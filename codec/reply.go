package codec

import "slices"

// Class says whether a response is good news.
type Class uint8

// The classes.
const (
	NoClass Class = iota
	Success
	Refusal // one with a fixed meaning
	Error   // followed by one JSON value
)

// Reply is the meaning of a response, in one byte. Its number is not stable. The zero value is no response.
type Reply uint8

// The replies that no row names. Their class comes from what all endpoints have in common.
const (
	UnnamedSuccess Reply = iota + 1
	UnnamedRefusal
	// LoneOne is the byte 1 alone, which on most endpoints says that something was not found.
	LoneOne
	// ErrorReply is the error of any endpoint.
	ErrorReply
	// Missing and Denied are the two refusals of a connect, and Held that of an accept.
	Missing
	Denied
	Held
)

type replyInfo struct {
	name  string
	class Class
}

// replies grows only while the table of endpoints is built.
var replies = []replyInfo{
	{}, UnnamedSuccess: {"", Success}, UnnamedRefusal: {"", Refusal}, LoneOne: {"", Refusal}, ErrorReply: {"error", Error},
	Missing: {KindMissing, Refusal}, Denied: {KindDenied, Refusal}, Held: {KindHeld, Refusal},
}

func replyOf(name string, class Class) Reply {
	if !slices.Contains(replies, replyInfo{name, class}) {
		replies = append(replies, replyInfo{name, class})
	}
	return Reply(slices.Index(replies, replyInfo{name, class}))
}

// Name returns upstream's word for the reply, such as "not_found", or "".
func (r Reply) Name() string { return replies[r].name }

// Class returns NoClass for the zero Reply.
func (r Reply) Class() Class { return replies[r].class }

// Ordinary reports whether a refusal is a normal answer to a question, and no sign of a fault.
func (r Reply) Ordinary() bool {
	name := r.Name()
	return r == LoneOne || name == "not_found" || name == "exists" || name == "cancelled"
}

// Read returns the meaning of a response, given its payload's first byte and size, and whether it is the scope's first.
// The row may be nil. If it does not list the response, Read goes by what all endpoints have in common: the byte 0 is
// success, another byte alone is a refusal, and another with a body is an error.
func (r *Row) Read(tag byte, size int64, first bool) (reply Reply, listed bool) {
	if size == 0 {
		return ErrorReply, false
	}
	if r != nil {
		if r.Is(Untagged) {
			return UnnamedSuccess, true
		}
		for i := range r.Forms {
			if form := &r.Forms[i]; form.Tag == tag && form.Body == (size > 1) && (first || !form.FirstOnly) {
				return form.Reply, true
			}
		}
		// Providers' decoders ignore what follows a refusal, and a piece of a file may be empty.
		for i := range r.Forms {
			if form := &r.Forms[i]; form.Tag == tag && r.Protocol == ProviderProtocol && form.Reply != ErrorReply {
				return form.Reply, true
			}
		}
	}
	switch {
	case tag == 0:
		return UnnamedSuccess, false
	case size > 1:
		return ErrorReply, false
	case tag == 1:
		return LoneOne, false
	}
	return UnnamedRefusal, false
}
