package diagnose

import (
	"time"

	"dvsniff/reassembly"
)

// Entered notes that a frame entered the provider on an end. Only ends with recent frames are looked at later.
func (e *Engine) Entered(end *End, at reassembly.Position) {
	end.entered = at.Time
	e.lookAgain(end)
}

func (e *Engine) lookAgain(end *End) {
	if !end.relaying.Listed() && end.stage == joined {
		end.checked = e.now
		e.relaying.Push(&end.relaying, end)
	}
}

// Passed notes that a frame which entered the provider on an end has left it.
func (e *Engine) Passed(end *End, entered, left reassembly.Position) {
	end.passed, end.timely = entered.Time, end.timely || left.Time-entered.Time < e.stall/2
	if end.stage == joined && end.relay == nil && left.Time-entered.Time >= e.stall {
		e.awaitRelay(end, entered)
	}
	if end.relay != nil && entered.Time >= end.relay.At.Time {
		e.done(end, &end.relay, left.Time)
	}
}

func (e *Engine) reviewRelays(margin int64) {
	period := e.stall / 4
	if margin == 0 {
		period = 0
	}
	for n := e.relaying.Len(); n > 0 && e.now-e.relaying.First().checked >= period; n-- {
		end := e.relaying.First()
		end.relaying.Leave()
		at, ok := e.host.Undelivered(end)
		if end.relay != nil && (!ok || at != end.relay.At) {
			end.Note(e.Abandon(end.relay, false))
			end.relay = nil
		}
		if !ok || end.relay != nil {
			continue
		}
		if e.now-at.Time < e.stall+margin {
			e.lookAgain(end)
			continue
		}
		e.awaitRelay(end, at)
		if end.relay != nil && !end.relay.settled {
			e.judge(end.relay, e.now)
		}
	}
}

// awaitRelay makes a wait of a frame that has been in the provider for too long, if its way out is in sight.
func (e *Engine) awaitRelay(end *End, entered reassembly.Position) {
	far := end.peer
	if far == nil || far.stage != joined || !e.inStep(end) {
		return
	}
	end.relay = e.begin(ForRelay, far.socket, end, entered)
	end.relay.link.Leave()
	if far.socket.lostWhen >= entered.Time-e.stall/2 {
		end.relay.giveUp()
	}
}

// inStep reports whether a tunnel shows its two sockets to be on one clock, for what enters the provider at one end.
// Even one file may hold two, if it was merged.
func (e *Engine) inStep(end *End) bool {
	connect, accepted := end, end.peer
	if !end.connector {
		connect, accepted = accepted, connect
	}
	slack := e.stall / 10
	nested := connect.Asked.Packet != 0 && accepted.Asked.Packet != 0 &&
		accepted.Asked.Time >= connect.Asked.Time-slack && (connect.stage == asking || accepted.Asked.Time <= connect.Decided.Time+slack)
	return e.sameClock(connect.socket, accepted.socket) && (nested || end.timely)
}

// Blocked returns for how long, between two times, a full socket held up what goes from one socket to another.
// Either may be nil.
func Blocked(from, to *Socket, start, end int64) time.Duration {
	var longest int64
	if to != nil && to.health != nil {
		longest = to.health[to.client()].blocked(start, end)
	}
	if from != nil && from.health != nil {
		longest = max(longest, from.health[from.Server].blocked(start, end))
	}
	return time.Duration(longest)
}
