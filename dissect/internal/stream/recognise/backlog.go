package recognise

import (
	"bytes"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

const (
	// MaxHeld bounds the messages that one connection keeps until it is known what they are.
	MaxHeld = 128
	// maxHeldInAll bounds those of all connections together.
	maxHeldInAll = 50_000
	// ShortKeep is enough for every payload that is decoded only to recognise something.
	ShortKeep = 2048
)

// backlog holds messages until the roles are known.
type backlog struct {
	held      []held
	junk      int // held or dropped messages that are no frames
	dropped   int
	lost      [2]bool // by side: messages may have gone by unseen since the last one that is held
	replayDue bool
}

type held struct {
	websocket.Message
	lostBefore [2]bool
	greeting   bool
}

var heldCost = 2 * budget.SizeOf[held]() // The list doubles as it grows.

func (h *held) size() int { return heldCost + len(h.Head) }

func (r *Recogniser) hold(m *websocket.Message, greeting bool) {
	b := &r.backlog
	f, err := codec.DecodeFrame(m.Head)
	if err != nil || f.Type > codec.Credit {
		b.junk++
	}
	if len(b.held) >= MaxHeld || (r.pool.held >= maxHeldInAll || r.pool.Memory.Full()) && len(b.held) >= handshakeFrames {
		r.makeRoom()
	}
	if r.stage == RolesKnown {
		r.pass(m, greeting, nil)
		return
	}
	h := held{Message: *m, lostBefore: b.lost, greeting: greeting}
	h.Head = bytes.Clone(m.Head[:min(len(m.Head), ShortKeep)])
	h.Cut = h.Cut || len(h.Head) < len(m.Head)
	if b.held == nil {
		b.held, r.pool.spareHeld = r.pool.spareHeld, nil
	}
	b.held, b.lost = append(b.held, h), [2]bool{}
	r.pool.held++
	r.pool.Memory.Add(h.size())

	// A frame that may be a fault must not wait for ever on a quiet link.
	if r.stage != Undecided && !greeting && f.Type != codec.Request && !b.replayDue {
		b.replayDue = true
		r.pool.Clock.After(clock.Settle, clock.Func(func() {
			b.replayDue = false
			if len(b.held) > 0 {
				r.replay()
			}
		}))
	}
}

func (r *Recogniser) makeRoom() {
	if r.stage != Undecided {
		r.replay()
		return
	}
	r.backlog.dropped += len(r.release())
	r.backlog.lost = [2]bool{true, true}
}

func (r *Recogniser) release() []held {
	messages := r.backlog.held
	r.backlog.held = nil
	r.pool.held -= len(messages)
	for i := range messages {
		r.pool.Memory.Add(-messages[i].size())
	}
	return messages
}

// replay passes on the held messages. If nothing has shown the roles, they are put to a vote.
func (r *Recogniser) replay() {
	messages, lostAfter := r.release(), r.backlog.lost
	voted := r.stage != RolesKnown
	if voted {
		client, decided := r.vote(messages)
		r.client = client
		if decided {
			r.stage, r.rolesBy = RolesKnown, basisOf(slices.ContainsFunc(messages, func(h held) bool { return h.Doubtful }))
		}
	}
	for i := range messages {
		if f, err := codec.DecodeFrame(messages[i].Head); err == nil && f.Type == codec.Credit && !messages[i].Doubtful {
			r.builds.see(CreditFrame, messages[i].At)
		}
	}
	r.actOnSign()
	r.backlog.lost = [2]bool{}
	for i := range messages {
		r.passLosses(messages[i].lostBefore)
		r.pass(&messages[i].Message, messages[i].greeting, nil)
	}
	if cap(messages) == 1 { // Most connections hold only their auth frame, and not for long.
		clear(messages)
		r.pool.spareHeld = messages[:0]
	}
	r.passLosses(lostAfter)
	if voted && r.consumer.Untouched() {
		r.stage, r.rolesBy = RolesUnknown, doubtfulFrames // Only stray responses voted, and they may be the very fault.
	}
}

func (r *Recogniser) passLosses(lost [2]bool) {
	for side, yes := range lost {
		if yes {
			r.Lost(reassembly.Side(side))
		}
	}
}
