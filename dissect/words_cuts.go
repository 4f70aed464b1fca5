package dissect

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/dissect/internal/diagnose"
)

// This file words the problems of sockets and accept scopes that were ended.

// closeCodes has the meaning of each registered code, and what to do about an error. The advice takes who sent it, and
// then who got it.
var closeCodes = map[diagnose.CloseCode]struct{ meaning, next string }{
	1000: {meaning: "normal closure"},
	1001: {meaning: "going away"},
	1002: {"protocol error", "The %s could not read a WebSocket frame. Look at how the %s writes them, and at any proxy between the two."},
	1003: {"unsupported data", "Check that the %[2]s sends only binary messages, and read the log of the %[1]s."},
	1007: {"invalid payload", "Check that the %[2]s sends only binary messages, and that it and the %[1]s agree on compression."},
	1008: {"policy violation", "Read the log of the %s, and of any proxy before it, for the rule or rate limit that the %s broke."},
	1009: {"message too big", "Raise the limit on WebSocket messages and frames in the %s and in any proxy before it, or have the %s send smaller ones."},
	1010: {"extension missing", "Check that the %s and the %s agree on WebSocket extensions, and that no proxy strips them."},
	1011: {meaning: "internal error"},
	1012: {meaning: "service restart"},
	1013: {"try again later", "Look at the load of the %[1]s, and at its limits on connections."},
	1014: {"bad gateway", "A proxy could not reach the %[1]s behind it. Read both logs."},
}

func wordCode(code diagnose.CloseCode) string {
	return fmt.Sprintf("code %d (%s)", code, cmp.Or(closeCodes[code].meaning, "no standard meaning"))
}

// wordPrelude says what led to the end of a socket, after a comma. It is empty if nothing was seen to.
func wordPrelude(c diagnose.Cuts) string {
	switch c.Prelude {
	case diagnose.NoPong:
		return fmt.Sprintf(", after a ping to the %s had no pong", c.Other)
	case diagnose.Pinged:
		return fmt.Sprintf(", after a ping from the %s had no pong", c.Other)
	case diagnose.PingInsideFrame:
		return fmt.Sprintf(", after the %s had written a ping or pong inside another frame", c.Other)
	case diagnose.BadFrame:
		return fmt.Sprintf(", after the %s had sent an invalid WebSocket frame", c.Other)
	case diagnose.LargeMessage:
		return fmt.Sprintf(", while the %s was sending a message of %d bytes or more", c.Other, c.Smallest)
	}
	return ""
}

// adviceOn returns what to do about a manner of ending, or "" if it tells nothing.
func adviceOn(m diagnose.Manner) string {
	switch {
	case m.Means == diagnose.ByForgedReset:
		return "Look for a firewall, NAT or load balancer that resets sockets. Linux's conntrack does so for packets that it finds INVALID: drop those, or set nf_conntrack_tcp_be_liberal."
	case m.Prelude == diagnose.NoPong:
		return fmt.Sprintf("Find out why the %s sends no pong in time: it may be blocked or not reading, or a proxy may drop pings.", m.Other)
	case m.Prelude == diagnose.Pinged:
		return fmt.Sprintf("Check that the %s answers pings, and that no proxy, load balancer or firewall times out between two of them.", m.By)
	case m.Prelude == diagnose.PingInsideFrame:
		return fmt.Sprintf("Mend the %s, or a proxy before it: its pings must wait until the frame that is being written is complete.", m.Other)
	case m.Prelude == diagnose.LargeMessage:
		return fmt.Sprintf("That is how a limit on size looks. "+closeCodes[diagnose.MessageTooBig].next, m.By, m.Other)
	case closeCodes[m.Code].next != "":
		return fmt.Sprintf(closeCodes[m.Code].next, m.By, m.Other)
	case m.Code.IsError():
		return fmt.Sprintf("Read the log of the %s, and of any proxy before it, for the error behind that code.", m.By)
	}
	return ""
}

func wordSocketsCut(p *wordedProblem) (message, next string) {
	c := p.Facts.Cuts
	sockets := p.counted("socket")
	if c.Count < p.Count {
		sockets = fmt.Sprintf("%d of %d cut sockets", c.Count, p.Count)
	}
	if p.Facts.DaemonAt.IsValid() {
		sockets += fmt.Sprint(" of ", p.Facts.DaemonAt)
	}
	switch c.Means {
	case diagnose.ByForgedReset:
		message = fmt.Sprintf("%s were reset in the %s's name, but by something on the path: the resets had another TTL, or that end went on sending", sockets, c.By)
	case diagnose.ByCloseFrame:
		message = fmt.Sprintf("the %s closed %s with %s", c.By, sockets, wordCode(c.Code))
	default:
		message = fmt.Sprintf("%s were %s %s", sockets, endedVerb(c.Manner), p.endedFrom(""))
	}
	return message + wordPrelude(c), cmp.Or(adviceOn(c.Manner),
		fmt.Sprintf("Read the log of the %s for a crash or a limit. If it has none, look for a firewall, NAT or proxy that resets sockets.", c.By))
}

func endedVerb(m diagnose.Manner) string {
	if m.Means == diagnose.ByReset || m.Means == diagnose.ByForgedReset {
		return "reset"
	}
	return "closed"
}

// endedFrom says where the end of some sockets came from. The remark is on the party's side.
func (p *wordedProblem) endedFrom(remark string) string {
	switch c := p.Facts.Cuts; {
	case p.proxy != "":
		return fmt.Sprintf("by the proxy (%s)", p.proxy)
	case c.Means == diagnose.ByForgedReset:
		return fmt.Sprintf("by something on the path, in the %s's name", c.By)
	case c.Code != 0:
		return fmt.Sprintf("from the %s's side%s with %s", c.By, remark, wordCode(c.Code))
	default:
		return fmt.Sprintf("from the %s's side%s", c.By, remark)
	}
}

func wordIdleCut(p *wordedProblem) (message, next string) {
	c, sockets := p.Facts.Cuts, p.counted("socket")
	if p.Facts.Up {
		sockets += " with open scopes"
	}
	message = fmt.Sprintf("%s %s %s after %s of silence, %s%s", sockets, p.number("was", "were"), endedVerb(c.Manner), spoken(p.Worst),
		p.endedFrom(fmt.Sprintf(" (%s)", p.Facts.Address)), wordPrelude(c))
	if c.Count < p.Count {
		message = fmt.Sprintf("%s were ended after up to %s of silence, %d of them %s%s", sockets, spoken(p.Worst), c.Count, p.endedFrom(""), wordPrelude(c))
	}
	switch {
	case p.Ongoing && p.Open == p.Count:
		message += "; no reconnection has been seen"
	case p.Ongoing:
		message += fmt.Sprintf("; no reconnection has been seen for %d of them", p.Open)
	}
	if c.Prelude == diagnose.NoPong || c.Prelude == diagnose.Pinged {
		return message, adviceOn(c.Manner)
	}
	return message, "Unless that was meant, it is an idle timeout: raise it on the proxy, load balancer or firewall, or have the daemons send WebSocket pings."
}

func wordFlapping(p *wordedProblem) (message, next string) {
	times := fmt.Sprintf("%d times", p.Facts.Owed)
	if p.Facts.Owed < p.Count {
		times = fmt.Sprintf("%d times out of %d", p.Facts.Owed, p.Count)
	}
	back := "; it came back each time, after up to " + spoken(p.Worst)
	switch {
	case p.Party == diagnose.Network:
		return fmt.Sprintf("something on the path reset the socket of %s %s%s", p.daemon(), times, back), adviceOn(diagnose.Manner{Means: diagnose.ByForgedReset})
	case p.Party != diagnose.Provider:
		return fmt.Sprintf("%s stopped accepting and came back %d times, and was away for up to %s", p.daemon(), p.Count, spoken(p.Worst)),
			fmt.Sprintf("Read the log of %s for a crash loop, or for a health check that restarts it.", p.daemon())
	}
	if slices.ContainsFunc(p.Victims, func(v diagnose.Problem) bool { return v.Kind == diagnose.AcceptorFlapping }) {
		back += "; other daemons were dropped at the same moments"
	}
	return fmt.Sprintf("the provider's side dropped %s %s%s", p.daemon(), times, back),
		"Check whether the provider is crashing or being restarted, and read its log and that of any proxy before it."
}

func wordDaemonDown(p *wordedProblem) (message, next string) {
	how := "it stopped accepting"
	next = fmt.Sprintf("Check whether %s runs and can reach the provider, and read the end of its log.", p.daemon())
	switch c := p.Facts.Cuts; {
	case c.Means == diagnose.ByForgedReset, c.Means != 0 && p.Facts.Party == diagnose.Provider:
		how = fmt.Sprintf("its socket was %s %s%s", endedVerb(c.Manner), p.endedFrom(""), wordPrelude(c))
		next = fmt.Sprintf("Find out why %s %s again, from the end of its log. The provider's log may say why it was dropped.", p.daemon(), p.tense("has not connected", "was slow to connect"))
	case p.Facts.Party == diagnose.Provider:
		how = "the provider ended its accept scope"
		next = fmt.Sprintf("Find out why %s %s again, from the end of its log. The provider's log may say why it was dropped.", p.daemon(), p.tense("has not asked to accept", "was slow to accept"))
	}
	return fmt.Sprintf("%s %s down for %s: %s, and %s found it missing", p.daemon(), p.tense("has been", "was"), spoken(p.Worst), how, p.counted("connect")), next
}
