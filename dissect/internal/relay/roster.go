package relay

import (
	"maps"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/internal/budget"
)

const (
	maxIdentities     = 1 << 16
	scopesPerIdentity = 4
	// leastPurged is how many scopes are worth a purge.
	leastPurged = 1024
)

// AcceptScope is an accept scope, with its socket as the Auditor knows that.
type AcceptScope struct {
	*model.AcceptScope
	Socket  *Socket
	auditor *Auditor
}

func (s *AcceptScope) learn(name Name) {
	if !s.Name.Known() && name.Known() {
		s.Name = name
		s.auditor.roster.add(s)
	}
}

// watched reports whether every announcement between two capture times was read.
func (s *AcceptScope) watched(from, until int64) bool {
	return s.WatchedFrom <= from && !s.Socket.Losses.Between(codec.Server, from, until)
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
