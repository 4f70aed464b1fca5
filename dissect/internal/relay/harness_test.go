package relay

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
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

var host = netip.MustParseAddr("192.0.2.7")

// stage is one connector's socket and one acceptor's, with an Auditor and what it has reported.
type stage struct {
	*Auditor
	packets   uint64
	connector *Socket
	accept    *AcceptScope
	ends      []*End
	found     []string
}

func newStage(options Options) *stage {
	s := &stage{}
	options.MaxFrames, options.MaxUnpaired = 1<<20, 4096
	options.Memory = budget.NewLedger(budget.Default)
	s.Auditor = New(&timeline.Timeline{}, nil, options)
	s.observer = s
	s.connector, s.accept = newSocket(1), s.accepting(newSocket(2), "farm")
	return s
}

func newSocket(id uint64) *Socket {
	return &Socket{Conn: &model.Conn{ID: id, Client: host, Provider: netip.MustParseAddrPort("192.0.2.1:14979"), Socket: timeline.Socket{Losses: &timeline.Losses{}}}}
}

func (s *stage) accepting(socket *Socket, identity string) *AcceptScope {
	a := s.AcceptScope(socket, 1, s.packet(socket, codec.Client))
	a.Name, a.Opened, a.Shown = model.NameOf(identity), s.packet(socket, codec.Server), model.ByItsAnswer
	s.roster.add(a)
	return a
}

func (s *stage) AcceptScope(socket *Socket, number uint32, at reassembly.Position) *AcceptScope {
	s.sawSide[Acceptor] = true
	return &AcceptScope{&model.AcceptScope{Conn: socket.Conn, Scope: number, Shown: model.ByRelayedFrames, Opened: at, WatchedFrom: at.Time}, socket, s.Auditor}
}

func (s *stage) packet(on *Socket, sender codec.Role) reassembly.Position {
	s.wait(step)
	s.packets++
	at := reassembly.Position{Packet: s.packets, Time: int64(time.Hour + s.clock.Now())}
	on.Losses.Frame(sender, at.Time)
	return at
}

func (s *stage) wait(span time.Duration) { s.clock.Advance(s.clock.Now() + span) }

func (s *stage) keep(e *End) *End {
	s.ends = append(s.ends, e)
	return e
}

func (s *stage) ask(number uint32) *End {
	return s.keep(s.Connect(nil, s.connector, Request{Scope: number, Daemon: model.NameOf("farm"), Mode: 1, At: s.packet(s.connector, codec.Client)}))
}

func (s *stage) announce(id uint32) *End {
	return s.keep(s.accept.Announce(nil, Request{ID: id, Address: host, Mode: 1, At: s.packet(s.accept.Socket, codec.Server)}))
}

func (s *stage) answer(e *End, answer Answer) {
	e.Answered(answer, s.packet(e.Socket, codec.Role(e.side).Peer()))
}

type tunnel struct{ connect, accepted *End }

// burst opens tunnels whose requests all come before their announcements, so that time cannot tell them apart. The
// scope number and the connection id of each are equal.
func (s *stage) burst(first, count uint32) []tunnel {
	tunnels := make([]tunnel, count)
	for i := range tunnels {
		tunnels[i].connect = s.ask(first + uint32(i))
	}
	for i := range slices.Backward(tunnels) {
		tunnels[i].accepted = s.announce(first + uint32(i))
		s.answer(tunnels[i].accepted, Connected)
	}
	for _, t := range tunnels {
		s.answer(t.connect, Connected)
	}
	return tunnels
}

// show logs frames on one end. A capital letter stands for one that no other tunnel carries, if the tag is its own.
func (s *stage) show(e *End, sender codec.Role, frames string, tag any) {
	for _, letter := range frames {
		content := string(letter)
		if strings.ToUpper(content) == content {
			content = fmt.Sprintf("%c of tunnel %20v", letter, tag)
		}
		outer := codec.Server
		if e.way(sender) == entering {
			outer = codec.Client
		}
		e.Log(sender, Frame{At: s.packet(e.Socket, outer), Size: int64(codec.HeaderSize + len(content))}, xxhash.Sum64String(content), Due)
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
	s.packet(s.connector, codec.Server)
	s.packet(s.accept.Socket, codec.Server)
	for _, e := range s.ends {
		if e.life == open {
			e.Close(scope.Open, reassembly.Position{})
		}
	}
	s.Close()
}

func (s *stage) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(s.found, want) {
		t.Errorf("found %q, want %q", s.found, want)
	}
}

func (s *stage) Difference(d *endDifference) {
	text := fmt.Sprint([...]string{"altered", "repeated", "reordered", "crossed", "skipped", "invented"}[d.Kind], " ", d.Connector.Scope)
	if d.Among > 1 {
		text = fmt.Sprintf("one of %d", d.Among)
	}
	if d.Unproven || d.EntryUnsure {
		text += "?"
	}
	s.found = append(s.found, text)
}

func (s *stage) Irregularity(i *endIrregularity) {
	s.found = append(s.found, [...]string{"misrouted", "early", "not missing", "not denied", "not hung up"}[i.Kind])
}

func (s *stage) LimitReached(Limit, *End, reassembly.Position) { s.found = append(s.found, "limit") }

func (*stage) Settled(*End)       {}
func (*stage) Passed(*endPassage) {}
func (*stage) Paired(_, _ *End)   {}
func (*stage) Unpaired(*End)      {}
