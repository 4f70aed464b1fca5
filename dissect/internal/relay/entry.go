package relay

import (
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
)

// maxChecks bounds the questions that wait on one end. Further ones are answered at once.
const maxChecks = 256

// entryCheck is a question about a frame that left the provider.
type entryCheck struct {
	digest uint64
	left   int64 // its capture time
	asked  time.Duration
	answer func(Entry)
}

// Entry is what the capture shows of how a frame that left the provider had entered it.
type Entry uint8

// The entries.
const (
	// AsSent is a frame whose other socket is out of sight, or has it too but applies no rule to it.
	AsSent Entry = iota
	// Judged is one that the rules have seen where it entered, or that the audit has a difference for.
	Judged
	// NotFound is one that the other socket was searched for in vain, so the provider may have made it.
	NotFound
)

// PeerInSight reports whether the capture may have the socket where the frames that leave at an open end entered.
func (a *Auditor) PeerInSight(m *model.TunnelEnd) bool { return a.end(m).peerInSight() }

func (e *end) peerInSight() bool { return e.pair != nil || !e.retired && e.otherSideInSight() }

// SeenAtConnector reports whether the connector's socket shows an accepted connection too or, given a digest, one of its
// requests. Where neither could be recognised there, any connector in the capture is taken to be its own.
func (a *Auditor) SeenAtConnector(m *model.TunnelEnd, digest uint64) bool {
	e := a.end(m)
	if e != nil && e.other() != nil {
		return true
	}
	switch f := a.index.find(compare.DigestOf(digest, codec.Client)); {
	case f == nil:
		return a.sawSide[model.Connector]
	case f.copies[entering] > 0:
		return true
	}
	// The provider may have altered the request, which is also why the tunnel has no pair.
	mayBeOwn := func(c *end) bool { return c.lacksAnnouncement() && a.sameProvider(c.Conn, e.Conn) }
	return e != nil && e.Over && e.whole() && !e.inLossyCapture() && (e.follows != nil || a.anyConnect(e, mayBeOwn))
}

// CheckEntry finds out whether the frame that has just left the provider at an end was also followed where it entered.
// The answer comes before Settled.
func (a *Auditor) CheckEntry(m *model.TunnelEnd, sender codec.Role, answer func(Entry)) {
	e := a.end(m)
	check := entryCheck{left: m.Conn.Losses.LastFrame(codec.Server), asked: a.timeline.Now(), answer: answer}
	if l := &e.logs[sender]; l.Len() > 0 {
		check.digest = l.All()[l.Len()-1].Digest
	}
	expected := e.Side == model.Connector || e.peerInSight() || a.mayWaitForSkew()
	if !e.awaitsEntry() || !expected || len(e.checks) == maxChecks {
		answer(e.entryOf(&check))
		return
	}
	e.checks = append(e.checks, check)
	e.reviewIn(settleTime)
}

// awaitsEntry reports whether it is too early to say. An entry that was joined late applies no rule, so it has to account
// for the frame first.
func (e *end) awaitsEntry() bool {
	sender := codec.Role(e.Side).Peer()
	if d := e.direction(sender); d != nil {
		return !d.entry.Announced() && e.logs[sender].Len() > 0
	}
	return !e.retired // If it has a pair, the channel with these frames is yet to be found.
}

func (e *end) entryOf(c *entryCheck) Entry {
	sender := codec.Role(e.Side).Peer()
	switch d := e.direction(sender); {
	case e.seenEntering(c.digest):
		return Judged
	case d != nil && (d.LatestUnmatched >= c.left || d.exit.logs[sender].Due() > 0), d == nil && e.pair == nil && e.set.size > 0:
		return NotFound
	}
	return AsSent
}

func (e *end) seenEntering(digest uint64) bool {
	f := e.auditor.index.find(digest)
	d := e.direction(codec.Role(e.Side).Peer())
	if d == nil {
		return e.assigned != nil || e.set.holdsOwn() || e.pair == nil && (f != nil && f.copies[entering] > 0 || e.enteredAtCandidate(digest))
	}
	crossed := f != nil && f.copies[entering] == 1 && f.ends[entering] != nil && f.ends[entering] != d.entry
	disturbed := d.Mismatched > 0 || d.Overtaken() || slices.ContainsFunc(e.pair.differences, func(found *difference) bool { return found.direction == d })
	return d.entry.Announced() || crossed || disturbed
}

// enteredAtCandidate reports whether a connect that may own an announcement has lately sent a frame, however short.
func (e *end) enteredAtCandidate(digest uint64) bool {
	return e.Side == model.Acceptor && digest != 0 && e.auditor.anyConnect(e, func(c *end) bool {
		sent := &c.logs[codec.Client]
		return slices.ContainsFunc(sent.Since(sent.Count()-recounted), func(r compare.Record) bool { return r.Digest == digest })
	})
}

func (e *end) runChecks() {
	if len(e.checks) == 0 {
		return
	}
	wait := 2 * settleTime // A connect may be answered just after the frame, and is paired only then.
	switch {
	case e.auditor.mayWaitForSkew():
		wait = timeline.MaxOffset
	case !e.peerInSight():
		wait = settleTime
	}
	if !e.awaitsEntry() || e.waited(wait, e.checks[len(e.checks)-1].asked) {
		e.finishChecks()
	}
}

func (e *end) finishChecks() {
	checks := e.checks
	e.checks = nil
	for i := range checks {
		checks[i].answer(e.entryOf(&checks[i]))
	}
}
