package dissect_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
)

// trial holds what the dissector said about a simulated fleet against what happened.
type trial struct {
	config  sim.Config
	truth   *sim.Result
	packets int

	result      dissect.Result
	found       []*dissect.Finding
	scopes      []*dissect.Scope
	connections []*dissect.Connection

	complaints []complaint
	counts     fleetCounts
}

// complaint is one thing that the report got wrong.
type complaint struct {
	sort   failureSort
	detail string // tells failures of one sort apart: the rule, the fault or the kind of problem
	text   string
}

func (v *trial) complain(sort failureSort, detail, format string, args ...any) {
	v.complaints = append(v.complaints, complaint{sort, detail, fmt.Sprintf(format, args...)})
}

// judgeFleet simulates a fleet, and reads its captures as the command does.
func judgeFleet(config sim.Config, path string) (*trial, error) {
	v := &trial{config: config, truth: sim.Run(config)}
	v.counts.cases, v.counts.connects = 1, len(v.truth.Connects)
	paths, err := v.truth.Save(path)
	if len(paths) == 0 {
		return v, err // Without an error, the capture began after the last packet.
	}
	for _, f := range v.truth.Files {
		v.packets += len(f.Segments)
	}
	events := dissect.Events{
		Finding:    func(f *dissect.Finding) { v.found = append(v.found, f) },
		Scope:      func(s *dissect.Scope) { v.scopes = append(v.scopes, s) },
		Connection: func(c *dissect.Connection) { v.connections = append(v.connections, c) },
	}
	v.result, err = dissect.ReadFiles(context.Background(), paths, events, dissect.Options{})
	return v, err
}

func (v *trial) socket(connection uint64) *sim.Socket {
	for _, c := range v.connections {
		if c.ID == connection {
			// After a late start, the dialer may be a guess.
			return cmp.Or(v.truth.SocketAt(c.Dialer), v.truth.SocketAt(c.Listener))
		}
	}
	return nil
}

func (v *trial) connect(connection uint64, scope *uint32) *sim.Connect {
	socket := v.socket(connection)
	for _, c := range v.truth.Connects {
		if scope != nil && c.Socket == socket && c.Scope == *scope {
			return c
		}
	}
	return nil
}

func nameOf(c *sim.Connect) string {
	return fmt.Sprintf("scope %d of %s (id %d at %s)", c.Scope, c.Socket.Identity, c.ConnectionID, c.Daemon)
}

// describe lists the truth and the findings, for a case that is being replayed.
func (v *trial) describe() string {
	var text strings.Builder
	for i, f := range v.truth.Files {
		fmt.Fprintf(&text, "file %d: clock %v\n", i, f.Clock)
	}
	for _, c := range v.truth.Connects {
		fmt.Fprintf(&text, "%s: connected %v, refusal %q, ended by %v\n", nameOf(c), c.Connected, c.Refusal, c.EndedBy)
	}
	for _, p := range v.truth.Planted {
		fmt.Fprintf(&text, "planted: %s in %s, provable %v\n", p.Fault, nameOf(p.Connect), p.Provable)
	}
	outcomes := map[string]int{}
	for _, k := range v.truth.Work {
		outcomes[fmt.Sprint(k.Kind, k.Outcomes())]++
	}
	fmt.Fprintf(&text, "work: %v\ncounted: %+v\n", outcomes, v.result.Totals.Results)
	for _, c := range v.connections {
		if s := v.socket(c.ID); s != nil {
			fmt.Fprintf(&text, "connection %d: %s at %s, lost bytes %v\n", c.ID, s.Identity, c.Dialer, s.LostBytes)
		}
	}
	for _, f := range v.found {
		fmt.Fprintf(&text, "%s %s, connection %d, packet %d: %s\n", f.Severity, f.Rule, f.Connection, f.Packet, f.Message)
	}
	for _, p := range v.result.Problems {
		fmt.Fprintf(&text, "problem %d, %s, owed by %q, caused by %d: %s\n", p.ID, p.Kind, p.OwedBy, p.CausedBy, p.Message)
	}
	return text.String()
}
