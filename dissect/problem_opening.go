package dissect

import (
	"net/http"

	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/reassembly"
)

var dialWays = [...]diagnose.Way{
	reassembly.Refused: diagnose.Reset, reassembly.Unanswered: diagnose.Unanswered, reassembly.Unreachable: diagnose.Unreachable,
	reassembly.Unconfirmed: diagnose.Unheard, reassembly.Unheard: diagnose.Unheard, reassembly.Untaken: diagnose.Untaken,
}

// Dialled implements reassembly.DialHandler.
func (d *Dissector) Dialled(dial reassembly.Dial) {
	switch {
	case dial.Outcome == reassembly.Accepted:
		d.diagnosis.Answered(dial.Listener, dial.At)
	case dial.Outcome == reassembly.Unconfirmed && !d.diagnosis.HasDialled(dial.Dialer.Addr()):
		// A port scan sends one SYN, and ignores the answers.
	default:
		d.diagnosis.DialFailed(diagnose.Dial{
			ID: dial.Conn, Dialer: dial.Dialer, Listener: dial.Listener, Way: dialWays[dial.Outcome], Reply: diagnose.Reply{ICMP: dial.ICMP},
			Since: dial.Since, At: dial.At,
		})
	}
}

// Asked implements stream.OpeningConsumer, like the rest of this file.
func (c frameChecker) Asked(at reassembly.Position) {
	if !c.stream.TCP.Handshake {
		return
	}
	way := diagnose.SilentUpgrade
	if c.stream.AwaitsHello() {
		way = diagnose.SilentHello
	}
	c.d.diagnosis.Greeted(&c.diagnosis.Socket, c.stream.Site, way, at)
}

func (c frameChecker) Answering() { c.d.diagnosis.StopWaiting(&c.diagnosis.Socket) }

func (c frameChecker) Admitted(at reassembly.Position) {
	c.d.diagnosis.Admitted(&c.diagnosis.Socket, at)
}

func (c frameChecker) Refused(status int, at reassembly.Position) {
	way := diagnose.BadStatus
	if status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
		way = diagnose.BadGateway
	}
	if c.stream.TCP.Handshake {
		c.d.diagnosis.Refused(&c.diagnosis.Socket, way, diagnose.Reply{Status: status}, at)
	}
}

func (c frameChecker) Alerted(alert tlsstream.Alert, at reassembly.Position) {
	if c.stream.TCP.Handshake {
		c.d.diagnosis.Refused(&c.diagnosis.Socket, diagnose.Alerted, diagnose.Reply{Alert: alert}, at)
	}
}
