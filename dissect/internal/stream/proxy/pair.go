package proxy

import "slices"

// part is what a leg does in a pair.
type part uint8

const (
	reader part = iota
	follower
)

func (p part) other() part { return p ^ 1 }

// clue is what first suggested that two legs are one WebSocket.
type clue uint8

const (
	byPayload clue = iota // an unmasked message, which any two sockets may share
	byMask
	byKey
)

type state uint8

const (
	suspected state = iota // the follower's messages are held, in case they have to be read after all
	proven
	dissolved
)

// minSharedPayloads is how many unmasked messages must agree where only the addresses speak for a proxy.
const minSharedPayloads = 2

// pair is a leg that is read, and one that follows it.
type pair struct {
	legs  [2]*Leg // by part
	clue  clue
	state state
	lead  int64 // above zero if the follower is nearer the dialer, and the more so the further

	directions      [2]direction // what the listener sends, and what the dialer does
	shared          int          // messages that both legs carried
	masks           int          // those among them with a fresh mask
	readerLostBytes bool         // the reader has had a gap, which may hold what the follower alone has shown
	timing          bool
}

func newPair(read, follow *Leg, by clue, lead int64) {
	p := &pair{legs: [2]*Leg{read, follow}, clue: by, lead: lead}
	read.followers, follow.following = append(read.followers, p), p
	if follow.held == nil {
		follow.held = &backlog{}
	}
	if follow.Owner.Committed() {
		// Its owner gets no more messages for now, so its open scopes must count as having lost frames.
		follow.resumeLosses([2]bool{true, true})
	}
	for who, l := range p.legs {
		for i := range min(l.messages, earlyMessages) {
			p.add(part(who), entry{*l.early.at(i), beforePair})
		}
		if l.messages > earlyMessages {
			p.directions[0].skipped, p.directions[1].skipped = true, true
		}
	}
	if by == byMask {
		p.shared, p.masks = max(p.shared, 1), max(p.masks, 1)
	}
	p.review()
}

func (p *pair) byKey() bool { return p != nil && p.clue == byKey }

// exact reports whether both legs have shown every message of a direction.
func (p *pair) exact(mark fingerprint) bool {
	for _, l := range p.legs {
		sender := l.dialer
		if !mark.fromDialer() {
			sender = sender.Peer()
		}
		if l.lost[sender] {
			return false
		}
	}
	return !p.directions[mark.direction()].skipped
}

func (p *pair) add(who part, e entry) {
	if p.directions[e.mark.direction()].add(who, e, p.exact(e.mark)) {
		p.shared++
		if e.mark.freshMask() {
			p.masks++
		}
	}
}

// see takes a message of either leg.
func (p *pair) see(who part, mark fingerprint) {
	clock := p.legs[reader].pool.Timeline
	p.add(who, entry{mark, clock.Now()})
	if p.state != suspected {
		return
	}
	if p.exact(mark) && p.directions[mark.direction()].differs() {
		p.dissolve()
		return
	}
	p.review()
	if p.state == suspected && who == follower && !p.timing {
		p.timing = true
		clock.After(maxLag, p)
	}
}

// review proves the pair once two independent signs agree.
func (p *pair) review() {
	read, follow := p.legs[reader], p.legs[follower]
	if p.masks > 1 || p.masks == 1 && (read.opening.matches(follow.opening) || adjoin(read, follow)) {
		p.prove()
	}
}

// Fire implements clock.Timer. If the reader has not carried a follower's message within maxLag, the pair is dissolved.
func (p *pair) Fire() {
	if p.state != suspected || p.readerLostBytes {
		return
	}
	clock := p.legs[reader].pool.Timeline
	oldest := min(p.directions[0].oldestUnread(), p.directions[1].oldestUnread())
	p.timing = oldest != never
	switch {
	case !p.timing:
	case clock.Passed(maxLag, oldest):
		p.dissolve()
	default:
		clock.At(oldest+maxLag, p)
	}
}

// conclude proves or dissolves a suspected pair, when no more messages can be awaited.
func (p *pair) conclude() {
	if p.state != suspected {
		return
	}
	held := len(p.legs[follower].held.messages)
	agreed := 2*p.shared > held
	switch {
	case p.clue == byKey && (agreed || held == 0),
		agreed && p.masks > 0,
		p.alikeThroughout() && adjoin(p.legs[reader], p.legs[follower]):
		p.prove()
	default:
		p.dissolve()
	}
}

// alikeThroughout reports whether unmasked messages are all that there is to go by, and those agree.
func (p *pair) alikeThroughout() bool {
	silent := p.legs[reader].lastMask == 0 && p.legs[follower].lastMask == 0
	follow := p.legs[follower]
	return silent && p.shared >= minSharedPayloads && 4*p.shared >= 3*min(follow.messages, maxHeld)
}

func (p *pair) prove() {
	p.state = proven
	p.legs[follower].release()
	p.legs[follower].Owner.Follow(p.legs[reader])
}

func (p *pair) dissolve() {
	p.detach()
	p.legs[follower].resume()
}

func (p *pair) detach() {
	read := p.legs[reader]
	p.state, p.legs[follower].following = dissolved, nil
	read.followers = slices.DeleteFunc(read.followers, func(other *pair) bool { return other == p })
	if len(read.followers) == 0 {
		read.followers = nil
	}
}
