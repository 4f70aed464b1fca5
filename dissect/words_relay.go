package dissect

import (
	"fmt"
	"strconv"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

const (
	downgradeUnproven    = "too little ties the two sockets' tunnels together to rule out that they are different ones"
	downgradeTwoRuns     = "the two files' clocks do not overlap and few tunnels are in both, so they may be of two runs of one job"
	downgradeEntryUnsure = "the capture of the other socket may end just before it entered"
	downgradeNotFound    = "it was not found on the sender's own socket, so the provider may have made it"

	sayUnconfirmed = "; that socket shows nothing later, so its last packets may be missing from the capture"
	sayFirstLeft   = "where it left the first time"
	sayLaterLeft   = "where a later frame left"
	sayLaterFrame  = " (a later frame)"
)

var mismatchWords = [...]string{
	compare.Altered:   "left the provider altered",
	compare.Repeated:  "left the provider a second time",
	compare.Reordered: "left the provider out of order",
	compare.Skipped:   "entered the provider and was skipped, while later ones were forwarded",
	compare.Invented:  "left the provider, but never entered it",
}

func wordDifference(m *relay.Difference) string {
	if m.Kind == compare.Crossed {
		recipient := fmt.Sprintf("the tunnel on scope %d of connection %d", m.Connector.Scope, m.Connector.Conn.ID)
		if m.Sender == codec.Client && m.Among > 1 {
			recipient = fmt.Sprintf("the tunnel with id %d on connection %d", m.Acceptor.ID, m.Acceptor.Conn.ID)
		}
		return fmt.Sprintf("a frame leaked: the %s sent it into %s, and the provider delivered it in %s", innerParty(m.Sender), wordTunnel(m.Source), recipient)
	}
	where := fmt.Sprintf("in the tunnel on scope %d", m.Connector.Scope)
	if m.Among > 1 {
		where += fmt.Sprintf(", or another of the %d that nothing tells apart", m.Among)
	}
	return fmt.Sprintf("%s, a frame from the %s %s", where, innerParty(m.Sender), mismatchWords[m.Kind])
}

// wordTunnel names a tunnel by its connect scope, where that is known.
func wordTunnel(e *relay.Peer) string {
	switch {
	case e.Side == model.Connector:
	case e.Connect != nil:
		e = e.Connect
	case e.Announced:
		return fmt.Sprintf("the tunnel with id %d on connection %d", e.ID, e.Socket)
	default:
		return fmt.Sprintf("another tunnel on connection %d", e.Socket)
	}
	return fmt.Sprintf("the tunnel on scope %d of connection %d", e.Scope, e.Socket)
}

func wordRelayed(f *model.Frame) string {
	what := "relayed bytes"
	switch inner, err := codec.DecodeFrame(f.Header[:min(f.Size, codec.HeaderSize)]); {
	case err != nil:
	case endpoint.WithholdsAlone(&inner):
		what = "inner " + words.Withheld(inner.Type)
	default:
		what = words.Inner(inner.Type, inner.Scope)
	}
	return fmt.Sprintf("%s, %d bytes", what, f.Size)
}

func wordEntered(connection uint64) string {
	return fmt.Sprintf("where it entered the provider, on connection %d", connection)
}

// irregularityWords gives each irregularity its rule, its sentence, and a name for the packet that speaks against it.
var irregularityWords = [...]struct {
	rule     RuleID
	against  string
	sentence func(i *relay.Irregularity, against string) string
}{
	relay.Misrouted: {ConnectMisrouted, "where the other daemon took it", func(i *relay.Irregularity, _ string) string {
		return fmt.Sprintf("scope %d asked for %q and was connected to %q, on connection %d, which now has its credential",
			i.Connect.Scope, i.Connect.Daemon().Text, i.Accept.Name.Text, i.Accept.Conn.ID)
	}},
	relay.ConnectedEarly: {ConnectedEarly, "the acceptor's decision", func(i *relay.Irregularity, against string) string {
		return fmt.Sprintf("scope %d was told it is connected although the acceptor had not taken it; the acceptor's decision is in %s, on connection %d",
			i.Connect.Scope, against, i.Accept.Conn.ID)
	}},
	relay.ConnectedUnannounced: {ConnectedEarly, "the start of the accept scope", func(i *relay.Irregularity, _ string) string {
		return fmt.Sprintf("scope %d was told it is connected, although no connection was announced for it to the daemon on connection %d",
			i.Connect.Scope, i.Accept.Conn.ID)
	}},
	relay.MissingUnexplained: {RefusalUnexplained, "the start of the accept scope", func(i *relay.Irregularity, against string) string {
		return fmt.Sprintf("scope %d was refused as missing, although the daemon had been accepting on connection %d since %s",
			i.Connect.Scope, i.Accept.Conn.ID, against)
	}},
	relay.DeniedUnexplained: {RefusalUnexplained, "the start of the accept scope", func(i *relay.Irregularity, _ string) string {
		return fmt.Sprintf("scope %d was refused as denied, although the daemon on connection %d neither declined it nor stopped accepting",
			i.Connect.Scope, i.Accept.Conn.ID)
	}},
	relay.FinishUnexplained: {FinishUnexplained, "", func(i *relay.Irregularity, _ string) string {
		return fmt.Sprintf("scope %d was finished although neither end had hung up, and the accept scope on connection %d went on",
			i.Connect.Scope, i.Accept.Conn.ID)
	}},
}

// endingWords says who ended a connect, and how. In a sentence, {packet} is the packet, {connection} its connection,
// and {who} and {how} who ended that connection and how.
var endingWords = [...]struct {
	by       Ender
	sentence string
}{
	model.ConnectorHungUp:          {ByConnector, "the connector hung up in {packet}"},
	model.AcceptorHungUp:           {ByAcceptor, "the acceptor hung up in {packet}, on connection {connection}"},
	model.AcceptorDeclined:         {ByAcceptor, "the acceptor declined it in {packet}, on connection {connection}"},
	model.AcceptorHungUpOrDeclined: {ByAcceptor, "the acceptor hung up or declined in {packet}, on connection {connection}"},
	model.AcceptorStopped:          {ByAcceptScope, "the acceptor stopped accepting in {packet}, on connection {connection}"},
	model.AcceptScopeFinished:      {ByAcceptScope, "the accept scope was finished in {packet}, on connection {connection}"},
	model.AcceptSocketEnded:        {ByAcceptScope, "the {who} {how} the accept scope's socket in {packet}, on connection {connection}"},
	model.HalfFinished:             {ByFarSide, ""},
	relay.SocketEnded:              {BySocketClose, "the {who} {how} the socket in {packet}"},
	relay.SocketReplaced:           {BySocketClose, "a new connection took over the socket's ports, so it had ended unseen"},
	relay.NotServed:                {ByProvider, "the provider finished the scope without an answer, which means that it did not serve the request"},

	relay.FinishedUnprompted:     {ByProvider, "the provider finished it in {packet}, and neither socket shows a hang-up before that"},
	relay.FinishedFromAfar:       {ByFarSide, "the provider finished it in {packet} with no hang-up seen from the connector: the acceptor hung up, or its accept scope ended"},
	relay.EndedAfar:              {ByFarSide, "it is one of several tunnels that cannot be told apart, and the acceptor's side had ended them all"},
	relay.EndedAfarUnseen:        {ByFarSide, "the acceptor's side ended it, perhaps by a hang-up in bytes that are missing from the capture"},
	relay.EndedAfarTwice:         {ByFarSide, "the acceptor hung up in {packet}, and the provider dropped its socket; the hosts' clocks do not show which came first"},
	relay.EndedEitherSide:        {ByFarSide, "the connector's side ended it in {packet}, unless the acceptor's side had done so already, which the capture does not show for certain"},
	relay.DeniedFromAfar:         {ByFarSide, "the provider denied it in {packet}, which means that the acceptor declined, or that its accept scope ended"},
	relay.EndedUnseen:            {"", "the connector may have hung up in bytes that are missing from the capture, so who ended it is not known"},
	relay.RefusedOtherwise:       {ByProvider, "the provider refused it in {packet}"},
	relay.NoAcceptScope:          {ByProvider, "the capture shows no accept scope for this identity up to then"},
	relay.AcceptScopeOpenedLater: {ByProvider, "the identity's accept scope opened only afterwards, in {packet} on connection {connection}"},
	relay.AcceptScopeHadEnded:    {ByProvider, "the identity's accept scope on connection {connection} had ended in {packet}"},
	relay.AcceptScopeWasOpen:     {ByProvider, "the identity had an accept scope open on connection {connection}, since {packet}"},
}

func ender(e relay.Ending) Ender {
	if e.Cause == relay.SocketEnded && e.Socket.End.Cause == reassembly.Reset {
		return BySocketReset
	}
	return endingWords[e.Cause].by
}

// acceptedEnder is ender for the acceptor's end, where the end of a socket that is not its own is the connector's doing
// only if the connector ended it.
func acceptedEnder(e relay.Ending) Ender {
	switch {
	case e.Cause == relay.SocketEnded && e.Socket.End.By == codec.Client:
		return ByConnector
	case e.Cause == relay.SocketEnded:
		return ByProvider
	case e.Cause == relay.SocketReplaced:
		return ByFarSide
	}
	return ender(e)
}

// wordEnding does without fmt, since every listed connect has such a sentence.
func (d *Dissector) wordEnding(e relay.Ending, about reassembly.Position) string {
	before, rest, found := strings.Cut(endingWords[e.Cause].sentence, "{")
	if !found {
		return before
	}
	text := append(make([]byte, 0, 192), before...)
	for found {
		var name string
		switch name, rest, _ = strings.Cut(rest, "}"); name {
		case "packet":
			text = append(text, d.wordPacket(e.At, about)...)
		case "connection":
			text = strconv.AppendUint(text, e.Socket.ID, 10)
		case "who":
			text = append(text, d.wordSocketEnder(&e)...)
		case "how":
			text = append(text, endNames[closedOrReset(e.Socket.End.Cause)]...)
		}
		before, rest, found = strings.Cut(rest, "{")
		text = append(text, before...)
	}
	return string(text)
}

func closedOrReset(cause reassembly.Cause) reassembly.Cause {
	if cause == reassembly.Reset {
		return cause
	}
	return reassembly.Closed
}

// wordSocketEnder takes an ending whose cause is the end of a socket.
func (d *Dissector) wordSocketEnder(e *relay.Ending) string {
	who := Provider
	switch {
	case e.Socket.End.By != codec.Client:
	case e.Cause == relay.SocketEnded:
		who = Connector
	default:
		who = Acceptor
	}
	if c := d.unreported[e.Socket.ID]; c != nil {
		return c.wordCloser(string(who))
	}
	return string(who)
}
