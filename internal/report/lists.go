package report

import (
	"cmp"
	"slices"

	"dvsniff/dissect"
)

const (
	// spareScopes is how many scopes past the cap an open connection keeps, in case a finding refers to one after its
	// finish.
	spareScopes = 32
	// detailFactor times the cap bounds the listed frames, and the listed calls that finished.
	detailFactor = 10
)

// lists keeps the entries of a Document within their caps, along with whatever the listed findings refer to.
type lists struct {
	limit int

	findings        []*dissect.Finding
	listedByRule    map[dissect.RuleID]int
	findingsOmitted map[dissect.RuleID]uint64

	open        map[uint64]*openConnection
	connections []*ListedConnection
	frames      []*dissect.Frame

	ordinaryConnections, ordinaryScopes, mismatchedScopes, calls int
	connectionsOmitted, scopesOmitted, framesOmitted             uint64
}

// openConnection gathers a connection's scopes until the connection itself is reported.
type openConnection struct {
	listed   bool
	scopes   []*dissect.Scope
	spare    []*dissect.Scope
	omitted  uint64
	referred map[uint32]bool
}

func newLists(limit int) lists {
	return lists{
		limit: limit, findings: []*dissect.Finding{}, connections: []*ListedConnection{},
		listedByRule: map[dissect.RuleID]int{}, findingsOmitted: map[dissect.RuleID]uint64{}, open: map[uint64]*openConnection{},
	}
}

func (l *lists) opened(id uint64) *openConnection {
	c := l.open[id]
	if c == nil {
		c = &openConnection{listed: l.ordinaryConnections < l.limit}
		l.open[id] = c
		l.ordinaryConnections++
	}
	return c
}

func (l *lists) finding(f *dissect.Finding) {
	// A rule's warnings must not use up the room for its violations.
	key := f.Rule + dissect.RuleID(f.Severity)
	if l.listedByRule[key] >= l.limit {
		l.findingsOmitted[f.Rule]++
		return
	}
	l.listedByRule[key]++
	l.findings = append(l.findings, f)
	if f.PeerConnection != 0 {
		l.opened(f.PeerConnection).listed = true
	}
	if f.Connection == 0 {
		return
	}
	c := l.opened(f.Connection)
	if c.listed = true; f.Scope == nil {
		return
	}
	if c.referred == nil {
		c.referred = map[uint32]bool{}
	}
	c.referred[*f.Scope] = true
	for i, s := range slices.Backward(c.spare) {
		if s.Scope == *f.Scope {
			c.scopes, c.spare = append(c.scopes, s), slices.Delete(c.spare, i, i+1)
			c.omitted--
			break
		}
	}
}

func (l *lists) scope(s *dissect.Scope) {
	c := l.opened(s.Connection)
	switch {
	case c.referred[s.Scope]:
		delete(c.referred, s.Scope)
	case s.Relay != nil && s.Relay.ToAcceptor.Mismatched+s.Relay.ToConnector.Mismatched > 0 && l.mismatchedScopes < l.limit:
		// Its findings may come only at the end of the capture.
		c.listed = true
		l.mismatchedScopes++
	case c.listed && l.ordinaryScopes < l.limit:
		l.ordinaryScopes++
		if l.calls += countCalls(s); l.calls > detailFactor*l.limit {
			s = withoutFinishedCalls(s)
		}
	default:
		c.omitted++
		if len(c.spare) == spareScopes {
			c.spare = slices.Delete(c.spare, 0, 1)
		}
		c.spare = append(c.spare, withoutFinishedCalls(s))
		return
	}
	c.scopes = append(c.scopes, s)
}

func countCalls(s *dissect.Scope) int {
	n := len(s.Calls)
	for _, a := range s.Accepted {
		n += len(a.Calls)
	}
	return n
}

// withoutFinishedCalls returns a scope that lists only the calls that were in flight. It leaves s as it is.
func withoutFinishedCalls(s *dissect.Scope) *dissect.Scope {
	if countCalls(s) == 0 {
		return s
	}
	trimmed := *s
	if s.Calls != nil {
		trimmed.Calls, trimmed.CallsOmitted = inFlight(s.Calls, s.CallsOmitted)
	}
	trimmed.Accepted = slices.Clone(s.Accepted)
	for i, a := range s.Accepted {
		trimmed.Accepted[i] = new(*a)
		trimmed.Accepted[i].Calls, trimmed.Accepted[i].CallsOmitted = inFlight(a.Calls, a.CallsOmitted)
	}
	return &trimmed
}

func inFlight(calls []dissect.Call, omitted uint64) ([]dissect.Call, uint64) {
	kept := []dissect.Call{}
	for _, call := range calls {
		if !call.Finished {
			kept = append(kept, call)
		}
	}
	return kept, omitted + uint64(len(calls)-len(kept))
}

func (l *lists) connection(record *dissect.Connection, selected bool) {
	if !selected {
		delete(l.open, record.ID)
		return
	}
	c := l.opened(record.ID)
	delete(l.open, record.ID)
	l.scopesOmitted += c.omitted
	if !c.listed {
		l.connectionsOmitted++
		return
	}
	slices.SortFunc(c.scopes, func(a, b *dissect.Scope) int { return cmp.Compare(a.Order, b.Order) })
	for _, s := range c.scopes {
		// The layout may have become known only after the scope ended.
		if s.Endpoint == "" && s.Tag != nil {
			s.Endpoint = record.Endpoint(*s.Tag)
		}
	}
	if c.scopes == nil {
		c.scopes = []*dissect.Scope{}
	}
	l.connections = append(l.connections, &ListedConnection{Connection: record, Scopes: c.scopes, ScopesOmitted: c.omitted})
}

func (l *lists) frame(f *dissect.Frame) {
	if len(l.frames) < detailFactor*l.limit {
		l.frames = append(l.frames, f)
	} else {
		l.framesOmitted++
	}
}

var severityOrder = []dissect.Severity{dissect.Violation, dissect.Warning, dissect.Note}

func (l *lists) fill(doc *Document) {
	slices.SortStableFunc(l.findings, func(a, b *dissect.Finding) int {
		return cmp.Or(
			cmp.Compare(slices.Index(severityOrder, a.Severity), slices.Index(severityOrder, b.Severity)),
			cmp.Compare(a.Time, b.Time), cmp.Compare(a.InputIndex, b.InputIndex), cmp.Compare(a.Packet, b.Packet))
	})
	slices.SortFunc(l.connections, func(a, b *ListedConnection) int { return cmp.Compare(a.ID, b.ID) })
	doc.Findings, doc.FindingsOmitted = l.findings, l.findingsOmitted
	doc.Connections, doc.ConnectionsOmitted, doc.ScopesOmitted = l.connections, l.connectionsOmitted, l.scopesOmitted
	doc.Frames, doc.FramesOmitted = l.frames, l.framesOmitted
}
