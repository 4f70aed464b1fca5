package diagnose

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/dissect/internal/linked"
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
	watching  linked.List[entry]
	repeating linked.List[instance]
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
	open         linked.List[instance]
	examples     []*instance

	announced announcement
	lastOpen  int64 // when it was last seen to be ongoing
	link      linked.Link[entry]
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
	link     linked.Link[instance] // among the unproven, and then among its problem's open ones
	expiring linked.Link[instance]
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
	in.link.Leave()
	if in.leader != nil && in.leader.state != counted {
		in.leader = nil
	}
	in.state = counted
	if in.leader != nil {
		return
	}
	if in.party == FarSide && in.cause == nil {
		in.cause = e.farCause(in.daemon)
	}
	p := e.entryFor(in.verdict)
	if p.count == 0 || in.since < p.since {
		p.since = in.since
	}
	in.entry, in.weight = p, max(in.weight, 1)
	p.count += in.weight
	p.take(in.facts, Facts{})
	// A problem that comes back gets a fresh example, since the old ones' packets may be long gone.
	if len(p.examples) == maxExamples && p.open.Len() == 0 && !p.link.Listed() {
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
	p.open.Push(&in.link, in)
	if in.ended != 0 {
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
	key.victim = true
	if e.entries[key] != nil {
		for in := range p.open.Oldest {
			e.reassign(in, cause)
		}
		return
	}
	delete(e.entries, p.entryKey)
	e.entries[key], p.entryKey, p.cause, cause.blamed = p, key, cause, true
}

// reassign gives an instance a cause.
func (e *Engine) reassign(in *instance, cause *entry) {
	in.cause = cause
	if in.state == counted && in.leader == nil {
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
	in.expiring.Leave()
	e.repeating.Push(&in.expiring, in)
}

func (e *Engine) expire() {
	for in := e.repeating.First(); in != nil && e.now-in.latest > memory; in = e.repeating.First() {
		e.conclude(in, in.latest)
	}
}

// conclude ends an instance at a time. One that was never proven is dropped.
func (e *Engine) conclude(in *instance, time int64) {
	if in.wait != nil {
		time = in.wait.wantedUntil(time)
	}
	in.ended, in.wait = max(time, in.since, 1), nil
	in.link.Leave()
	in.expiring.Leave()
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
	in.link.Leave()
	in.state, in.wait = withdrawn, nil
}

func (e *Engine) uncount(in *instance) {
	p := in.entry
	in.link.Leave()
	p.count -= in.weight
	p.facts.Refused, p.facts.Missing, p.facts.Declined = p.facts.Refused-in.facts.Refused, p.facts.Missing-in.facts.Missing, p.facts.Declined-in.facts.Declined
	p.examples = slices.DeleteFunc(p.examples, func(x *instance) bool { return x == in })
	if next := p.open.First(); len(p.examples) == 0 && next != nil {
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
	if !p.link.Listed() {
		e.watching.Push(&p.link, p)
	}
}
