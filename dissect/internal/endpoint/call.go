package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
)

// call is the grammar of a scope whose payloads are not decoded: a request, any frames, and a finish.
type call struct{}

func (call) serverFrame(s *tracked, f *Frame, _ *Result) {
	// An answer that is no accept's rules out the accept scope that the tag allowed for.
	x := s.Data.exchange
	if x != nil && x.clues.request == read && s.Responses == 0 && f.Type == codec.Response && f.Whole() && !codec.MayBeRun(s.Tag.Byte) &&
		!x.Socket.Losses.Since(s.Opening, codec.Server) {
		s.AfterFinish = scope.FallsSilent
	}
}

func (call) clientFrame(s *tracked, f *Frame, _ *Result) {
	if x := s.Data.exchange; x != nil && f.Type == codec.ChannelRequest && codec.IsStop(f.Payload) {
		x.clues.stopped = true
	}
}

func (call) ended(_ *tracked, outcome scope.Outcome) scope.Outcome { return outcome }
