package dissect

import "slices"

// ProblemKind is the stable name of a kind of Problem.
type ProblemKind string

// The kinds of problem.
const (
	ConnectUnannounced ProblemKind = "connect-unannounced"
	ConnectUntaken     ProblemKind = "connect-untaken"
	ConnectUnanswered  ProblemKind = "connect-unanswered"
	CallUnanswered     ProblemKind = "call-unanswered"
	RequestUnanswered  ProblemKind = "request-unanswered"
	RelayStalled       ProblemKind = "relay-stalled"
	FinishOverdue      ProblemKind = "finish-overdue"
	PeerUnreachable    ProblemKind = "peer-unreachable"
	PathMTU            ProblemKind = "path-mtu"
	PathLossy          ProblemKind = "path-lossy"
	PeerNotReading     ProblemKind = "peer-not-reading"
	ListenerDown       ProblemKind = "listener-down"
	HandshakesFailing  ProblemKind = "handshakes-failing"
	IdentityHeld       ProblemKind = "identity-held"
	AcceptorFlapping   ProblemKind = "acceptor-flapping"
	ConnectsRefused    ProblemKind = "connects-refused"
	ConnectsFailing    ProblemKind = "connects-failing"
	CallsFailing       ProblemKind = "calls-failing"
	RequestsFailing    ProblemKind = "requests-failing"
	Slowdown           ProblemKind = "slowdown"
	DaemonDown         ProblemKind = "daemon-down"
	LoginsRejected     ProblemKind = "logins-rejected"
	IdleCut            ProblemKind = "idle-cut"
	SocketsCut         ProblemKind = "sockets-cut"
)

// ProblemRule is one row of the table of problems.
type ProblemRule struct {
	Kind ProblemKind `json:"kind"`
	// OwedBy lists who can owe it. Nobody is named for some kinds, and for some instances of others.
	OwedBy  []Party `json:"owed_by"`
	Meaning string  `json:"meaning"`
	Next    string  `json:"next"` // what to look at
}

// ProblemRules returns the table of problems.
func ProblemRules() []ProblemRule {
	table := slices.Clone(problemRules)
	for i := range table {
		table[i].OwedBy = append([]Party{}, table[i].OwedBy...)
	}
	return table
}

// Rule returns this kind's row of the table.
func (kind ProblemKind) Rule() (ProblemRule, bool) {
	i := slices.IndexFunc(problemRules, func(r ProblemRule) bool { return r.Kind == kind })
	if i < 0 {
		return ProblemRule{}, false
	}
	return ProblemRules()[i], true
}

var eitherEnd = []Party{Provider, Acceptor, Connector, Server, Client, Dialer, Listener}

var problemRules = []ProblemRule{
	{ConnectUnannounced, []Party{Provider}, "A connect to a daemon that is accepting was neither announced to it nor answered.",
		"Look in the provider, between reading a connect and announcing it: a lock on its table of acceptors, or a stuck task."},
	{ConnectUntaken, []Party{Acceptor}, "A daemon got an announcement, and neither took nor declined the connection.",
		"Look at that daemon's accept loop and its check of the credential. A restart frees the waiting connects."},
	{ConnectUnanswered, []Party{Provider, FarSide}, "A connector has no answer, and the acceptor has decided or is not in the capture. Or it was told that it is connected, and got no channel to send on.",
		"Look in the provider, between the acceptor's decision and the answer. If the far side owes it, the report says what the capture lacks."},
	{CallUnanswered, []Party{Acceptor, FarSide}, "A call in a tunnel got no frame in reply.",
		"Look at the daemon's handler for that endpoint, or raise --stall if it is meant to be slow. If the far side owes it, the report says what the capture lacks."},
	{RequestUnanswered, []Party{Provider}, "A request to a provider endpoint that answers at once got no frame in reply.",
		"Look at the provider's handler for that endpoint, and at whether it still reads the socket."},
	{RelayStalled, []Party{Provider}, "Frames went into the provider on one socket of a tunnel, and did not come out on the other.",
		"Look at the provider's forwarding for that daemon: a stuck task or a full queue. Neither daemon is at fault."},
	{FinishOverdue, []Party{Provider}, "The acceptor hung up, its accept scope ended or the provider sent an error, and the provider left the connect unfinished.",
		"The connector takes the tunnel for alive, so have it connect again. Look at how the provider ends tunnels when an acceptor leaves."},
	{PeerUnreachable, eitherEnd, "TCP repeats data, keep-alives or window probes, and one end acknowledges nothing.",
		"Check that the silent host is up, then the path to it. A firewall or NAT may have forgotten the socket; keep-alives prevent that."},
	{PathMTU, []Party{Network}, "Large segments do not arrive while small ones do, or ICMP says that they are too big and nothing changes.",
		"Clamp the MSS on the tunnel or VPN, or lower the sender's MTU. Let ICMP's fragmentation needed and packet too big through."},
	{PathLossy, []Party{Network}, "Within a minute, a socket had to resend ten or more segments, and at least 5% of all that it sent.",
		"Look for a congested or faulty link between the two hosts, with mtr and the interfaces' error and drop counters."},
	{PeerNotReading, eitherEnd, "One end's TCP window is zero: its host is up, and its program does not read the socket.",
		"Find out what that program is blocked on, with a stack dump. Every scope on the socket waits until it reads."},
	{ListenerDown, []Party{Provider, Listener}, "An address that serves Diverge refuses new connections, or does not answer them or their TLS or WebSocket handshakes.",
		"Refused means that nothing listens: see whether the provider crashed or restarted. An unanswered dial points to its host or a firewall, and an unanswered upgrade to a stuck program."},
	{HandshakesFailing, []Party{Provider, Listener}, "Three upgrades to an address that serves Diverge were refused, or three TLS handshakes ended with an alert.",
		"Go by the status or the alert in the message: a limit or an access rule of the listener or its proxy, or a certificate."},
	{IdentityHeld, []Party{Provider}, "A daemon was told that its name is still held, although its earlier socket had ended.",
		"The provider still has the dead accept scope. Restart it to free the identity, and look at how it notices a lost socket."},
	{AcceptorFlapping, []Party{Acceptor, Provider, Network}, "A daemon's accept scope ended and came back three times within ten minutes.",
		"Read the log of whoever ended it for a crash loop, and check for a proxy or health check that ends the socket."},
	{ConnectsRefused, []Party{Acceptor}, "Connects are failing as missing or denied.",
		"For missing, check that the daemon runs and accepts under that name. For denied, check the callers' credential against its accounts."},
	{ConnectsFailing, []Party{Provider, Acceptor, FarSide}, "Connects are failing with another error, or end without an answer.",
		"Read the provider's log. If callers gave up, look at whoever held their connects."},
	{CallsFailing, []Party{Acceptor, Provider, FarSide, Server}, "Calls get errors or refusals, or end without an answer.",
		"Read the log of whoever owes it, from the time given. Forbidden points to the caller's account and roles on that daemon."},
	{RequestsFailing, []Party{Provider, Server}, "Requests to a provider's other endpoints are failing.",
		"Read the provider's log for that endpoint, and check the disks, registries and container runtime behind it."},
	{Slowdown, []Party{Acceptor, Provider, FarSide, Server, Network}, "The median wait of ten or more answers is ten times what it was earlier, and 250 ms or more.",
		"Look at the load of whoever holds the added time, and at what changed there when it began."},
	{DaemonDown, []Party{Acceptor}, "A daemon's accept scope ended, it has stayed away for --stall, and a connect to it was told missing.",
		"Check whether that daemon runs, and read the end of its log."},
	{LoginsRejected, nil, "Three credentials from one address were rejected.",
		"Check the credential that the dialer is configured with, and the listener's log. If you do not know the address, someone may be guessing."},
	{IdleCut, nil, "A socket with open scopes was ended after 30 s or more of silence, other than by its daemon's own normal close.",
		"The protocol has no heartbeat. Raise the idle timeout of the proxy, load balancer or firewall on the path, or send WebSocket pings. If a ping had no pong, look at the end that owed it."},
	{SocketsCut, append([]Party{Network}, eitherEnd...), "Three sockets of one host, with open scopes, were ended within ten minutes by a reset, by an error's close code, or in the middle of a large message.",
		"Go by the close code: 1009 is a limit on the size of messages, 1002 broken framing, and 1011 an error or a ping timeout. For resets, look for a crash, a firewall or a NAT."},
}
