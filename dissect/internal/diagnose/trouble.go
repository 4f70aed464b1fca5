package diagnose

import (
	"slices"
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

// maxSpans bounds the episodes that a trouble remembers. Beyond it the two oldest are taken as one.
const maxSpans = 32

// sideHealth is what TCP shows of one end.
type sideHealth [symptoms]trouble

// symptom is a kind of trouble, in the order in which they explain a wait.
type symptom uint8

const (
	silent symptom = iota
	full
	slow // a problem only through the waits that it explains
	symptoms
)

func (h *sideHealth) blocked(from, until int64) int64 {
	return min(until-from, max(h[full].overlap(from, until), h[slow].overlap(from, until)))
}

// trouble is the episodes in which one end of a socket had a zero or low window, or acknowledged nothing.
type trouble struct {
	symptom symptom
	socket  *Socket
	side    reassembly.Side

	spans       []span // that have ended, oldest first
	total       int64  // of all that have ended
	current     episode
	latest      *instance
	latestStart reassembly.Position // of the latest episode that has ended
	raising     bool                // its own cause is being looked for
	link        linked.Link[trouble]
}

type span struct{ from, until, length int64 }

// episode is one unbroken stretch of trouble.
type episode struct {
	since    reassembly.Position
	lastSign int64
	signs    int // 0 if there is no episode
	instance *instance
}

func (s *Socket) trouble(of symptom, side reassembly.Side) *trouble {
	if s.health == nil {
		s.health = new([2]sideHealth)
		for i := range s.health {
			for j := range symptoms {
				s.health[i][j] = trouble{symptom: j, socket: s, side: reassembly.Side(i)}
			}
		}
	}
	return &s.health[side][of]
}

func (s *Socket) troubles(yield func(*trouble) bool) {
	if s == nil || s.health == nil {
		return
	}
	for _, side := range [2]reassembly.Side{s.client(), s.Server} {
		for i := range symptoms {
			if !yield(&s.health[side][i]) {
				return
			}
		}
	}
}

// Full returns how long one end has had a zero window, in all.
func (s *Socket) Full(side reassembly.Side, now int64) time.Duration {
	if s.health == nil {
		return 0
	}
	t := &s.health[side][full]
	if t.current.signs > 0 {
		return time.Duration(t.total + max(0, now-t.current.since.Time))
	}
	return time.Duration(t.total)
}

// Health takes a sign from TCP.
func (e *Engine) Health(s *Socket, sign reassembly.Sign) {
	e.Reached(sign.At)
	switch sign.Kind {
	case reassembly.Unacknowledged:
		e.worsen(s.trouble(silent, sign.Side), sign)
	case reassembly.Replied:
		e.endEpisode(s.trouble(silent, sign.Side), sign.At.Time)
	case reassembly.ZeroWindow:
		e.worsen(s.trouble(full, sign.Side), sign)
	case reassembly.WindowOpened:
		e.endEpisode(s.trouble(full, sign.Side), sign.At.Time)
	case reassembly.WindowLow:
		sign.Since = sign.At
		e.worsen(s.trouble(slow, sign.Side), sign)
	case reassembly.WindowRecovered:
		e.endEpisode(s.trouble(slow, sign.Side), sign.At.Time)
	}
}

func (e *Engine) worsen(t *trouble, sign reassembly.Sign) {
	if t.current.signs == 0 {
		t.current.since = sign.Since
	}
	t.current.signs++
	t.current.lastSign = sign.At.Time
	if !t.link.Listed() {
		e.troubles.Push(&t.link, t)
	}
}

func (e *Engine) endEpisode(t *trouble, until int64) {
	p := &t.current
	if p.signs == 0 {
		return
	}
	// Probes and retransmissions double their intervals. If the next one never came, the capture missed the relief.
	if until > t.expected() {
		until = p.lastSign
	}
	length := max(0, until-p.since.Time)
	if length >= e.stall && e.credible(t, until) {
		e.raise(t, p.since, until)
	}
	if in := p.instance; in != nil && length < e.stall && !in.explains {
		e.withdraw(in)
	} else if in != nil {
		e.conclude(in, until)
	}
	if len(t.spans) == maxSpans {
		t.spans[1] = span{t.spans[0].from, t.spans[1].until, t.spans[0].length + t.spans[1].length}
		t.spans = slices.Delete(t.spans, 0, 1)
	}
	t.spans = append(t.spans, span{p.since.Time, until, length})
	t.total += length
	t.latestStart, t.current = p.since, episode{}
}

// expected returns the time by which the next sign is due.
func (t *trouble) expected() int64 {
	p := &t.current
	if t.symptom == slow {
		return p.lastSign + int64(time.Second)
	}
	return p.lastSign + 2*(p.lastSign-p.since.Time) + int64(time.Second)
}

// credible reports whether the signs show that the current episode lasted until a time. Early signs alone do not: what
// ended it may not have been captured.
func (e *Engine) credible(t *trouble, until int64) bool {
	p := &t.current
	shown := p.lastSign - p.since.Time
	switch {
	case t.symptom == slow, !e.Watches(t.socket):
		return false
	case shown >= e.stall:
		return true
	}
	return !e.lossy() && shown >= e.stall/3 && e.Horizon(t.socket) >= min(until, p.since.Time+e.stall)
}

func (e *Engine) endTroubles(s *Socket, end Ending) (troubled bool) {
	for t := range s.troubles {
		wasOn := t.current.signs > 0
		e.endEpisode(t, end.At.Time)
		if wasOn && t.latest != nil && t.latest.state == counted {
			troubled, s.fate = true, t.latest.entry
		}
	}
	return troubled
}

func (e *Engine) reviewTroubles(margin int64) {
	if e.troubles.Len() == 0 || margin > 0 && e.now < e.troublesDue {
		return
	}
	// The more there are, the less often, so that the cost does not grow with both their number and their age.
	e.troublesDue = e.now + min(e.stall/50+int64(e.troubles.Len())*int64(time.Millisecond), 10*e.stall)
	for t := range e.troubles.Oldest {
		switch p := &t.current; {
		case p.signs == 0 && e.now-t.spans[len(t.spans)-1].until > 2*e.stall:
			t.link.Leave()
		case p.signs > 0 && t.symptom == slow && e.now > t.expected():
			e.endEpisode(t, e.now)
		case p.signs > 0 && p.instance == nil && e.now-p.since.Time >= e.stall+margin && e.credible(t, e.now):
			e.raise(t, p.since, e.now)
		}
	}
}

// raise makes a problem of a trouble, and returns it. Its cause is looked for in the stretch from since to until.
func (e *Engine) raise(t *trouble, since reassembly.Position, until int64) *entry {
	if t.current.instance != nil {
		return t.current.instance.entry
	}
	s := t.socket
	in := &instance{verdict: verdict{kind: PeerUnreachable, party: s.party(t.side)}, at: since, since: since.Time, socket: s}
	in.facts = Facts{Address: s.Endpoints[t.side], Party: s.party(t.side.Peer()), Slow: t.symptom == slow}
	if s.acceptor != nil && t.side != s.Server {
		in.daemon = s.acceptor.daemon
	}
	if in.party == Provider {
		in.facts.Other = s.Identity()
	}
	if t.symptom != silent {
		in.kind, in.cause = PeerNotReading, e.backPressure(t, since.Time, until)
	}
	t.latest = in
	e.count(in)
	if t.current.signs > 0 {
		t.current.instance = in
	} else {
		e.conclude(in, t.spans[len(t.spans)-1].until)
	}
	e.reconsider(t, in.entry)
	return in.entry
}

// backPressure returns the problem that explains why one end does not read: a provider cannot pass on what it reads
// to a daemon that takes nothing, and a daemon that cannot write may stop reading.
func (e *Engine) backPressure(t *trouble, from, until int64) *entry {
	s := t.socket
	if s.party(t.side) == Provider {
		return e.coupledTrouble(s, nil, from, until)
	}
	if other := &s.health[t.side.Peer()][full]; other.current.signs > 0 && other.current.since.Time < from && s.party(other.side) == Provider {
		return e.explain(other, from, until)
	}
	return nil
}

// coupledTrouble returns the problem of a daemon's socket that shares a tunnel with either of two others.
func (e *Engine) coupledTrouble(a, b *Socket, from, until int64) *entry {
	for t := range e.troubles.Newest(maxScan) {
		s := t.socket
		if s == a || s == b || s.party(t.side) == Provider || t.raising || !coupled(s, a) && (b == nil || !coupled(s, b)) {
			continue
		}
		if cause := e.explain(t, from, until); cause != nil {
			return cause
		}
	}
	return nil
}

// explain returns a trouble's problem, if it accounts for a wait from one time until another. A slow reader whose
// window opens now and then becomes a problem in this way, through those that it keeps waiting.
func (e *Engine) explain(t *trouble, from, until int64) *entry {
	if t.raising || !t.accountsFor(from, until) || !e.Watches(t.socket) {
		return nil
	}
	if in := t.latest; in != nil && in.state == counted && (in.ended == 0 || in.ended > from) {
		in.explains = true
		return in.entry
	}
	since := t.latestStart
	if t.current.signs > 0 {
		since = t.current.since
	}
	t.raising = true
	cause := e.raise(t, since, until)
	t.raising = false
	t.latest.explains = true
	t.latest.entry.worst = max(t.latest.entry.worst, time.Duration(t.overlap(from, until)))
	return cause
}

func (t *trouble) accountsFor(from, until int64) bool {
	if t.symptom == silent && t.current.signs > 0 && until <= t.expected() {
		return true // Whatever it has not sent, it could not have sent.
	}
	return t.overlap(from, until) >= (until-from)/2
}

// overlap returns how much of the time from one moment until another the trouble took.
func (t *trouble) overlap(from, until int64) int64 {
	var sum int64
	for _, s := range t.spans {
		sum += min(s.length, max(0, min(s.until, until)-max(s.from, from)))
	}
	if p := &t.current; p.signs > 0 {
		sum += max(0, min(until, t.expected())-max(p.since.Time, from))
	}
	return sum
}

// reconsider makes victims of the waits that were judged before it was known that one end had fallen silent.
func (e *Engine) reconsider(t *trouble, cause *entry) {
	if t.symptom != silent || t.socket.overdue == nil {
		return
	}
	for _, in := range t.socket.overdue.instances {
		if in.wait != nil && in.cause == nil && in.since+e.stall > t.socket.lastFrom[t.side] && in.since+e.stall >= t.latest.since-e.stall {
			e.reassign(in, cause)
		}
	}
}
