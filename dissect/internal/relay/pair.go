package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
)

// basis is why two ends are compared.
type basis uint8

const (
	byContent         basis = iota // they share frames that no other end has
	byExclusion                    // no other announcement is likely to be the connect's
	byLeastDifference              // no assignment is without a difference, and these two come closest
	byGuess                        // the same, but a fault of another kind would explain the connect as well
)

// Pairing is how surely two ends are one tunnel.
type Pairing uint8

// The pairings.
const (
	Unpaired Pairing = iota
	Ambiguous
	Certain
)

// pair is two ends whose frames are compared. Whether they are one tunnel is worked out from the evidence each time.
type pair struct {
	auditor    *Auditor
	connect    *end
	accepted   *end         // the first, if there is one for each channel
	directions [2]direction // by inner sender
	basis      basis
	among      int  // the announcements that the connect could not be told from when they were paired, its own included
	alone      bool // no other announcement was left in its set
	certain    bool // as of the latest review
	vouches    bool // it counts among the Auditor's vouching

	found, unproven, reported int           // differences so far
	differences               []*difference // that wait to be judged
}

// join starts to compare two ends, or adds the second channel of a tunnel that was joined late.
func (a *Auditor) join(connect, announcement *end, why basis, among int) {
	was := connect.peer()
	if holder := announcement.assigned; holder != nil && holder != connect {
		holder.displace()
	}
	if other := connect.assigned; other != nil && other != announcement {
		other.reviewIn(0)
	}
	connect.unassign()
	p := connect.pair
	if p == nil {
		p = &pair{auditor: a, connect: connect, accepted: announcement, basis: why, among: among, alone: why != byExclusion || connect.set.size == 1}
		connect.enter(p)
	}
	announcement.enter(p)
	if why == byContent {
		p.learn(announcement)
	}
	// The first frames are the evidence for a pairing by content, so it is certain until they have been compared.
	p.certain = why == byContent || p.sure()
	if connect.tellPeer(was); p.certain && announcement != p.accepted && !connect.settled {
		a.observer.Paired(connect.TunnelEnd, announcement.TunnelEnd)
	}
	for sender := range p.directions {
		if announcement.Carries(codec.Role(sender)) {
			p.directions[sender].start(p, codec.Role(sender), announcement)
		}
	}
	p.run()
	if connect.Over || announcement.Over || len(connect.checks)+len(announcement.checks) > 0 {
		connect.reviewIn(0)
	}
}

func (e *end) enter(p *pair) {
	e.pair = p
	e.link.Leave()
	e.auditor.paired.Push(&e.link, e)
}

// learn takes what content has shown of names: each socket may lack the daemon's, and the connector's lacks its own.
func (p *pair) learn(announcement *end) {
	c, s := p.connect, announcement.Accept
	if !s.Name.Known() && c.Asks.Known() {
		s.Name = c.Asks
		p.auditor.acceptScopes.add(s)
	}
	if !c.Asks.Known() {
		c.Asks = s.Name
	}
}

func (p *pair) run() {
	for i := range p.directions {
		if d := &p.directions[i]; d.entry != nil {
			d.run()
		}
	}
}

// whole reports whether the capture has all the tunnel's frames, on both sockets.
func (p *pair) whole() bool { return p.connect.whole() && p.accepted.whole() }

// lookalikes counts the announcements that the connect cannot be told from, its own included. One rare frame does not tell
// it from any once there is a difference, since that frame may have leaked.
func (p *pair) lookalikes() int {
	if p.basis == byContent && (p.found == 0 || p.rareAnchors() > 1) {
		return 1
	}
	return p.among
}

// doubt is why a pair's ends may be two tunnels.
type doubt uint8

const (
	noDoubt        doubt = iota
	circumstantial       // they were only left over, share one frame that may have leaked, or are of different daemons
	lackingFrames        // their differences may be among lost frames
)

func (p *pair) doubt() doubt {
	switch {
	case !p.whole(), p.basis == byContent && p.lossy() && p.rareAnchors() < 2:
		return lackingFrames
	case p.basis != byContent, p.rareAnchors() < 2, p.connect.misroutedTo(p.accepted):
		return circumstantial
	}
	return noDoubt
}

// tied reports whether rare frames have shown the two sockets to be on one clock.
func (p *pair) tied() bool {
	return p.auditor.timeline.Tied(&p.connect.Conn.Socket, &p.accepted.Conn.Socket)
}

// identified reports whether a frame is still rare or, on one clock, was rare when the ends were paired.
func (p *pair) identified() bool { return p.rareAnchors() > 0 || p.wasRare() && !p.connect.skewed }

// wasRare reports whether the frames that paired the ends were truly rare then. Where packets are lost, their duplicates
// may have been waiting behind a hole on another socket.
func (p *pair) wasRare() bool { return p.basis == byContent && p.whole() && !p.lossy() }

// lossy reports whether the capture of either socket has lost packets, on any socket.
func (p *pair) lossy() bool { return p.connect.inLossyCapture() || p.accepted.inLossyCapture() }

// rareAnchors counts the matched frames that are still rare, of the latest few in each direction.
func (p *pair) rareAnchors() int {
	return p.directions[codec.Client].rareAnchors(0) + p.directions[codec.Server].rareAnchors(0)
}

// anchoredBothWays reports whether each direction has such a frame.
func (p *pair) anchoredBothWays() bool {
	return p.directions[codec.Client].rareAnchors(0) > 0 && p.directions[codec.Server].rareAnchors(0) > 0
}

func (p *pair) mayShowTwin() bool {
	signs := p.directions[codec.Client].mayShowTwin() || p.directions[codec.Server].mayShowTwin()
	return signs && (!p.whole() || !p.anchoredBothWays())
}

// backwards reports whether a rare frame has left before it entered.
func (p *pair) backwards() bool {
	return p.directions[codec.Client].backwards || p.directions[codec.Server].backwards
}

// inSet reports whether the announcement is one of the connect's candidates, none of which is unseen.
func (p *pair) inSet() bool {
	return p.connect.mayOwn(p.accepted) && p.connect.shownBy(p.accepted.Accept) && !p.connect.set.forgotten
}

// sure reports whether no other pairing fits.
func (p *pair) sure() bool {
	up, down := &p.directions[codec.Client], &p.directions[codec.Server]
	rare, twin := p.rareAnchors(), p.mayShowTwin()
	switch {
	case p.unproven > 0, p.basis == byContent && p.lookalikes() > 1, p.connect.misroutedTo(p.accepted) && (twin || !p.identified()):
		return false
	case rare > 0 && p.basis == byContent && p.whole() && !twin, p.wasRare(), p.anchoredBothWays():
		return true
	case rare >= 2 && !twin:
		return true
	case p.basis == byContent:
		rivalled := p.connect.set.size > 1 && p.lossy()
		return rare == 1 && !twin && !up.duplicated && !down.duplicated && !rivalled
	}
	return p.among == 1 && p.basis != byGuess && p.inSet() && p.connect.rivalDoubt() != lackingFrames
}

// audited reports whether every direction that carried frames was compared with what is known to be its other end, or
// one of a group that holds it.
func (p *pair) audited() bool {
	for sender := range p.directions {
		if p.directions[sender].entry == nil && p.connect.Over && p.connect.logs[sender].Due() > 0 {
			return false
		}
	}
	return p.certain || p.lookalikes() > 1 && p.unproven == 0
}

// acceptedEnds lists the ends on the acceptor's socket by inner sender. They may be one end twice.
func (p *pair) acceptedEnds() [2]*end {
	ends := [2]*end{p.accepted, p.accepted}
	for i := range p.directions {
		if d := &p.directions[i]; d.entry != nil {
			ends[i] = d.acceptedEnd()
		}
	}
	return ends
}

// review does whatever has become due, and ends the pair once it is over and every difference has been judged.
func (p *pair) review() {
	c, ends := p.connect, p.acceptedEnds()
	p.run()
	if p.auditor.phase == pairing {
		return
	}
	ends[0].finishChecks()
	ends[1].finishChecks()
	finished := c.Over && (p.tidy() || c.waited(p.timeToClose(), c.overSince))
	if finished && !p.directions[0].final {
		p.directions[0].final, p.directions[1].final = true, true
		p.run()
	}
	p.judge()
	p.reassess()
	switch {
	case p.auditor.phase == tracing:
	case finished && len(p.differences) == 0 && c.timingKnown():
		p.leaveDoubt()
		c.settle()
		ends[0].settle()
		ends[1].settle()
		ends[0].retire()
		ends[1].retire()
		c.retire()
		for i := range p.directions {
			p.auditor.spareRecents.Put(p.directions[i].Release())
		}
	case !c.Over:
		for _, e := range ends {
			if e.Over && e.waited(settleTime, e.overSince) {
				e.settle()
			}
		}
	}
}

func (p *pair) reassess() {
	was := p.connect.peer()
	p.certain = p.sure()
	p.connect.tellPeer(was)
}

// tidy reports whether both ends are over with nothing left that a later frame could explain.
func (p *pair) tidy() bool {
	return p.accepted.Over && p.accepted.Start != model.OneChannel &&
		p.directions[codec.Client].Idle() && p.directions[codec.Server].Idle() && p.connect.connectEnding().Cause != FinishedFromAfar && !p.connect.unexplainedFinish()
}

// timeToClose is how long the acceptor's socket gets to catch up with a connect that is over.
func (p *pair) timeToClose() time.Duration {
	ends := p.acceptedEnds()
	if p.connect.skewed && (!ends[0].Over || !ends[1].Over) && p.auditor.mayWaitForSkew() {
		return timeline.MaxOffset
	}
	return peerCloseTimeout
}
