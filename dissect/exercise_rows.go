package dissect

import (
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
)

// trial is what one scope has shown.
type trial struct {
	endpoint.Shown
	relay.Tried
	cause  model.Cause  // of a connect's end
	answer model.Answer // of a connect
	fault  endpoint.EndingFault
	// clientLeft says that its client ended the socket under it.
	clientLeft bool
}

func showing(all endpoint.Shown) func(*trial) bool { return func(t *trial) bool { return t.Has(all) } }

func (t *trial) connected() bool { return t.Has(endpoint.ShownConnected) }
func (t *trial) finished() bool  { return t.Has(endpoint.ShownFinish) }
func (t *trial) closed() bool    { return t.connected() && t.finished() }
func (t *trial) relays() bool    { return t.Has(endpoint.ShownRelayed) || t.Has(endpoint.ShownSent) }

func (t *trial) acceptScopeEnded() bool {
	return t.cause == model.AcceptorStopped || t.cause == model.AcceptScopeFinished || t.cause == model.AcceptSocketEnded
}

func (t *trial) refusalExplained() bool {
	if t.answer == model.Missing {
		return t.cause == relay.AcceptScopeHadEnded || t.cause == relay.AcceptScopeOpenedLater
	}
	return t.answer == model.Denied && (t.cause == model.AcceptorDeclined || t.acceptScopeEnded())
}

func (t *trial) finishExplained() bool {
	return t.closed() && (t.cause == model.ConnectorHungUp || t.cause == model.AcceptorHungUp || t.acceptScopeEnded())
}

// sequenceRows are the moves that the connect sequence allows, each with the rules by which the provider can break it.
var sequenceRows = [...]struct {
	name, needs string
	tried       func(*trial) bool
	rules       []RuleID
}{
	{"connected", "a connect that gets the byte 0", (*trial).connected, []RuleID{ConnectedTwice, ConnectedEarly, ConnectMisrouted}},
	{"frames-channel", "a frames channel after the byte 0", showing(endpoint.ShownChannel), []RuleID{FramesChannelMisplaced}},
	{"frame-relayed", "a frame of the acceptor's after the byte 0", showing(endpoint.ShownRelayed), []RuleID{FrameBeforeConnected}},
	{CheckRefused, "a connect that gets an error", showing(endpoint.ShownErrorBody),
		[]RuleID{ErrorAfterConnected, ErrorNotJSON, ErrorKindUnknown, ResponseAfterError, RefusalUnexplained}},
	{"finished", "a connect that is answered, and then finished", showing(endpoint.ShownResponse | endpoint.ShownFinish),
		[]RuleID{FrameAfterFinish, ErrorWithoutFinish, FinishUnexplained}},
}

// endingRows are the ways in which a connect may end. It is tried once the provider has done its part.
var endingRows = [...]struct {
	name, needs string
	began, done func(*trial) bool
}{
	{"missing", "a connect to an identity under which nobody accepts", func(t *trial) bool { return t.answer == model.Missing }, (*trial).finished},
	{"denied", "a connect that is denied", func(t *trial) bool { return t.answer == model.Denied }, (*trial).finished},
	{"unserved", "a connect that gets a bare finish", func(t *trial) bool { return t.cause == relay.NotServed }, (*trial).finished},
	{"connector-hung-up", "a tunnel that is finished after its connector hangs up",
		func(t *trial) bool { return t.connected() && t.cause == model.ConnectorHungUp }, (*trial).finished},
	{"acceptor-hung-up", "a tunnel that is finished after its acceptor hangs up, seen on both sockets",
		func(t *trial) bool { return t.connected() && t.cause == model.AcceptorHungUp }, (*trial).finished},
	{"accept-scope-ended", "a tunnel that is finished after its accept scope ends, seen on both sockets",
		func(t *trial) bool { return t.connected() && t.acceptScopeEnded() }, (*trial).finished},
	{"connector-gone", "a connector that closes its socket under a tunnel, and an acceptor that is told",
		func(t *trial) bool { return t.connected() && t.clientLeft }, func(t *trial) bool { return t.HalfOver }},
}

// endingRules are those by which the provider can end a connect in the wrong way.
var endingRules = []RuleID{ResponseAfterError, ErrorAfterConnected, ErrorWithoutFinish, RefusalUnexplained}

// ruleRows has the situation that each rule governs. That of auth-misplaced is not a scope's.
var ruleRows = [...]struct {
	rule  RuleID
	needs string
	tried func(*trial) bool
}{
	{FrameShort, "a request that is answered", showing(endpoint.ShownServerFrame)},
	{FrameBadType, "a request that is answered", showing(endpoint.ShownServerFrame)},
	{AuthMisplaced, "a socket that opens with an auth frame", func(*trial) bool { return false }},
	{FrameAfterFinish, "a scope that is finished", (*trial).finished},
	{UnknownScope, "a request that is answered", showing(endpoint.ShownServerFrame)},
	{ResponseEmpty, "a connect that is answered", showing(endpoint.ShownResponse)},
	{ResponseUnknownTag, "a connect that is answered", showing(endpoint.ShownResponse)},
	{ResponseAfterError, "a connect that is refused, and then finished", showing(endpoint.ShownError | endpoint.ShownFinish)},
	{ConnectedTwice, "a connect that gets the byte 0", (*trial).connected},
	{ErrorAfterConnected, "a tunnel that is finished", (*trial).closed},
	{FrameBeforeConnected, "a frame of the acceptor's in a tunnel", showing(endpoint.ShownRelayed)},
	{ErrorNotJSON, "a connect that is refused", showing(endpoint.ShownErrorBody)},
	{FramesChannelMisplaced, "a frames channel on a connect", showing(endpoint.ShownChannel)},
	{InnerFrameMalformed, "a frame in a tunnel", (*trial).relays},
	{InnerAuth, "a frame in a tunnel", (*trial).relays},
	{RelayMismatch, "a frame that is seen entering the provider and leaving it", func(t *trial) bool { return t.Frames }},
	{ConnectMisrouted, "a tunnel that is paired for certain with a named acceptor", func(t *trial) bool { return t.Route }},
	{ErrorKindUnknown, "a connect that is refused with valid JSON", showing(endpoint.ShownErrorJSON)},
	{TrailingBytes, "a byte 0 or a finish", func(t *trial) bool { return t.connected() || t.finished() }},
	{ErrorWithoutFinish, "a connect that is refused, and then finished", showing(endpoint.ShownError | endpoint.ShownFinish)},
	{ScopeInUse, "a request", showing(endpoint.ShownRequest)},
	{ResponseUnexpected, "a response of another provider endpoint whose row is pinned", showing(endpoint.ShownPinnedResponse)},
	{ConnectedEarly, "a tunnel whose taking and byte 0 are both seen", func(t *trial) bool { return t.Turn }},
	{RefusalUnexplained, "a refusal whose reason is seen on the acceptor's socket", (*trial).refusalExplained},
	{FinishUnexplained, "a tunnel that is finished for a reason that is seen", (*trial).finishExplained},
}
