package scope

import (
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxOpenChannels bounds the channels followed per scope. More are counted as opened, but not as unfinished.
const maxOpenChannels = 256

// Phase is how far a scope has got.
type Phase uint8

// The phases, in order.
const (
	Waiting  Phase = iota // the server has sent nothing on it
	Answered              // it has sent a frame
	Finished
)

// Origin is how a scope came to be known.
type Origin uint8

// The origins.
const (
	Unseen    Origin = iota // by a server's frame, which does not say what endpoint it is
	Inferred                // by frames that only one endpoint carries
	Requested               // by its request
)

// Confidence is how sure a scope's state is.
type Confidence uint8

// The degrees of Confidence.
const (
	Observed Confidence = iota
	Guessed             // on frames next to a loss
)

// AfterFinishPolicy is what upstream's own provider does after it has finished a scope.
type AfterFinishPolicy uint8

// The policies.
const (
	FallsSilent AfterFinishPolicy = iota
	MayGoOn
)

// Outcome is how a scope ended.
type Outcome uint8

// The outcomes. A tracker gives the first four, and calls any finished scope Closed.
const (
	Open    Outcome = iota // the capture ended first
	Closed                 // answered, then finished
	Cut                    // the socket or tunnel ended first
	Unknown                // lost bytes hide it
	Refused
	Unserved
	Declined
)

// Tag is the first byte of a payload, if it had one and it was seen.
type Tag struct {
	Byte  byte
	Known bool
}

// TagOf returns a payload's tag.
func TagOf(payload []byte) Tag {
	if len(payload) == 0 {
		return Tag{}
	}
	return Tag{payload[0], true}
}

// Traffic counts one party's frames and their bytes.
type Traffic struct{ Frames, Bytes uint64 }

// Add counts a frame.
func (t *Traffic) Add(size int64) {
	t.Frames++
	t.Bytes += uint64(size)
}

// Channel names a channel within its scope. The two parties' numbers are separate spaces.
type Channel struct {
	Opener codec.Role
	Number uint32
}

// Summary is what is worth keeping of a scope once it has ended.
type Summary struct {
	Serial        uint64 // that of its first frame
	First, Last   reassembly.Position
	FirstResponse int64 // a capture time, if Responses is above 0
	Traffic       [2]Traffic
	Number        uint32
	Responses     uint32 // stops at its highest value
	Opened        [2]uint32
	Unfinished    uint32 // channels
	Tag           Tag    // of the request
	LastTag       Tag    // of the latest response
	Origin        Origin
}

// State is what every scope has, on a socket or in a tunnel.
type State struct {
	Summary
	Phase       Phase
	Confidence  Confidence
	AfterFinish AfterFinishPolicy
	Finish      reassembly.Position
	// Opening marks the losses when the scope opened.
	Opening timeline.Mark

	latest       timeline.Mark // the same at the server's latest frame
	requests     uint8
	openChannels []Channel
}

// contested reports whether a second request came while the scope was open.
func (s *State) contested() bool { return s.requests > 1 }

// count records a frame that is in order on this scope.
func (s *State) count(f *Frame, memory *budget.Ledger) {
	s.Last = f.At
	s.Traffic[f.Sender].Add(f.Size)
	switch f.Type {
	case codec.Response:
		if s.Responses == 0 {
			s.FirstResponse = f.At.Time
		}
		s.Responses, s.LastTag = max(s.Responses, s.Responses+1), TagOf(f.Payload)
	case codec.ChannelRequest, codec.ChannelFinish:
		s.countChannel(f, memory)
	}
}

func (s *State) countChannel(f *Frame, memory *budget.Ledger) {
	switch f.Type {
	case codec.ChannelRequest:
		s.Opened[f.Sender]++
		if c := (Channel{f.Sender, f.Channel}); len(s.openChannels) < maxOpenChannels && !slices.Contains(s.openChannels, c) {
			before := cap(s.openChannels)
			s.openChannels = append(s.openChannels, c)
			memory.Add((cap(s.openChannels) - before) * pairSize)
			s.Unfinished++
		}
	case codec.ChannelFinish:
		if i := slices.Index(s.openChannels, Channel{f.Sender.Peer(), f.Channel}); i >= 0 {
			s.openChannels = slices.Delete(s.openChannels, i, i+1)
			s.Unfinished--
		}
	}
}
