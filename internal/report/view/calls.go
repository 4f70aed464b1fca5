package view

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

func callSplit(s *dissect.CallSplit) string {
	return fmt.Sprintf("relay %s, acceptor %s, relay back %s", words.Duration(s.ToAcceptor), words.Duration(s.Acceptor), words.Duration(s.ToConnector)) + blocked(s.Blocked) + onNetwork(s.Network)
}

// EndpointName names a scope's or a call's endpoint, or gives its tag.
func EndpointName(endpoint string, tag *uint8) string {
	if endpoint == "" && tag != nil {
		return fmt.Sprint("tag ", *tag)
	}
	return cmp.Or(endpoint, "(request not seen)")
}

// CallRows gives a row for each call of a tunnel that ended so, and one under it for who held its wait.
func CallRows(calls []dissect.Call, tunnel dissect.Outcome, endedBy dissect.Ender) []Row {
	// A tunnel is over for its calls once a party has ended it, with or without a finish.
	if tunnel == dissect.Open && endedBy != "" {
		tunnel = dissect.Closed
	}
	var rows []Row
	for _, c := range calls {
		answer := "no response"
		if c.TimeToFirstResponse != nil {
			answer = "first response " + words.Duration(*c.TimeToFirstResponse)
		} else if c.Inferred {
			answer = ""
		}
		r := Row{Tone: Quiet, Cells: []string{
			fmt.Sprintf("call %d", c.InnerScope), EndpointName(c.Endpoint, c.Tag), Result(c.Result, c.Reason), unfinished(&c, tunnel), answer,
			"sent " + words.Traffic(c.FromConnector), "received " + words.Traffic(c.FromAcceptor),
		}}
		if CallFailed(c) || stillRuns(&c, tunnel) {
			r.Tone = Caution
		}
		rows = append(rows, r)
		if c.Split != nil {
			rows = append(rows, Row{Tone: Quiet, Cells: []string{"  its wait: " + callSplit(c.Split)}})
		}
	}
	return rows
}

// stillRuns is false once either side has hung up, though the tunnel's finish may not have come.
func stillRuns(c *dissect.Call, tunnel dissect.Outcome) bool {
	return !c.Finished && tunnel == dissect.Open && c.Result != dissect.ResultAbandoned && c.Result != dissect.ResultCut
}

// unfinished is empty for a call that had its finish.
func unfinished(c *dissect.Call, tunnel dissect.Outcome) string {
	if c.Finished {
		return ""
	}
	state, link := "unfinished", " after "
	if stillRuns(c, tunnel) {
		state, link = "IN FLIGHT", " for "
	}
	if c.Age == nil {
		return state
	}
	return state + link + words.Duration(*c.Age)
}

// CallFailed reports whether a call's result is worth pointing out.
func CallFailed(c dissect.Call) bool { return c.Failed }

func inFlight(s *dissect.Scope) bool {
	return slices.ContainsFunc(s.Calls, func(c dissect.Call) bool { return !c.Finished })
}
