package dissect

import (
	"slices"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

// maxOpenChannels bounds the channels followed per scope. More are counted as opened, but not as unfinished.
const maxOpenChannels = 256

// losses counts, by role, the times that frames may have gone by unseen. Comparing it with an earlier copy tells
// whether anything was lost since.
type losses [2]uint64

// frame is a decoded frame, outer or inner, with what the capture knows about it. Payload may be only a prefix.
type frame struct {
	codec.Frame
	at       reassembly.Position
	size     int64 // of the whole frame
	sender   codec.Role
	whole    bool // Payload is all there
	doubtful bool // it may be a look-alike inside another frame's payload
}

// channel names a channel within its scope. The two sides' numbers are separate spaces.
type channel struct {
	opener codec.Role
	number uint32
}

// scope is the state that every scope has, on a socket or in a tunnel.
type scope struct {
	number uint32
	tag    byte

	tagged    bool
	requested bool // its request was seen
	known     bool // it was requested, or what it carries shows it to be a connect
	answered  bool // the server has sent a frame on it
	responded bool // and one of those was a response
	finished  bool
	contested bool // a second request came while it was open
	shaky     bool // its state rests on a guess
	lenient   bool // the reference provider is known to write on such a scope after its finish

	order      uint64 // the connection's frame count when it opened
	lostAtOpen losses
	lostAtLast uint64 // the server's losses at its latest frame here, or at the request

	first, last, finish reassembly.Position
	firstResponse       int64
	traffic             [2]Traffic
	opened              [2]uint32
	openChannels        []channel

	detail     *detail // for scopes on a socket only
	prev, next *scope
}

// count records a frame that is in order on this scope.
func (s *scope) count(f *frame) {
	s.last = f.at
	s.traffic[f.sender].Frames++
	s.traffic[f.sender].Bytes += uint64(f.size)
	switch f.Type {
	case codec.Response:
		if !s.responded {
			s.responded, s.firstResponse = true, f.at.Time
		}
	case codec.ChannelRequest:
		s.opened[f.sender]++
		if c := (channel{f.sender, f.Channel}); len(s.openChannels) < maxOpenChannels && !slices.Contains(s.openChannels, c) {
			s.openChannels = append(s.openChannels, c)
		}
	case codec.ChannelFinish:
		if i := slices.Index(s.openChannels, channel{f.sender.Peer(), f.Channel}); i >= 0 {
			s.openChannels = slices.Delete(s.openChannels, i, i+1)
		}
	}
}

func (s *scope) channels() Channels {
	return Channels{ByClient: s.opened[codec.Client], ByServer: s.opened[codec.Server], Unfinished: uint32(len(s.openChannels))}
}

// scopeList is a list of scopes in order of insertion.
type scopeList struct {
	head, tail *scope
	len        int
}

func (l *scopeList) add(s *scope) {
	s.prev, s.next = l.tail, nil
	if l.tail == nil {
		l.head = s
	} else {
		l.tail.next = s
	}
	l.tail = s
	l.len++
}

func (l *scopeList) remove(s *scope) {
	if s.prev == nil {
		l.head = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		l.tail = s.prev
	} else {
		s.next.prev = s.prev
	}
	l.len--
}
