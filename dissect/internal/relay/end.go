package relay

import (
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

// search is how far the search for an end's other end has got.
type search uint8

const (
	seeking  search = iota
	guessing        // a connect that is over has claimed one of several ends that fit; content may yet take that away
	paired
	retired // it takes no further part
)

// life is how far an end has got on its own socket.
type life uint8

const (
	open life = iota
	over
	settled
)

// start is how much of an end's beginning was captured.
type start uint8

const (
	fromItsRequest start = iota // or from its announcement
	joinedLate
	oneChannel // joined late on the acceptor's socket, where nothing ties the two directions' channels together
)

// End is a tunnel as one socket shows it: a connect scope, or an accepted connection.
type End struct {
	model  *model.TunnelEnd
	Socket *Socket
	Scope  uint32
	ID     uint32 // the connection id of an announced connection

	auditor *Auditor
	serial  uint32
	strays  uint32               // of its socket, when it was over
	refuted [maxRevisions]uint32 // the serials of the announcements that a connect's frames have spoken against
	side    Side
	start   start
	channel codec.Role // for oneChannel, the inner sender that it carries
	search  search
	life    life
	answer  Answer
	outcome scope.Outcome
	indexed bool // it is among the loose index's ends
	belated bool // its socket was read so late that announcements of its time had been retired
	guessed bool // it has claimed an announcement, now or before
	lingers bool // it is over, and waits only for a second clock
	sealed  bool // nothing more can enter the provider here

	daemon   Name
	caller   string
	accept   *AcceptScope
	group    *group // nil if the mode is unknown
	address  netip.Addr
	opening  timeline.Mark // of the socket's losses
	synced   timeline.Mark // the same, when they were last passed on to the logs
	asked    reassembly.Position
	answered reassembly.Position
	finished reassembly.Position
	// heard is the capture time of the latest frame to enter here, or of the request. Until knownUntil, which is set when
	// the end is over, none entered without being logged or marked as lost.
	heard, knownUntil int64
	began             Ending // the first thing on this socket that began to end it

	logs  [2]log // by inner sender
	pair  *pair
	claim *End // a guessing connect and the announcement that it has claimed name each other
	field field

	checks    []entryCheck
	born      time.Duration
	overSince time.Duration
	reviewAt  time.Duration // 0 if no review is due
	report    Report
	link      linked.Link[End] // among the Auditor's searching or placed ends
}

// Request describes a connect, or the announcement of one.
type Request struct {
	Scope   uint32
	ID      uint32     // of an announcement
	Daemon  Name       // of a connect
	Caller  string     // the connector's identity, in an announcement
	Address netip.Addr // the connector's, in an announcement
	Mode    uint64     // a digest, or 0 if it was not captured
	At      reassembly.Position
}

// Connect starts to follow a connect scope at its request.
func (a *Auditor) Connect(m *model.TunnelEnd, s *Socket, r Request) *End {
	e := a.newEnd(m, s, Connector, r.Scope, r.At)
	e.daemon, e.address, e.heard = r.Daemon, s.Client, r.At.Time
	e.belated = a.latestRetired >= r.At.Time
	a.nominate(e, r.Mode)
	return e
}

// Announce starts to follow an accepted connection at its announcement.
func (s *AcceptScope) Announce(m *model.TunnelEnd, r Request) *End {
	e := s.auditor.newEnd(m, s.Socket, Acceptor, s.Scope, r.At)
	e.accept, e.ID, e.caller, e.address, e.heard = s, r.ID, r.Caller, r.Address, r.At.Time
	s.auditor.nominate(e, r.Mode)
	return e
}

// JoinConnect starts to follow a connect scope that was opened unseen.
func (a *Auditor) JoinConnect(m *model.TunnelEnd, s *Socket, number uint32, at reassembly.Position) *End {
	e := a.newEnd(m, s, Connector, number, at)
	e.start = joinedLate
	e.pushGap(codec.Client, at.Time)
	e.pushGap(codec.Server, at.Time)
	return e
}

// JoinChannel starts to follow one direction of a connection that was accepted unseen.
func (s *AcceptScope) JoinChannel(m *model.TunnelEnd, sender codec.Role, at reassembly.Position) *End {
	e := s.auditor.newEnd(m, s.Socket, Acceptor, s.Scope, at)
	e.accept, e.start, e.answer, e.channel = s, oneChannel, Connected, sender
	e.pushGap(sender, at.Time)
	return e
}

func (a *Auditor) newEnd(m *model.TunnelEnd, s *Socket, side Side, number uint32, at reassembly.Position) *End {
	a.sawSide[side] = true
	if a.searching.Len() >= a.options.MaxUnpaired {
		a.giveUpOldest(at)
	}
	a.serial = max(1, a.serial+1)
	e := &End{
		model: m, Socket: s, Scope: number, auditor: a, serial: a.serial, side: side,
		asked: at, opening: s.Losses.Mark(), synced: s.Losses.Mark(), born: a.clock.Now(),
	}
	a.searching.Push(&e.link, e)
	return e
}

// Side returns the socket that the end is on.
func (e *End) Side() Side { return e.side }

// Announced reports whether the end's request or announcement was seen.
func (e *End) Announced() bool { return e.start == fromItsRequest }

// Daemon returns the identity that a connect asked for, or under which a connection was accepted.
func (e *End) Daemon() Name {
	if e.side == Acceptor {
		return e.accept.Name
	}
	return e.daemon
}

// Mode returns the digest in the end's Request.
func (e *End) Mode() uint64 {
	if e.group == nil {
		return 0
	}
	return e.group.mode
}

// Carries reports whether the end shows an inner party's frames.
func (e *End) Carries(sender codec.Role) bool { return e.start != oneChannel || e.channel == sender }

// AcceptScope returns the scope of an acceptor's end.
func (e *End) AcceptScope() *AcceptScope { return e.accept }

// Answered takes a connect's first answer, or the taking of an announced connection.
func (e *End) Answered(answer Answer, at reassembly.Position) {
	if e.answer != Unanswered {
		return
	}
	e.answer, e.answered = answer, at
	if e.side == Connector && e.group != nil && e.search != retired {
		e.group.unanswered--
		e.group.longestWait = max(e.group.longestWait, at.Time-e.asked.Time)
		e.reviewIn(clock.Settle)
	}
}

// Begin records something on the end's own socket that ends it, unless something else came first.
func (e *End) Begin(cause Cause, at reassembly.Position) {
	if cause == ConnectorHungUp || cause.ByAcceptor() {
		e.inheritLosses()
		e.sealed = true
	}
	if e.began.Cause == NoCause {
		e.began = e.Socket.ending(cause, at)
	}
}

// Close says that the end is over on its own socket. The position is that of its finish, if it had one.
func (e *End) Close(outcome scope.Outcome, finish reassembly.Position) {
	e.inheritLosses()
	e.knownUntil, e.strays = e.Socket.clientKnownUntil(), e.Socket.Strays
	e.life, e.outcome, e.finished, e.overSince = over, outcome, finish, e.auditor.clock.Now()
	if e.Socket.Drained[codec.Client] {
		e.sealed = true
	}
	switch e.search {
	case paired:
		e.pair.endClosed(e)
	case retired:
		e.settle()
	default:
		e.reviewIn(clock.Settle)
	}
}

// reviewIn has Fire look at the end after a span, unless it will do so sooner.
func (e *End) reviewIn(span time.Duration) {
	c := e.auditor.clock
	if due := c.Now() + max(span, 1); e.reviewAt == 0 || due < e.reviewAt {
		e.reviewAt = due
		c.At(due, e)
	}
}

// Fire implements clock.Timer.
func (e *End) Fire() {
	if e.reviewAt == 0 || e.auditor.clock.Now() < e.reviewAt {
		return
	}
	e.reviewAt = 0
	switch e.search {
	case seeking:
		e.auditor.seek(e)
	case guessing:
		e.settle()
	case paired:
		e.auditor.pairByContent(e) // A tunnel that was joined late may still lack one channel.
		e.pair.review()
	}
	e.runChecks()
}

// settle lets the owner report the end.
func (e *End) settle() {
	if e.life != over {
		return
	}
	e.report = e.Report()
	e.auditor.checkTiming(e)
	e.finishChecks()
	e.life = settled
	e.auditor.observer.Settled(e)
}

// retire ends the end's part in pairing, and frees what it holds.
func (e *End) retire() {
	if e.search == retired {
		return
	}
	a := e.auditor
	e.settle()
	e.finishChecks()
	for sender := range e.logs {
		e.dropLog(codec.Role(sender))
	}
	e.moveTo(retired)
	if e.indexed {
		delete(a.loose.ends, e.serial)
	}
	if e.group != nil {
		a.withdraw(e)
	}
	if claim := e.claim; claim != nil && e.side == Acceptor {
		claim.retire()
	}
	if e.life == settled {
		e.model, e.pair = nil, nil // A sighting may keep the end itself for long.
	}
}

func (e *End) moveTo(s search) {
	lists := [...]*linked.List[End]{seeking: &e.auditor.searching, guessing: &e.auditor.searching, paired: &e.auditor.placed, retired: nil}
	if to := lists[s]; to != e.link.List() {
		e.link.Leave()
		if to != nil {
			to.Push(&e.link, e)
		}
	}
	e.search = s
}
