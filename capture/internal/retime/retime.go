// Package retime finds stray timestamps and steps of the capturing host's clock in one input, and says what to add to
// each packet's time to undo them.
//
// Only the packets around a jump are decoded. The result depends on the packets alone, and not on how they are cut into
// batches, unless the input pauses.
package retime

import (
	"time"

	"dvsniff/reassembly"
)

const (
	// minJump is above the disorder of a capture with several taps or queues.
	minJump = int64(reassembly.MaxLag)
	// minStep is the least step forward that is looked for. Up to minJump, it takes the word of two hosts.
	minStep = int64(time.Second)
	// minSetback is above the disorder between the cores of one host. A jump back of under minJump still matters, since
	// it puts answers before their questions.
	minSetback = int64(10 * time.Millisecond)
	// maxDisorder is how far a run of packets may be out of order and still have its true times.
	maxDisorder = int64(10 * time.Second)
	// maxOffset is how far apart the clocks of two hosts in one file are taken to be at most.
	maxOffset = int64(10 * time.Minute)
	// maxSilence is longer than any capture is silent. A host without a clock starts in 1970.
	maxSilence = int64(365 * 24 * time.Hour)
	// lookahead is how many packets from a jump on are examined. A host with NAT or an overlay shows each several times.
	lookahead = 64
	// longestStray is how many packets in a row may have a wrong time.
	longestStray = 16

	// Corrections stop for good when there are more than freeCorrections, and more than one in every correctionSpacing
	// packets or maxCorrections in all. The input then has two clocks by turns.
	freeCorrections, correctionSpacing, maxCorrections = longestStray, 256, 1 << 16
)

// Kind says what a jump in time was taken for.
type Kind uint8

// The kinds of jump. The zero value is none, or time that really passed.
const (
	Stray   Kind = iota + 1 // the packet has a wrong time, and is placed beside its neighbours
	Step                    // the clock was set, and the times from here on are moved
	Unsure                  // the clock may have been set forward, and the times are kept
	Restart                 // the packets from here on may be of another capture
)

// Jump is what was found at the first packet of a Run.
type Jump struct {
	Kind Kind
	Size time.Duration // negative for one that goes back
}

// Run is a number of packets whose times all get the same shift.
type Run struct {
	Packets int
	Shift   time.Duration
	Jump    Jump
}

// Outlook says what follows the packets that a Corrector is shown.
type Outlook uint8

// The outlooks.
const (
	More  Outlook = iota // further packets can be waited for
	Pause                // none has come for a while
	End
)

// Corrector takes the packets of one input in order. All its times have the shift added.
type Corrector struct {
	history
	shift              int64
	first, last, front int64 // of the earliest packet, the previous one, and the latest
	beforeLast         int64
	idle               int64 // wall time since the previous packet
	stray              int64 // the time that the previous packet had if it was a stray, or else 0
	packets, corrected int
}

// New returns a Corrector. Those of one goroutine may share the headers.
func New(headers *reassembly.HeaderReader) *Corrector {
	return &Corrector{history: history{headers: headers}}
}

// Idle takes wall time in which a pipe or an interface had no packet.
func (c *Corrector) Idle(span time.Duration) { c.idle += int64(span) }

// Next takes a run from the start of packets. It is empty if more of them have to be seen first.
func (c *Corrector) Next(packets []reassembly.Packet, outlook Outlook) Run {
	if len(packets) == 0 {
		return Run{}
	}
	var jump Jump
	if at := packets[0].At.Time + c.shift; c.packets == 0 || c.jumpsTo(at) && !c.waitedUntil(at) {
		needed := lookahead
		if c.packets == 0 {
			needed = 3
		}
		if len(packets) < needed && outlook == More {
			return Run{}
		}
		var place int64
		jump, place = c.judge(packets[:min(needed, len(packets))], outlook)
		if jump.Kind == Stray {
			c.corrected, c.stray = c.corrected+1, at
			return c.take(packets[:1], place-packets[0].At.Time, jump)
		}
		if place != at {
			c.corrected, c.shift = c.corrected+1, c.shift+place-at
		}
		if jump.Kind == Restart {
			c.front = place
		}
	}
	c.stray = 0
	return c.take(packets, c.shift, jump)
}

func (c *Corrector) jumpsTo(at int64) bool {
	gaveUp := c.corrected > min(freeCorrections+c.packets/correctionSpacing, maxCorrections)
	return (at-c.front > minStep || c.last-at > minSetback) && !gaveUp
}

// waitedUntil reports whether about as much wall time has passed as a packet's time says.
func (c *Corrector) waitedUntil(at int64) bool {
	return at > c.front && at-c.front <= c.idle+c.idle/8+minStep
}

// take passes over packets up to the next jump.
func (c *Corrector) take(packets []reassembly.Packet, shift int64, jump Jump) Run {
	if c.packets == 0 {
		c.first, c.front = packets[0].At.Time+shift, packets[0].At.Time+shift
	}
	n, last, front := 0, c.last, c.front
	for n < len(packets) {
		at := packets[n].At.Time + shift
		if n > 0 && (at-front > minStep || last-at > minSetback) {
			break
		}
		front = max(front, at)
		if at >= c.nextSample {
			c.sample(&packets[n], shift)
		}
		n += 1 + inOrder(packets[n+1:], at-shift, min(c.nextSample, front+minStep)-shift)
		last = packets[n-1].At.Time + shift
		front = max(front, last)
	}
	c.beforeLast = c.last
	if n > 1 {
		c.beforeLast = packets[n-2].At.Time + shift
	}
	c.remember(packets[:n], shift, c.packets)
	c.last, c.front, c.idle, c.packets = last, front, 0, c.packets+n
	return Run{n, time.Duration(shift), jump}
}

// inOrder counts the first packets whose times ascend from one time, and stay below another.
func inOrder(packets []reassembly.Packet, from, below int64) int {
	for i := range packets {
		at := packets[i].At.Time
		if at < from || at >= below {
			return i
		}
		from = at
	}
	return len(packets)
}
