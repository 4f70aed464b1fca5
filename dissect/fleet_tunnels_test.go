package dissect_test

import (
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
)

// sockets checks that each socket counts once, and that each clock's offset is as good as it claims to be.
func (v *trial) sockets() {
	seen := map[*sim.Socket]bool{}
	for _, c := range v.connections {
		s := v.socket(c.ID)
		if seen[s] && !v.config.Vantage.Has(sim.Incomplete) {
			v.complain(countedTwice, "socket", "connection %d, of %s", c.ID, s.Identity)
		}
		seen[s] = true
	}
	for i, in := range v.result.Inputs {
		reference := max(0, slices.IndexFunc(v.result.Inputs, func(r dissect.Input) bool { return r.Name == in.ClockReference }))
		want := v.truth.Files[reference].Clock - v.truth.Files[i].Clock
		if in.ClockOffset != 0 && (in.ClockOffset.Duration()-want).Abs() > in.ClockUncertainty.Duration()+10*time.Microsecond {
			v.complain(wrongOffset, "", "file %d is given %v ± %v ms, want %v", i, in.ClockOffset, in.ClockUncertainty, want)
		}
	}
}

// tunnels checks what is stated as a fact about each connect.
func (v *trial) tunnels() {
	whole := !v.config.Vantage.Has(sim.Incomplete)
	seen := map[*sim.Connect]*dissect.Scope{}
	for _, s := range v.scopes {
		c := v.connect(s.Connection, &s.Scope)
		switch {
		case s.Endpoint != codec.EndpointConnect:
			continue
		case c == nil:
			v.complain(countedTwice, "a connect that was never made", "scope %d of connection %d", s.Scope, s.Connection)
			continue
		case seen[c] != nil && whole:
			v.complain(countedTwice, "connect", "%s", nameOf(c))
		}
		seen[c] = s
		v.relay(s, c)
		v.ender(s, c)
	}
	for _, c := range v.truth.Connects {
		if s := seen[c]; c.Evident && whole && !v.config.Vantage.Has(sim.Merged) && (s == nil || s.Relay == nil || s.Relay.Pairing != dissect.Certain) {
			v.complain(pairingNotMade, "", "%s", nameOf(c))
		}
	}
}

func (v *trial) relay(s *dissect.Scope, c *sim.Connect) {
	r := s.Relay
	if r == nil {
		return
	}
	if r.ToAcceptor.Mismatched+r.ToConnector.Mismatched > 0 {
		v.complain(falseViolation, "mismatched frames counted", "%s", nameOf(c))
	}
	if r.Pairing != dissect.Certain {
		return
	}
	v.counts.certain++
	if !c.Evident && v.deceives(c) {
		return
	}
	if v.socket(r.Connection) != c.Acceptor || r.Scope != c.AcceptScope || r.ConnectionID != c.ConnectionID && !r.JoinedLate {
		v.complain(wrongPairing, "", "%s was paired with id %d on connection %d", nameOf(c), r.ConnectionID, r.Connection)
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
	unsure := s.Relay == nil || s.Relay.Pairing != dissect.Certain || v.config.Vantage.Has(sim.Incomplete|sim.Late) ||
		v.lacksBytes(s.Connection) || v.lacksBytes(s.Relay.Connection)
	if v.deceives(c) || !c.Connected || s.EndedBy == "" || s.EndedBy == dissect.ByFarSide && unsure {
		return
	}
	if !slices.ContainsFunc(c.EndedBy, func(e sim.Ender) bool { return fits(s.EndedBy, e) }) {
		v.complain(wrongEnder, string(s.EndedBy), "%s was ended by %v", nameOf(c), c.EndedBy)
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
