package relay

import (
	"maps"
	"strings"

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

const (
	maxNameText       = 256
	maxIdentities     = 1 << 16
	scopesPerIdentity = 4
	// leastPurged is how many scopes are worth a purge.
	leastPurged = 1024
)

// Name is a daemon's identity. A long one is kept only as its start and a digest. The zero value is unknown.
type Name struct {
	Text   string // fit to be shown
	Digest uint64
}

// NameOf returns the Name of an identity from the wire.
func NameOf(identity string) Name { return Name{Clip(identity), xxhash.Sum64String(identity) | 1} }

// Known reports whether the identity was seen.
func (n Name) Known() bool { return n.Digest != 0 }

// Clip bounds text from the wire, and makes it valid UTF-8.
func Clip(text string) string {
	if len(text) > maxNameText {
		text = text[:maxNameText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// AcceptScope is the life of one daemons::accept scope.
type AcceptScope struct {
	Socket *Socket
	Scope  uint32
	Name   Name
	// Opened is the provider's answer or, if the name was learned from a tunnel, the scope's first frame.
	Opened reassembly.Position
	Ended  reassembly.Position

	auditor *Auditor
	shownBy shownBy
	stopped reassembly.Position
	// watchedFrom is the capture time from which every announcement was read, losses aside.
	watchedFrom int64
}

// shownBy is the best sign that the provider has had a daemon accepting on a scope.
type shownBy uint8

const (
	// The reference provider goes on with a scope's frames after its finish, so the first two prove nothing.
	framesAfterAFinish shownBy = iota
	relayedFrames
	anAnnouncement
	itsAnswer // which gave the name
)

// AcceptScope starts to follow an accept scope at its first frame.
func (a *Auditor) AcceptScope(s *Socket, number uint32, at reassembly.Position) *AcceptScope {
	a.sawSide[Acceptor] = true
	shown := relayedFrames
	if before := s.latestAccept; before != nil && before.Scope == number && scope.Seen(before.Ended) {
		shown = framesAfterAFinish
	}
	s.latestAccept = &AcceptScope{Socket: s, Scope: number, Opened: at, auditor: a, shownBy: shown, watchedFrom: at.Time}
	return s.latestAccept
}

// Accepting takes the identity that the provider has given the scope.
func (s *AcceptScope) Accepting(name Name, at reassembly.Position) {
	s.Name, s.Opened, s.shownBy = name, at, itsAnswer
	s.auditor.roster.add(s)
}

// Learned reports whether Name comes from a connect that the scope is known to have taken.
func (s *AcceptScope) Learned() bool { return s.Name.Known() && s.shownBy != itsAnswer }

func (s *AcceptScope) learn(name Name) {
	if !s.Name.Known() && name.Known() {
		s.Name = name
		s.auditor.roster.add(s)
	}
}

// proven reports whether the provider has surely had a daemon accepting on the scope.
func (s *AcceptScope) proven() bool { return s.shownBy >= anAnnouncement }

// Missed says that an announcement may have gone by unread.
func (s *AcceptScope) Missed(at reassembly.Position) { s.watchedFrom = at.Time }

// WasStopped reports whether the acceptor asked for the scope to end.
func (s *AcceptScope) WasStopped() bool { return scope.Seen(s.stopped) }

// Stop takes the acceptor's request to end the scope.
func (s *AcceptScope) Stop(at reassembly.Position) {
	if !scope.Seen(s.stopped) {
		s.stopped = at
	}
}

// watched reports whether every announcement between two capture times was read.
func (s *AcceptScope) watched(from, until int64) bool {
	return s.watchedFrom <= from && !s.Socket.Losses.Between(codec.Server, from, until)
}

// endedBy reports whether the scope had begun to end by a capture time.
func (s *AcceptScope) endedBy(time int64) bool {
	return scope.Seen(s.stopped) && s.stopped.Time <= time || scope.Seen(s.Ended) && s.Ended.Time <= time
}

// roster remembers each identity's latest accept scopes, oldest first.
type roster struct {
	scopes map[uint64][]*AcceptScope
	memory *budget.Ledger
	// held counts the scopes, and spared is how many of them the last purge left.
	held, spared int
}

func (r *roster) add(s *AcceptScope) {
	if r.scopes == nil {
		r.scopes = map[uint64][]*AcceptScope{}
	}
	if len(r.scopes) >= maxIdentities || r.held >= 2*r.spared+leastPurged && !r.memory.Roomy() {
		r.purge()
	}
	scopes := r.scopes[s.Name.Digest]
	r.scopes[s.Name.Digest] = append(scopes[max(0, len(scopes)-scopesPerIdentity+1):], s)
	r.setHeld(r.held + len(r.scopes[s.Name.Digest]) - len(scopes))
}

// purge forgets the identities that no longer accept, and all if that leaves too many.
func (r *roster) purge() {
	maps.DeleteFunc(r.scopes, func(_ uint64, scopes []*AcceptScope) bool { return scope.Seen(scopes[len(scopes)-1].Ended) })
	if len(r.scopes) > maxIdentities/2 {
		clear(r.scopes)
	}
	r.spared = 0
	for _, scopes := range r.scopes {
		r.spared += len(scopes)
	}
	r.setHeld(r.spared)
}

func (r *roster) setHeld(n int) {
	r.memory.AddList((n - r.held) * rosterEntry)
	r.held = n
}

// at returns the accept scope that had opened last by a capture time, or else the first to open after it.
func (r *roster) at(name Name, time int64) *AcceptScope {
	var best *AcceptScope
	for _, s := range r.scopes[name.Digest] {
		if best == nil || s.Opened.Time <= time {
			best = s
		}
	}
	return best
}
