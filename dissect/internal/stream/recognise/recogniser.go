// Package recognise turns WebSocket messages into frames with a role. It decides whether a WebSocket is Diverge, who is
// its client, which build it speaks, and whether its framing can be trusted.
package recognise

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// Stage is how much is known of a WebSocket.
type Stage uint8

// The stages. Messages are held until the last, and then passed on in order, so that an early bad frame cannot decide
// the roles.
const (
	Undecided Stage = iota
	RolesUnknown
	RolesKnown
)

// Frame is a message of a connection that is known to be Diverge. It is lent for the length of Consumer.Frame.
type Frame struct {
	*websocket.Message
	Sender codec.Role // means nothing before RolesKnown
	// Greeting marks an auth frame that may stand where it does.
	Greeting bool
	// InDoubt marks a frame that may be a look-alike inside another frame's payload.
	InDoubt bool
	// Connect is the connect request that the frame holds, if it has been decoded already.
	Connect *codec.ConnectRequest
}

// Consumer takes what a Recogniser passes on, and answers from its knowledge of the scopes.
type Consumer interface {
	// Recognised comes once, before all other calls but the questions. Dropped counts messages that were not held.
	Recognised(dropped int)
	// Frame returns a sign of a later build that the frame showed, or NoSign.
	Frame(f *Frame) Sign
	// Lost says that any number of a party's frames may have gone by unseen.
	Lost(sender codec.Role)
	// RolesReversed says that the roles rested on look-alikes, and so did every scope.
	RolesReversed()
	// LaterBuild says that frames from here on cannot be checked.
	LaterBuild(build Build, sign Sign, at reassembly.Position)

	// HasScope reports whether a scope is open or lately finished.
	HasScope(number uint32) bool
	// Untouched reports whether no frame has opened a scope and nothing was lost.
	Untouched() bool
	// AnswersFreshRequest reports whether a server's frame, or the frame that it relays, is the first answer to a
	// request that came after the given number of frames.
	AnswersFreshRequest(f codec.Frame, after uint64) bool
}

// Owner is a Consumer that also has the WebSocket layer below.
type Owner interface {
	Consumer
	// FramingProven says that a side's messages are known to be real.
	FramingProven(side reassembly.Side)
}

// Pool is what the Recognisers of one capture share.
type Pool struct {
	Clock     *clock.Clock
	Memory    *budget.Ledger
	held      int
	spareHeld []held
	connect   codec.ConnectRequest // of the frame that has just shown the roles
	frame     Frame
	calls     *relayedCalls
}

// Recogniser follows one WebSocket.
type Recogniser struct {
	pool      *Pool
	consumer  Owner
	endpoints *[2]netip.AddrPort

	stage       Stage
	opening     opening
	dialer      reassembly.Side
	client      reassembly.Side
	rolesBy     basis
	newlyProven bool

	frames  uint64 // passed on so far
	sides   [2]side
	backlog backlog
	builds  builds
}

// opening is how much of the HTTP upgrade was seen.
type opening uint8

const (
	upgradeUnseen opening = iota
	upgradeSeen
	dialerIntact // and nothing that the dialer has sent since is missing
)

// side is what is known of one end's messages.
type side struct {
	trust    trust
	frames   uint8  // passed on so far, up to handshakeFrames
	gapAfter uint64 // the connection's frame count at the latest gap
}

// Init prepares the zero Recogniser.
func (r *Recogniser) Init(pool *Pool, consumer Owner) {
	r.pool, r.consumer, r.backlog.lost = pool, consumer, [2]bool{true, true}
}

// Stage returns how much is known.
func (r *Recogniser) Stage() Stage { return r.stage }

// Dialer returns the side that dialled, as far as is known.
func (r *Recogniser) Dialer() reassembly.Side { return r.dialer }

// Role returns a side's role. It means nothing before RolesKnown.
func (r *Recogniser) Role(side reassembly.Side) codec.Role { return codec.Role(side ^ r.client) }

// Side returns the side that has a role.
func (r *Recogniser) Side(role codec.Role) reassembly.Side { return reassembly.Side(role) ^ r.client }

// Dialled says which side dialled, where a layer below the WebSocket shows it.
func (r *Recogniser) Dialled(dialer reassembly.Side) { r.dialer = dialer }

// Upgraded takes the start of the WebSocket.
func (r *Recogniser) Upgraded(u websocket.Upgrade) {
	r.dialer, r.opening = u.Dialer, upgradeSeen
	if u.Intact[u.Dialer] {
		r.opening = dialerIntact
	}
	for side, intact := range u.Intact {
		r.backlog.lost[side] = !intact
	}
}

// Gap says that bytes are missing, though the WebSocket layer may keep its place.
func (r *Recogniser) Gap(from reassembly.Side) {
	r.sides[from].gapAfter = r.frames
	if from == r.dialer && r.opening == dialerIntact {
		r.opening = upgradeSeen
	}
}

// Lost says that any number of messages from one side may have gone by unseen.
func (r *Recogniser) Lost(from reassembly.Side) {
	switch s := &r.sides[from]; s.trust {
	case proven:
		s.trust = followed
	case resynced:
		s.trust = stray
	}
	r.passLoss(from)
}

func (r *Recogniser) passLoss(from reassembly.Side) {
	if r.stage == RolesKnown {
		r.consumer.Lost(r.Role(from))
	} else {
		r.backlog.lost[from] = true
	}
}

// Message takes the next binary message.
func (r *Recogniser) Message(m *websocket.Message) {
	if r.isSteady(m) {
		if r.pool.calls != nil {
			r.noteCall(m)
		}
		r.count(m.From)
		r.takeSign(r.consumer.Frame(r.frameOf(m)), m)
	} else {
		r.take(m)
	}
	if r.newlyProven {
		r.tellProven()
	}
}

// isSteady reports whether nothing is left to learn from a message: the roles are settled, no framing is in doubt, and it is
// no greeting.
func (r *Recogniser) isSteady(m *websocket.Message) bool {
	return r.stage == RolesKnown && r.rolesBy == aSureFrame && !m.Doubtful && r.sides[0].trust.isSure() && r.sides[1].trust.isSure() &&
		r.HasSpoken(m.From) && len(m.Head) > 0 && codec.Type(m.Head[0]) != codec.Auth
}

func (r *Recogniser) take(m *websocket.Message) {
	if r.opening == upgradeUnseen && r.rolesBy == doubtfulFrames && (r.stage == Undecided || !outOfStep(m)) {
		r.dialer = m.From
		if !m.Masked {
			r.dialer = m.From.Peer()
		}
	}
	greeting := r.greet(m)
	r.noteCall(m)
	if r.stage == RolesKnown || r.builds.build != Checked {
		r.pass(m, greeting, nil)
		return
	}
	shown, ok := r.evidenceOfRoles(m)
	if !ok {
		r.hold(m, greeting)
		return
	}
	r.recognise()
	r.stage, r.client, r.rolesBy = RolesKnown, shown.client, basisOf(m.Doubtful)
	if shown.twoSockets {
		r.rolesBy = anotherSocket
	}
	r.replay()
	r.pass(m, greeting, shown.connect)
	r.pool.connect = codec.ConnectRequest{}
}

// Close passes on whatever is held of a Diverge connection.
func (r *Recogniser) Close() {
	if r.stage != Undecided {
		r.replay()
	}
	r.release()
}

func (r *Recogniser) recognise() {
	if r.stage == Undecided {
		r.stage = RolesUnknown
		r.consumer.Recognised(r.backlog.dropped)
	}
}

func (r *Recogniser) pass(m *websocket.Message, greeting bool, connect *codec.ConnectRequest) {
	r.count(m.From)
	inDoubt := r.framingInDoubt(m)
	if r.stage == RolesKnown && r.rolesBy != aSureFrame {
		r.reviewRoles(m, inDoubt)
		inDoubt = inDoubt || r.rolesBy == doubtfulFrames
	}
	f := r.frameOf(m)
	f.Greeting, f.InDoubt, f.Connect = greeting, inDoubt, connect
	if outOfStep(m) {
		// Whatever a look-alike seems to do to the scopes, lost frames could have done, and undone.
		r.loseBothWays()
		r.consumer.Frame(f)
		r.loseBothWays()
	} else {
		r.takeSign(r.consumer.Frame(f), m)
	}
}

func (r *Recogniser) count(from reassembly.Side) {
	r.frames++
	if s := &r.sides[from]; s.frames < handshakeFrames {
		s.frames++
	}
}

func (r *Recogniser) frameOf(m *websocket.Message) *Frame {
	r.pool.frame = Frame{Message: m, Sender: r.Role(m.From)}
	return &r.pool.frame
}

func (r *Recogniser) takeSign(sign Sign, m *websocket.Message) {
	if sign != NoSign {
		r.builds.see(sign, m.At)
		r.actOnSign()
	}
}

func (r *Recogniser) loseBothWays() {
	for side := range r.sides {
		r.sides[side].gapAfter = r.frames
		r.passLoss(reassembly.Side(side))
	}
}
