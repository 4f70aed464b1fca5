package report

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"dvsniff/dissect"
)

// Narrowing selects what is listed. An empty list or a nil Moment selects everything.
type Narrowing struct {
	Connections  []uint64
	Scopes       []uint32
	Daemons      []string
	Since, Until *Moment

	// These four can be judged only on a whole scope, so its findings and frames wait for it.
	Outcomes   []dissect.Outcome
	Results    []dissect.WorkResult
	From       []Caller
	SlowerThan time.Duration
}

// Caller is a name, or else the addresses of a prefix.
type Caller struct {
	Name  string
	Hosts netip.Prefix
}

func (c Caller) is(name, address string) bool {
	if !c.Hosts.IsValid() {
		return name == c.Name
	}
	host, err := netip.ParseAddr(address)
	return err == nil && c.has(host)
}

func (c Caller) has(host netip.Addr) bool { return c.Hosts.Contains(host.Unmap()) }

func (n *Narrowing) begin(start dissect.Time) {
	for _, m := range []*Moment{n.Since, n.Until} {
		if m != nil && !m.FromEnd() {
			m.at = dissect.Time(m.resolve(start.UTC()).UnixNano())
		}
	}
}

func (n *Narrowing) byWholeScope() bool {
	return len(n.Outcomes) > 0 || len(n.Results) > 0 || len(n.From) > 0 || n.SlowerThan > 0
}

func (n *Narrowing) byScope() bool {
	return len(n.Scopes) > 0 || len(n.Daemons) > 0 || n.byWholeScope()
}

// SplitsConnections reports whether a connection may be listed only in part.
func (n *Narrowing) SplitsConnections() bool { return n.byScope() || n.Since != nil || n.Until != nil }

// Active reports whether anything is narrowed.
func (n *Narrowing) Active() bool {
	return n.byScope() || len(n.Connections) > 0 || n.Since != nil || n.Until != nil
}

func selects[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func (n *Narrowing) during(first dissect.Time, length dissect.Millis) bool {
	return (n.Since == nil || first+dissect.Time(length.Duration()) >= n.Since.at) && (n.Until == nil || first <= n.Until.at)
}

func (n *Narrowing) onScope(number *uint32, daemon string) bool {
	return (len(n.Scopes) == 0 || number != nil && slices.Contains(n.Scopes, *number)) && selects(n.Daemons, daemon)
}

// finding keeps the notes about the capture and about the selected connections, since they qualify what is listed.
func (n *Narrowing) finding(f *dissect.Finding, at dissect.Time) bool {
	onConnection := selects(n.Connections, f.Connection)
	if f.Severity == dissect.Note {
		return onConnection || f.Connection == 0
	}
	return onConnection && n.onScope(f.Scope, f.Daemon) && n.during(at, 0)
}

// scope takes one that was never finished to last for as long as the capture shows its socket, as its Duration does.
func (n *Narrowing) scope(s *dissect.Scope, start dissect.Time) bool {
	return n.during(start, s.Duration) && selects(n.Connections, s.Connection) && n.onScope(&s.Scope, s.Daemon) && selects(n.Outcomes, s.Outcome) && n.from(s) && n.slow(s)
}

// result goes by the scope's own result, and by those of the calls that it lists.
func (n *Narrowing) result(s *dissect.Scope) bool {
	return selects(n.Results, s.Result) || slices.ContainsFunc(s.Calls, n.callResult) ||
		slices.ContainsFunc(s.Accepted, func(a *dissect.Accepted) bool { return slices.ContainsFunc(a.Calls, n.callResult) })
}

func (n *Narrowing) callResult(c dissect.Call) bool { return slices.Contains(n.Results, c.Result) }

// droppedResult reports whether a list has dropped a call with a wanted result, and when that call began.
func (n *Narrowing) droppedResult(o *dissect.Overflow) (began dissect.Time, wanted bool) {
	if o.Call != nil {
		return o.Call.Start, n.callResult(*o.Call)
	}
	return o.Accepted.Start, slices.ContainsFunc(o.Accepted.Calls, n.callResult)
}

func (n *Narrowing) from(s *dissect.Scope) bool {
	return len(n.From) == 0 || slices.ContainsFunc(n.From, func(c Caller) bool {
		return c.is(s.Caller, s.Address) || slices.ContainsFunc(s.OtherAddresses, c.has) ||
			slices.ContainsFunc(s.Accepted, func(a *dissect.Accepted) bool { return c.is(a.Connector, a.Address) })
	})
}

func (n *Narrowing) slow(s *dissect.Scope) bool {
	tooLong := func(wait *dissect.Millis) bool { return wait != nil && wait.Duration() > n.SlowerThan }
	slowCall := func(c dissect.Call) bool { return tooLong(CallWait(&c)) }
	return n.SlowerThan == 0 || tooLong(Wait(s)) || slices.ContainsFunc(s.Calls, slowCall) ||
		slices.ContainsFunc(s.Accepted, func(a *dissect.Accepted) bool { return slices.ContainsFunc(a.Calls, slowCall) })
}

// problem goes by what the problem itself names. It may also be selected through a scope that it held up.
func (n *Narrowing) problem(p *dissect.Problem) bool {
	inTime := (n.Since == nil || p.Ongoing || max(p.Since, p.Until) >= n.Since.at) && (n.Until == nil || p.Since <= n.Until.at)
	if !inTime || !selects(n.Daemons, p.Daemon) || len(n.Outcomes)+len(n.Results) > 0 || n.SlowerThan > 0 && p.Worst.Duration() <= n.SlowerThan {
		return false
	}
	return len(n.Connections)+len(n.Scopes)+len(n.From) == 0 || slices.ContainsFunc(p.Examples, func(e dissect.Example) bool {
		return (selects(n.Connections, e.Connection) || slices.Contains(n.Connections, e.PeerConnection)) && n.onScope(e.Scope, p.Daemon) && n.dialer(e.Dialer)
	})
}

func (n *Narrowing) dialer(endpoint string) bool {
	if len(n.From) == 0 {
		return true
	}
	host, _, _ := net.SplitHostPort(endpoint) // No host matches no caller.
	return slices.ContainsFunc(n.From, func(c Caller) bool { return c.is("", host) })
}

func (n *Narrowing) acceptor(a *dissect.AcceptorChange, at dissect.Time) bool {
	return !n.byWholeScope() && selects(n.Connections, a.Connection) && n.onScope(&a.Scope, a.Daemon) && n.during(at, 0)
}

// connection tells whether one is selected for its own sake, and not only for a scope or a finding.
func (n *Narrowing) connection(c *dissect.Connection, start dissect.Time) bool {
	return selects(n.Connections, c.ID) && len(n.Scopes)+len(n.Daemons)+len(n.Outcomes)+len(n.Results) == 0 && n.SlowerThan == 0 && n.dialed(c) && n.during(start, c.Duration)
}

func (n *Narrowing) dialed(c *dissect.Connection) bool {
	return n.dialer(c.Dialer) || c.Aliases != nil && slices.ContainsFunc(*c.Aliases, func(a dissect.Alias) bool { return n.dialer(a.Dialer) })
}

func (n *Narrowing) frame(f *dissect.Frame, at dissect.Time) bool {
	return selects(n.Connections, f.Connection) && n.onScope(f.Scope, f.Daemon) && n.during(at, 0)
}

func (n *Narrowing) overflow(o *dissect.Overflow) bool {
	_, wanted := n.droppedResult(o)
	byResultAlone := wanted && len(n.Outcomes)+len(n.From) == 0 && n.SlowerThan == 0
	return (byResultAlone || !n.byWholeScope()) && selects(n.Connections, o.Connection) && n.onScope(&o.Scope, o.Daemon)
}
