package dissect

import (
	"fmt"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

// rememberedFinishes is how many finished scopes a tracker keeps whole. Of older ones it keeps only the number.
const rememberedFinishes = 32

// What can make a breach a warning.
const (
	excuseLostRequest = "a request that reopened it may be among the bytes missing from the capture"
	excuseLostBoth    = "bytes are missing in both directions, and may hold the scope's finish and a new request"
	excuseCrossed     = "the request sent while it was open may have crossed the finish"
	excuseGuess       = "the scope's state rests on frames next to a loss in the capture"
	excuseDoubtful    = "the frame was found just after a loss in the capture, and may be part of another's payload"
	excuseUnseen      = "its request was not captured, and on some endpoints the reference provider does this"
	excuseReference   = "the reference provider is known to do this on accept and container-run scopes"
)

// scopeOwner is the socket or tunnel that a tracker works for.
type scopeOwner interface {
	scopeOpened(s *scope)
	// scopeEnded comes once for each scope. The outcome is Closed at a finish, whatever the scope carried.
	scopeEnded(s *scope, outcome Outcome)
	breach(b *breach)
}

// breach is a broken rule, before its owner has added where it happened.
type breach struct {
	rule    RuleID
	scope   *scope // nil if there is none
	number  uint32
	sender  codec.Role
	text    string // follows "scope N"
	excuse  string
	related []mark
}

// mark is a packet that a finding refers to.
type mark struct {
	at   reassembly.Position
	what string
}

// tracker follows the scopes of one socket or one tunnel, and applies the rules that hold for every endpoint.
type tracker struct {
	conn  *conn
	owner scopeOwner
	lost  losses

	scopes         map[uint32]*scope
	recent         *scope
	open, finished scopeList
	done           numberSet // finished for certain, and no longer in scopes
	forgotten      numberSet // nothing can be said about these
}

func (t *tracker) find(number uint32) *scope {
	if t.recent == nil || t.recent.number != number {
		t.recent = t.scopes[number]
	}
	return t.recent
}

// request handles a request. It returns the scope that it opens, or else the open one that makes the server ignore it.
func (t *tracker) request(f *frame) (s *scope, opened bool) {
	old := t.find(f.Scope)
	inUse := old != nil && !old.finished
	if inUse && !old.shaky && old.lostAtLast == t.lost[codec.Server] {
		old.contested = true
		t.owner.breach(&breach{
			rule: ScopeInUse, scope: old, number: f.Scope, sender: codec.Client,
			text:    "was requested again while it was open; the server ignores that unless it crosses the finish",
			related: []mark{{old.first, "the start of the open scope"}},
		})
		return old, false
	}
	s = t.start(f)
	// If the old scope's finish is not in the lost bytes after all, its frames will go on.
	s.requested, s.known, s.shaky = true, true, inUse
	if len(f.Payload) > 0 {
		s.tag, s.tagged = f.Payload[0], true
	}
	s.count(f)
	return s, true
}

// clientFrame returns the open scope of a client's channel frame, or nil. Such frames may cross a finish, so they
// never break a rule and never show that a scope exists.
func (t *tracker) clientFrame(f *frame) *scope {
	s := t.find(f.Scope)
	if s == nil || s.finished {
		return nil
	}
	s.count(f)
	return s
}

// serverFrame returns the open scope of a server's frame, or nil if the frame broke a rule and changes nothing. The
// caller goes on to call accept.
func (t *tracker) serverFrame(f *frame) *scope {
	s := t.find(f.Scope)
	switch {
	case s != nil && !s.finished:
		return s
	case s != nil:
		return t.afterFinish(s, f)
	case t.lost[codec.Client] > 0 || t.forgotten.has(f.Scope):
		return t.start(f)
	}
	b := &breach{rule: UnknownScope, number: f.Scope, sender: codec.Server, text: fmt.Sprintf("got a %s, but was never requested", words(f.Type))}
	if t.done.has(f.Scope) {
		b.rule, b.text = FrameAfterFinish, fmt.Sprintf("got a %s long after its finish", words(f.Type))
	}
	t.owner.breach(b)
	return nil
}

func (t *tracker) afterFinish(s *scope, f *frame) *scope {
	what := "a " + words(f.Type)
	if f.Type == codec.Finish {
		what = "a second finish"
	}
	b := &breach{
		rule: FrameAfterFinish, scope: s, number: s.number, sender: codec.Server,
		text:    fmt.Sprintf("got %s after its finish in %s", what, t.conn.d.packet(s.finish, f.at)),
		related: []mark{{s.finish, "the finish"}},
	}
	reopens := true
	switch {
	case s.contested:
		b.excuse = excuseCrossed
	case s.lenient:
		b.excuse, reopens = excuseReference, s.lostAtOpen[codec.Client] != t.lost[codec.Client]
	case s.lostAtOpen[codec.Client] != t.lost[codec.Client]:
		b.excuse = excuseLostRequest
	case s.shaky:
		b.excuse = excuseGuess
	case !s.known:
		b.excuse, reopens = excuseUnseen, false
	default:
		reopens = false
	}
	t.owner.breach(b)
	if !reopens {
		return nil
	}
	return t.start(f)
}

// accept records a server's frame on its open scope, and acts on a finish.
func (t *tracker) accept(s *scope, f *frame) {
	s.count(f)
	s.answered, s.lostAtLast = true, t.lost[codec.Server]
	if f.Type != codec.Finish {
		return
	}
	s.finish, s.shaky = f.at, s.shaky || f.doubtful
	t.end(s, Closed)
	s.finished = true
	if t.finished.add(s); t.finished.len > rememberedFinishes {
		old := t.finished.head
		certain := old.known && !old.contested && !old.shaky && !old.lenient
		if !certain || !t.done.add(old.number) {
			t.forgotten.cover(old.number)
		}
		t.discard(old)
	}
}

// start opens a scope at a frame, in place of any that has the number.
func (t *tracker) start(f *frame) *scope {
	d := t.conn.d
	if old := t.find(f.Scope); old != nil {
		t.discard(old)
	}
	if oldest := t.open.head; oldest != nil && d.openScopes >= d.options.MaxScopes {
		t.conn.noteOnce(LimitReached, f.at, "too many scopes were open (--max-scopes), so the oldest are no longer followed; raise the limit")
		t.forgotten.cover(oldest.number)
		t.discard(oldest)
	}
	s := d.spareScopes
	if s == nil {
		s = new(scope)
	} else {
		d.spareScopes = s.next
	}
	*s = scope{
		number: f.Scope, order: t.conn.frames, first: f.at, last: f.at,
		lostAtOpen: t.lost, lostAtLast: t.lost[codec.Server], openChannels: s.openChannels[:0],
	}
	if t.scopes == nil {
		t.scopes = map[uint32]*scope{}
	}
	t.scopes[s.number], t.recent = s, s
	t.open.add(s)
	d.openScopes++
	t.owner.scopeOpened(s)
	return s
}

func (t *tracker) end(s *scope, outcome Outcome) {
	t.open.remove(s)
	t.conn.d.openScopes--
	t.owner.scopeEnded(s, outcome)
}

// discard forgets a scope and recycles its memory. An open one ends as Unknown.
func (t *tracker) discard(s *scope) {
	if s.finished {
		t.finished.remove(s)
	} else {
		t.end(s, Unknown)
	}
	delete(t.scopes, s.number)
	t.recent = nil
	t.conn.d.recycle(s)
}

func (d *Dissector) recycle(s *scope) {
	s.detail, s.prev, s.next, d.spareScopes = nil, nil, d.spareScopes, s
}

// close ends the open scopes, oldest first. Where the finish may have been lost, the outcome is Unknown.
func (t *tracker) close(outcome Outcome) {
	for s := t.open.head; s != nil; s = t.open.head {
		if s.lostAtLast == t.lost[codec.Server] {
			t.end(s, outcome)
		} else {
			t.end(s, Unknown)
		}
		t.conn.d.recycle(s)
	}
	for s := t.finished.head; s != nil; s = t.finished.head {
		t.finished.remove(s)
		t.conn.d.recycle(s)
	}
	t.scopes, t.recent = nil, nil
}

// answersFreshRequest reports whether a frame is the first answer to a request seen after the given frame count.
// Nothing inside an older payload can do that.
func (t *tracker) answersFreshRequest(f codec.Frame, since uint64) bool {
	s := t.find(f.Scope)
	return s != nil && s.requested && !s.answered && s.order > since
}
