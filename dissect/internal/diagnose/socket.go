package diagnose

import (
	"net/netip"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

const (
	// maxCalled bounds the daemons that are remembered for a socket. One that calls more counts as calling all.
	maxCalled = 16

	providerPort = 14979

	// lossShowsWithin is how long after a time a gap may still be the sign of a loss at that time.
	lossShowsWithin = int64(time.Minute)
)

// Protocol is how much is known of what a socket speaks.
type Protocol uint8

// The protocols.
const (
	Unrecognised Protocol = iota
	Foreign               // known to be no Diverge
	Unread                // Diverge, in which the roles are not known
	ToProvider
	ToOther // a daemon or a container proxy is the server
)

// Wire is what the layers below the frames know of a socket that an example names.
type Wire interface {
	// Diverge reports whether it has a connection record.
	Diverge() bool
	// Filter returns a Wireshark display filter.
	Filter() string
	// Legs returns the IDs of the TCP connections on each side of a proxy.
	Legs() []uint64
	// EndingProxy returns the address of the proxy that ended it, if one did.
	EndingProxy() (netip.AddrPort, bool)
}

// Socket is one TCP connection. Its user fills in the exported fields as it learns them.
type Socket struct {
	ID uint64
	// These three are nil for a dial that failed.
	Wire   Wire
	Conn   *model.Conn
	Scopes *endpoint.Socket

	Endpoints [2]netip.AddrPort
	Dialer    reassembly.Side
	Server    reassembly.Side // once the Protocol is ToProvider or ToOther
	Protocol  Protocol
	// Credential is a digest of the auth frame, or 0.
	Credential uint64
	Site       model.Site
	// Attempts are the sockets of the failed dials that this one stands for.
	Attempts []uint64
	greeting greeting

	role     Party // what its client last did in a tunnel: Connector, Acceptor or Nobody
	connects int
	acceptor *acceptor // its latest accept scope
	called   []*daemon
	cell     *cell          // of its latest work
	provider netip.AddrPort // the provider's address on the sockets that its connects have led to
	// unfollowed is when one of its calls or accepted connections was last given up, or was in doubt.
	unfollowed int64

	heard    reassembly.Position // its latest data
	lastFrom [2]int64            // the same, by side
	active   int64               // the same, or a later gap
	silence  silence
	health   *[2]sideHealth
	transit  *[2]transit // by the side that it is for
	lossy    *lossy      // its latest
	endedBy  *symptom
	manner   Manner // of its end
	cutIn    *cutSeries
	// otherLeg has held the same work at the same moment. It may be this socket, on the other side of a proxy.
	otherLeg *Socket

	unproven linked.List[longWait] // overdue, and not yet shown to be so by later data
	symptoms *scopeSymptoms
}

// Listener returns the address that was dialled.
func (s *Socket) Listener() netip.AddrPort { return s.Endpoints[s.Dialer.Peer()] }

// beyondProxy returns the other leg of a socket, which may be nil.
func (s *Socket) beyondProxy() *Socket {
	if s == nil {
		return nil
	}
	return s.otherLeg
}

func (s *Socket) client() reassembly.Side { return s.Server.Peer() }

// identity returns the name under which the socket's client accepts, or "".
func (s *Socket) identity() string {
	if s.acceptor == nil {
		return ""
	}
	return s.acceptor.daemon.Name()
}

// party names one end by what it does.
func (s *Socket) party(side reassembly.Side) Party {
	switch {
	case s.Protocol == ToOther && side == s.Server:
		return Server
	case s.Protocol == ToOther:
		return Client
	case s.Protocol != ToProvider && side == s.Dialer:
		return Dialer
	case s.Protocol != ToProvider:
		return listenerParty(s.Listener())
	case side == s.Server:
		return Provider
	case s.role == Connector && s.connects > 0:
		return Connector
	case s.acceptor != nil:
		return Acceptor
	case s.role == Connector:
		return Connector
	}
	return Client
}

// listenerParty names a listener of which nothing could be read. Daemons listen one port above providers.
func listenerParty(address netip.AddrPort) Party {
	if address.Port() == providerPort+1 {
		return Listener
	}
	return Provider
}

func (s *Socket) call(d *daemon) {
	if len(s.called) < maxCalled && !slices.Contains(s.called, d) {
		s.called = append(s.called, d)
	}
}

// mayCall reports whether the socket may have a tunnel to a daemon. Nil stands for one whose name is not known.
func (s *Socket) mayCall(d *daemon) bool {
	if s.Protocol != ToProvider {
		return true
	}
	return len(s.called) == maxCalled || len(s.called) > 0 && d == nil || slices.Contains(s.called, d) || slices.Contains(s.called, nil)
}

// coupled reports whether a tunnel may join two sockets, so that the provider can hold up one for the other.
// The second may be nil.
func coupled(a, b *Socket) bool {
	if b == nil {
		return false
	}
	if a.Protocol != ToProvider && b.Protocol != ToProvider {
		return a.Listener() == b.Listener()
	}
	return a.acceptor != nil && b.mayCall(a.acceptor.daemon) || b.acceptor != nil && a.mayCall(b.acceptor.daemon)
}

// Opened starts a socket at its first packet.
func (s *Socket) Opened(at reassembly.Position) { s.heard, s.active = at, at.Time }

// Heard notes that a socket carried data, after the frames in that data have been told.
func (e *Engine) Heard(s *Socket, from reassembly.Side, at reassembly.Position) {
	if at.Time-s.active >= idleTime {
		s.silence = silence{from: s.active, until: at.Time, breaker: from}
	}
	if len(e.cutOff) > 0 && s.lastFrom[from] == 0 && from != s.Dialer && e.Watches(s) {
		e.noteReconnection(s, at.Time)
	}
	s.lastFrom[from], s.active = at.Time, at.Time
	s.heard = at
	e.noteHandover(s, at)
	if len(e.quietHosts) > 0 {
		e.hostHeard(s, from, at.Time)
	}
	for w := s.unproven.First(); w != nil && w.due() <= at.Time; w = s.unproven.First() {
		e.review(&w.symptom)
		w.unproven.Leave()
	}
}

// Gap notes that bytes are missing, so that the time before it was no silence.
func (s *Socket) Gap(at reassembly.Position) { s.active, s.silence = max(s.active, at.Time), silence{} }

// Closed ends a socket. Call it before ending the socket's scopes.
func (e *Engine) Closed(s *Socket, end Ending) {
	if end.Cause == reassembly.CaptureEnded {
		return
	}
	e.endGreeting(s, end)
	e.endTroubles(s, end.At.Time)
	if end.Cause != reassembly.Closed && end.Cause != reassembly.Reset || end.Scopes == NoScopes || !e.Watches(s) {
		return
	}
	if s.manner = s.mannerOf(&end); s.endedBy != nil {
		return
	}
	// A reset after a silence is an idle cut and no more, while a close code has its own story to tell.
	if e.findIdleCut(s, &end); isCut(s.manner, &end) && (s.endedBy == nil || s.manner.Means == ByCloseFrame) {
		e.countCut(s, &end)
	}
}

// Horizon returns the time up to which the capture shows a socket.
func (e *Engine) Horizon(s *Socket) int64 {
	if s.Conn == nil {
		return e.timeline.HorizonAfter(s.heard)
	}
	return e.timeline.Horizon(&s.Conn.Socket)
}

// silenceShows reports whether a socket that has shown no packet since a time can be trusted to have had none then.
func (e *Engine) silenceShows(s *Socket, time int64) bool {
	return e.Horizon(s) >= time && !e.timeline.IsSplit() && !e.inParts() && !e.handedOver(s) &&
		!e.timeline.LossyBy(&s.Conn.Socket, time, time+lossShowsWithin)
}

// sameClock reports whether the times on two sockets can be compared.
func (e *Engine) sameClock(a, b *Socket) bool {
	_, related := e.timeline.Slack(a.Conn.At(a.heard), b.Conn.At(b.heard))
	return related && e.handedOver(a) == e.handedOver(b) && (!e.inParts() || a.Conn.Client == b.Conn.Client)
}

// lostSince reports whether the socket itself shows a loss since a time, of the server's frames or of either party's.
func (s *Socket) lostSince(time int64, serverOnly bool) bool {
	return s.Conn.LostSince(codec.Server, time) || !serverOnly && s.Conn.LostSince(codec.Client, time)
}
