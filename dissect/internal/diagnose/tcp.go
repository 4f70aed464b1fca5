package diagnose

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

// maxSpans bounds the episodes that a trouble remembers. Beyond it the two oldest are taken as one.
const maxSpans = 32

// tcpSign is a kind of trouble, in the order in which they explain a wait.
type tcpSign uint8

const (
	tooLarge tcpSign = iota
	silent
	full
	slow // a problem only through the waits that it explains
	numSigns
)

var signKinds = [numSigns]Kind{tooLarge: PathMTU, silent: PeerUnreachable, full: PeerNotReading, slow: PeerNotReading}

// sideHealth is what TCP shows of one end.
type sideHealth [numSigns]trouble

// trouble is the episodes in which one end of a socket had a zero or low window, acknowledged nothing, or got no large segment.
type trouble struct {
	sign   tcpSign
	socket *Socket
	side   reassembly.Side

	spans   []span // that have ended, oldest first
	total   int64  // of all that have ended
	current episode
	latest  *tcpSymptom
	young   youngWait
	link    linked.Link[trouble]
}

type span struct{ from, until, length int64 }

// episode is one unbroken stretch of trouble.
type episode struct {
	since           reassembly.Position
	lastData        int64 // from the troubled end, before the first sign
	lastSign, until int64
	sign            reassembly.Sign // the latest

	// These are for a silent end.
	address     netip.Addr
	host        *quietHost
	heardBySign int64 // from the host, by the latest sign
}

func (p *episode) on() bool { return p.lastSign != 0 && p.until == 0 }

// tcpSymptom is the detector of an episode that is long, or that explains a wait.
type tcpSymptom struct {
	symptom
	trouble *trouble
	episode episode
	// credible says that the signs have shown the episode to last. Early signs alone do not: what ended it may not have
	// been captured.
	credible bool
	// heldUp is the most that the trouble took of a wait that it explains.
	heldUp time.Duration
}

func (s *Socket) trouble(sign tcpSign, side reassembly.Side) *trouble {
	if s.health == nil {
		s.health = new([2]sideHealth)
		for i := range s.health {
			for j := range numSigns {
				t := &s.health[i][j]
				t.sign, t.socket, t.side, t.young.owner = j, s, reassembly.Side(i), t
			}
		}
	}
	return &s.health[side][sign]
}

func (s *Socket) troubles(yield func(*trouble) bool) {
	if s == nil || s.health == nil {
		return
	}
	for _, side := range [2]reassembly.Side{s.client(), s.Server} {
		for i := range numSigns {
			if !yield(&s.health[side][i]) {
				return
			}
		}
	}
}

// Health takes a sign from TCP.
func (e *Engine) Health(s *Socket, sign reassembly.Sign) {
	if sign.Kind != reassembly.Resent && sign.Kind != reassembly.Sending {
		e.StopWaiting(s) // A greeting that may not have arrived is not the program's to answer.
	}
	switch sign.Kind {
	case reassembly.Unacknowledged:
		e.endEpisode(s.trouble(full, sign.Side), sign.Since.Time) // Its window is no longer known.
		e.worsen(s.trouble(silent, sign.Side), sign)
	case reassembly.LargeRepeated, reassembly.LargeMissing:
		e.worsen(s.trouble(tooLarge, sign.Side), sign)
		t := s.trouble(silent, sign.Side)
		if e.endEpisode(t, sign.At.Time); t.latest != nil {
			e.review(&t.latest.symptom)
		}
	case reassembly.LargeArrived:
		e.endEpisode(s.trouble(tooLarge, sign.Side), sign.At.Time)
	case reassembly.Lossy:
		e.noteLossy(s, sign)
	case reassembly.Resent:
		s.transitTo(sign.Side).resending.add(sign.Since.Time, sign.At.Time)
	case reassembly.Sending:
		s.transitTo(sign.Side).sending.add(sign.Since.Time, sign.At.Time)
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
	if t.sign == slow && sign.At.Time > t.expected() {
		e.endEpisode(t, sign.At.Time)
	}
	t.link.Leave()
	if e.troubles.Push(&t.link, t); e.troubles.Len() > maxScan {
		e.troubles.First().link.Leave()
	}
	if t.current.on() {
		t.current.lastSign, t.current.sign = sign.At.Time, sign
		if host := t.current.host; host != nil {
			t.current.heardBySign = host.heard
		}
		e.reviewEpisode(t)
		return
	}
	t.current = episode{since: sign.Since, lastData: t.socket.lastFrom[t.side], lastSign: sign.At.Time, sign: sign}
	if t.sign == silent {
		e.watchHost(t)
	}
	if t.young.since = sign.Since.Time; t.sign != slow {
		e.young.add(&t.young)
	}
}

func (t *trouble) aged(e *Engine) { e.review(&e.symptomOf(t).symptom) }

// symptomOf returns that of a trouble's current or latest episode.
func (e *Engine) symptomOf(t *trouble) *tcpSymptom {
	if !t.hasSymptom() {
		t.latest = &tcpSymptom{trouble: t}
		t.latest.engine, t.latest.detector = e, t.latest
	}
	t.latest.episode = t.current
	return t.latest
}

func (t *trouble) hasSymptom() bool {
	return t.latest != nil && t.latest.episode.since == t.current.since
}

func (e *Engine) reviewEpisode(t *trouble) {
	if t.hasSymptom() || t.sign != slow && t.current.until-t.current.since.Time >= e.stall {
		t.aged(e)
	}
}

func (e *Engine) endEpisode(t *trouble, until int64) {
	p := &t.current
	if !p.on() {
		return
	}
	// Probes and retransmissions double their intervals. If the next one never came, the capture missed the relief.
	if until > t.expected() {
		until = p.lastSign
	}
	p.until = max(until, p.since.Time)
	t.young.link.Leave()
	e.unwatchHost(p)
	if len(t.spans) == maxSpans {
		t.spans[1] = span{t.spans[0].from, t.spans[1].until, t.spans[0].length + t.spans[1].length}
		t.spans = slices.Delete(t.spans, 0, 1)
	}
	t.spans = append(t.spans, span{p.since.Time, p.until, p.until - p.since.Time})
	t.total += p.until - p.since.Time
	e.reviewEpisode(t)
}

// endTroubles notes the trouble that a socket ended in, if that is a problem.
func (e *Engine) endTroubles(s *Socket, time int64) {
	e.endLossy(s)
	for t := range s.troubles {
		wasOn := t.current.on()
		if e.endEpisode(t, time); wasOn && t.latest != nil && t.latest.counts() {
			s.endedBy = &t.latest.symptom
		}
	}
}

// expected returns the time by which the next sign is due.
func (t *trouble) expected() int64 {
	p := &t.current
	if t.sign == slow {
		return p.lastSign + int64(time.Second)
	}
	return p.lastSign + 2*(p.lastSign-p.since.Time) + int64(time.Second)
}

func (s *tcpSymptom) read() reading {
	e, t, p, socket := s.engine, s.trouble, &s.episode, s.trouble.socket
	r := reading{at: p.since, since: p.since.Time, until: p.until, shownBy: s.shownBy, socket: socket}
	if t.sign == slow && p.on() && e.now() > t.expected() {
		e.endEpisode(t, e.now())
		r.until = p.until
	}
	due, shown := r.since+e.stall, p.lastSign-r.since
	lasted := cmp.Or(r.until, e.now()-e.margin) >= due || s.credible && r.until == 0
	if lasted && !s.credible && t.sign != slow && e.Watches(socket) {
		s.credible = shown >= e.stall || shown >= e.stall/3 && e.silenceShows(socket, due)
	}
	if s.victims == 0 && (!lasted || !s.credible) || s.ofThePath(cmp.Or(r.until, e.now())) {
		return r
	}
	r.kind, r.party, r.shownBy = signKinds[t.sign], socket.party(t.side), cmp.Or(r.shownBy, r.until, e.now())
	r.facts = Facts{Address: socket.Endpoints[t.side], Party: socket.party(t.side.Peer()), Slow: t.sign == slow}
	r.facts.Path = PathFacts{From: socket.Endpoints[t.side.Peer()], Sign: p.sign, HostTalks: p.hostTalks()}
	if t.sign == tooLarge {
		r.party = Network
	}
	if socket.acceptor != nil && (t.side != socket.Server || t.sign == tooLarge) {
		r.daemon = socket.acceptor.daemon
	}
	if r.party == Provider {
		r.facts.Other = socket.identity()
	}
	if s.heldUp > time.Duration(cmp.Or(r.until, e.now())-r.since) {
		r.worst = s.heldUp
	}
	return r
}

func (s *tcpSymptom) describe() *Detail { return nil }
func (s *tcpSymptom) retired()          {}
