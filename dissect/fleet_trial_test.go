package dissect_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dvsniff/codec"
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

	complaints map[string]string // by the sort of failure
	counts     *fleetCounts
}

func (v *trial) complain(sort, format string, args ...any) {
	v.complaints[sort] = fmt.Sprintf(format, args...)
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

// findings checks that each violation and warning is due to a planted fault, and that each provable fault has one.
func (v *trial) findings() {
	var reported []*dissect.Finding
	slips := v.slips()
	for _, f := range v.found {
		switch {
		case f.Severity == dissect.Note:
		case slips > 0 && f.Severity == dissect.Violation && (f.Blame == dissect.Connector || f.Blame == dissect.Acceptor):
			slips--
		case v.isPlanted(f):
			reported = append(reported, f)
		case f.Severity == dissect.Violation && !v.isSequel(f), f.Severity == dissect.Warning && !v.mayWarn(f):
			v.complain(fmt.Sprintf("false %s %s", f.Severity, f.Rule), "packet %d: %s", f.Packet, f.Message)
		}
	}
	for _, p := range v.truth.Planted {
		v.fault(p, slices.DeleteFunc(slices.Clone(reported), func(f *dissect.Finding) bool { return !v.concerns(f, p) }))
	}
}

// slips is how many violations the daemons may be blamed for. Their frame is judged once, unless the capture does not
// show that two sockets carried it.
func (v *trial) slips() (n int) {
	for _, c := range v.truth.Connects {
		switch {
		case c.Sloppy && c.Evident && !v.config.Vantage.Has(sim.Late):
			n++
		case c.Sloppy:
			n += 2
		}
	}
	return n
}

func (v *trial) concerns(f *dissect.Finding, p sim.Planted) bool {
	return slices.Contains(p.Suspects, v.connect(f.Connection, f.Scope))
}

func (v *trial) isPlanted(f *dissect.Finding) bool {
	return slices.ContainsFunc(v.truth.Planted, func(p sim.Planted) bool { return string(f.Rule) == p.Fault.Rule() && v.concerns(f, p) })
}

// isSequel allows for what a tampered tunnel looks like from one socket, when the capture does not show the other.
func (v *trial) isSequel(f *dissect.Finding) bool {
	return f.InnerScope != nil && slices.ContainsFunc(v.truth.Planted, func(p sim.Planted) bool {
		return !p.Provable && p.Fault.Rule() == string(dissect.RelayMismatch)
	})
}

func (v *trial) mayWarn(f *dissect.Finding) bool {
	switch {
	case v.config.Vantage.Has(sim.Lossy | sim.Merged), len(v.truth.Planted) > 0:
		return true // It may be all that can be said.
	case f.Blame == dissect.Connector || f.Blame == dissect.Acceptor:
		return v.config.Sloppy > 0
	case f.Rule == dissect.FrameAfterFinish:
		return v.config.Reference && f.InnerScope == nil && v.connect(f.Connection, f.Scope) == nil
	}
	return false
}

func (v *trial) fault(p sim.Planted, findings []*dissect.Finding) {
	v.counts.Planted++
	if !p.Provable {
		return
	}
	v.counts.Provable++
	// Tunnels that look alike share their suspects, and so their findings.
	sharing := 0
	for _, other := range v.truth.Planted {
		if slices.ContainsFunc(other.Suspects, func(c *sim.Connect) bool { return slices.Contains(p.Suspects, c) }) {
			sharing++
		}
	}
	sort := fmt.Sprint(p.Fault)
	if !p.Distinct {
		sort += " among lookalikes"
	}
	switch rule, _ := dissect.RuleID(p.Fault.Rule()).Rule(); {
	case len(findings) == 0:
		v.complain("missed "+sort, "%s", nameOf(p.Connect))
	case len(findings) > sharing:
		v.complain("repeated finding for "+sort, "packets %d and %d: %s", findings[0].Packet, findings[1].Packet, findings[1].Message)
	case findings[0].Severity != rule.Severity && !p.Tail:
		v.complain("only a warning for "+sort, "packet %d: %s", findings[0].Packet, findings[0].Message)
	case rule.ID == dissect.RelayMismatch && p.Distinct && sharing == 1 && string(findings[0].Mismatch) != string(p.Fault):
		v.complain(sort+" taken for "+string(findings[0].Mismatch), "packet %d: %s", findings[0].Packet, findings[0].Message)
	default:
		v.counts.Found++
	}
}

// sightings checks that each socket counts once, and that each clock's offset is as good as it claims to be.
func (v *trial) sightings() {
	seen := map[*sim.Socket]bool{}
	for _, c := range v.connections {
		s := v.socket(c.ID)
		if seen[s] && !v.config.Vantage.Has(sim.Lossy) {
			v.complain("socket counted twice", "connection %d, of %s", c.ID, s.Identity)
		}
		seen[s] = true
	}
	for i, in := range v.result.Inputs {
		reference := max(0, slices.IndexFunc(v.result.Inputs, func(r dissect.Input) bool { return r.Name == in.ClockReference }))
		want := v.truth.Files[reference].Clock - v.truth.Files[i].Clock
		if in.ClockOffset != 0 && (in.ClockOffset.Duration()-want).Abs() > in.ClockUncertainty.Duration()+10*time.Microsecond {
			v.complain("wrong clock offset", "file %d is given %v ± %v ms, want %v", i, in.ClockOffset, in.ClockUncertainty, want)
		}
	}
}

// tunnels checks what is stated as a fact about each connect.
func (v *trial) tunnels() {
	whole := !v.config.Vantage.Has(sim.Lossy)
	seen := map[*sim.Connect]*dissect.Scope{}
	for _, s := range v.scopes {
		c := v.connect(s.Connection, &s.Scope)
		switch {
		case s.Endpoint != codec.EndpointConnect:
			continue
		case c == nil:
			v.complain("invented connect", "scope %d of connection %d", s.Scope, s.Connection)
			continue
		case seen[c] != nil && whole:
			v.complain("connect counted twice", "%s", nameOf(c))
		}
		seen[c] = s
		v.relay(s, c)
		v.ender(s, c)
	}
	for _, c := range v.truth.Connects {
		if s := seen[c]; c.Evident && whole && !v.config.Vantage.Has(sim.Merged) && (s == nil || s.Relay == nil || s.Relay.Pairing != dissect.Certain) {
			v.complain("evident pairing not made", "%s", nameOf(c))
		}
	}
}

func (v *trial) relay(s *dissect.Scope, c *sim.Connect) {
	r := s.Relay
	if r == nil {
		return
	}
	if r.ToAcceptor.Mismatched+r.ToConnector.Mismatched > 0 {
		v.complain("mismatched frames counted", "%s", nameOf(c))
	}
	if r.Pairing != dissect.Certain {
		return
	}
	v.counts.Certain++
	if !c.Evident && v.deceives(c) {
		return
	}
	if v.socket(r.Connection) != c.Acceptor || r.Scope != c.AcceptScope || r.ConnectionID != c.ConnectionID && !r.JoinedLate {
		v.complain("wrong certain pairing", "%s was paired with id %d on connection %d", nameOf(c), r.ConnectionID, r.Connection)
	}
}

// deceives tells whether a capture that looks whole and on one clock may not be, as far as a connect goes. Only content
// is then held to be proof.
func (v *trial) deceives(c *sim.Connect) bool {
	return v.config.Vantage.Has(sim.Merged) || c.Socket.LostItsLast() || c.Acceptor.LostItsLast()
}

// lacksBytes tells whether the report owns up to a gap in a connection.
func (v *trial) lacksBytes(connection uint64) bool {
	return slices.ContainsFunc(v.connections, func(c *dissect.Connection) bool { return c.ID == connection && c.Gaps > 0 })
}

func (v *trial) ender(s *dissect.Scope, c *sim.Connect) {
	// Where the capture does not show the far end, far-side also stands for "it may have been first".
	unsure := s.Relay == nil || s.Relay.Pairing != dissect.Certain || v.config.Vantage.Has(sim.Lossy|sim.Late) ||
		v.lacksBytes(s.Connection) || v.lacksBytes(s.Relay.Connection)
	if v.deceives(c) || !c.Connected || s.EndedBy == "" || s.EndedBy == dissect.ByFarSide && unsure {
		return
	}
	if !slices.ContainsFunc(c.EndedBy, func(e sim.Ender) bool { return fits(s.EndedBy, e) }) {
		v.complain("wrong ended_by "+string(s.EndedBy), "%s was ended by %v", nameOf(c), c.EndedBy)
	}
}

func fits(said dissect.Ender, truth sim.Ender) bool {
	switch said {
	case dissect.ByFarSide:
		return truth == sim.ByAcceptor || truth == sim.ByAcceptScope || truth == sim.ByProvider
	case dissect.BySocketClose, dissect.BySocketReset:
		return truth == sim.BySocket
	}
	return string(said) == string(truth)
}

// problems checks that the outage, if there is one, is the only cause named.
func (v *trial) problems() {
	var want sim.Problem
	if i := slices.IndexFunc(sim.Problems, func(p sim.Problem) bool { return p.Outage == v.config.Outage }); i >= 0 {
		want = sim.Problems[i]
	}
	// From the daemons' hosts alone, or with packets missing, an outage may look like another, or like none.
	plain := want.Kind != "" && !v.config.Vantage.Has(sim.Lossy|sim.NoProvider|sim.Merged)
	named := false
	for _, p := range v.result.Problems {
		kind := string(p.Kind)
		switch {
		case kind == want.Kind && (want.OwedBy == "" || string(p.OwedBy) == string(want.OwedBy)):
			named = named || p.CausedBy == 0
		case want.Kind != "" && (p.CausedBy != 0 || !plain):
		case !slices.Contains(v.truth.Excused, kind) && !slices.Contains(want.Sequels, kind):
			v.complain(fmt.Sprintf("%s: false %s owed by %q", cmp.Or(want.Outage, "healthy"), kind, p.OwedBy), "%s", p.Message)
		}
	}
	if plain {
		v.counts.Provable++
		if named {
			v.counts.Found++
		} else {
			v.complain(fmt.Sprint(want.Outage, ": missed"), "want %s owed by %q", want.Kind, want.OwedBy)
		}
	}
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
	for _, f := range v.found {
		fmt.Fprintf(&text, "%s %s, connection %d, packet %d: %s\n", f.Severity, f.Rule, f.Connection, f.Packet, f.Message)
	}
	for _, p := range v.result.Problems {
		fmt.Fprintf(&text, "problem %d, %s, owed by %q, caused by %d: %s\n", p.ID, p.Kind, p.OwedBy, p.CausedBy, p.Message)
	}
	return text.String()
}
