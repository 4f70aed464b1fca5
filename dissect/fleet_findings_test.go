package dissect_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
)

// findings checks that the truth accounts for each violation and warning, and that each provable fault has one.
func (v *trial) findings() {
	var reported []*dissect.Finding
	blamed := map[*sim.Connect]int{}
	// A finding on a connector's socket names its tunnel, so those are charged first.
	named := func(f *dissect.Finding) bool { return v.connect(f.Connection, f.Scope) != nil }
	unnamed := func(f *dissect.Finding) bool { return !named(f) }
	charged := map[*dissect.Finding]bool{}
	for _, f := range slices.Concat(slices.DeleteFunc(slices.Clone(v.found), unnamed), slices.DeleteFunc(slices.Clone(v.found), named)) {
		charged[f] = f.Severity != dissect.Note && !v.repeatsOnOtherLeg(f, charged) && v.chargeSlip(f, blamed)
	}
	// A repeat is charged last, so that it is the one that is left over.
	for _, f := range v.found {
		charged[f] = charged[f] || f.Severity != dissect.Note && v.chargeSlip(f, blamed)
	}
	for _, f := range v.found {
		switch {
		case f.Severity == dissect.Note, charged[f]:
		case v.repeatsOnOtherLeg(f, charged):
			v.complain(countedTwice, string(f.Rule), "packet %d: %s", f.Packet, f.Message)
		case slices.ContainsFunc(v.truth.Planted, func(p sim.Planted) bool { return v.reports(f, p) }):
			reported = append(reported, f)
		case slices.ContainsFunc(v.truth.Planted, func(p sim.Planted) bool { return v.followsFrom(f, p) }):
		case f.Severity == dissect.Violation:
			v.complain(falseViolation, string(f.Rule), "packet %d: %s", f.Packet, f.Message)
		case !v.followsStop(f) && !v.lacksFinish(f) && !v.followsLoss(f):
			v.complain(falseWarning, string(f.Rule), "packet %d: %s", f.Packet, f.Message)
		}
	}
	for _, p := range v.truth.Planted {
		v.fault(p, slices.DeleteFunc(slices.Clone(reported), func(f *dissect.Finding) bool { return !v.reports(f, p) }))
	}
}

// isOn tells whether a finding names either end of a tunnel. On the acceptor's socket it names only the accept scope.
func (v *trial) isOn(f *dissect.Finding, c *sim.Connect) bool {
	s := v.socket(f.Connection)
	return s != nil && f.Scope != nil && (s == c.Socket && *f.Scope == c.Scope || s == c.Acceptor && *f.Scope == c.AcceptScope)
}

// chargeSlip counts a finding against a sloppy daemon's frame, if it is about one. That frame is judged once, unless
// the capture does not show that two sockets carried it.
func (v *trial) chargeSlip(f *dissect.Finding, blamed map[*sim.Connect]int) bool {
	var spare *sim.Connect
	for _, c := range v.truth.Connects {
		allowed := 2
		if c.Evident && !v.config.Vantage.Has(sim.Late) {
			allowed = 1
		}
		fits := c.SloppyRule == string(f.Rule) && string(c.Sloppy) == string(f.Blame) && v.isOn(f, c) && blamed[c] < allowed
		// An accept scope has many tunnels. Take the one with the most room, to leave each its finding on the other socket.
		if fits && (spare == nil || blamed[c] < blamed[spare]) {
			spare = c
		}
	}
	if spare != nil {
		blamed[spare]++
	}
	return spare != nil
}

// repeatsOnOtherLeg tells whether a daemon's true slip is reported once more, since its socket was taken for two.
func (v *trial) repeatsOnOtherLeg(f *dissect.Finding, charged map[*dissect.Finding]bool) bool {
	return slices.ContainsFunc(v.found, func(o *dissect.Finding) bool {
		return charged[o] && o.Connection != f.Connection && v.socket(o.Connection) == v.socket(f.Connection) &&
			o.Rule == f.Rule && o.Blame == f.Blame && f.Scope != nil && *o.Scope == *f.Scope
	})
}

// reports tells whether a finding is the one that a fault calls for.
func (v *trial) reports(f *dissect.Finding, p sim.Planted) bool {
	return string(f.Rule) == p.Fault.Rule() && v.namesSuspect(f, p)
}

func (v *trial) namesSuspect(f *dissect.Finding, p sim.Planted) bool {
	c := v.connect(f.Connection, f.Scope)
	return slices.Contains(p.Suspects, c) && (f.Rule != dissect.RefusalUnexplained || c.Refusal == p.Connect.Refusal)
}

// innerSequels has the rules that a tampered frame can break inside the tunnel on which it leaves.
var innerSequels = map[sim.Fault][]dissect.RuleID{
	sim.Repeated:  {dissect.FrameAfterFinish, dissect.ScopeInUse},
	sim.Reordered: {dissect.FrameAfterFinish},
	sim.Crossed:   {dissect.FrameAfterFinish, dissect.ScopeInUse, dissect.UnknownScope},
}

// followsFrom allows for what a fault looks like under another rule, when the capture does not prove the fault itself.
func (v *trial) followsFrom(f *dissect.Finding, p sim.Planted) bool {
	sequel := f.InnerScope != nil && slices.Contains(innerSequels[p.Fault], f.Rule) && v.isOn(f, p.Recipient)
	switch {
	case p.Provable:
		// The warning is true. The fault still counts as missed.
		return sequel && f.Severity == dissect.Warning && strings.Contains(f.Message, "the provider may have made it")
	case p.Fault == sim.Misrouted && f.Mismatch == dissect.Crossed && v.connect(f.Connection, f.Scope) == p.Connect && v.swapped(p):
		return true
	case p.Fault == sim.Misrouted:
		// The daemon that was asked for has not taken it, declined it or carried its frames.
		rules := []dissect.RuleID{dissect.ConnectedEarly, dissect.RefusalUnexplained, dissect.RelayMismatch}
		return f.Severity == dissect.Warning && slices.Contains(rules, f.Rule) && v.namesSuspect(f, p)
	}
	return sequel
}

// swapped tells whether two misrouted connects each went to the daemon that the other asked for. The frames of each were
// then truly delivered in a tunnel that its daemon was announced for the other.
func (v *trial) swapped(p sim.Planted) bool {
	return slices.ContainsFunc(v.truth.Planted, func(o sim.Planted) bool {
		return o.Connect.Acceptor.Identity == p.Connect.Daemon && p.Connect.Acceptor.Identity == o.Connect.Daemon
	})
}

// followsStop tells whether a finding is about frames that upstream's provider really sent on a finished accept scope.
func (v *trial) followsStop(f *dissect.Finding) bool {
	s := v.socket(f.Connection)
	return f.Rule == dissect.FrameAfterFinish && f.InnerScope == nil && s != nil && f.Scope != nil && slices.Contains(s.SentAfterFinish, *f.Scope)
}

// lacksFinish tells whether a finding is about an error that really had no finish.
func (v *trial) lacksFinish(f *dissect.Finding) bool {
	c := v.connect(f.Connection, f.Scope)
	return f.Rule == dissect.ErrorWithoutFinish && c != nil && c.Unfinished
}

// admitsLoss matches a sentence which says that the capture may lack bytes.
var admitsLoss = regexp.MustCompile(`(missing from|loss in|gap in) the capture|not captured|kernel dropped|capture of the other socket may end`)

// followsLoss tells whether a finding puts itself down to missing bytes, and its socket or its tunnel's other one lost some.
func (v *trial) followsLoss(f *dissect.Finding) bool {
	if !admitsLoss.MatchString(f.Message) {
		return false
	}
	lost := func(s *sim.Socket) bool { return s != nil && s.LostBytes }
	return lost(v.socket(f.Connection)) || slices.ContainsFunc(v.truth.Connects, func(c *sim.Connect) bool {
		if !v.isOn(f, c) {
			return false
		}
		if c.Acceptor == nil { // It was never announced, so any socket of that daemon may show why.
			return slices.ContainsFunc(v.truth.Sockets, func(s *sim.Socket) bool { return s.Identity == c.Daemon && lost(s) })
		}
		return lost(c.Socket) || lost(c.Acceptor)
	})
}

func (v *trial) fault(p sim.Planted, findings []*dissect.Finding) {
	// Tunnels that look alike share their suspects, and so their findings.
	sharing := 0
	for _, other := range v.truth.Planted {
		if slices.ContainsFunc(other.Suspects, func(c *sim.Connect) bool { return slices.Contains(p.Suspects, c) }) {
			sharing++
		}
	}
	if !p.Provable {
		// A leak that is not traced shows in two tunnels.
		if len(findings) > 2*sharing {
			v.complain(countedTwice, "run of findings for "+string(p.Fault), "%d findings, from packet %d", len(findings), findings[0].Packet)
		}
		return
	}
	v.counts.provable++
	name := fmt.Sprint(p.Fault)
	if !p.Distinct {
		name += " among lookalikes"
	}
	switch rule, _ := dissect.RuleID(p.Fault.Rule()).Rule(); {
	case len(findings) == 0:
		v.complain(faultNotFound, "missed "+name, "%s", nameOf(p.Connect))
	case len(findings) > sharing:
		v.complain(faultNotFound, "repeated finding for "+name, "packets %d and %d: %s", findings[0].Packet, findings[1].Packet, findings[1].Message)
	case v.config.Vantage.Has(sim.NoProvider) && strings.Contains(findings[0].Message, "two runs of one job"):
		v.complain(twoRunsWarning, name, "packet %d: %s", findings[0].Packet, findings[0].Message)
	case findings[0].Severity != rule.Severity && !p.Tail:
		v.complain(faultNotFound, "only a warning for "+name, "packet %d: %s", findings[0].Packet, findings[0].Message)
	case rule.ID == dissect.RelayMismatch && p.Distinct && sharing == 1 && string(findings[0].Mismatch) != string(p.Fault):
		v.complain(faultNotFound, name+" misnamed "+string(findings[0].Mismatch), "packet %d: %s", findings[0].Packet, findings[0].Message)
	}
}
