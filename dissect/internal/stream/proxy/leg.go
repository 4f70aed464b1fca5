// Package proxy finds the sockets that are legs of one WebSocket through a proxy, so that only one of them is read.
//
// A proxy such as nginx passes on the Sec-WebSocket-Key and every frame's mask, which are random, so two sockets that
// share them are one WebSocket. Equal payloads prove nothing. One leg is read, just as if it alone had been captured.
// The others follow it: their messages are only compared with its own, so that none goes unread without a word.
package proxy

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"time"

	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// earlyMessages is how many of a leg's first messages are remembered, in case its other leg is found only after them.
const earlyMessages = 32

// firstMessages is how many of those a short socket has.
const firstMessages = 8

// earlyMarks has their fingerprints.
type earlyMarks struct {
	first [firstMessages]fingerprint
	rest  *[earlyMessages - firstMessages]fingerprint
}

func (e *earlyMarks) at(i int) *fingerprint {
	if i < firstMessages {
		return &e.first[i]
	}
	if e.rest == nil {
		e.rest = new([earlyMessages - firstMessages]fingerprint)
	}
	return &e.rest[i-firstMessages]
}

// Owner is whoever would read a leg.
type Owner interface {
	// Committed reports whether any of the leg's messages has been reported or counted.
	Committed() bool
	// Resume and ResumeLoss give back, in order, what was withheld from a leg that turns out to be a socket of its own.
	Resume(m *websocket.Message)
	ResumeLoss(from reassembly.Side)
	// Follow says that the leg is one of reader's for good, and will get no more messages.
	Follow(reader *Leg)
}

// Pool is what the legs of one capture share.
type Pool struct {
	Timeline *timeline.Timeline

	recent    *[recentSlots][2]recentDigest
	swept     uint // the slot of recent that was looked over last
	heldBytes int
}

// Leg is one socket that may carry a WebSocket.
type Leg struct {
	Owner Owner

	pool     *Pool
	tcp      *reassembly.Conn
	opening  *opening
	closedAt time.Duration
	closed   bool
	dialer   reassembly.Side

	lost     [2]bool // by side: a message may have gone by unseen, at any time
	lastMask uint32
	messages int
	early    earlyMarks

	following *pair
	followers []*pair
	held      *backlog
}

// Init prepares the zero Leg.
func (l *Leg) Init(pool *Pool, owner Owner, tcp *reassembly.Conn) {
	l.Owner, l.pool, l.tcp, l.opening, l.lost = owner, pool, tcp, &noOpening, [2]bool{true, true}
}

// Dialer returns the side that dialled, as far as the WebSocket shows.
func (l *Leg) Dialer() reassembly.Side { return l.dialer }

func (l *Leg) ends() (dialer, listener netip.AddrPort) {
	return l.tcp.Endpoints[l.dialer], l.tcp.Endpoints[l.dialer.Peer()]
}

// Upgraded takes the start of the WebSocket, and keeps it.
func (l *Leg) Upgraded(u *websocket.Upgrade) {
	l.dialer, l.lost = u.Dialer, [2]bool{!u.Intact[0], !u.Intact[1]}
	l.opening = (*opening)(u)
	l.seekByKey()
}

// Message takes the next binary message, and reports whether the owner is to read it.
func (l *Leg) Message(m *websocket.Message) (read bool) {
	if l.messages == 0 {
		l.dialer = m.From
		if !m.Masked {
			l.dialer = m.From.Peer()
		}
	}
	freshMask := m.Mask != 0 && m.Mask != l.lastMask
	if m.Masked {
		l.lastMask = m.Mask
	}
	l.messages++
	if l.messages > earlyMessages && l.following == nil && l.followers == nil && (!freshMask || !sampled(m.Mask)) {
		return true
	}
	return l.compare(m, freshMask)
}

func (l *Leg) compare(m *websocket.Message, freshMask bool) (read bool) {
	digest := digestOf(m)
	mark := fingerprintOf(digest, m.Masked, freshMask)
	if l.messages <= earlyMessages {
		*l.early.at(l.messages - 1) = mark
	}
	// A pair that turns out wrong leaves the list.
	for i := len(l.followers) - 1; i >= 0; i-- {
		l.followers[i].see(reader, mark)
	}
	if l.following != nil {
		l.following.see(follower, mark)
	}
	if l.Follows() != nil {
		return false
	}
	if l.messages <= earlyMessages && (freshMask || !m.Masked) || freshMask && sampled(m.Mask) {
		l.seekByMessage(digest, mark, m.At.Time)
	}
	switch {
	case l.following == nil:
		return true
	case l.following.state == suspected:
		l.hold(m)
	}
	return false
}

// Gap says that bytes are missing from the capture.
func (l *Leg) Gap() {
	for _, p := range l.followers {
		p.readerLostBytes = true
	}
}

// Lost says that any number of messages from one side may have gone by unseen. It reports whether the owner is to act
// on that now.
func (l *Leg) Lost(from reassembly.Side) (act bool) {
	l.lost[from] = true
	if l.held != nil {
		l.held.lost[from] = true
	}
	return l.following == nil
}

// Close settles whether the leg has another leg. Call it after the last message.
func (l *Leg) Close() {
	for i := len(l.followers) - 1; i >= 0; i-- {
		l.followers[i].conclude()
	}
	if l.following != nil {
		l.following.conclude()
	}
	l.closed, l.closedAt = true, l.pool.Timeline.Now()
}

// Follows returns the leg that is read in place of this one, or nil.
func (l *Leg) Follows() *Leg {
	if l.following == nil || l.following.state != proven {
		return nil
	}
	return l.following.legs[reader]
}

// Path returns this leg and those that follow it, from the dialer's to the listener's. It is nil if there are none.
func (l *Leg) Path() []*Leg {
	var path []*Leg
	for _, p := range l.followers {
		if p.state == proven {
			path = append(path, p.legs[follower])
		}
	}
	if path == nil {
		return nil
	}
	path = append(path, l)
	slices.SortStableFunc(path, func(a, b *Leg) int { return cmp.Compare(b.lead(), a.lead()) })
	return path
}

func (l *Leg) lead() int64 {
	if l.following == nil {
		return 0
	}
	return l.following.lead
}

// Unread counts the messages of a leg that follows, which the leg that is read did not carry. Ask once both have
// closed. If the capture ended first, the latest may have been on their way, and do not count.
func (l *Leg) Unread(captureEnded bool) int {
	until := l.pool.Timeline.Now()
	if captureEnded {
		until -= maxLag
	}
	var n int
	for i := range l.following.directions {
		n += l.following.directions[i].unread(until)
	}
	return n
}

const (
	// maxHeld bounds a leg's backlog. Past either bound, the leg is judged on what is known.
	maxHeld      = 64
	maxHeldBytes = 16 << 20 // over all legs
)

// backlog has the messages that are kept from the owner while a leg is only suspected of following another.
type backlog struct {
	messages []heldMessage
	lost     [2]bool // since the last of them
}

type heldMessage struct {
	websocket.Message
	lostBefore [2]bool
}

func (l *Leg) hold(m *websocket.Message) {
	kept := heldMessage{*m, l.held.lost}
	kept.Head = bytes.Clone(m.Head)
	l.held.messages, l.held.lost = append(l.held.messages, kept), [2]bool{}
	l.pool.heldBytes += len(m.Head)
	if len(l.held.messages) >= maxHeld || l.pool.heldBytes > maxHeldBytes {
		l.following.conclude()
	}
}

func (l *Leg) release() backlog {
	if l.held == nil {
		return backlog{}
	}
	held := *l.held
	l.held = nil
	for i := range held.messages {
		l.pool.heldBytes -= len(held.messages[i].Head)
	}
	return held
}

// resume gives the owner the backlog.
func (l *Leg) resume() {
	held := l.release()
	for i := range held.messages {
		l.resumeLosses(held.messages[i].lostBefore)
		l.Owner.Resume(&held.messages[i].Message)
	}
	l.resumeLosses(held.lost)
}

func (l *Leg) resumeLosses(lost [2]bool) {
	for side, yes := range lost {
		if yes {
			l.Owner.ResumeLoss(reassembly.Side(side))
		}
	}
}
