package report

import (
	"cmp"
	"slices"

	"dvsniff/dissect"
)

const (
	// maxHeld bounds the events that wait for their scope, those that wait for their turn, and the scopes remembered.
	maxHeld = 200_000
	// maxHeldFrames is one scope's share, so that a bulk transfer leaves room for the others.
	maxHeldFrames = maxHeld / 4
)

// held keeps findings and frames until their scope has ended and shows whether they are selected. The frames on the
// acceptor's socket wait for the connect that their tunnel is paired with.
type held struct {
	waiting  map[subject]*heldEvents
	nWaiting int
	ready    []heldEvent
	sequence uint64
	room     room // for the events, waiting and ready
	// selected has the scope numbers whose latest use was selected, for what comes after a finish.
	selected map[subject]bool

	findingsDropped, framesOmitted uint64
}

// subject is a scope number, or a part of an accept scope: one announced connection, or one channel that was joined late.
type subject struct {
	scopeKey
	announced    bool
	connectionID uint32
	lateChannel  uint64
}

// farSubject returns the tunnel that a frame on an acceptor's socket belongs to.
func farSubject(f *dissect.Frame) subject {
	on := subject{scopeKey: scopeKey{f.Connection, *f.Scope}, lateChannel: f.LateChannel}
	if f.ConnectionID != nil {
		on.announced, on.connectionID = true, *f.ConnectionID
	}
	return on
}

type heldEvents struct {
	events  []heldEvent
	omitted uint64 // frames for which there was no room
}

// heldEvent is a finding or a frame.
type heldEvent struct {
	finding  *dissect.Finding
	frame    *dissect.Frame
	at       dissect.Time
	sequence uint64
}

func (e *heldEvent) size() int {
	if e.frame == nil {
		return findingSize(e.finding)
	}
	return frameSize(e.frame)
}

func newHeld(r room) *held {
	return &held{waiting: map[subject]*heldEvents{}, selected: map[subject]bool{}, room: r}
}

func (h *held) full() bool { return h.nWaiting >= maxHeld || h.room.full() }

// pass queues an event that is selected already, so that it keeps its place among the others.
func (h *held) pass(e heldEvent) {
	h.sequence++
	e.sequence = h.sequence
	h.ready = append(h.ready, e)
	h.room.used += e.size()
}

func (h *held) hold(on subject, e heldEvent) {
	if h.full() && e.finding != nil {
		// Better listed in vain than lost.
		h.pass(e)
		return
	}
	w := h.waiting[on]
	if w == nil {
		if len(h.waiting) >= maxHeld {
			h.framesOmitted++
			return
		}
		w = new(heldEvents)
		h.waiting[on] = w
	}
	if e.frame != nil && (h.full() || len(w.events) >= maxHeldFrames) {
		w.omitted++
		return
	}
	h.sequence++
	h.nWaiting++
	h.room.used += e.size()
	e.sequence = h.sequence
	w.events = append(w.events, e)
}

// scope decides what waited for it.
func (h *held) scope(s *dissect.Scope, start dissect.Time, selected bool) {
	own := subject{scopeKey: scopeKey{s.Connection, s.Scope}}
	earlier := h.selected[own]
	h.decide(own, selected, func(e heldEvent) bool { return e.at >= start && selected || e.at < start && earlier })
	h.remember(own, selected)
	r := s.Relay
	if r == nil {
		return
	}
	accept, wanted := scopeKey{r.Connection, r.Scope}, selected && r.Pairing == dissect.Certain
	if !r.JoinedLate {
		h.decideFar(subject{scopeKey: accept, announced: true, connectionID: r.ConnectionID}, wanted)
	}
	for _, channel := range r.LateChannels {
		if channel != 0 {
			h.decideFar(subject{scopeKey: accept, lateChannel: channel}, wanted)
		}
	}
}

func (h *held) decideFar(far subject, wanted bool) {
	h.decide(far, wanted, func(heldEvent) bool { return wanted })
	h.remember(far, wanted)
}

func (h *held) remember(on subject, selected bool) {
	if len(h.selected) >= maxHeld {
		clear(h.selected)
	}
	if selected {
		h.selected[on] = true
	} else {
		delete(h.selected, on)
	}
}

func (h *held) decide(on subject, selected bool, keep func(heldEvent) bool) {
	w := h.waiting[on]
	if w == nil {
		return
	}
	delete(h.waiting, on)
	h.nWaiting -= len(w.events)
	if selected {
		h.framesOmitted += w.omitted
	}
	for _, e := range w.events {
		if keep(e) {
			h.ready = append(h.ready, e)
			continue
		}
		h.room.used -= e.size()
		if e.finding != nil {
			h.findingsDropped++
		}
	}
}

// settle decides what came after its scope was reported.
func (h *held) settle() {
	for on := range h.waiting {
		selected := h.selected[on]
		h.decide(on, selected, func(heldEvent) bool { return selected })
	}
}

// take returns the selected events in the order in which they came.
func (h *held) take() []heldEvent {
	ready := h.ready
	h.ready = nil
	for i := range ready {
		h.room.used -= ready[i].size()
	}
	slices.SortFunc(ready, func(a, b heldEvent) int { return cmp.Compare(a.sequence, b.sequence) })
	return ready
}
