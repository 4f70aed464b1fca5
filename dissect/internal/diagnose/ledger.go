package diagnose

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	// maxEntries bounds the problems that name a daemon. Further ones share an entry that names none.
	maxEntries  = 1000
	maxExamples = 3
	// linger is how long a problem must stay away to be announced as over, so that one which comes and goes with
	// every frame is announced once.
	linger = int64(time.Second)
)

// ledger sums instances up into problems.
type ledger struct {
	entries   map[entryKey]*entry
	all       []*entry // by ID
	watching  list[entry]
	repeating list[instance]
}

// entryKey keeps victims apart from those at fault.
type entryKey struct {
	kind   Kind
	party  Party
	daemon string
	victim bool
}

type entry struct {
	entryKey
	id           int
	cause        *entry
	blamed       bool // it has been the cause of another
	count        uint64
	since, until int64
	worst        time.Duration
	facts        Facts
	open         list[instance]
	examples     []*instance

	announced announcement
	lastOpen  int64 // when it was last seen to be ongoing
	link      link[entry]
}

// announcement is what the Host was last told of a problem.
type announcement uint8

const (
	notAnnounced announcement = iota
	announcedOngoing
	announcedOver
)

type instanceState uint8

const (
	pending instanceState = iota // judged, and not known to have lasted
	counted
	withdrawn
)

// instance is one wait, episode or run that counts towards a problem.
type instance struct {
	verdict
	state        instanceState
	at           reassembly.Position
	since, ended int64
	socket, peer *Socket
	facts        Facts
	weight       uint64

	wait     *Wait // while that lasts
	subject  *Wait // what to describe, if there is no wait
	like     Likeness
	detail   any
	leader   *instance // the same wait as another socket shows it, which alone is counted
	explains bool      // it is the cause of another, so it stands however short it turns out to be

	// For a run of events: the latest, and the longest stretch if that is not the whole run.
	latest int64
	worst  time.Duration

	entry    *entry
	link     link[instance] // among the unproven, and then among its problem's open ones
	expiring link[instance]
}

func (in *instance) problemID() int {
	if in.leader != nil {
		return in.leader.problemID()
	}
	if in.state != counted {
		return 0
	}
	return in.entry.id
}

// length returns how long an instance has lasted.
func (e *Engine) length(in *instance) time.Duration {
	until := in.ended
	switch {
	case in.worst != 0:
		return in.worst
	case until != 0:
	case in.latest != 0:
		until = in.latest
	default:
		until = e.Horizon(in.socket)
	}
	if in.wait != nil {
		until = in.wait.wantedUntil(until)
	}
	return time.Duration(max(0, until-in.since))
}

func (e *Engine) entryFor(v verdict) *entry {
	key := entryKey{v.kind, v.party, v.daemon.Name(), v.cause != nil}
	p := e.entries[key]
	if p == nil && len(e.all) >= maxEntries {
		key.daemon, v.daemon = "", nil
		p = e.entries[key]
	}
	if p == nil {
		p = &entry{entryKey: key, id: len(e.all) + 1}
		e.entries[key], e.all = p, append(e.all, p)
	}
	if v.daemon != nil && !slices.Contains(v.daemon.problems, p) {
		v.daemon.problems = append(v.daemon.problems, p)
	}
	if v.cause != nil && !v.cause.followsFrom(p) {
		p.cause, v.cause.blamed = v.cause, true
	}
	return p
}

func (p *entry) followsFrom(other *entry) bool {
	for ; p != nil; p = p.cause {
		if p == other {
			return true
		}
	}
	return false
}

// count adds an instance to its problem, once.
func (e *Engine) count(in *instance) {
	if in.state != pending {
		return
	}
	in.link.leave()
	if in.leader != nil && in.leader.state != counted {
		in.leader = nil
	}
	if in.state = counted; in.leader != nil {
		return
	}
	p := e.entryFor(in.verdict)
	if p.count == 0 || in.since < p.since {
		p.since = in.since
	}
	in.entry, in.weight = p, max(in.weight, 1)
	p.count += in.weight
	p.take(in.facts, Facts{})
	// A problem that comes back gets a fresh example, since the old ones' packets may be long gone.
	if len(p.examples) == maxExamples && p.open.len == 0 && !p.link.listed() {
		p.examples = p.examples[:maxExamples-1]
	}
	if len(p.examples) < maxExamples {
		if w := cmp.Or(in.wait, in.subject); w != nil && in.detail == nil {
			in.detail = e.host.Describe(w, in.like)
		}
		p.examples = append(p.examples, in)
	}
	e.watch(p)
	p.lastOpen = e.now
	if p.open.push(&in.link, in); in.ended != 0 {
		e.conclude(in, in.ended)
	}
	if p.count == in.weight && p.holdsUpTunnels() {
		e.adopt(p)
	}
}

// take replaces one instance's facts with newer ones.
func (p *entry) take(facts, old Facts) {
	facts.Refused += p.facts.Refused - old.Refused
	facts.Missing += p.facts.Missing - old.Missing
	facts.Declined += p.facts.Declined - old.Declined
	p.facts = facts
}

// adopt makes victims of the waits that a daemon's problem would have explained, had it been known earlier.
func (e *Engine) adopt(cause *entry) {
	keys := []entryKey{{kind: ConnectUnanswered, party: FarSide}, {kind: CallUnanswered, party: FarSide}}
	if cause.kind == RelayStalled || cause.kind == IdentityHeld {
		keys = append(keys, entryKey{kind: FinishOverdue, party: Provider})
	}
	if cause.kind == IdentityHeld {
		keys = append(keys, entryKey{kind: ConnectUnanswered, party: Provider})
	}
	for _, key := range keys {
		for _, key.daemon = range [...]string{cause.daemon, ""} {
			if p := e.entries[key]; p != nil && !cause.followsFrom(p) && e.recent(p) && (key.party == FarSide || cause.since <= p.since+e.stall) {
				e.subordinate(p, cause)
			}
		}
	}
}

// subordinate gives a problem a cause, under its own ID unless there are such victims already.
func (e *Engine) subordinate(p, cause *entry) {
	key := p.entryKey
	if key.victim = true; e.entries[key] != nil {
		for in := range p.open.oldest {
			e.reassign(in, cause)
		}
		return
	}
	delete(e.entries, p.entryKey)
	e.entries[key], p.entryKey, p.cause, cause.blamed = p, key, cause, true
}

// reassign gives an instance a cause.
func (e *Engine) reassign(in *instance, cause *entry) {
	if in.cause = cause; in.state == counted && in.leader == nil {
		e.uncount(in)
		in.state = pending
		e.count(in)
	}
}

// repeat counts an instance that is a run of events, or brings it up to date. It ends by itself when they stop.
func (e *Engine) repeat(in *instance, events uint64, latest int64, facts Facts) {
	if in.state == counted {
		in.entry.count += events - in.weight
		in.entry.take(facts, in.facts)
	}
	in.weight, in.latest, in.facts = events, latest, facts
	e.count(in)
	in.expiring.leave()
	e.repeating.push(&in.expiring, in)
}

func (e *Engine) expire() {
	for in := e.repeating.first(); in != nil && e.now-in.latest > memory; in = e.repeating.first() {
		e.conclude(in, in.latest)
	}
}

// conclude ends an instance at a time. One that was never proven is dropped.
func (e *Engine) conclude(in *instance, time int64) {
	if in.wait != nil {
		time = in.wait.wantedUntil(time)
	}
	in.ended, in.wait = max(time, in.since, 1), nil
	in.link.leave()
	in.expiring.leave()
	if in.state == pending {
		in.state = withdrawn
	}
	if p := in.entry; p != nil && in.state == counted {
		p.until, p.worst, p.lastOpen = max(p.until, in.ended, in.at.Time), max(p.worst, e.length(in)), e.now
		e.watch(p)
	}
}

// withdraw takes back an instance that turned out to be none.
func (e *Engine) withdraw(in *instance) {
	if in.state == counted && in.leader == nil {
		e.uncount(in)
	}
	in.link.leave()
	in.state, in.wait = withdrawn, nil
}

func (e *Engine) uncount(in *instance) {
	p := in.entry
	in.link.leave()
	p.count -= in.weight
	p.facts.Refused, p.facts.Missing, p.facts.Declined = p.facts.Refused-in.facts.Refused, p.facts.Missing-in.facts.Missing, p.facts.Declined-in.facts.Declined
	p.examples = slices.DeleteFunc(p.examples, func(x *instance) bool { return x == in })
	if next := p.open.first(); len(p.examples) == 0 && next != nil {
		if next.wait != nil {
			next.detail = e.host.Describe(next.wait, next.like)
		}
		p.examples = append(p.examples, next)
	}
	if len(p.examples) > 0 && p.since == in.since {
		p.since = p.examples[0].since
	}
	e.watch(p)
}

// watch has the next review see whether a problem has begun or ended.
func (e *Engine) watch(p *entry) {
	if !p.link.listed() {
		e.watching.push(&p.link, p)
	}
}

// announce tells the Host of the problems that have begun or ended.
func (e *Engine) announce(margin int64) {
	for p := range e.watching.oldest {
		if p.announced == notAnnounced && e.listed(p) {
			if p.announced = announcedOver; p.open.len > 0 {
				p.announced = announcedOngoing
			}
			e.host.Began(e.problem(p))
		}
		switch {
		case p.open.len > 0 && p.announced == announcedOver:
			p.announced = announcedOngoing
			e.host.Began(e.problem(p))
			p.link.leave()
		case p.open.len > 0:
			p.link.leave()
		case e.now-p.lastOpen >= margin || e.now < p.lastOpen:
			if p.announced == announcedOngoing {
				e.host.Ended(e.problem(p))
			}
			p.announced = notAnnounced
			p.link.leave()
		}
	}
}

// stands reports whether a problem and all its causes have instances.
func (p *entry) stands() bool {
	return p.count > 0 && (!p.victim || p.cause != nil && p.cause.stands())
}

func (e *Engine) listed(p *entry) bool {
	if !p.stands() || !p.victim {
		return p.stands()
	}
	twin := e.entries[entryKey{p.kind, p.party, p.daemon, false}]
	return twin == nil || twin.count == 0
}

// Listed returns the ID under which a problem is listed, or else that of its nearest cause which is, or else 0.
// The kinds are as in Problem.
func (e *Engine) Listed(id int) (int, []Kind) {
	if id == 0 {
		return 0, nil
	}
	p := e.all[id-1]
	for p != nil && !e.listed(p) {
		p = p.cause
	}
	if p == nil {
		return 0, nil
	}
	return p.id, p.kinds()
}

// ListedKinds yields Problem.Kinds for each problem so far.
func (e *Engine) ListedKinds(yield func([]Kind) bool) {
	for _, p := range e.all {
		if e.listed(p) && !yield(p.kinds()) {
			return
		}
	}
}

// Problems returns the problems so far: those without a cause first, and then oldest first.
func (e *Engine) Problems() []Problem {
	var problems []Problem
	for _, p := range e.all {
		if e.listed(p) {
			problems = append(problems, e.problem(p))
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(min(a.CausedBy, 1), min(b.CausedBy, 1)), cmp.Compare(a.Since, b.Since))
	})
	return problems
}

func (e *Engine) problem(p *entry) Problem {
	r := e.figures(p)
	for _, in := range p.examples {
		r.Examples = append(r.Examples, Example{At: in.at, Waited: e.length(in), Socket: in.socket, Peer: in.peer, Detail: in.detail})
	}
	r.Victims = e.appendVictims(nil, p)
	return r
}

// appendVictims follows each chain to its end, those through a full socket first.
func (e *Engine) appendVictims(victims []Problem, cause *entry) []Problem {
	if !cause.blamed {
		return victims
	}
	for _, full := range [...]bool{true, false} {
		for _, p := range e.all {
			if p.cause == cause && p.count > 0 && (p.kind == PeerNotReading) == full {
				victims = e.appendVictims(append(victims, e.figures(p)), p)
			}
		}
	}
	return victims
}

func (e *Engine) figures(p *entry) Problem {
	r := Problem{
		ID: p.id, Kind: p.kind, Party: p.party, Daemon: p.daemon, Count: p.count, Several: len(p.examples) > 1, Ongoing: p.open.len > 0,
		Since: p.since, Worst: p.worst, Kinds: p.kinds(), Facts: p.facts,
	}
	if oldest := p.open.first(); oldest != nil {
		r.Worst = max(r.Worst, e.length(oldest))
	} else {
		r.Until = cmp.Or(p.until, e.now)
	}
	if p.cause != nil {
		r.CausedBy, _ = e.Listed(p.cause.id)
	}
	return r
}

func (p *entry) kinds() (kinds []Kind) {
	for ; p != nil; p = p.cause {
		kinds = append(kinds, p.kind)
	}
	return kinds
}
