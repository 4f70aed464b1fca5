package diagnose

import "slices"

// Kind is a kind of problem.
type Kind string

// The kinds.
const (
	ConnectUnannounced Kind = "connect-unannounced"
	ConnectUntaken     Kind = "connect-untaken"
	ConnectUnanswered  Kind = "connect-unanswered"
	CallUnanswered     Kind = "call-unanswered"
	RequestUnanswered  Kind = "request-unanswered"
	RelayStalled       Kind = "relay-stalled"
	FinishOverdue      Kind = "finish-overdue"
	PeerUnreachable    Kind = "peer-unreachable"
	PathMTU            Kind = "path-mtu"
	PathLossy          Kind = "path-lossy"
	PeerNotReading     Kind = "peer-not-reading"
	ListenerDown       Kind = "listener-down"
	HandshakesFailing  Kind = "handshakes-failing"
	IdentityHeld       Kind = "identity-held"
	AcceptorFlapping   Kind = "acceptor-flapping"
	ConnectsRefused    Kind = "connects-refused"
	ConnectsFailing    Kind = "connects-failing"
	CallsFailing       Kind = "calls-failing"
	RequestsFailing    Kind = "requests-failing"
	Slowdown           Kind = "slowdown"
	DaemonDown         Kind = "daemon-down"
	LoginsRejected     Kind = "logins-rejected"
	IdleCut            Kind = "idle-cut"
	SocketsCut         Kind = "sockets-cut"
)

// Party is who has to act next.
type Party string

// The parties. Server, Client, Dialer and Listener are for sockets on which no more can be told.
const (
	Nobody    Party = ""
	Provider  Party = "provider"
	Acceptor  Party = "acceptor"
	Connector Party = "connector"
	FarSide   Party = "far-side"
	Server    Party = "server"
	Client    Party = "client"
	Dialer    Party = "dialer"
	Listener  Party = "listener"
	Network   Party = "network"

	// thatEnd, in the table, is whichever party the detector names.
	thatEnd Party = "that end"
)

// row says who owes a kind of problem, and what can then cause it. The first cause that is found counts.
type row struct {
	kind     Kind
	owedBy   Party
	causedBy []cause
}

// cause names the kinds of symptom that explain another, and where they have to be.
type cause struct {
	kinds []Kind
	where relation
}

// table has a row for each kind and each party that can owe it. A symptom that names no party gets its kind's first.
func table() []row {
	var (
		tcp = []Kind{PeerUnreachable, PeerNotReading, PathMTU, PathLossy}
		// A wait can be behind these.
		ownSocket    = cause{tcp, onItsSockets}
		sharedTunnel = cause{tcp, acrossATunnel}
		heldIdentity = cause{[]Kind{IdentityHeld}, ofItsDaemon}
		stalledRelay = cause{[]Kind{RelayStalled}, ofItsDaemon}
		anyHoldUp    = cause{[]Kind{
			ConnectUnannounced, ConnectUntaken, ConnectUnanswered, CallUnanswered, RelayStalled, FinishOverdue,
			PeerUnreachable, PeerNotReading, PathMTU, IdentityHeld,
		}, ofItsDaemon}
		// These end an accept scope, or keep it from coming back.
		outages  = []Kind{ListenerDown, HandshakesFailing, SocketsCut, IdleCut, PeerUnreachable, PeerNotReading, PathMTU}
		flapping = cause{[]Kind{AcceptorFlapping}, ofItsDaemon}
		absence  = []cause{heldIdentity, flapping, {[]Kind{DaemonDown}, ofItsDaemon}, {outages, behindItsAbsence}}
		// Only work that got no answer can be the victim of a wait or of an ending.
		noAnswer = ifUnanswered(slices.Concat([]cause{ownSocket, sharedTunnel, anyHoldUp, {slices.Concat(outages, []Kind{LoginsRejected}), atItsSocketsEnd}}, absence))
	)
	return []row{
		{ConnectUnannounced, Provider, []cause{ownSocket, sharedTunnel, heldIdentity}},
		{ConnectUntaken, Acceptor, []cause{ownSocket, {tcp, beyondALocalProxy}}},
		{ConnectUnanswered, Provider, []cause{ownSocket, sharedTunnel, heldIdentity}},
		{ConnectUnanswered, FarSide, []cause{ownSocket, sharedTunnel, heldIdentity, anyHoldUp}},
		{CallUnanswered, Acceptor, []cause{ownSocket, {tcp, beyondALocalProxy}}},
		{CallUnanswered, FarSide, []cause{ownSocket, sharedTunnel, heldIdentity, anyHoldUp}},
		{RequestUnanswered, Provider, []cause{ownSocket, sharedTunnel}},
		{RelayStalled, Provider, []cause{ownSocket, sharedTunnel, heldIdentity}},
		{FinishOverdue, Provider, []cause{ownSocket, sharedTunnel, heldIdentity, stalledRelay}},
		{PeerUnreachable, thatEnd, []cause{{[]Kind{ListenerDown}, atItsListener}}},
		{PathMTU, Network, nil},
		{PathLossy, Network, nil},
		{PeerNotReading, Provider, []cause{sharedTunnel}},
		{PeerNotReading, thatEnd, []cause{{[]Kind{PeerNotReading}, atTheProvidersEnd}}},
		{ListenerDown, thatEnd, nil},
		{HandshakesFailing, thatEnd, nil},
		{IdentityHeld, Provider, nil},
		{AcceptorFlapping, Provider, []cause{{outages, behindMostOutages}, {[]Kind{AcceptorFlapping}, withAnotherDaemon}}},
		{AcceptorFlapping, thatEnd, []cause{{outages, behindMostOutages}}},
		{DaemonDown, Acceptor, []cause{heldIdentity, flapping, {outages, behindItsAbsence}}},
		{ConnectsRefused, Nobody, absence},
		{ConnectsRefused, Acceptor, nil},
		{ConnectsFailing, thatEnd, noAnswer},
		{CallsFailing, thatEnd, noAnswer},
		{RequestsFailing, thatEnd, append([]cause{{[]Kind{IdentityHeld}, ifHeld}, {[]Kind{RequestUnanswered}, whileUnanswered(ofItsDaemon)}}, noAnswer...)},
		{Slowdown, thatEnd, []cause{ownSocket, sharedTunnel, anyHoldUp, {[]Kind{RequestUnanswered}, ofItsDaemon}}},
		{LoginsRejected, Nobody, nil},
		{IdleCut, Nobody, []cause{{[]Kind{SocketsCut}, ofItsSocket}}},
		{SocketsCut, Provider, []cause{{[]Kind{ListenerDown}, afterItsResets}}},
		{SocketsCut, thatEnd, nil},
	}
}

// rowOf returns the row for a kind that is owed by a party.
func (e *Engine) rowOf(kind Kind, party Party) *row {
	for i := range e.table {
		if r := &e.table[i]; r.kind == kind && (r.owedBy == party || r.owedBy == thatEnd || party == Nobody) {
			return r
		}
	}
	panic("diagnose: no row for " + string(kind) + " owed by " + string(party))
}
