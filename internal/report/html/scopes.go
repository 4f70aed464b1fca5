package html

import (
	"fmt"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// pageScope is one row of the table of scopes, which the script filters, sorts and pages.
type pageScope struct {
	pageRow
	Keys    map[int]float64 `json:"keys"` // by column, for those that sort by number
	Outcome string          `json:"outcome"`
	Story   []string        `json:"story,omitempty"`
	Tables  [][]pageRow     `json:"tables,omitempty"`
}

func pageScopes(doc *report.Document) []pageScope {
	var all []*dissect.Scope
	for _, c := range doc.Connections {
		all = append(all, c.Scopes...)
	}
	faulty, scopes := view.Accused(doc, all), make([]pageScope, len(all))
	for i, s := range all {
		endpoint, daemon, wait := strings.TrimPrefix(s.Endpoint, "daemons::"), s.Daemon, dissect.Millis(-1)
		if endpoint == "" && s.Tag != nil {
			endpoint = fmt.Sprint("tag ", *s.Tag)
		}
		if s.Endpoint == codec.EndpointConnect && daemon == "" {
			daemon = view.DaemonName("")
		}
		if s.TimeToConnect != nil {
			wait = *s.TimeToConnect
		}
		p := pageScope{
			pageRow: pageRows([]view.Row{{Tone: view.Plain, Cells: []string{
				fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), daemon, view.Outcome(s), string(s.EndedBy), endpoint, view.Packet(doc, s.Input, s.FirstPacket),
				words.OptionalDuration(s.TimeToConnect), words.Duration(s.Duration), words.Size(s.FromClient.Bytes), words.Size(s.FromServer.Bytes),
			}}})[0],
			Keys: map[int]float64{
				0: float64(s.Connection), 1: float64(s.Scope), 6: float64(s.Start - all[0].Start), 7: float64(wait), 8: float64(s.Duration),
				9: float64(s.FromClient.Bytes), 10: float64(s.FromServer.Bytes),
			},
			Outcome: string(s.Outcome),
		}
		p.Marked = faulty[s]
		p.Story = []string{fmt.Sprintf("The client sent %s and the server %s.", words.Count(s.FromClient.Frames, "frame"), words.Count(s.FromServer.Frames, "frame"))}
		for _, text := range view.Story(s) {
			p.Story = append(p.Story, report.Printable(text))
		}
		for _, rows := range [][]view.Row{view.RelayRows(s.Relay), withOmitted(view.CallRows(s.Calls), s.CallsOmitted, "earlier call"), acceptedRows(s)} {
			if len(rows) > 0 {
				p.Tables = append(p.Tables, pageRows(rows))
			}
		}
		scopes[i] = p
	}
	return scopes
}

func withOmitted(rows []view.Row, omitted uint64, noun string) []view.Row {
	if omitted > 0 {
		rows = append(rows, view.Row{Tone: view.Quiet, Cells: []string{words.Count(omitted, noun) + " not listed"}})
	}
	return rows
}

func acceptedRows(s *dissect.Scope) []view.Row {
	var rows []view.Row
	for _, a := range s.Accepted {
		rows = append(append(rows, view.Row{Tone: view.Plain, Cells: []string{view.AcceptedLine(a)}}), withOmitted(view.CallRows(a.Calls), a.CallsOmitted, "earlier call")...)
	}
	return withOmitted(rows, s.AcceptedOmitted, "earlier connection")
}
