package dissect

import (
	"cmp"
	"fmt"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/scope"
)

// wording words one kind of problem: what happened and who owes what, and then what to do about it.
type wording func(p *wordedProblem) (message, next string)

// wordedProblem is a problem with the phrases that every kind needs.
type wordedProblem struct {
	*diagnose.Problem
	earlier string // where Facts.Earlier is
	proxy   string // that ended the first example's socket
}

func (d *Dissector) wordProblem(p *diagnose.Problem) (message, next string) {
	if p.State == diagnose.OutOfSight && p.Facts.Total == 0 {
		// The past tense would say that it ended.
		lastSeen := *p
		lastSeen.Ongoing, lastSeen.State = true, diagnose.Ongoing
		message, next = d.wordProblem(&lastSeen)
		return message + ", as of when the capture lost sight of it", next
	}
	worded := wordedProblem{Problem: p}
	if len(p.Examples) > 0 && scope.Seen(p.Facts.Earlier) {
		worded.earlier = " in " + d.wordPacket(p.Facts.Earlier, p.Examples[0].At)
	}
	if len(p.Examples) > 0 {
		if wire := p.Examples[0].Socket.Wire; wire != nil {
			if address, ended := wire.EndingProxy(); ended {
				worded.proxy = address.String()
			}
		}
	}
	if p.Kind == diagnose.PeerUnreachable && p.Facts.Dials != nil {
		return wordUnheard(&worded)
	}
	if !isWait(p.Kind) || !p.Ongoing || p.Open == p.Count {
		return wordings[p.Kind](&worded)
	}
	// The present tense is only for those that still wait.
	waiting := *p
	waiting.Count, waiting.Worst = p.Open, p.Oldest
	worded.Problem = &waiting
	message, next = wordings[p.Kind](&worded)
	return fmt.Sprintf("%s; %d more had waited too long before", message, p.Count-p.Open), next
}

func isWait(kind diagnose.Kind) bool {
	_, ok := victimWords[kind]
	return ok || kind == diagnose.RequestUnanswered
}

// victimWords say what a problem's cause held up, and blame nobody.
var victimWords = map[diagnose.Kind]string{
	diagnose.ConnectUnannounced: "%s to %s waited to be announced",
	diagnose.ConnectUntaken:     "%s to %s waited to be taken",
	diagnose.ConnectUnanswered:  "%s to %s waited for an answer",
	diagnose.CallUnanswered:     "%s to %s waited for a reply",
	diagnose.RelayStalled:       "frames to or from %[2]s waited in the provider (%[1]s)",
	diagnose.FinishOverdue:      "%s to %s waited for the finish",
}

var victimNouns = map[diagnose.Kind]string{diagnose.CallUnanswered: "call", diagnose.RelayStalled: "stall"}

func (d *Dissector) wordVictim(p *diagnose.Problem) string {
	if p.Facts.Total > 0 {
		return wordFailedVictim(&wordedProblem{Problem: p})
	}
	format, ok := victimWords[p.Kind]
	if !ok {
		message, _ := d.wordProblem(p)
		return message
	}
	worded := wordedProblem{Problem: p}
	return fmt.Sprintf(format, worded.counted(cmp.Or(victimNouns[p.Kind], "connect")), worded.daemon()) + ", for up to " + spoken(p.Worst)
}

func wordSeeCause(id int) string {
	return fmt.Sprintf("Deal with problem %d, which causes this one.", id)
}

var wordings = map[diagnose.Kind]wording{
	diagnose.ConnectUnannounced: func(p *wordedProblem) (string, string) {
		return fmt.Sprintf("the provider %s %s to %s, although that daemon %s accepting; %s",
				p.tense("has neither announced nor answered", "was slow to announce or answer"), p.counted("connect"), p.daemon(), p.tense("is", "was"), p.waited()),
			fmt.Sprintf("Look in the provider for a stuck task or lock before it announces a connect; %s was never asked.", p.daemon())
	},
	diagnose.ConnectUntaken: func(p *wordedProblem) (string, string) {
		return fmt.Sprintf("%s was offered %s and %s %s; %s", p.daemon(), p.counted("connect"),
				p.tense("has neither taken nor declined", "was slow to take or decline"), p.them(), p.waited()),
			fmt.Sprintf("Look at the accept loop and the log of %s, or restart it; the provider has done its part.", p.daemon())
	},
	diagnose.ConnectUnanswered: func(p *wordedProblem) (string, string) {
		connects := fmt.Sprintf("%s to %s", p.counted("connect"), p.daemon())
		switch {
		case p.Party == diagnose.FarSide:
			return fmt.Sprintf("%s %s, and the capture cannot tell whether the provider or that daemon %s %s; %s",
				connects, p.tense("got no answer", "got no answer in time"), p.tense("holds", "held"), p.them(), p.waited()), p.toTellApart()
		case p.Facts.Answered:
			return fmt.Sprintf("the provider told %s that %s connected, and %s the frames channel, so no call can be sent; %s",
					connects, p.number("it was", "they were"), p.tense("has not opened", "was slow to open"), p.waited()),
				"Look in the provider for a stuck task between the byte 0 and the opening of the frames channel."
		case p.Facts.Up:
			return fmt.Sprintf("the provider %s %s, although that daemon had decided on %s; %s", p.tense("has not answered", "was slow to answer"), connects, p.them(), p.waited()),
				"Look in the provider for a stuck task between the acceptor's decision and the answer to the connector."
		}
		return fmt.Sprintf("the provider %s %s, although that daemon had gone; %s", p.tense("has not refused", "was slow to refuse"), connects, p.waited()),
			fmt.Sprintf("Check whether the provider still takes %s for accepting, and restart the provider if so.", p.daemon())
	},
	diagnose.CallUnanswered: func(p *wordedProblem) (string, string) {
		if p.Party == diagnose.FarSide {
			return fmt.Sprintf("%s to %s %s, and the capture cannot tell whether the provider or that daemon %s %s; %s",
				p.counted("call"), p.daemon(), p.tense("got no reply", "got no reply in time"), p.tense("holds", "held"), p.them(), p.waited()), p.toTellApart()
		}
		return fmt.Sprintf("%s was given %s and %s %s; %s", p.daemon(), p.counted("call"), p.tense("has not answered", "did not answer"), p.them()+p.tense("", " in time"), p.waited()),
			fmt.Sprintf("Look at how %s handles %s; the provider has done its part. Raise --stall if that is meant to be slow.", p.daemon(), p.endpoint("these calls"))
	},
	diagnose.RequestUnanswered: func(p *wordedProblem) (string, string) {
		return fmt.Sprintf("the provider %s %s that it usually answers at once; %s", p.tense("has not answered", "was slow to answer"), p.counted("request"), p.waited()),
			fmt.Sprintf("Look at how the provider handles %s, and at whether it still reads its sockets.", p.endpoint("these requests"))
	},
	diagnose.RelayStalled: func(p *wordedProblem) (string, string) {
		return fmt.Sprintf("the provider %s frames to or from %s (%s); %s", p.tense("is not passing on", "was slow to pass on"), p.daemon(), p.counted("stall"), p.waited()),
			fmt.Sprintf("Look at the provider's forwarding for %s, for a stuck task or a full queue; neither daemon is at fault.", p.daemon())
	},
	diagnose.FinishOverdue: func(p *wordedProblem) (string, string) {
		after := "that daemon's accept scope had ended"
		if p.Facts.Answered {
			return fmt.Sprintf("the provider refused %s to %s, and %s %s; %s", p.counted("connect"), p.daemon(), p.tense("has not finished", "was slow to finish"), p.them(), p.waited()),
				"Look at how the provider ends a refused connect: the finish has to follow the error, and callers may wait for it."
		}
		if p.Facts.Up {
			after = "that daemon had hung up"
		}
		return fmt.Sprintf("the provider %s %s to %s, although %s; %s", p.tense("has not finished", "was slow to finish"), p.counted("connect"), p.daemon(), after, p.waited()),
			"Have the connectors connect again, as they take these tunnels for alive. Then look at how the provider ends a tunnel."
	},
	diagnose.PeerUnreachable: wordUnreachable,
	diagnose.PathMTU:         wordPathMTU,
	diagnose.PathLossy:       wordPathLossy,
	diagnose.PeerNotReading: func(p *wordedProblem) (string, string) {
		socket := "its socket"
		if p.Facts.Other != "" {
			socket = "the socket of " + p.Facts.Other
		}
		next := fmt.Sprintf("Find out what the program at %s is blocked on, with a stack dump; its host is up.", p.Facts.Address)
		if p.Facts.Slow {
			return fmt.Sprintf("%s %s %s too slowly: its TCP window went to zero, and stayed nearly shut for %s%s", p.end(), p.tense("reads", "read"), socket, spoken(p.Worst), p.times()), next
		}
		return fmt.Sprintf("%s %s %s: its TCP window %s zero for %s%s", p.end(), p.tense("is not reading", "stopped reading"), socket, p.tense("has been", "was"), spoken(p.Worst), p.times()), next
	},
	diagnose.ListenerDown:      wordListenerDown,
	diagnose.HandshakesFailing: wordHandshakesFailing,
	diagnose.IdentityHeld: func(p *wordedProblem) (string, string) {
		return fmt.Sprintf("the provider refused %s from %s as held, although that daemon's earlier socket had ended%s; %s",
				p.counted("accept"), p.daemon(), p.earlier, p.tense("it has been locked out for ", "it was locked out for ")+spoken(p.Worst)),
			p.tense("The provider seems to keep the dead accept scope. Restart it to free the identity, then look", "Look in the provider") + " at how it notices a lost socket."
	},
	diagnose.AcceptorFlapping: wordFlapping,
	diagnose.SocketsCut:       wordSocketsCut,
	diagnose.IdleCut:          wordIdleCut,
	diagnose.ConnectsRefused:  wordRefused,
	diagnose.ConnectsFailing:  wordFailing,
	diagnose.CallsFailing:     wordFailing,
	diagnose.RequestsFailing:  wordFailing,
	diagnose.Slowdown:         wordSlowdown,
	diagnose.DaemonDown:       wordDaemonDown,
	diagnose.LoginsRejected: func(p *wordedProblem) (string, string) {
		from := p.Facts.Address.Addr()
		return fmt.Sprintf("%s were closed without a word right after the credential, which is how a rejection looks; the latest came from %s", p.counted("login"), from),
			fmt.Sprintf("Check the credential that %s is configured with. If you do not know that address, someone may be guessing.", from)
	},
}

const sayFramesChannel = "frames channel opened"

const sayOrItsTwin = ", for this connect or one just like it"

// toTellApart says what capture would show whether the provider or the acceptor is at fault.
func (p *wordedProblem) toTellApart() string {
	switch p.Facts.Blind {
	case diagnose.StartedLate:
		return "The capture began too late to tie these tunnels to the acceptor's socket. Start it before the daemons connect, or have them reconnect while it runs."
	case diagnose.PacketsLost:
		return "The capture lost packets that might show which of the two it is. Capture again with a larger buffer, or with a narrower filter."
	case diagnose.ClocksUnrelated:
		return "The two sockets were captured by clocks that cannot be compared. Capture both in one file, on the provider's host."
	case diagnose.TunnelsAlike:
		return "Both sockets were captured, but this work cannot be told from other work on the acceptor's. Capture a new connect with a call that no other tunnel makes, or read that daemon's log."
	}
	return "The acceptor's socket would show which of the two it is, and the capture lacks it. It passes the provider's host: there, include every interface and the acceptor's address and port."
}

func (p *wordedProblem) tense(ongoing, over string) string {
	if p.Ongoing {
		return ongoing
	}
	return over
}

func (p *wordedProblem) number(one, many string) string {
	if p.Count == 1 {
		return one
	}
	return many
}

func (p *wordedProblem) them() string { return p.number("it", "them") }

func (p *wordedProblem) counted(noun string) string {
	return fmt.Sprintf("%d %s%s", p.Count, noun, p.number("", "s"))
}

func (p *wordedProblem) times() string {
	return p.number("", fmt.Sprintf(" (the longest of %d times)", p.Count))
}

func (p *wordedProblem) daemon() string {
	if p.Daemon == "" && p.Facts.DaemonAt.IsValid() {
		return fmt.Sprint("the daemon at ", p.Facts.DaemonAt)
	}
	return cmp.Or(p.Daemon, "a daemon whose name was not captured")
}

// end names the end of a socket that is at fault.
func (p *wordedProblem) end() string {
	if p.Daemon != "" {
		return fmt.Sprintf("the %s %s at %s", p.Party, p.Daemon, p.Facts.Address)
	}
	return fmt.Sprintf("the %s at %s", p.Party, p.Facts.Address)
}

func (p *wordedProblem) waited() string {
	return p.number("it ", p.tense("the oldest ", "the slowest ")) + p.tense("has waited ", "waited ") + spoken(p.Worst)
}

// endpoint names what the first example asked for.
func (p *wordedProblem) endpoint(otherwise string) string {
	for _, x := range p.Examples {
		if x.Detail == nil || !x.Detail.Tag.Known {
			continue
		}
		protocol := codec.ProviderProtocol
		if x.Detail.InnerScope != nil {
			protocol = codec.DaemonProtocol
		}
		if name := codec.Endpoint(protocol, x.Detail.Near.Socket.Layout, x.Detail.Tag.Byte); name != "" {
			return name
		}
	}
	return otherwise
}

// spoken gives a duration to three figures or so.
func spoken(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond && d > 0:
		return fmt.Sprintf("%.1f ms", float64(d)/float64(time.Millisecond))
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.1f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f h", d.Hours())
}

// awaited is what each kind of problem is missing. The TCP kinds are from the party at fault.
var awaited = map[diagnose.Kind]Awaited{
	diagnose.ConnectUnannounced: {Provider, Acceptor, "connection announced"},
	diagnose.ConnectUntaken:     {Acceptor, Provider, "connection taken, or declined"},
	diagnose.ConnectUnanswered:  {Provider, Connector, "connected (byte 0), or an error"},
	diagnose.CallUnanswered:     {Acceptor, Provider, "any inner frame in reply"},
	diagnose.RequestUnanswered:  {Provider, Client, "any frame in reply"},
	diagnose.RelayStalled:       {Provider, Acceptor, "the relayed frame"},
	diagnose.FinishOverdue:      {Provider, Connector, "finish"},
	diagnose.PeerUnreachable:    {What: "a TCP acknowledgement"},
	diagnose.PeerNotReading:     {What: "a TCP window above zero"},
	diagnose.ListenerDown:       {From: Listener, To: Dialer},
	diagnose.IdentityHeld:       {Provider, Acceptor, "accepting"},
}

func wordChange(c *diagnose.Change) string {
	switch {
	case !c.Up && c.EndedBy == diagnose.Provider:
		return c.Daemon + " no longer accepts: its accept scope was ended from the provider's side"
	case !c.Up:
		return c.Daemon + " no longer accepts"
	case c.Away > 0:
		return fmt.Sprintf("%s accepts again, after %s", c.Daemon, spoken(c.Away))
	}
	return c.Daemon + " accepts"
}
