package dissect

import (
	"container/list"
	"slices"

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

const (
	// announcementLife is how many times settleTime an announcement waits while no connect in sight could own it.
	announcementLife = 8
	// maxTallies bounds the daemons and modes whose order is followed across clocks.
	maxTallies = 1 << 16
)

// matcher pairs connect scopes with accepted connections. No id crosses both sockets, so it goes by identity, address,
// mode and order, and says how sure it is.
type matcher struct {
	d       *Dissector
	patient bool // the inputs may be on different clocks
	waiting list.List
	groups  map[uint64]*group // by mode
	tallies map[tallyKey]*tally
	relays  list.List // not yet finished
	byOrder []*relay  // with differences that count only if the order turns out to be reliable

	sawEnd     [2]bool // by entering role
	limitNoted bool

	logging int // ends
	logged  int // frames
}

// group holds the waiting ends with one mode, oldest first.
type group struct {
	connects, announcements []*tunnelEnd
}

func (g *group) side(e *tunnelEnd) *[]*tunnelEnd {
	if e.connect != nil {
		return &g.connects
	}
	return &g.announcements
}

func (m *matcher) init(d *Dissector) {
	m.d, m.patient = d, len(d.options.Inputs) > 1
	m.groups, m.tallies = map[uint64]*group{}, map[tallyKey]*tally{}
}

func (m *matcher) addConnect(k *connect, request codec.ConnectRequest, at reassembly.Position) *tunnelEnd {
	return m.add(&tunnelEnd{
		outer: k.detail, connect: k, daemon: request.Daemon, asked: at,
		mode: xxhash.Sum64String(codec.ModeKey(request.Mode)), connector: k.conn.address(codec.Client),
	})
}

func (m *matcher) addAnnouncement(x *accepted, a codec.Announcement) *tunnelEnd {
	e := m.add(&tunnelEnd{
		outer: x.detail, accepted: x, asked: x.announcedAt,
		mode: xxhash.Sum64String(codec.ModeKey(a.Mode)), connector: a.Address,
	})
	m.d.schedule.later(func() { m.settleAnnouncement(e, announcementLife) })
	return e
}

func (m *matcher) add(e *tunnelEnd) *tunnelEnd {
	if m.sawEnd[e.entering()] = true; m.waiting.Len() >= m.d.options.MaxUnpaired {
		m.giveUpOldest(e.asked)
	}
	c := e.outer.conn
	e.matcher, e.server, e.lostAtAsk, e.logging = m, c.address(codec.Server), c.tracker.lost, true
	e.outer.holds++
	m.logging++
	g := m.groups[e.mode]
	if g == nil {
		g = &group{}
		m.groups[e.mode] = g
	}
	*g.side(e) = append(*g.side(e), e)
	e.waiting = m.waiting.PushBack(e)
	return e
}

// giveUpOldest makes room. That can cost an audit only in a capture that has both kinds of end.
func (m *matcher) giveUpOldest(at reassembly.Position) {
	e := m.waiting.Front().Value.(*tunnelEnd)
	if m.expire(e); e.relay == nil && m.sawEnd == [2]bool{true, true} && !m.limitNoted {
		m.limitNoted = true
		f := m.d.finding(LimitReached, at, "too many tunnels were waiting for their other socket (--max-unpaired), so the oldest are not audited even if it turns up; raise the limit")
		// Across files, ends wait long after their other end would have shown on one clock.
		f.Partial = !m.patient
		m.d.emit(f)
	}
}

func (m *matcher) unlist(e *tunnelEnd) {
	if e.waiting == nil {
		return
	}
	m.waiting.Remove(e.waiting)
	e.waiting = nil
	g := m.groups[e.mode]
	ends := g.side(e)
	i := slices.Index(*ends, e)
	if *ends = slices.Delete(*ends, i, i+1); len(g.connects)+len(g.announcements) == 0 {
		delete(m.groups, e.mode)
	}
}

// expire ends the wait for an end's other end.
func (m *matcher) expire(e *tunnelEnd) {
	if e.connect != nil && seen(e.answer) && !e.settled {
		m.settleConnect(e)
	}
	if e.relay != nil {
		return
	}
	if e.waiting != nil {
		m.countUnpaired(e)
	}
	m.unlist(e)
	e.stopLogging()
	e.flushFindings()
	e.release()
}

// expectsPeer reports whether there is reason to think that a waiting end will be paired.
func (m *matcher) expectsPeer(e *tunnelEnd) bool {
	return m.patient || e.connect != nil || len(m.groups[e.mode].connects) > 0
}

// settleConnect pairs a connect once everything up to its answer has been seen on every socket.
func (m *matcher) settleConnect(e *tunnelEnd) {
	if e.settled {
		return
	}
	e.settled = true
	if e.waiting != nil && (m.pairByTime(e) || m.pairByOrder(e) || m.patient) {
		return
	}
	m.expire(e)
}

// pairByOrder pairs a connect whose announcement is not where one clock would put it.
func (m *matcher) pairByOrder(e *tunnelEnd) bool {
	g := m.groups[e.mode]
	for _, a := range g.announcements {
		if a.connector == e.connector && fits(e, a) && (!a.over || seen(a.accepted.takenAt) == e.connect.opened()) && !m.spokenFor(a) {
			m.pair(e, a, ByOrder)
			return true
		}
	}
	return false
}

// spokenFor reports whether a connect that has yet to settle may claim the announcement by its time.
func (m *matcher) spokenFor(a *tunnelEnd) bool {
	return slices.ContainsFunc(m.groups[a.mode].connects, func(e *tunnelEnd) bool { return !e.settled && within(e, a) })
}

// settleAnnouncement offers an announcement to the connects that were left over, and gives it up when none can come.
func (m *matcher) settleAnnouncement(a *tunnelEnd, lives int) {
	if a.waiting == nil {
		return
	}
	if m.spokenFor(a) {
		lives = announcementLife
	} else {
		for _, e := range m.groups[a.mode].connects {
			if e.settled && e.connector == a.connector && fits(e, a) && m.pairByOrder(e) {
				break
			}
		}
		if m.patient {
			return
		}
		a.flushFindings()
		lives--
	}
	if lives == 0 {
		m.expire(a)
	} else {
		m.d.schedule.later(func() { m.settleAnnouncement(a, lives) })
	}
}

func (m *matcher) pair(connect, announcement *tunnelEnd, pairing Pairing) {
	m.unlist(connect)
	m.unlist(announcement)
	connect.findings, announcement.findings = nil, nil
	result := announcement.accepted.result
	result.PeerConnection, result.PeerScope = connect.outer.conn.tcp.ID, new(connect.outer.number)
	if connect.connect.opened() {
		m.d.totals.Relays++
	}
	newRelay(m, connect, announcement, pairing).start()
	announcement.release()
}

// close settles everything at the end of the capture.
func (m *matcher) close() {
	m.d.schedule.flush()
	for m.waiting.Len() > 0 {
		m.expire(m.waiting.Front().Value.(*tunnelEnd))
	}
	for m.relays.Len() > 0 {
		m.relays.Front().Value.(*relay).finish()
	}
	for _, r := range m.byOrder {
		r.judgeByOrder()
	}
	m.byOrder = nil
}
