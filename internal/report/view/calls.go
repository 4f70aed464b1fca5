package view

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

func callSplit(s *dissect.CallSplit) string {
	return fmt.Sprintf("relay %s, acceptor %s, relay back %s", words.Duration(s.ToAcceptor), words.Duration(s.Acceptor), words.Duration(s.ToConnector)) + blocked(s.Blocked)
}

// EndpointName names a scope's or a call's endpoint, or gives its tag.
func EndpointName(endpoint string, tag *uint8) string {
	if endpoint == "" && tag != nil {
		return fmt.Sprint("tag ", *tag)
	}
	return cmp.Or(endpoint, "(request not seen)")
}

// CallRows gives a row for each call, and one under it for who held its wait.
func CallRows(calls []dissect.Call) []Row {
	var rows []Row
	for _, c := range calls {
		answer, last := "no response", ""
		if c.TimeToFirstResponse != nil {
			answer = "first response " + words.Duration(*c.TimeToFirstResponse)
		} else if c.Inferred {
			answer = ""
		}
		if c.LastResponseTag != nil {
			last = fmt.Sprint("last tag ", *c.LastResponseTag)
		}
		r := Row{Tone: Quiet, Cells: []string{
			fmt.Sprintf("call %d", c.InnerScope), EndpointName(c.Endpoint, c.Tag), "finished", answer, last,
			"sent " + words.Traffic(c.FromConnector), "received " + words.Traffic(c.FromAcceptor),
		}}
		if !c.Finished {
			r.Tone, r.Cells[2] = Caution, "IN FLIGHT"
		}
		if c.Age != nil {
			r.Cells[2] += " for " + words.Duration(*c.Age)
		}
		rows = append(rows, r)
		if c.Split != nil {
			rows = append(rows, Row{Tone: Quiet, Cells: []string{"  its wait: " + callSplit(c.Split)}})
		}
	}
	return rows
}

func inFlight(s *dissect.Scope) bool {
	return slices.ContainsFunc(s.Calls, func(c dissect.Call) bool { return !c.Finished })
}
