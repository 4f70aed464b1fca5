package endpoint

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/violation"
	"dvsniff/reassembly"
)

// resetInFlight is how long a segment may go unacknowledged, so that a reset hides whether it was sent.
const resetInFlight = int64(500 * time.Millisecond)

// vouchingFrames is how many well-formed relayed frames in a row show a scope to be an open connect.
const vouchingFrames = 2

// Connect is the grammar of a daemons::connect scope.
type Connect struct {
	Tunnel
	// Positions are zero until the frame was seen.
	ConnectedAt, ErrorAt, HungUpAt reassembly.Position
	// ErrorKind is codec.KindMissing, codec.KindDenied or "".
	ErrorKind string

	channelAt      reassembly.Position
	channel        uint32 // the frames channel, in state streaming
	state          connectState
	unfinishedTold bool // that its refusal lacks the finish

	steady     uint8 // relayed frames since steadyFrom, up to vouchingFrames
	steadyFrom timeline.Mark
	vouched    timeline.Mark // when the scope was last known to be this connect
}

// modeDigests remembers the digests of recent modes by those of their bytes, since a fleet has few credentials.
type modeDigests [64]struct{ written, meant uint64 }

// of returns 0 for a mode that was not captured.
func (m *modeDigests) of(mode json.RawMessage) uint64 {
	if mode == nil {
		return 0
	}
	written := xxhash.Sum64(mode)
	known := &m[written%uint64(len(m))]
	if known.written != written {
		known.written, known.meant = written, xxhash.Sum64String(codec.ModeKey(mode))|1
	}
	return known.meant
}

func connectByRequest(s *tracked, f *Frame) grammar {
	request, ok := decodeConnect(f)
	if !ok {
		return nil
	}
	c := newConnect(s, awaiting)
	c.open(&model.TunnelEnd{Scope: s.Number, Asks: model.NameOf(request.Daemon), Mode: c.pool.modes.of(request.Mode), Asked: f.At})
	c.charge(len(c.End.Daemon().Text))
	return c
}

func decodeConnect(f *Frame) (codec.ConnectRequest, bool) {
	switch {
	case f.Connect != nil:
		return *f.Connect, true
	case f.Whole():
		request, err := codec.DecodeConnectRequest(f.Payload)
		return request, err == nil
	}
	daemon, ok := codec.DecodeConnectPrefix(f.Payload)
	return codec.ConnectRequest{Daemon: daemon}, ok
}

// connectByAnswer takes a scope whose request was not read for a connect, on the strength of what it carries.
func connectByAnswer(s *tracked, f *Frame) grammar {
	clues := &s.Data.exchange.clues
	if clues.request == read {
		return nil
	}
	_, relays := f.Relayed()
	switch kind := firstErrorKind(s, f); {
	case kind == codec.KindMissing || kind == codec.KindDenied:
		return inferConnect(s, awaiting)
	case f.Type == codec.ChannelRequest && clues.bareZero && f.Size == codec.HeaderSize:
		return inferConnect(s, connected)
	case relays && (clues.relayed+1 == vouchingFrames || clues.relayed == 0 && s.Data.exchange.Socket.late.hasConnect(s.Number)):
		c := inferConnect(s, connected)
		c.steady = clues.relayed
		return c
	case relays:
		clues.relayed++
	case f.Type == codec.Response:
		clues.bareZero = s.Responses == 0 && f.Size == codec.HeaderSize+1 && codec.ResponseTag(f.Payload[0]) == codec.Connected
	}
	return nil
}

// firstErrorKind returns the kind of an error that is a scope's first response, or "".
func firstErrorKind(s *tracked, f *Frame) string {
	if f.Type != codec.Response || s.Responses > 0 || !f.Whole() || len(f.Payload) < 2 || codec.ResponseTag(f.Payload[0]) != codec.Refused {
		return ""
	}
	return codec.ErrorKind(f.Payload[1:])
}

func newConnect(s *tracked, state connectState) *Connect {
	x := s.Data.exchange
	k := x.Socket
	c := &Connect{state: state, vouched: k.Losses.Mark(), steadyFrom: k.Losses.Mark()}
	c.init(k, x, &x.Trail, s.Opening)
	c.charge(connectCost + k.pool.EndCost)
	x.Connect, x.Trail.Client = c, Connector
	k.pool.Connects++
	k.pool.OpenConnects++
	return c
}

// inferConnect leaves the scope's state a guess until relayed frames vouch for it.
func inferConnect(s *tracked, state connectState) *Connect {
	c := newConnect(s, state)
	s.Origin, s.Confidence, s.AfterFinish = max(s.Origin, scope.Inferred), scope.Guessed, scope.FallsSilent
	if !c.Socket.late.adopt(s.Number, &c.Tunnel) {
		c.open(&model.TunnelEnd{Scope: s.Number, Start: model.JoinedLate, Asked: s.First})
	}
	if state == connected {
		c.answer(model.Connected, reassembly.Position{})
		c.scopes().tracker.Losses.Add(codec.Client)
		c.scopes().tracker.Losses.Add(codec.Server)
	}
	return c
}

// Opened reports whether the connect was told that it is connected.
func (c *Connect) Opened() bool { return c.state == connected || c.state == streaming }

// downgrade returns why the scope may not be in the state that was tracked.
func (c *Connect) downgrade(s *tracked) violation.Downgrade {
	switch {
	case c.Socket.Losses.BothSince(c.vouched):
		return violation.LostBothWays
	case s.Confidence == scope.Guessed:
		return violation.GuessedState
	}
	return violation.NoDowngrade
}

var eventMeanings = [...]Meaning{onConnected: ToldConnected, onError: ToldError, onRelayed: RelayedUnread, onChannel: FramesChannel}

// responseMeaning describes a frame that was not given to the grammar.
func responseMeaning(f *Frame) Meaning {
	if response, err := codec.DecodeConnectResponse(f.Payload); f.Type == codec.Response && err == nil {
		return eventMeanings[response.Tag]
	}
	return Plain
}

// serverFrame applies the sequence.
func (c *Connect) serverFrame(s *tracked, f *Frame, r *Result) {
	event, body := onChannel, []byte(nil)
	switch f.Type {
	case codec.ChannelRequest:
	case codec.Response:
		response, err := codec.DecodeConnectResponse(f.Payload)
		if err != nil {
			kind := violation.UnknownTag
			if errors.Is(err, codec.ErrEmptyResponse) {
				kind = violation.EmptyResponse
			}
			c.broke(s, f, kind, Plain, r)
			return
		}
		event, body = connectEvent(response.Tag), response.Body
	default:
		return
	}
	if c.state == awaiting && event >= onRelayed && c.Socket.Losses.Since(s.Opening, codec.Server) {
		c.state = connected // The byte 0 may be among the lost bytes.
		c.answer(model.Connected, f.At)
	}
	move := sequence[c.state][event]
	if move.breaks != violation.None {
		if event == onRelayed {
			c.lose(codec.Server)
		}
		c.broke(s, f, move.breaks, eventMeanings[event], r)
		return
	}
	if f.Doubtful && move.next != c.state {
		s.Confidence = scope.Guessed
	}
	c.state = move.next
	switch event {
	case onConnected:
		c.takeConnected(f, r)
	case onError:
		c.takeError(s, f, r)
	case onChannel:
		c.channel, c.channelAt, r.Meaning = f.Channel, f.At, FramesChannel
		c.tellStreaming(f.At)
	default:
		downgrade := c.downgrade(s)
		wellFormed := c.carry(f, body, codec.Server, downgrade, forwarded, r)
		if wellFormed && (downgrade != violation.NoDowngrade || s.Origin != scope.Requested) {
			c.vouch(s, f)
		}
	}
}

// vouch counts a relayed frame towards showing that the scope is, after all, an open connect.
func (c *Connect) vouch(s *tracked, f *Frame) {
	losses := c.Socket.Losses
	if losses.AnySince(c.steadyFrom) {
		c.steady, c.steadyFrom = 0, losses.Mark()
	}
	c.steady = min(c.steady+1, vouchingFrames)
	if c.steady < vouchingFrames || f.Doubtful {
		return
	}
	if c.downgrade(s) != violation.NoDowngrade {
		c.state = connected // If it is a new tunnel, its frames channel may be yet to come.
	}
	c.vouched, s.Confidence = losses.Mark(), scope.Observed
	if s.Origin != scope.Requested {
		losses.Renew(&s.Opening, codec.Client)
	}
}

// broke reports a frame that the scope's state forbids. Where that state is in doubt, the number may have been reused
// unseen.
func (c *Connect) broke(s *tracked, f *Frame, kind violation.Kind, meaning Meaning, r *Result) {
	b := f.Violation(kind)
	b.Downgrade, b.Tag = c.downgrade(s), scope.TagOf(f.Payload).Byte
	switch kind {
	case violation.ResponseAfterError, violation.ChannelAfterError:
		b.After = c.ErrorAt
	case violation.ConnectedTwice, violation.ErrorAfterConnected:
		b.After = c.ConnectedAt
	case violation.SecondChannel:
		b.After = c.channelAt
	}
	r.Meaning, r.misfit = meaning, b.Downgrade != violation.NoDowngrade && !f.Doubtful
	r.add(b, c.Exchange)
}

func (c *Connect) takeConnected(f *Frame, r *Result) {
	c.ConnectedAt = f.At
	c.answer(model.Connected, f.At)
	r.Meaning = ToldConnected
	if extra := f.Size - codec.HeaderSize - 1; extra > 0 {
		b := f.Violation(violation.BytesAfterZero)
		b.Bytes = extra
		r.add(b, c.Exchange)
	}
}

func answerOf(errorKind string) model.Answer {
	switch errorKind {
	case codec.KindMissing:
		return model.Missing
	case codec.KindDenied:
		return model.Denied
	}
	return model.OtherError
}

func (c *Connect) takeError(s *tracked, f *Frame, r *Result) {
	c.ErrorAt, r.Meaning = f.At, ToldError
	switch e := c.Exchange.refuse(f); e.form {
	case tooLarge:
		c.Socket.observer.LimitReached(ErrorTooLarge, f.At)
	case tooDeep:
		c.Socket.observer.LimitReached(ErrorTooDeep, f.At)
	case notJSON:
		b := f.Violation(violation.ErrorNotJSON)
		b.Downgrade, b.Bytes = c.downgrade(s), e.Bytes
		r.add(b, c.Exchange)
	case validJSON:
		if e.Kind == codec.KindMissing || e.Kind == codec.KindDenied {
			c.ErrorKind = e.Kind
		} else {
			r.add(f.Violation(violation.ErrorKindUnknown), c.Exchange)
		}
	}
	c.answer(answerOf(c.ErrorKind), f.At)
}

func (c *Connect) clientFrame(s *tracked, f *Frame, r *Result) {
	how := forwarded
	switch {
	case f.Type == codec.ChannelRequest || c.state == refused:
		return
	case c.state == streaming && f.Channel != c.channel:
		// Nobody should be reading that channel, but the provider may have opened it.
		c.lose(codec.Client)
		return
	case f.Type == codec.ChannelFinish:
		if !scope.Seen(c.HungUpAt) {
			c.HungUpAt = f.At
			c.beginEnding(model.ConnectorHungUp, f.At)
		}
		r.Meaning = HangUp
		return
	case scope.Seen(c.HungUpAt) || c.state != streaming && s.Origin == scope.Requested && !c.Socket.Losses.AnySince(s.Opening):
		how = droppable
	}
	c.carry(f, f.Payload, codec.Client, c.downgrade(s), how, r)
}

// violationAtEnd reports a refusal that the socket's end has left without its finish.
func (c *Connect) violationAtEnd(outcome scope.Outcome) *Violation {
	if c.state != refused || outcome != scope.Cut || !c.Socket.End.Deliberate() {
		return nil
	}
	if end := c.Socket.End; end.Cause == reassembly.Reset && end.By == codec.Client && end.At.Time-c.ErrorAt.Time < resetInFlight {
		return nil // A reset shows no gap before it, so the finish may have been sent and lost.
	}
	return c.unfinished(violation.ErrorWithoutFinish, c.Socket.End.By)
}

// FinishOverdue returns the violation of a refusal whose finish has been waited for too long.
func (c *Connect) FinishOverdue() *Violation {
	return c.unfinished(violation.ErrorFinishOverdue, codec.Server)
}

// unfinished returns nil the second time.
func (c *Connect) unfinished(kind violation.Kind, by codec.Role) *Violation {
	if c.unfinishedTold {
		return nil
	}
	c.unfinishedTold = true
	b := violation.Violation{Kind: kind, Sender: by, Scope: c.End.Scope, After: c.ErrorAt}
	return &Violation{Violation: b, Exchange: c.Exchange, Context: c.Trail.Context()}
}

func (c *Connect) ended(s *tracked, outcome scope.Outcome) scope.Outcome {
	c.Socket.pool.OpenConnects--
	switch {
	case c.state == refused:
		outcome = scope.Refused
	case c.state != awaiting && s.Phase == scope.Finished:
		outcome = scope.Closed
	case outcome == scope.Closed:
		outcome = scope.Unserved // Its only responses broke rules, and so changed nothing.
	}
	c.close(outcome, s.Finish)
	return outcome
}
