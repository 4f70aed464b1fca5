package simulate

import (
	"fmt"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/internal/testkit/wiretest"
)

// Fault is a way for the provider to break the specification.
type Fault string

// The faults. The first six befall a relayed frame, and are named as a report names the mismatch.
const (
	Skipped   Fault = "skipped"
	Altered   Fault = "altered"
	Repeated  Fault = "repeated"
	Reordered Fault = "reordered"
	Crossed   Fault = "crossed"
	Invented  Fault = "invented"

	ConnectedTwice Fault = "connected-twice"
	Misrouted      Fault = "misrouted"
	ConnectedEarly Fault = "connected-early"
	UntrueMissing  Fault = "untrue-missing"
	UntrueDenied   Fault = "untrue-denied"
	UncausedFinish Fault = "uncaused-finish"
)

// Faults lists them all.
var Faults = []Fault{
	Skipped, Altered, Repeated, Reordered, Crossed, Invented,
	ConnectedTwice, Misrouted, ConnectedEarly, UntrueMissing, UntrueDenied, UncausedFinish,
}

// Rule is the rule that the fault breaks.
func (f Fault) Rule() string {
	switch f {
	case ConnectedTwice, ConnectedEarly:
		return string(f)
	case Misrouted:
		return "connect-misrouted"
	case UntrueMissing, UntrueDenied:
		return "refusal-unexplained"
	case UncausedFinish:
		return "finish-unexplained"
	}
	return "relay-mismatch"
}

// planting is a fault that a tunnel was chosen for. The tunnel may end before it happens.
type planting struct {
	tunnel *tunnel
	target int // the index of the frame that it befalls, or follows
	held   *innerFrame
	heldAt time.Duration
	other  *tunnel // where a crossed frame went

	happenedAt time.Duration // 0 until it has
	frame      *innerFrame
	inView     bool // the capture had been following the tunnel when it happened
	arrived    bool // the wrong frame has reached a daemon
	followed   bool // so has a later frame of the same direction
}

func (w *world) chooseVictim(t *tunnel) {
	standing := t.calls == w.standingCalls()
	share := 2 * float64(w.Faults) / float64(min(w.Connects, 20))
	switch {
	case w.Fault == Misrouted && t.healthCheck:
		return // The only other acceptor is the caller itself.
	case w.Vantage.Has(After) && w.Fault.Rule() == Skipped.Rule():
		if !standing {
			return
		}
		share = 1
	}
	if w.Fault == "" || w.victims == w.Faults || t.calls == 0 || w.now < w.Onset && !standing || !w.chance(share) {
		return
	}
	w.victims++
	t.pipelined = true // so that frames follow one that is lost
	if t.content == Distinct {
		t.calls = max(t.calls, 3)
	}
	t.planting = &planting{tunnel: t, target: w.rng.IntN(t.calls)}
	if w.Direction == ToConnector {
		t.planting.target = w.rng.IntN(2 * t.calls)
	}
	switch w.Fault {
	case ConnectedEarly:
		t.decision, t.ending = 200*time.Millisecond, connectorHangsUp
	case UncausedFinish:
		t.ending = leftOpen
	case UntrueDenied:
		t.ending = connectorHangsUp
	}
}

func (p *provider) plant(t *tunnel, frame *innerFrame) {
	t.planting.happenedAt, t.planting.frame = p.now, frame
	t.planting.inView = frame != nil && t.inView(frame.direction)
	p.plantings = append(p.plantings, t.planting)
}

func (p *provider) misbehaveOnConnect(t *tunnel, scope *acceptScope) {
	switch p.Fault {
	case UntrueMissing:
		p.plant(t, nil)
		p.refuse(t, codec.KindMissing)
	case UntrueDenied:
		p.plant(t, nil)
		p.refuse(t, codec.KindDenied)
	case ConnectedEarly:
		p.plant(t, nil)
		p.announce(t, scope)
		p.after(10*time.Millisecond, func() {
			if t.relay.state == unanswered {
				p.connect(t)
			}
		})
	case Misrouted:
		for _, a := range p.acceptors {
			if other := p.accepting[a.identity]; other != nil && other != scope {
				p.plant(t, nil)
				scope = other
				break
			}
		}
		p.announce(t, scope)
	default:
		p.announce(t, scope)
	}
}

func (p *provider) misbehaveOnFrame(t *tunnel, frame *innerFrame) {
	plan := t.planting
	due := plan.happenedAt == 0 && frame.direction == p.Direction && frame.index >= plan.target && t.relay.carries(frame.direction)
	if !due || p.now < p.Onset || !p.tamper(t, frame) {
		p.pass(t, frame)
	}
}

// tamper deals with a frame wrongly. It returns false if the fault does not suit the frame.
func (p *provider) tamper(t *tunnel, frame *innerFrame) bool {
	plan := t.planting
	forged := *frame
	forged.planting = plan
	switch p.Fault {
	case Skipped:
	case Altered:
		if frame.finish {
			return false
		}
		forged.bytes = frame.bytes[:len(frame.bytes)-1] + "]"
		p.pass(t, &forged)
	case Repeated:
		forged.tunnel = nil
		p.pass(t, frame)
		p.pass(t, &forged)
	case Invented:
		forged.tunnel = nil
		forged.bytes = wiretest.Frame(codec.ChannelRequest, uint32(frame.call+1), 7, fmt.Sprint("invented-", t.number))
		p.pass(t, &forged)
		p.pass(t, frame)
	case Reordered:
		if plan.held == nil {
			plan.held, plan.heldAt = &forged, p.now
			return true
		}
		p.pass(t, frame)
		p.pass(t, plan.held)
		frame = plan.held
	case Crossed:
		other := slices.IndexFunc(p.tunnels, func(o *tunnel) bool {
			return o.planting == nil && o.relay.state == connected && o.relay.half == halfOpen
		})
		if other < 0 || frame.finish {
			return false
		}
		plan.other = p.tunnels[other]
		plan.other.planting = &planting{happenedAt: p.now, inView: plan.other.inView(frame.direction)} // It is in no other fault.
		p.pass(plan.other, &forged)
	case ConnectedTwice:
		if t.relay.state != connected {
			return false
		}
		t.Socket.server.send(codec.Response, t.Scope, 0, "\x00", message{kind: leaving, tunnel: t, inner: &innerFrame{planting: plan}})
		p.pass(t, frame)
	case UncausedFinish:
		if t.relay.state != connected || len(t.EndedBy) > 0 {
			return false
		}
		p.pass(t, frame)
		t.endedBy(ByProvider)
		p.finish(t)
		p.after(20*time.Millisecond, func() { p.finishHalfLater(t) })
	default:
		return false
	}
	p.plant(t, frame)
	return true
}
