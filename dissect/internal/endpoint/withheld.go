package endpoint

import "dvsniff/codec"

// When a sender splits or omits a header, the first nine bytes of its payload, which may be a credential, decode as one.
// This file decides, for sockets and tunnels alike, which frames may be of that sort.

// isScope reports whether a number shows itself to be a scope's, by being small or in use.
func (c *conversation) isScope(number uint32) bool {
	return number <= codec.MaxSmallNumber || c.tracker.Knows(number) || c.late[number] != nil
}

// passesOver reports whether a well-formed frame is kept from the scopes, because it would open one under a number that
// may be payload, or be blamed for answering such a request.
func (c *conversation) passesOver(f *Frame) bool {
	if c.isScope(f.Scope) {
		return false
	}
	switch {
	case f.Type == codec.Request:
		if !f.HeaderIsText() {
			return false
		}
		if _, connects := decodeConnect(f); connects && c.place == onSocket {
			return false
		}
	case f.Sender == codec.Client:
		return false
	case c.tracker.IsAside(f.Scope):
		return !serves(f)
	case !c.tracker.MayHaveMissed(f.Scope):
		return false // It breaks a rule, and opens nothing.
	case !f.HeaderIsText() && (f.Type != codec.Finish || !f.ScopeIsText()):
		return false
	}
	c.tracker.PutAside(f.Scope)
	return true
}

// serves reports whether a server's frame shows that it could read the request, which therefore had a header.
func serves(f *Frame) bool {
	return f.Type == codec.ChannelRequest && !f.HeaderIsText() || f.Type == codec.Response && len(f.Payload) > 0 && f.Payload[0] == 0
}

// withholds reports whether a frame's type, scope and channel must stay out of reports. It is asked once the scopes
// have had the frame.
func (c *conversation) withholds(f *Frame) bool {
	if f.Type == codec.Auth {
		return !f.ShowsHeader()
	}
	return f.Scope > codec.MaxSmallNumber && c.mayBePayload(f)
}

// mayBePayload takes a frame whose scope number is not small.
func (c *conversation) mayBePayload(f *Frame) bool {
	return !c.isScope(f.Scope) && (!f.ShowsHeader() || c.tracker.IsAside(f.Scope))
}

// mayJoinLate is passesOver for the scopes of tunnels whose opening was not captured.
func (c *conversation) mayJoinLate(f *Frame) bool {
	return c.isScope(f.Scope) || !f.HeaderIsText() && !c.tracker.IsAside(f.Scope)
}

// WithholdsAlone is withholds for a frame whose scopes are not at hand. It may repeat the number of a request that was
// passed over.
func WithholdsAlone(f *codec.Frame) bool { return !f.ShowsHeader() || f.ScopeIsText() }
