package html

import (
	"fmt"

	"dvsniff/dissect"
	"dvsniff/internal/report/view"
)

// tunnelRow is one tunnel in the list of an accept scope. The script shows the calls of one at a time.
type tunnelRow struct {
	ID      string     `json:"id"`
	Line    text       `json:"line"`
	Connect text       `json:"connect,omitempty"` // the id of the connector's side
	Calls   []tableRow `json:"calls,omitempty"`
}

// tunnelID names a connect's tunnel in the list of its accept scope.
func tunnelID(accept, connect *dissect.Scope) string {
	return scopeID(accept) + "-for-" + scopeID(connect)
}

// acceptorSide returns a link to a connect's tunnel on the other socket, or none. The connect may be nil.
func (a *atlas) acceptorSide(connect *dissect.Scope) []link {
	accept := a.acceptScope(connect)
	if accept == nil {
		return nil
	}
	return []link{{scopeLink("the acceptor's side: ", accept).Text, tunnelID(accept, connect)}}
}

// tunnelRows returns the tunnels that an accept scope lists, after those that only their connects still tell of.
func (a *atlas) tunnelRows(t *scopeTable, accept *dissect.Scope) []tunnelRow {
	var earlier, listed []tunnelRow
	seen := map[*dissect.Scope]bool{}
	for i, accepted := range accept.Accepted {
		r := tunnelRow{
			ID: fmt.Sprint(scopeID(accept), "-tunnel-", i), Line: t.text(view.AcceptedLine(accepted)),
			Calls: t.rows(view.CallRows(accepted.Calls, accepted.Outcome, accepted.EndedBy), accepted.CallsOmitted),
		}
		if connect := a.connectOf(accept, accepted); connect != nil && !seen[connect] {
			r.ID, r.Connect, seen[connect] = tunnelID(accept, connect), t.text(scopeID(connect)), true
		}
		listed = append(listed, r)
	}
	for _, connect := range a.connectsVia[accept] {
		if seen[connect] {
			continue
		}
		line := fmt.Sprintf("from connection %d, scope %d: %s, as the connector had it", connect.Connection, connect.Scope, view.Outcome(connect))
		if !connect.Relay.JoinedLate {
			line = fmt.Sprint("id ", connect.Relay.ConnectionID, " ", line)
		}
		earlier = append(earlier, tunnelRow{ID: tunnelID(accept, connect), Line: t.text(line), Connect: t.text(scopeID(connect))})
	}
	return append(earlier, listed...)
}

// connectOf returns the listed connect whose tunnel an accepted connection carries, or nil.
func (a *atlas) connectOf(accept *dissect.Scope, accepted *dissect.Accepted) *dissect.Scope {
	if accepted.PeerScope == nil {
		return nil
	}
	s := a.index.Near(accepted.PeerConnection, *accepted.PeerScope, a.clocks.Common(accepted.Input, accepted.Start))
	if a.acceptScope(s) != accept || s.Relay.ConnectionID != accepted.ConnectionID {
		return nil
	}
	return s
}
