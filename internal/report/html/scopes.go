package html

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// maxScopeFindings bounds the findings that one opened row repeats.
const maxScopeFindings = 5

// scopeTable is the data from which the script filters, sorts and pages the scopes.
type scopeTable struct {
	Titles  []string   `json:"titles"`
	Rows    []scopeRow `json:"rows"`
	Texts   []string   `json:"texts"`
	Omitted string     `json:"omitted"`
	known   map[string]text
}

// text is an index into Texts. Scopes mostly say the same things, so this keeps a long page small.
type text int

type scopeRow struct {
	ID    string `json:"id"`
	Cells []text `json:"cells"`
	// Keys has a value for each column that sorts by number, or null where the row has none.
	Keys    []*float64   `json:"keys"`
	Outcome text         `json:"outcome"`
	Tone    string       `json:"tone,omitempty"`
	About   []text       `json:"about,omitempty"` // the ids of articles
	Details []detail     `json:"details"`
	Tables  [][]tableRow `json:"tables,omitempty"`
	Tunnels []tunnelRow  `json:"tunnels,omitempty"`
}

// detail is a sentence, and the id that it leads to if that is not empty.
type detail [2]text

type tableRow struct {
	Cells []text `json:"cells"`
	Tone  string `json:"tone,omitempty"`
}

func (t *scopeTable) text(s string) text {
	i, found := t.known[s]
	if !found {
		i = text(len(t.Texts))
		t.known[s], t.Texts = i, append(t.Texts, report.Printable(s))
	}
	return i
}

func (t *scopeTable) texts(all ...string) []text {
	indices := make([]text, len(all))
	for i, s := range all {
		indices[i] = t.text(s)
	}
	return indices
}

func (t *scopeTable) rows(rows []view.Row, omittedCalls uint64) (converted []tableRow) {
	if omittedCalls > 0 {
		rows = append(rows, view.Row{Cells: []string{omitted(omittedCalls, "earlier call")}})
	}
	for _, r := range rows {
		converted = append(converted, tableRow{Cells: t.texts(r.Cells...), Tone: toneClasses[r.Tone]})
	}
	return converted
}

// scopeTable returns nil if no scope is listed.
func (a *atlas) scopeTable() *scopeTable {
	if len(a.scopes) == 0 {
		return nil
	}
	t := &scopeTable{
		// The script knows the first, and the two that hold names, by their titles.
		Titles:  []string{"TIME", "CONN", "SCOPE", "CALLER", "DAEMON", "ENDPOINT", "OUTCOME", "ENDED BY", "WAITED", "LASTED", "SENT", "RECEIVED"},
		Omitted: omitted(a.doc.ScopesOmitted, "more scope"), Texts: []string{""}, known: map[string]text{"": 0},
	}
	callers, scopes := view.Callers(a.doc), slices.Clone(a.scopes)
	ranks := view.ByConcern(a.doc, scopes)
	for _, s := range scopes {
		daemon := s.Daemon
		if s.Endpoint == codec.EndpointConnect && daemon == "" {
			daemon = view.DaemonName("")
		}
		wait, began := report.Wait(s), words.ShortTime(a.start(s))
		if a.severalDays {
			began = words.Date(a.start(s)) + " " + began
		}
		r := scopeRow{
			ID: scopeID(s), Outcome: t.text(string(s.Outcome)), About: t.texts(a.about(s)...),
			Cells: t.texts(began, fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), callers[s.Connection], daemon,
				strings.TrimPrefix(view.EndpointName(s.Endpoint, s.Tag), "daemons::"), view.OutcomeAndResult(s), string(s.EndedBy),
				words.OptionalDuration(wait), words.Duration(s.Duration), words.Size(s.FromClient.Bytes), words.Size(s.FromServer.Bytes)),
			Keys: []*float64{
				new(float64(a.start(s)/1000) / 1000), new(float64(s.Connection)), new(float64(s.Scope)), nil, nil, nil, nil, nil,
				(*float64)(wait), (*float64)(&s.Duration), new(float64(s.FromClient.Bytes)), new(float64(s.FromServer.Bytes)),
			},
		}
		switch {
		case ranks[s] == view.Violated:
			r.Tone = toneClasses[view.Bad]
		case len(r.About) > 0:
			r.Tone = toneClasses[view.Caution]
		}
		for _, l := range a.details(s) {
			r.Details = append(r.Details, detail{t.text(l.Text), t.text(l.Target)})
		}
		calls := t.rows(view.CallRows(s.Calls, s.Outcome, s.EndedBy), s.CallsOmitted)
		for _, rows := range [][]tableRow{t.rows(view.RelayRows(s.Relay), 0), calls} {
			if len(rows) > 0 {
				r.Tables = append(r.Tables, rows)
			}
		}
		r.Tunnels = a.tunnelRows(t, s)
		if all := uint64(len(s.Accepted)) + s.AcceptedOmitted; all > uint64(len(r.Tunnels)) {
			r.Details = append(r.Details, detail{t.text(omitted(all-uint64(len(r.Tunnels)), "earlier tunnel") + ".")})
		}
		t.Rows = append(t.Rows, r)
	}
	return t
}

// details returns what an opened row says, and where it leads.
func (a *atlas) details(s *dissect.Scope) (details []link) {
	findings := a.findingsOn[s]
	for _, f := range findings[:min(len(findings), maxScopeFindings)] {
		details = append(details, link{fmt.Sprintf("%s %s in packet %s: %s.", f.Severity, f.Rule, view.Packet(a.doc, f.Input, f.Packet), f.Message), faultID(f)})
	}
	for _, id := range a.problemsOn[s] {
		details = append(details, link{fmt.Sprintf("problem %d %s%s.", id, a.problems[id].Kind, view.Whose(a.problems[id])), problemID(id)})
	}
	opening := "It begins in packet " + view.Packet(a.doc, s.Input, s.FirstPacket)
	if s.Idle != nil {
		opening += ", and was idle for its last " + words.Duration(*s.Idle)
	}
	details = append(details, link{Text: opening + "."}, a.connectionLink(s.Connection))
	if slices.Contains(a.lanes, s) {
		details = append(details, link{"timeline", laneID(scopeID(s))})
	}
	details = append(details, a.acceptorSide(s)...)
	for _, sentence := range view.Story(s, a.connections[s.Connection].Connection) {
		details = append(details, link{Text: sentence})
	}
	return details
}
