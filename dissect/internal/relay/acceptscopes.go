package relay

import (
	"maps"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/internal/budget"
)

const (
	// maxIdentities bounds the names that peers can invent. Past it, purge makes room.
	maxIdentities     = 1 << 16
	scopesPerIdentity = 4
	// leastPurged is how many scopes are worth a purge.
	leastPurged = 1024
	// acceptScopeCost is a scope, and the connection that it keeps from being freed.
	acceptScopeCost = 2560
)

// acceptScopes remembers each identity's latest accept scopes, oldest first.
type acceptScopes struct {
	byGuess map[uint64][]*model.AcceptScope
	memory  *budget.Ledger
	// held counts the scopes, and spared is how many of them the last purge left.
	held, spared int
}

func (r *acceptScopes) add(s *model.AcceptScope) {
	if r.byGuess == nil {
		r.byGuess = map[uint64][]*model.AcceptScope{}
	}
	if len(r.byGuess) >= maxIdentities || r.held >= 2*r.spared+leastPurged && !r.memory.Roomy() {
		r.purge()
	}
	scopes := r.byGuess[s.Name.Digest]
	r.byGuess[s.Name.Digest] = append(scopes[max(0, len(scopes)-scopesPerIdentity+1):], s)
	r.setHeld(r.held + len(r.byGuess[s.Name.Digest]) - len(scopes))
}

// purge forgets the identities that no longer accept, and all if that leaves too many.
func (r *acceptScopes) purge() {
	maps.DeleteFunc(r.byGuess, func(_ uint64, scopes []*model.AcceptScope) bool { return scope.Seen(scopes[len(scopes)-1].Ended) })
	if len(r.byGuess) > maxIdentities/2 {
		clear(r.byGuess)
	}
	r.spared = 0
	for _, scopes := range r.byGuess {
		r.spared += len(scopes)
	}
	r.setHeld(r.spared)
}

func (r *acceptScopes) setHeld(n int) {
	r.memory.AddList((n - r.held) * acceptScopeCost)
	r.held = n
}

// succeeded reports whether a scope's identity has opened another since.
func (r *acceptScopes) succeeded(s *model.AcceptScope) bool {
	scopes := r.byGuess[s.Name.Digest]
	return s.Name.Known() && len(scopes) > 0 && scopes[len(scopes)-1].Opened.Time > s.Opened.Time
}

// of returns the accept scope of a connect's daemon that had opened last by its answer, or else the first to open
// after that. It returns nil if there is none.
func (r *acceptScopes) of(connect *end) (best *model.AcceptScope) {
	for _, s := range r.byGuess[connect.Asks.Digest] {
		if best == nil || s.Opened.Time <= connect.Answered.Time {
			best = s
		}
	}
	return best
}
