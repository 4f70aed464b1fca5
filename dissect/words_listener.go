package dissect

import (
	"fmt"
	"net/http"
	"strings"

	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/stream/tlsstream"
)

// failedDials is a problem with the dials that failed in its main way.
type failedDials struct {
	*wordedProblem
	diagnose.Failures
	way diagnose.Way
}

// mainWay returns the way in which most dials failed. An unanswered SYN says least, so it must outnumber another well.
func mainWay(p *diagnose.Problem) diagnose.Way {
	ways, main := &p.Facts.Dials.ByWay, diagnose.Reset
	for way := main; way < diagnose.NumWays; way++ {
		if ways[way].Count > ways[main].Count {
			main = way
		}
	}
	if n := ways[main].Count; n == 0 || main == diagnose.Reset && n < ways[diagnose.Unanswered].Count {
		return diagnose.Unanswered
	}
	return main
}

func failedDialsOf(p *wordedProblem) failedDials {
	way := mainWay(p.Problem)
	return failedDials{p, p.Facts.Dials.ByWay[way], way}
}

func (f failedDials) some(noun string) string {
	if f.Count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", f.Count, noun)
}

// lasted says for how long, how it ended, and how many failed in other ways.
func (f failedDials) lasted(recovery string) string {
	text := ", for " + spoken(f.Worst)
	switch {
	case f.Ongoing:
		text += " so far"
	case f.Facts.Dials.Recovered:
		text += recovery
	default:
		text += "; then the dials stopped, and none was seen to get through"
	}
	if others := f.Problem.Count - min(f.Problem.Count, f.Count); others > 0 {
		text += fmt.Sprintf("; %d more failed in other ways", others)
	}
	return text
}

// with introduces the reply.
func (f failedDials) with() string {
	if f.Mixed {
		return ", the latest with"
	}
	return " with"
}

func wordListenerDown(p *wordedProblem) (message, next string) {
	f, who := failedDialsOf(p), p.end()
	lasted := f.lasted(", and is back")
	frozen := fmt.Sprintf("Its host is up, and the program does not answer: see whether the %s is stopped, stuck or out of file descriptors, and take a stack dump.", p.Party)
	switch f.way {
	case diagnose.BadGateway:
		return fmt.Sprintf("the proxy at %s answered %s%s HTTP status %d%s", p.Facts.Address, f.some("dial"), f.with(), f.Reply.Status, f.lasted("")),
			fmt.Sprintf("Check whether the %s behind the proxy crashed or was restarted, and read both logs.", p.Party)
	case diagnose.Reset:
		return fmt.Sprintf("%s refused %s%s", who, f.some("dial"), lasted),
			fmt.Sprintf("Nothing was listening there: check whether the %s crashed or was restarted, and read its log.", p.Party)
	case diagnose.Unreachable:
		icmp := f.Reply.ICMP
		next = fmt.Sprintf("Check that %s is up, and that %s has a route to it.", p.Facts.Address.Addr(), icmp.From)
		if icmp.Forbidden() {
			next = fmt.Sprintf("That is how a firewall rejects: look for a rule against TCP port %d at %s, or on the way to it.", p.Facts.Address.Port(), icmp.From)
		}
		return fmt.Sprintf("%s to %s %s turned back%s %s from %s%s", f.some("dial"), who, were(f.Count), f.with(), icmp, icmp.From,
			f.lasted("; a later one got through")), next
	case diagnose.Untaken:
		return fmt.Sprintf("%s kept repeating its SYN-ACK to %s that had acknowledged it, as when its accept queue is full%s", who, f.some("dial"), lasted),
			fmt.Sprintf("Run ss -ltn on %s. If the queue is full, the %s is stuck or accepts too slowly; if not, packets to it are being lost.", p.Facts.Address.Addr(), p.Party)
	case diagnose.SilentHello:
		return fmt.Sprintf("%s completed the TCP handshake and left %s unanswered%s", who, f.some("TLS ClientHello"), lasted), frozen
	case diagnose.SilentUpgrade:
		return fmt.Sprintf("%s completed the TCP handshake and left %s unanswered%s", who, f.some("WebSocket upgrade"), lasted), frozen
	}
	return fmt.Sprintf("%s left %s unanswered%s", who, f.some("dial"), lasted),
		fmt.Sprintf("Check that %s is up, that no firewall drops its port, and that its listen queue is not full.", p.Facts.Address.Addr())
}

func were(count uint64) string {
	if count == 1 {
		return "was"
	}
	return "were"
}

// wordUnheard is for a peer-unreachable whose dials do not complete.
func wordUnheard(p *wordedProblem) (message, next string) {
	f := failedDialsOf(p)
	return fmt.Sprintf("the dialer at %s did not acknowledge the repeated SYN-ACKs with which the %s answered %s%s",
			f.Dialer, p.Facts.Party, f.some("dial"), f.lasted("; a later one got through")),
		fmt.Sprintf("The %s is listening. Check the way back to %s: its route, NAT, reverse-path filter and firewall.", p.Facts.Party, f.Dialer)
}

func wordHandshakesFailing(p *wordedProblem) (message, next string) {
	f := failedDialsOf(p)
	lasted := f.lasted("; a later one got through")
	if f.way == diagnose.BadStatus {
		status := strings.TrimSpace(fmt.Sprint(f.Reply.Status, " ", http.StatusText(f.Reply.Status)))
		return fmt.Sprintf("%s refused %s%s HTTP status %s%s", p.end(), f.some("WebSocket upgrade"), f.with(), status, lasted), statusAdvice(f.Reply.Status, f.Dialer.String())
	}
	alert, sender := f.Reply.Alert, "that listener"
	if alert.FromClient {
		sender = fmt.Sprint("the dialer at ", f.Dialer)
	}
	handshakes := fmt.Sprintf("%s with %s", f.some("TLS handshake"), p.end())
	if alert.Sealed {
		return fmt.Sprintf("%s ended%s what is likely an encrypted alert from %s%s", handshakes, f.with(), sender, lasted), alertAdvice(alert)
	}
	return fmt.Sprintf("%s ended%s the alert %q from %s%s", handshakes, f.with(), alert.Name(), sender, lasted), alertAdvice(alert)
}

func statusAdvice(status int, dialer string) string {
	switch {
	case status == http.StatusTooManyRequests:
		return fmt.Sprintf("A rate or connection limit is turning %s away: raise it on the listener or its proxy, or have the daemons dial less often.", dialer)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		return fmt.Sprintf("Check the access rules of the listener or its proxy for %s. Diverge's own credential comes only after the upgrade.", dialer)
	case status == http.StatusNotFound, status == http.StatusGone, status == http.StatusMisdirectedRequest:
		return "Check the host and path that the daemons dial against the routes of the listener or its proxy."
	case status >= http.StatusInternalServerError:
		return "Read the error log of the listener, and of any proxy there, from that time."
	case status/100 == 3:
		return "That is a redirect: configure the daemons with the URL that it leads to, which is often wss in place of ws."
	}
	return "Check that any proxy there passes on the Upgrade and Connection headers over HTTP/1.1, and that the daemons do not dial ws where wss is served."
}

func alertAdvice(alert tlsstream.Alert) string {
	const (
		badCertificate, revoked, expired, unknownCertificate, unknownCA = 42, 44, 45, 46, 48
		unrecognisedName, certificateRequired                           = 112, 116
	)
	certificate := "the dialer's client certificate"
	if alert.FromClient {
		certificate = "the listener's certificate"
	}
	switch code := alert.Code; {
	case alert.Sealed:
		return fmt.Sprintf("Check the dates, names and chain of %s, which is the usual reason. The sender's log has the alert, and --keylog would name it.", certificate)
	case code == expired:
		return fmt.Sprintf("Renew %s. If its dates are right, check the clock of the host that sent the alert.", certificate)
	case code == revoked:
		return fmt.Sprintf("Replace %s, which was revoked.", certificate)
	case code == unknownCA:
		return fmt.Sprintf("Check that %s comes with its whole chain, and that the other end trusts its issuer.", certificate)
	case code >= badCertificate && code <= unknownCertificate:
		return fmt.Sprintf("Check whether %s has expired, and then its names and its chain.", certificate)
	case code == certificateRequired:
		return "Give the daemons a client certificate, or stop requiring one."
	case code == unrecognisedName:
		return "Check that the listener has a certificate for the name that the daemons dial."
	}
	return "Compare the TLS versions, cipher suites and certificates of the two ends, and read the log of the one that sent the alert."
}

// awaitedOfDials says what the dials of a listener-down lack.
func awaitedOfDials(p *diagnose.Problem) string {
	switch mainWay(p) {
	case diagnose.SilentHello:
		return "ServerHello"
	case diagnose.SilentUpgrade, diagnose.BadGateway:
		return "101 Switching Protocols"
	case diagnose.Untaken:
		return "a TCP acknowledgement"
	}
	return "SYN-ACK"
}
