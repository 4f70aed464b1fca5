package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
)

const (
	// recounted is how many of a log's older frames are counted again with the new ones.
	recounted = 64
	// tellingSize is the size from which one rare frame is as good as two.
	tellingSize = codec.HeaderSize + 32
	// leastFollowed is how many frames in a row, rare or not, point to a tunnel's second channel.
	leastFollowed = 4
	// plausibleDelay is the longest stay in the provider that suggests one clock. A single frame waits as long for a
	// second to point the same way, since it may have leaked.
	plausibleDelay = 500 * time.Millisecond
)

// matchCount counts the frames that one end shares with another, and with no third.
type matchCount struct {
	peer             *end
	rare             [2]int // by sender
	telling          bool   // one of them is long
	implausibleDelay bool
	latest           time.Duration // when the last of them was logged
}

func (m *matchCount) total() int { return m.rare[codec.Client] + m.rare[codec.Server] }

// identify pairs an end with the one that most of its rare frames point to.
func (e *end) identify() {
	if e.retired || !e.auditor.sawSide[e.Side^1] {
		return
	}
	var counts [4]matchCount
	total := 0
	for sender := range e.logs {
		if e.direction(codec.Role(sender)) == nil {
			total += e.countMatches(codec.Role(sender), counts[:])
		}
	}
	for i := 0; i < len(counts) && counts[i].peer != nil; i++ {
		m := &counts[i]
		connect, announcement := e, m.peer
		if e.Side == model.Acceptor {
			connect, announcement = m.peer, e
		}
		switch {
		// A connect's two directions have a channel each on a socket that was joined late.
		case 2*m.total() <= total && announcement.Start != model.OneChannel:
		case !connect.mayJoin(announcement) || !m.identifies(connect, announcement):
		case m.total() == 1 && connect.pair == nil && !e.waited(plausibleDelay, m.latest):
		default:
			connect.skewed = connect.skewed || m.implausibleDelay
			among := 1
			if m.total() == 1 {
				among += connect.candidatesBeside(announcement)
			}
			e.auditor.join(connect, announcement, byContent, among)
		}
	}
	if e.followed >= leastFollowed && !e.follows.retired && e.follows.Side != e.Side {
		connect, channel := e, e.follows
		if e.Side == model.Acceptor {
			connect, channel = channel, connect
		}
		if connect.pair != nil && connect.mayJoin(channel) {
			e.auditor.join(connect, channel, byExclusion, 1)
		}
	}
}

// follow counts a frame that has left at this end, and had entered at another. That finds the second channel of a tunnel
// that was joined late, where other tunnels carry the same frames at other times.
func (e *end) follow(entry *end) {
	if entry != e.follows {
		e.follows, e.followed = entry, 0
	}
	e.followed = min(e.followed+1, leastFollowed)
}

// countMatches adds one log's frames to the counts, and returns how many point anywhere.
func (e *end) countMatches(sender codec.Role, counts []matchCount) (total int) {
	a, l, far := e.auditor, &e.logs[sender], entering
	if e.Enters(sender) {
		far = leaving
	}
	frames := l.Since(l.searched - recounted)
	l.searched = l.Count()
	for i := range frames {
		r := &frames[i]
		f := a.index.find(r.Digest)
		if !f.passedOnce() || f.ends[far] == nil || f.ends[far].retired || f.ends[far].Side == e.Side || f.ends[far].direction(sender) != nil {
			continue
		}
		total++
		for j := range counts {
			if m := &counts[j]; m.peer == nil || m.peer == f.ends[far] {
				m.add(r, f, far)
				break
			}
		}
	}
	return total
}

func (m *matchCount) add(r *compare.Record, f *indexedFrame, far way) {
	m.peer, m.latest = f.ends[far], max(m.latest, r.Logged)
	m.rare[r.Sender]++
	m.telling = m.telling || r.Size >= tellingSize
	if entry, exit := f.ends[entering], f.ends[leaving]; entry != nil && exit != nil && entry.TunnelEnd != nil && exit.TunnelEnd != nil {
		m.implausibleDelay = m.implausibleDelay || !m.peer.auditor.inGoodTime(entry.At(f.at[entering]), exit.At(f.at[leaving]))
	}
}

// inGoodTime reports whether a frame left after it entered, and soon enough to suggest one clock. It goes by the inputs
// alone, since this is how sockets come to be tied.
func (a *Auditor) inGoodTime(entered, left timeline.Stamp) bool {
	left.On = entered.On
	slack, related := a.timeline.Slack(entered, left)
	return related && a.timeline.Before(left, entered) != timeline.Yes && left.Time-entered.Time < int64(plausibleDelay)+slack
}

// identifies is the one assumption: how many rare frames show two ends to be one tunnel. The less else speaks for them,
// the more it takes.
func (m *matchCount) identifies(connect, announcement *end) bool {
	a, whole, bothWays := connect.auditor, connect.whole() && announcement.whole(), m.rare[codec.Client] > 0 && m.rare[codec.Server] > 0
	bothAnnounced := connect.Announced() && announcement.Announced()
	switch {
	case connect.Mode != 0 && announcement.Mode != 0 && connect.Mode != announcement.Mode, connect.otherCaller(announcement):
		return false
	case connect.calledBy(announcement):
		return false // Two daemons check each other with the same frames.
	case connect.pair != nil:
		return !m.implausibleDelay || m.total() >= 2
	case connect.misroutedTo(announcement):
		shown := connect.shownBy(a.acceptScopes.of(connect))
		if !shown && a.timeline.SeveralClocks() && !connect.waited(timeline.MaxOffset, connect.born) {
			return false // Its own daemon's file may yet show the same frames.
		}
		// A gateway that forwards calls unchanged carries the same frames, but connects under its own address.
		sameCaller := connect.Conn.Caller.Identity != "" || announcement.Address == connect.Conn.Client || shown
		if m.total() == 1 && connect.candidatesBeside(announcement) > 0 {
			return false // One frame may have leaked into a tunnel that was routed rightly.
		}
		return m.rare[codec.Server] > 0 && (bothWays || whole) && sameCaller && connect.inTurn(announcement) && connect.fits(announcement)
	case connect.Asks.Differs(announcement.Daemon()) && announcement.Accept.Shown == model.ByItsAnswer:
		return false
	case m.implausibleDelay || bothAnnounced && connect.wantsAnnouncement() && !connect.inTurn(announcement):
		// Where frames are missing, an identical tunnel may be showing the very frames that this one lacks.
		return m.total() >= 2 && (whole || bothWays) || m.total() > 3
	case bothAnnounced && connect.wantsAnnouncement() && a.sameProvider(connect.Conn, announcement.Conn):
		// One frame may have leaked from another candidate.
		return m.total() >= 2 || connect.fits(announcement) || connect.candidatesBeside(announcement) == 0
	}
	return m.total() >= 2 || m.telling && a.sameProvider(connect.Conn, announcement.Conn)
}

// calledBy reports whether an announcement is that of a call to the connector, from the daemon that it asks for or another.
func (e *end) calledBy(announcement *end) bool {
	toItself := e.Asks.Known() && e.Asks == announcement.Daemon() && announcement.Accept.Shown == model.ByItsAnswer
	return !toItself && (e.Conn == announcement.Conn || e.Asks.Known() && announcement.Caller == e.Asks.Text)
}

// mayJoin reports whether both ends are free, or the connect lacks just the channel that the other end is.
func (e *end) mayJoin(announcement *end) bool {
	switch {
	case !announcement.free() || e.retired || e.Answer != model.Connected:
		return false
	case e.pair == nil:
		return true
	}
	first := e.pair.accepted
	return announcement.Start == model.OneChannel && first.Start == model.OneChannel && first.Accept == announcement.Accept &&
		e.direction(announcement.Channel) == nil
}

// misroutedTo reports whether the provider gave another identity to the scope with an announcement.
func (e *end) misroutedTo(announcement *end) bool {
	return announcement.Accept.Shown == model.ByItsAnswer && e.Asks.Differs(announcement.Daemon())
}
