package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// notableSilence is how long a socket must have been quiet before its end for a table to say so.
const notableSilence dissect.Millis = 1000

// ConnectionRows returns the titles, and a row for each connection.
func ConnectionRows(connections []*report.ListedConnection) []Row {
	rows := []Row{{Tone: Quiet, Cells: []string{"CONN", "DIALER", "LISTENER", "CLIENT", "FRAMES", "END", "TRAITS"}}}
	for _, c := range connections {
		end := c.End
		if c.EndedBy != "" {
			end += " by " + string(c.EndedBy)
		}
		if c.TCP != nil && c.TCP.Silence != nil && *c.TCP.Silence >= notableSilence {
			end += " after " + words.Duration(*c.TCP.Silence) + " of silence"
		}
		rows = append(rows, Row{Tone: Plain, Cells: []string{
			fmt.Sprint(c.ID), c.Dialer, c.Listener, string(c.Client), words.Number(c.FromDialer.Frames + c.FromListener.Frames), end, traits(c),
		}})
	}
	return rows
}

// HandshakeTitle says how far a later build's handshake got.
func HandshakeTitle(c *report.ListedConnection) string {
	return fmt.Sprintf("Handshake of connection %d (%s, %s): %s", c.ID, c.Handshake.Scheme, words.Count(c.Handshake.Frames, "auth frame"), c.Handshake.Progress)
}

// HandshakeRows gives what each party of a handshake sent and claimed.
func HandshakeRows(c *report.ListedConnection) []Row {
	return []Row{partyRow("dialer", c.Handshake.Dialer, c.FromDialer), partyRow("listener", c.Handshake.Listener, c.FromListener)}
}

func traits(c *report.ListedConnection) string {
	var traits []string
	add := func(when bool, trait string) {
		if when {
			traits = append(traits, trait)
		}
	}
	add(c.Build != dissect.Checked, string(c.Build)+" build")
	add(c.Protocol != "", strings.TrimSpace(string(c.Protocol)+" "+string(c.Layout)))
	add(c.TLS != nil, "TLS")
	add(c.Deflate, "deflate")
	add(c.TrueClient != "", "proxied for "+c.TrueClient)
	var legs []dissect.ProxyLeg
	if c.Proxy != nil {
		legs = c.Proxy.Legs
	}
	traits = append(traits, legTraits(legs)...)
	for _, alias := range *cmp.Or(c.Aliases, &dissect.Aliases{}) {
		isLeg := slices.ContainsFunc(legs, func(leg dissect.ProxyLeg) bool { return leg.Dialer == alias.Dialer && leg.Listener == alias.Listener })
		add(!isLeg, "also seen as "+alias.Dialer+" > "+alias.Listener)
	}
	add(c.Midstream, "midstream")
	add(c.Gaps > 0, words.Count(c.Gaps, "gap"))
	add(c.ProbablyRejected, "probably rejected")
	return strings.Join(traits, ", ")
}

func legTraits(legs []dissect.ProxyLeg) []string {
	var traits []string
	for _, leg := range legs {
		name := "this leg"
		if !leg.Read {
			name = "other leg " + leg.Dialer + " > " + leg.Listener
		}
		if leg.ClosedFirst {
			traits = append(traits, name+" closed first")
		} else if !leg.Read {
			traits = append(traits, name)
		}
	}
	return traits
}

func partyRow(party string, token *dissect.Token, sent dissect.Traffic) Row {
	claims := "no token seen"
	if token != nil {
		claims = fmt.Sprintf("%s from %s (unverified)", token.Subject, token.Issuer)
		switch expiry := token.Expires.UTC().Format("2006-01-02 15:04:05 UTC"); {
		case token.Expired:
			claims += ", EXPIRED " + expiry
		case token.Expires != 0:
			claims += ", expires " + expiry
		}
	}
	return Row{Tone: Plain, Cells: []string{party, words.Count(sent.Frames, "message"), words.Size(sent.Bytes), claims}}
}

// ConnectionsByID indexes the listed connections.
func ConnectionsByID(doc *report.Document) map[uint64]*report.ListedConnection {
	connections := map[uint64]*report.ListedConnection{}
	for _, c := range doc.Connections {
		connections[c.ID] = c
	}
	return connections
}

// TCPRows returns the titles, and a row for each end of a socket that retransmitted or was full.
func TCPRows(connections []*report.ListedConnection) []Row {
	rows := titles("CONN", "END", "RETRANSMITTED", "ZERO WINDOWS", "FULL FOR", "ROUND TRIP")
	for _, c := range connections {
		if c.TCP == nil {
			continue
		}
		for i, end := range []dissect.TCPEnd{c.TCP.Dialer, c.TCP.Listener} {
			if end.Retransmissions+end.ZeroWindows > 0 {
				rows = append(rows, Row{Cells: []string{
					fmt.Sprint(c.ID), []string{"dialer " + c.Dialer, "listener " + c.Listener}[i],
					words.Number(end.Retransmissions), words.Number(end.ZeroWindows), unlessZero(end.Full), unlessZero(end.RoundTrip),
				}})
			}
		}
	}
	return rows
}

func unlessZero(ms dissect.Millis) string {
	if ms == 0 {
		return "-"
	}
	return words.Duration(ms)
}

// Troubled tells whether a socket was reset, retransmitted or was full.
func Troubled(c *report.ListedConnection) bool {
	return c.End == "reset" || c.TCP != nil && c.TCP.Dialer.Retransmissions+c.TCP.Dialer.ZeroWindows+c.TCP.Listener.Retransmissions+c.TCP.Listener.ZeroWindows > 0
}
