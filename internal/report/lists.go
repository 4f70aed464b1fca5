package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report/pack"
)

const (
	// spareScopes is how many scopes past the cap an open connection keeps, in case a finding refers to one after its
	// finish.
	spareScopes = 32
	// detailFactor times the cap bounds the listed frames, and the listed calls that finished.
	detailFactor = 10
	// The cap divided by troubledShare is the room, past the cap, for scopes that failed and again for those with a problem.
	troubledShare = 10
	// plainRecords is how many scopes and connections are kept as they are. Packing pays only for long lists.
	plainRecords = 500
	// fewRecords more are unpacked for any Document, so that a format can still lay out a short report in its own way.
	fewRecords = 2000
)

// Severities is the order in which a report has its findings.
var Severities = []dissect.Severity{dissect.Violation, dissect.Warning, dissect.Note}

func compareSeverity(a, b dissect.Severity) int {
	return cmp.Compare(slices.Index(Severities, a), slices.Index(Severities, b))
}

// lists keeps the entries of a Document within their caps, along with whatever the listed findings refer to.
type lists struct {
	limit  int
	latest bool // as in Options
	rooms  rooms
	// shortened says that something was left out for want of room.
	shortened bool

	findings        []*dissect.Finding
	listedByKind    map[findingKind]int
	findingsOmitted map[dissect.RuleID]uint64

	open   map[uint64]*keptConnection
	ended  []*keptConnection
	frames []*dissect.Frame
	// packed has the scopes and ended connections that came after plainLeft had run out.
	packed    *pack.Store
	plainLeft int
	// vacant is a spare scope that was given up, for the next. Only copies of a spare one are ever listed.
	vacant *dissect.Scope
	// vacantConnection is the same for a connection that was packed or left out.
	vacantConnection *keptConnection

	ordinaryConnections, ordinaryScopes, calls       int
	mismatchedScopes, problemScopes, failedScopes    int
	connectionsOmitted, scopesOmitted, framesOmitted uint64
}

// findingKind has a cap of its own, since a rule's warnings must not use up the room for its violations.
type findingKind struct {
	rule     dissect.RuleID
	severity dissect.Severity
}

func kindOf(f *dissect.Finding) findingKind { return findingKind{f.Rule, f.Severity} }

// keptConnection gathers a connection's scopes.
type keptConnection struct {
	record   *dissect.Connection // once it has ended
	listed   bool
	scopes   []*dissect.Scope
	spare    []*dissect.Scope
	omitted  uint64
	referred map[uint32]bool
}

func newLists(options Options) lists {
	l := lists{
		limit: options.MaxListed, latest: options.Latest, rooms: newRooms(options.Memory), findings: []*dissect.Finding{},
		listedByKind: map[findingKind]int{}, findingsOmitted: map[dissect.RuleID]uint64{}, open: map[uint64]*keptConnection{},
		packed: new(pack.Store), plainLeft: plainRecords,
	}
	if l.latest {
		l.plainLeft = math.MaxInt // What is packed cannot be forgotten.
	}
	return l
}

// clone returns lists that can take what is still open, with room for as much again, and be filled into a Document.
func (l *lists) clone() lists {
	c := *l
	c.limit, c.latest, c.rooms.scopes.used = 2*l.limit, false, 0
	c.plainLeft, c.vacant, c.vacantConnection = math.MaxInt, nil, nil // It shares what is packed, and must not add to it.
	c.findings, c.findingsOmitted, c.listedByKind = slices.Clone(l.findings), maps.Clone(l.findingsOmitted), nil
	c.ended, c.frames, c.open = slices.Clone(l.ended), slices.Clone(l.frames), make(map[uint64]*keptConnection, len(l.open))
	for id, open := range l.open {
		c.open[id] = &keptConnection{listed: open.listed, scopes: slices.Clone(open.scopes), omitted: open.omitted, referred: maps.Clone(open.referred)}
	}
	return c
}

func (l *lists) opened(id uint64) *keptConnection {
	c := l.open[id]
	if c == nil {
		if c, l.vacantConnection = l.vacantConnection, nil; c == nil {
			c = new(keptConnection)
		}
		*c = keptConnection{listed: l.latest || l.ordinaryConnections < l.limit}
		l.open[id] = c
		l.ordinaryConnections++
	}
	return c
}

func (l *lists) finding(f *dissect.Finding) {
	kind := kindOf(f)
	full := l.listedByKind[kind] >= l.limit || l.listedByKind[kind] >= keptFindings && l.lacks(l.rooms.findings)
	if full && l.latest {
		l.forgetFindings(kind)
	} else if full {
		l.findingsOmitted[f.Rule]++
		return
	}
	l.listedByKind[kind]++
	l.rooms.findings.used += findingSize(f)
	l.findings = append(l.findings, f)
	// The latest lists take every connection and scope anyway.
	if !l.latest {
		l.refer(f.PeerConnection, nil)
		l.refer(f.Connection, f.Scope)
	}
}

func (l *lists) problem(p *dissect.Problem) {
	if l.latest {
		return
	}
	for _, example := range p.Examples {
		l.refer(example.PeerConnection, nil)
		l.refer(example.Connection, example.Scope)
	}
}

// refer has a connection listed whatever the caps, and with it the current or latest use of a scope number.
func (l *lists) refer(connection uint64, scope *uint32) {
	if connection == 0 {
		return
	}
	c := l.opened(connection)
	c.listed = true
	if scope == nil {
		return
	}
	if c.referred == nil {
		c.referred = map[uint32]bool{}
	}
	c.referred[*scope] = true
	for i, s := range slices.Backward(c.spare) {
		if s.Scope == *scope {
			l.rooms.spare.used -= scopeSize(s)
			l.keep(c, s)
			c.spare = slices.Delete(c.spare, i, i+1)
			c.omitted--
			break
		}
	}
}

// place is why a scope is listed.
type place uint8

const (
	noPlace place = iota
	asReferred
	asMismatched // its findings may come only at the end of the capture
	asOrdinary
	asTroubled
	asFailed
)

func (l *lists) placeOf(c *keptConnection, s *dissect.Scope) place {
	switch {
	case c.referred[s.Scope]:
		return asReferred
	case s.Relay != nil && s.Relay.ToAcceptor.Mismatched+s.Relay.ToConnector.Mismatched > 0 && l.mismatchedScopes < l.limit:
		return asMismatched
	case c.listed && l.ordinaryScopes < l.limit && !l.lacks(l.rooms.scopes):
		return asOrdinary
	case len(s.Problems) > 0 && l.problemScopes < l.limit/troubledShare:
		return asTroubled
	case (Failed(s) || Unanswered(s)) && l.failedScopes < l.limit/troubledShare:
		return asFailed
	}
	return noPlace
}

func (l *lists) scope(s *dissect.Scope) {
	if l.latest && (l.ordinaryScopes >= l.limit || l.lacks(l.rooms.scopes)) {
		l.forgetScopes()
	}
	c := l.opened(s.Connection)
	switch l.placeOf(c, s) {
	case noPlace:
		c.omitted++
		l.keepSpare(c, s)
		return
	case asReferred:
		delete(c.referred, s.Scope)
	case asMismatched:
		l.mismatchedScopes++
	case asOrdinary:
		l.ordinaryScopes++
		l.calls += CountCalls(s)
		if l.calls > detailFactor*l.limit {
			s = withoutFinishedCalls(s)
		}
	case asTroubled:
		l.problemScopes++
	case asFailed:
		l.failedScopes++
	}
	c.listed = true
	l.keep(c, s)
}

// keep lists a scope. Like every record that the lists are given, it may only be lent.
func (l *lists) keep(c *keptConnection, s *dissect.Scope) {
	if s = l.fit(s, &l.rooms.scopes); l.packs() {
		l.packed.AddScope(s)
	} else {
		c.scopes = append(c.scopes, new(*s))
	}
}

// packs is asked once for each record, and reports whether that is to be packed.
func (l *lists) packs() bool {
	l.plainLeft = max(l.plainLeft-1, -1)
	return l.plainLeft < 0
}

func (l *lists) keepSpare(c *keptConnection, s *dissect.Scope) {
	if len(c.spare) == spareScopes || len(c.spare) > 0 && l.rooms.spare.full() {
		l.rooms.spare.used -= scopeSize(c.spare[0])
		l.vacant = c.spare[0]
		c.spare = slices.Delete(c.spare, 0, 1)
	}
	if l.rooms.spare.full() {
		return
	}
	if l.vacant == nil {
		l.vacant = new(dissect.Scope)
	}
	*l.vacant = *l.fit(withoutFinishedCalls(s), &l.rooms.spare)
	c.spare, l.vacant = append(c.spare, l.vacant), nil
}

func (l *lists) connection(record *dissect.Connection, selected bool) {
	c := l.open[record.ID]
	if c == nil && selected {
		c = l.opened(record.ID)
	}
	delete(l.open, record.ID)
	if c != nil && len(c.spare) > 0 {
		l.rooms.spare.used -= sizeOfAll(c.spare, scopeSize)
		l.vacant, c.spare = c.spare[0], nil
	}
	if !selected {
		return
	}
	if !c.listed {
		l.omit(c)
		l.vacantConnection = c
		return
	}
	if len(c.scopes) == 0 && l.packs() {
		l.packed.AddConnection(record, c.omitted)
		l.scopesOmitted += c.omitted
		l.vacantConnection = c
		return
	}
	c.record, c.referred = new(*record), nil
	l.ended = append(l.ended, c)
	if l.latest && l.ordinaryConnections-len(l.open) > l.limit {
		l.forgetConnections()
	}
}

func (l *lists) omit(c *keptConnection) {
	l.connectionsOmitted++
	l.scopesOmitted += c.omitted + uint64(len(c.scopes))
}

func (l *lists) frame(f *dissect.Frame) {
	full := len(l.frames) >= detailFactor*l.limit || l.lacks(l.rooms.frames)
	if full && l.latest {
		older := (len(l.frames) + 1) / 2
		l.rooms.frames.used -= sizeOfAll(l.frames[:older], frameSize)
		l.frames = slices.Delete(l.frames, 0, older)
		l.framesOmitted += uint64(older)
	} else if full {
		l.framesOmitted++
		return
	}
	l.frames = append(l.frames, f)
	l.rooms.frames.used += frameSize(f)
}

// fill hands the lists of a clone over to a document, but for the connections.
func (l *lists) fill(doc *Document, clocks Clocks) {
	slices.SortStableFunc(l.findings, func(a, b *dissect.Finding) int {
		return cmp.Or(
			compareSeverity(a.Severity, b.Severity),
			cmp.Compare(clocks.Common(a.Input, a.Time), clocks.Common(b.Input, b.Time)), cmp.Compare(a.InputIndex, b.InputIndex), cmp.Compare(a.Packet, b.Packet))
	})
	doc.Findings, doc.FindingsOmitted = l.findings, l.findingsOmitted
	doc.ConnectionsOmitted, doc.ScopesOmitted = l.connectionsOmitted, l.scopesOmitted
	for _, c := range l.ended {
		doc.ScopesOmitted += c.omitted
	}
	doc.Frames, doc.FramesOmitted = l.frames, l.framesOmitted
}
