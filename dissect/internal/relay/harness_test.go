package relay_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

const (
	up   = codec.Client
	down = codec.Server
	step = 100 * time.Microsecond
)

var (
	host          = netip.MustParseAddr("192.0.2.7")
	provider      = netip.MustParseAddrPort("192.0.2.1:14979")
	mismatchNames = map[compare.Mismatch]string{
		compare.Altered: "altered", compare.Repeated: "repeated", compare.Reordered: "reordered",
		compare.Crossed: "crossed", compare.Skipped: "skipped", compare.Invented: "invented",
	}
	irregularityNames = map[relay.IrregularityKind]string{
		relay.Misrouted: "misrouted", relay.ConnectedEarly: "early", relay.ConnectedUnannounced: "unannounced",
		relay.MissingUnexplained: "not missing", relay.DeniedUnexplained: "not denied", relay.FinishUnexplained: "not hung up",
	}
)

// stage writes the model of one connector's socket and one acceptor's, as package endpoint does. It tells an Auditor the
// events, and is its Observer.
type stage struct {
	*relay.Auditor
	t         *testing.T
	timeline  timeline.Timeline
	packets   uint64
	slots     model.Slots
	connector *model.Conn
	accept    *model.AcceptScope
	daemon    string       // that connects ask for
	caller    model.Caller // that announcements give
	ends      []*model.TunnelEnd

	reports map[*model.TunnelEnd]relay.Report // of the settled ends
	found   []string
}

func newStage(t *testing.T, options relay.Options) *stage {
	s := &stage{t: t, daemon: "farm", caller: model.Caller{Address: host}, reports: map[*model.TunnelEnd]relay.Report{}}
	options.MaxFrames, options.MaxUnpaired, options.Memory = 1<<20, 4096, budget.NewLedger(budget.Default)
	if options.Live {
		s.timeline.SetLive()
	}
	s.Auditor = relay.New(&s.timeline, s, options)
	s.connector = s.socket(1)
	s.accept = s.accepting(s.socket(2), "farm")
	return s
}

func (s *stage) socket(id uint64) *model.Conn {
	c := &model.Conn{ID: id, Client: host, Provider: provider, Socket: timeline.Socket{Losses: &timeline.Losses{}}}
	s.packet(c, codec.Client)
	return c
}

// unnamed opens an accept scope whose request and answer were not captured.
func (s *stage) unnamed(on *model.Conn) *model.AcceptScope {
	at := s.packet(on, codec.Client)
	a := &model.AcceptScope{Conn: on, Scope: 1, Shown: model.ByRelayedFrames, Opened: at, WatchedFrom: at.Time}
	s.AcceptScopeOpened(a)
	return a
}

func (s *stage) accepting(on *model.Conn, identity string) *model.AcceptScope {
	a := s.unnamed(on)
	a.Name, a.Opened, a.Shown = model.NameOf(identity), s.packet(on, codec.Server), model.ByItsAnswer
	s.AcceptScopeNamed(a)
	return a
}

func (s *stage) packet(on *model.Conn, sender codec.Role) reassembly.Position {
	s.packets++
	at := reassembly.Position{Packet: s.packets, Time: int64(time.Hour + s.timeline.Now() + step)}
	s.timeline.Reached(at)
	s.wait(step)
	s.timeline.Data(&on.Socket, reassembly.Side(sender), at)
	on.Losses.Frame(sender, at.Time)
	return at
}

func (s *stage) wait(span time.Duration) { s.timeline.Advance(s.timeline.Now() + span) }

func (s *stage) open(e *model.TunnelEnd) *model.TunnelEnd {
	e.Slot, e.Opening = s.slots.Take(), e.Conn.Losses.Mark()
	s.ends = append(s.ends, e)
	s.EndOpened(e)
	return e
}

func (s *stage) ask(number uint32) *model.TunnelEnd {
	return s.open(&model.TunnelEnd{
		Conn: s.connector, Side: model.Connector, Scope: number, Asks: model.NameOf(s.daemon), Mode: 1, Asked: s.packet(s.connector, codec.Client),
	})
}

func (s *stage) announce(id uint32) *model.TunnelEnd {
	a := s.accept
	a.Shown = max(a.Shown, model.ByAnAnnouncement)
	return s.open(&model.TunnelEnd{
		Conn: a.Conn, Side: model.Acceptor, Scope: a.Scope, Accept: a, ID: id, Mode: 1,
		Caller: s.caller.Identity, Address: s.caller.Address, Asked: s.packet(a.Conn, codec.Server),
	})
}

// standing opens a tunnel that is older than the capture. The acceptor's socket shows one party's channel.
func (s *stage) standing(number uint32, channel codec.Role) tunnel {
	a := s.accept
	t := tunnel{
		s.open(&model.TunnelEnd{Conn: s.connector, Side: model.Connector, Start: model.JoinedLate, Scope: number, Asked: s.packet(s.connector, codec.Server)}),
		s.open(&model.TunnelEnd{Conn: a.Conn, Side: model.Acceptor, Start: model.OneChannel, Channel: channel, Scope: a.Scope, Accept: a, Asked: s.packet(a.Conn, codec.Client)}),
	}
	for _, e := range []*model.TunnelEnd{t.connect, t.accepted} {
		e.Answer = model.Connected
		s.EndAnswered(e)
	}
	return t
}

func (s *stage) answer(e *model.TunnelEnd, answer model.Answer) {
	at := s.packet(e.Conn, codec.Role(e.Side).Peer())
	e.Answer, e.Answered = answer, at
	s.EndAnswered(e)
}

// leave has an end's own party hang up or decline.
func (s *stage) leave(e *model.TunnelEnd, cause model.Cause) {
	at := s.packet(e.Conn, codec.Client)
	e.Cause, e.CauseAt = cause, at
	s.EndEnding(e, cause, at)
	e.HungUp = true
}

func (s *stage) close(e *model.TunnelEnd, outcome scope.Outcome, finish reassembly.Position) {
	e.Over, e.Outcome, e.Finished = true, outcome, finish
	s.EndClosed(e)
}

type tunnel struct{ connect, accepted *model.TunnelEnd }

// burst opens tunnels whose requests all come before their announcements, so that time cannot tell them apart. The
// scope number and the connection id of each are equal.
func (s *stage) burst(first, count uint32) []tunnel {
	tunnels := make([]tunnel, count)
	for i := range tunnels {
		tunnels[i].connect = s.ask(first + uint32(i))
	}
	for i := range slices.Backward(tunnels) {
		tunnels[i].accepted = s.announce(first + uint32(i))
		s.answer(tunnels[i].accepted, model.Connected)
	}
	for _, t := range tunnels {
		s.answer(t.connect, model.Connected)
	}
	return tunnels
}

// show relays a frame for each letter at one end. A capital is a distinctive frame whose content includes the tag, and a
// small letter is a short frame that is the same in every tunnel.
func (s *stage) show(e *model.TunnelEnd, sender codec.Role, frames string, tag any) {
	outer := codec.Server
	if e.Enters(sender) {
		outer = codec.Client
	}
	for _, letter := range frames {
		content := string(letter)
		if unicode.IsUpper(letter) {
			content = fmt.Sprintf("%c of tunnel %20v", letter, tag)
		}
		s.Relayed(e, &model.Frame{At: s.packet(e.Conn, outer), Size: int64(codec.HeaderSize + len(content)), Digest: xxhash.Sum64String(content), Sender: sender})
	}
}

// relay has some frames enter a tunnel, and some leave it.
func (s *stage) relay(t tunnel, sender codec.Role, entered, left string) {
	entry, exit := t.connect, t.accepted
	if sender == down {
		entry, exit = exit, entry
	}
	s.show(entry, sender, entered, t.connect.Scope)
	s.show(exit, sender, left, t.connect.Scope)
}

// finish ends the capture, after both sockets have been heard from once more.
func (s *stage) finish() {
	s.t.Helper()
	s.packet(s.connector, codec.Server)
	s.packet(s.accept.Conn, codec.Server)
	for _, e := range s.ends {
		if !e.Over {
			s.close(e, scope.Open, reassembly.Position{})
		}
	}
	s.Close()
	if len(s.reports) != len(s.ends) || s.Kept() != 0 {
		s.t.Errorf("%d of %d ends are settled, and %d things are kept", len(s.reports), len(s.ends), s.Kept())
	}
}

func (s *stage) report(e *model.TunnelEnd) relay.Report {
	if r, settled := s.reports[e]; settled {
		return r
	}
	return s.Report(e)
}

func (s *stage) expect(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.found, want) {
		s.t.Errorf("found %q, want %q", s.found, want)
	}
}

func (s *stage) expectPairing(want relay.Pairing, tunnels ...tunnel) {
	s.t.Helper()
	for _, t := range tunnels {
		r := s.report(t.connect)
		if r.Pairing != want || want == relay.Certain && (r.Peer.Socket != t.accepted.Conn.ID || r.Peer.ID != t.accepted.ID) {
			s.t.Errorf("scope %d has pairing %d with %+v, want %d", t.connect.Scope, r.Pairing, r.Peer, want)
			return
		}
	}
}

// Difference marks a warning with "?".
func (s *stage) Difference(d *relay.Difference) {
	text := fmt.Sprint(mismatchNames[d.Kind], " ", d.Connector.Scope)
	if d.Among > 1 {
		text = fmt.Sprintf("one of %d", d.Among)
	}
	if d.Verdict != relay.Proven || d.EntryUnsure {
		text += "?"
	}
	s.found = append(s.found, text)
}

func (s *stage) Irregularity(i *relay.Irregularity) {
	s.found = append(s.found, irregularityNames[i.Kind])
}

func (s *stage) LimitReached(relay.Limit, *model.TunnelEnd, reassembly.Position) {
	s.found = append(s.found, "limit")
}

func (s *stage) Settled(e *model.TunnelEnd) {
	if _, again := s.reports[e]; again || !e.Over {
		s.t.Errorf("scope %d is settled twice, or while it is open", e.Scope)
	}
	s.reports[e] = s.Report(e)
	s.slots.Free(e.Slot)
}

func (*stage) Passed(*relay.Passage)          {}
func (*stage) Paired(_, _ *model.TunnelEnd)   {}
func (*stage) Unpaired(_, _ *model.TunnelEnd) {}
