// Package simulate runs a concurrent provider and its daemons in simulated time, captures their packets, and tells
// what really happened. Everything follows from the [Config], so a seed replays a case.
//
// The parties exchange real bytes over a model of TCP, but act on notes that travel beside those bytes. Nothing here
// parses the wire, so the truth owes nothing to the code that it tests.
package simulate

import (
	"math/rand/v2"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// Config describes one run.
type Config struct {
	Seed uint64

	Connectors, Acceptors int
	// SharedHost puts every connector on one host, under one identity and one credential.
	SharedHost bool
	// Connects are spread over Duration, in bursts of up to Burst from one connector to one daemon.
	Connects, Burst int
	Duration        time.Duration
	// Linger is how long the capture goes on after Duration. With none, it ends amid the traffic.
	Linger time.Duration
	// Standing is how many tunnels each connector opens at the start, and uses throughout.
	Standing int
	// StandingCalls is how many calls each of those carries, if not ten.
	StandingCalls int
	// OnlyStanding has no connect made once the capture has begun.
	OnlyStanding bool
	// HealthChecks is how many times the first two acceptors connect to each other at once, with identical calls.
	HealthChecks int
	// Rounds is how many times each of the first two connectors calls each acceptor, and asks the provider about a volume.
	Rounds int
	// Noise gives calls ordinary refusals, empty logs, rare errors and waits that vary. Some rounds are declined or left open.
	Noise   bool
	Calls   int // the most in one tunnel
	Content Content
	// Mishaps is the share of connects that are declined, ask for a missing daemon, end abruptly or are never ended.
	Mishaps float64
	// Sloppy is the share of tunnels in which a daemon sends what it should not. The provider is not to blame for that.
	Sloppy float64
	// Disruptions is how many times an acceptor stops or a socket is dropped.
	Disruptions int

	// Reference gives the provider the legal oddities of upstream's. Otherwise it follows the specification's prose.
	Reference bool
	// ProviderDials has the provider dial the first acceptor, unless the vantage translates or proxies its own port.
	ProviderDials bool
	// Coalesce lets messages share a segment, and makes some too long for one.
	Coalesce bool
	// NetworkLoss is the share of packets that never arrive, and that TCP sends again.
	NetworkLoss float64

	// Fault is planted in up to Faults connects from Onset on. If it concerns a frame, that travels in Direction.
	Fault     Fault
	Faults    int
	Direction Direction
	// Outage begins at Onset. It strikes the first acceptor or the first connector.
	Outage Outage
	Onset  time.Duration

	Vantage Vantage
	// CaptureFrom is when a Late capture begins. If it is 0, the seed picks a time before Onset.
	CaptureFrom time.Duration
	// Sink, if set, takes the segments of a vantage with one file and one clock, instead of Result.Files.
	Sink func(*wiretest.Segment)
}

// Content says how far the frames of one tunnel differ from those of the next.
type Content uint8

// The kinds of Content.
const (
	Distinct     Content = iota // every request and response is unique
	Identical                   // every tunnel carries the same frames
	LateDistinct                // only the last call is unique
)

// Direction is the way that a relayed frame travels.
type Direction uint8

// The directions.
const (
	ToConnector Direction = iota
	ToAcceptor
)

// world is the state of a run.
type world struct {
	Config
	agenda
	rng      *rand.Rand
	result   Result
	recorder *recorder
	layout   layout

	provider   *provider
	acceptors  []*acceptor
	connectors []*connector
	tunnels    []*tunnel
	victims    int // connects chosen for the fault
	plantings  []*planting
	// chanceResets lists, for each host, who reset a socket of it with no outage to say so.
	chanceResets map[*host][]Party
}

// warmUp is the time that the daemons get to dial and to start accepting.
const warmUp = 100 * time.Millisecond

// Run simulates the fleet.
func Run(config Config) *Result {
	w := &world{Config: config, rng: rand.New(rand.NewPCG(config.Seed, 1)), layout: layout18, chanceResets: map[*host][]Party{}}
	if w.chance(0.5) && w.Outage != RequestUnanswered {
		w.layout = layout23
	}
	w.recorder = newRecorder(w)
	w.provider = newProvider(w)
	w.startDaemons()
	w.startWorkload()
	w.startHealthChecks()
	w.startRounds()
	w.scheduleOutage()
	w.runUntil(w.end())
	w.result.Files = w.recorder.finish()
	w.settleTruth()
	return &w.result
}

func (w *world) end() time.Duration { return warmUp + w.Duration + w.Linger }

func (w *world) chance(p float64) bool { return w.rng.Float64() < p }

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rng.Int64N(int64(most-least)+1))
}

// work is the time that a task takes to be scheduled and run. It has a long tail, so that tasks overtake each other.
func (w *world) work() time.Duration {
	if w.chance(0.1) {
		return w.between(300*time.Microsecond, 8*time.Millisecond)
	}
	return w.between(20*time.Microsecond, 300*time.Microsecond)
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }
