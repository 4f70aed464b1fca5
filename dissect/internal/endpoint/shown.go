package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
)

// Shown is a set of things that a scope is certain to have carried.
type Shown uint16

// The members of a Shown. Those from ShownResponse on are for connects.
const (
	ShownRequest Shown = 1 << iota
	ShownServerFrame
	ShownFinish
	ShownPinnedResponse // one that was held against its endpoint's row

	ShownResponse
	ShownConnected
	ShownChannel
	ShownRelayed // a frame of the acceptor's
	ShownSent    // a frame of the connector's
	ShownError
	ShownErrorBody // all of it, so that it was parsed
	ShownErrorJSON
)

// Has reports whether the set has all of another.
func (s Shown) Has(all Shown) bool { return s&all == all }

// shownBy sums up a scope as it ends. One that was not read whole, from its request on, shows nothing.
func (k *Socket) shownBy(s *tracked, outcome scope.Outcome) Shown {
	if s.Origin != scope.Requested || s.Confidence != scope.Observed || outcome == scope.Unknown || k.Losses.AnySince(s.Opening) {
		return 0
	}
	x := s.Data.exchange
	shown := x.Shown | ShownRequest
	add := func(member Shown, seen bool) {
		if seen {
			shown |= member
		}
	}
	add(ShownServerFrame, s.Phase != scope.Waiting)
	add(ShownFinish, s.Phase == scope.Finished)
	if c := x.Connect; c != nil {
		add(ShownResponse, s.Responses > 0)
		add(ShownConnected, c.Opened())
		add(ShownChannel, c.state == streaming)
		add(ShownRelayed, c.Traffic[codec.Server].Frames > 0)
		add(ShownSent, c.Traffic[codec.Client].Frames > 0)
		add(ShownError, c.state == refused)
		add(ShownErrorBody, c.state == refused && x.Refusal.form >= notJSON)
		add(ShownErrorJSON, c.state == refused && x.Refusal.form == validJSON)
	}
	return shown
}
