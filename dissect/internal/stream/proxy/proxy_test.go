package proxy

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

const (
	client      = "203.0.113.7:40000"
	proxyFront  = "198.51.100.1:443"
	proxyBack   = "127.0.0.1:50000"
	provider    = "127.0.0.1:14979"
	otherClient = "203.0.113.8:40000"
	elsewhere   = "192.0.2.9:14979"
)

type bench struct {
	*testing.T
	pool     Pool
	timeline timeline.Timeline
	ids      uint64
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t}
	b.pool.Timeline = &b.timeline
	return b
}

func (b *bench) wait(d time.Duration) { b.timeline.Advance(b.timeline.Now() + d) }

func (b *bench) now() reassembly.Position {
	b.wait(time.Millisecond)
	return reassembly.Position{Packet: 1, Time: int64(b.timeline.Now())}
}

// socket is a leg with an owner that lists what it reads.
type socket struct {
	Leg
	bench     *bench
	read      []string
	committed bool
	follows   *Leg
}

func (s *socket) Committed() bool             { return s.committed }
func (s *socket) Resume(m *websocket.Message) { s.read = append(s.read, string(m.Head)) }
func (s *socket) ResumeLoss(reassembly.Side)  { s.read = append(s.read, "loss") }
func (s *socket) Follow(reader *Leg)          { s.follows = reader }

func (b *bench) socket(dialer, listener string) *socket {
	b.ids++
	s := &socket{bench: b}
	s.Init(&b.pool, s, &reassembly.Conn{ID: b.ids, Endpoints: [2]netip.AddrPort{netip.MustParseAddrPort(dialer), netip.MustParseAddrPort(listener)}})
	return s
}

// upgrade passes a request along the sockets, and the 101 back.
func (b *bench) upgrade(key uint64, path ...*socket) {
	asked := make([]reassembly.Position, len(path))
	for i := range path {
		asked[i] = b.now()
	}
	for i, s := range slices.Backward(path) {
		s.Upgraded(&websocket.Upgrade{Intact: [2]bool{true, true}, Key: key, Asked: asked[i], Answered: b.now()})
	}
}

// send shows a message on each of the sockets in turn. With a mask it is the dialer's.
func send(mask uint32, text string, on ...*socket) {
	for _, s := range on {
		m := &websocket.Message{From: reassembly.Second, At: s.bench.now(), Size: int64(len(text)), Head: []byte(text), Mask: mask}
		if mask != 0 {
			m.From, m.Masked = reassembly.First, true
		}
		if s.Message(m) {
			s.Resume(m)
		}
	}
}

func (s *socket) lose(from reassembly.Side) {
	s.Gap()
	if s.Lost(from) {
		s.ResumeLoss(from)
	}
}

func (b *bench) expectRead(s *socket, want ...string) {
	b.Helper()
	if !slices.Equal(s.read, want) {
		b.Errorf("socket %d read %q, want %q", s.tcp.ID, s.read, want)
	}
}

// expectPath closes the sockets, which are in order from the dialer.
func (b *bench) expectPath(reader *socket, unread int, path ...*socket) {
	b.Helper()
	var want []*Leg
	for _, s := range path {
		s.Close()
		want = append(want, &s.Leg)
	}
	if got := reader.Path(); !slices.Equal(got, want) {
		b.Fatalf("the path has %d legs, want these %d in order", len(got), len(want))
	}
	for _, s := range path {
		if s != reader && (s.follows != &reader.Leg || s.Unread(false) != unread) {
			b.Errorf("socket %d was not told whom it follows, or has %d unread messages and not %d", s.tcp.ID, s.Unread(false), unread)
		}
	}
}

func (b *bench) expectApart(sockets ...*socket) {
	b.Helper()
	for _, s := range sockets {
		s.Close()
	}
	for _, s := range sockets {
		if s.follows != nil || s.Path() != nil {
			b.Errorf("socket %d was merged", s.tcp.ID)
		}
	}
	if b.pool.heldBytes != 0 {
		b.Errorf("%d bytes are still held", b.pool.heldBytes)
	}
}

func (b *bench) legs() (front, back *socket) {
	return b.socket(client, proxyFront), b.socket(proxyBack, provider)
}

func TestTheProvidersLegIsRead(t *testing.T) {
	b := newBench(t)
	front, back := b.legs()
	b.upgrade(7, front, back)
	send(1, "auth", front, back)
	send(0, "answer", back, front)
	b.expectPath(back, 0, front, back)
	b.expectRead(back, "auth", "answer")
	b.expectRead(front)
}

func TestThreeLegs(t *testing.T) {
	b := newBench(t)
	outer := b.socket(otherClient, elsewhere)
	front, back := b.legs()
	b.upgrade(7, outer, front, back)
	send(1, "auth", outer, front, back)
	b.expectPath(back, 0, outer, front, back)
}

func TestAWebSocketWithoutMessages(t *testing.T) {
	b := newBench(t)
	front, back := b.legs()
	b.upgrade(7, front, back)
	b.expectPath(back, 0, front, back)
}

func TestALateStart(t *testing.T) {
	t.Run("the dialer speaks first", func(t *testing.T) {
		b := newBench(t)
		front, back := b.legs()
		send(1, "call", front)
		front.committed = true
		send(1, "call", back)
		send(0, "answer", back, front)
		b.expectPath(front, 0, front, back)
		b.expectRead(back)
	})
	t.Run("the listener speaks first, in a burst", func(t *testing.T) {
		b := newBench(t)
		front, back := b.legs()
		for _, s := range []*socket{back, front} {
			send(0, "one", s)
			send(0, "two", s)
		}
		b.wait(time.Minute)
		send(1, "call", front, back)
		b.expectPath(back, 0, front, back)
		b.expectRead(front)
	})
	t.Run("only the listener speaks", func(t *testing.T) {
		b := newBench(t)
		front, back := b.legs()
		for i := range 2 * maxHeld {
			send(0, fmt.Sprint(i), back, front)
		}
		b.expectPath(back, 0, front, back)
		b.expectRead(front)
	})
	t.Run("one leg is captured much later", func(t *testing.T) {
		b := newBench(t)
		front, back := b.legs()
		front.committed = true
		for mask := uint32(1); mask < 200; mask++ {
			if send(mask, "call", front); mask > 100 {
				send(mask, "call", back)
			}
		}
		b.expectPath(front, 0, front, back)
	})
	t.Run("another client gets the same bytes in between", func(t *testing.T) {
		b := newBench(t)
		front, back := b.legs()
		other := b.socket("127.0.0.1:50001", provider)
		send(0, "finish", back, other, front)
		back.committed = true
		send(1, "call", front, back)
		b.expectPath(back, 0, front, back)
		b.expectRead(front)
		b.expectApart(other)
	})
}

func TestSocketsThatMerelyCarryTheSameBytes(t *testing.T) {
	for name, play := range map[string]func(b *bench) (one, two *socket){
		"two clients of one listener, with one key and one series of masks": func(b *bench) (one, two *socket) {
			one, two = b.socket(client, provider), b.socket(otherClient, provider)
			b.upgrade(7, one, two)
			send(1, "a", one, two)
			send(2, "b", one, two)
			return one, two
		},
		"one key, and other masks": func(b *bench) (one, two *socket) {
			one, two = b.legs()
			b.upgrade(7, one, two)
			send(1, "a", one)
			send(2, "a", two)
			send(0, "b", two, one)
			return one, two
		},
		"other keys, and one series of masks": func(b *bench) (one, two *socket) {
			one, two = b.legs()
			b.upgrade(7, one)
			b.upgrade(8, two)
			send(1, "a", one, two)
			send(2, "b", one, two)
			return one, two
		},
		"a broadcast from two listeners": func(b *bench) (one, two *socket) {
			one, two = b.socket(client, proxyFront), b.socket(otherClient, elsewhere)
			send(0, "a", one, two)
			send(0, "b", one, two)
			return one, two
		},
		"one answer alike, and then calls of their own": func(b *bench) (one, two *socket) {
			one, two = b.legs()
			send(0, "a", two, one)
			send(1, "b", one)
			send(2, "b", two)
			b.wait(2 * maxLag)
			b.expectRead(one, "a", "b")
			return one, two
		},
		"the same job a minute later": func(b *bench) (one, two *socket) {
			one, two = b.legs()
			for _, s := range []*socket{one, two} {
				send(1, "a", s)
				send(2, "b", s)
				b.wait(time.Minute)
			}
			return one, two
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			one, two := play(b)
			b.expectApart(one, two)
			b.expectRead(one, "a", "b")
			b.expectRead(two, "a", "b")
		})
	}
}

func TestALossKeepsItsPlaceAmongWithheldMessages(t *testing.T) {
	b := newBench(t)
	one, two := b.legs()
	b.upgrade(7, one, two)
	send(1, "a", one)
	one.lose(reassembly.First)
	send(2, "b", one)
	b.expectApart(one, two)
	b.expectRead(one, "a", "loss", "b")
}

func TestWhatOnlyTheFollowerCarriesIsCounted(t *testing.T) {
	for name, c := range map[string]struct {
		play   func(front, back *socket)
		unread int
	}{
		"never passed on": {func(front, _ *socket) { send(2, "a", front) }, 1},
		"dropped": {func(front, back *socket) {
			send(2, "a", front)
			send(3, "b", front, back)
		}, 1},
		"many": {func(front, _ *socket) {
			for mask := range uint32(3 * maxAhead) {
				send(2+mask, "a", front)
			}
		}, 3 * maxAhead},
		"held up for long": {func(front, back *socket) {
			for _, s := range []*socket{front, back} {
				for mask := range uint32(3 * maxAhead) {
					send(2+mask, "a", s)
				}
			}
		}, 0},
		"lost from the follower": {func(front, back *socket) {
			send(0, "a", back)
			front.lose(reassembly.Second)
			send(0, "b", back, front)
		}, 0},
		"lost from the reader, which says so itself": {func(front, back *socket) {
			send(2, "a", front)
			back.lose(reassembly.First)
			send(3, "b", front, back)
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			front, back := b.legs()
			b.upgrade(7, front, back)
			send(1, "auth", front, back)
			c.play(front, back)
			b.expectPath(back, c.unread, front, back)
		})
	}
}

func TestAMessageOnItsWayAtTheEndIsNotUnread(t *testing.T) {
	b := newBench(t)
	front, back := b.legs()
	b.upgrade(7, front, back)
	send(1, "auth", front, back)
	send(2, "stuck", front)
	b.wait(maxLag)
	send(3, "on its way", front)
	if got := front.Unread(true); got != 1 {
		t.Errorf("%d are unread", got)
	}
}

func BenchmarkALegWithoutATwin(b *testing.B) {
	s := newBench(nil).socket(client, provider)
	m := &websocket.Message{Masked: true, Head: make([]byte, websocket.PeekSize)}
	for b.Loop() {
		m.Mask = m.Mask*1664525 + 1013904223
		s.Message(m)
	}
}

func TestOnlyLegsThatClosedLongAgoAreLetGo(t *testing.T) {
	b := newBench(t)
	open, old, lately := b.socket(client, provider), b.socket(otherClient, provider), b.socket(proxyBack, provider)
	for i, s := range []*socket{open, old, lately} {
		b.upgrade(uint64(i+1)<<32, s)
	}
	old.Close()
	b.wait(2 * maxLag)
	lately.Close()
	b.wait(maxLag)
	kept := map[*Leg]bool{}
	for range recentSlots {
		b.pool.sweep()
		for _, s := range b.pool.recent[b.pool.swept] {
			kept[s.leg] = true
		}
	}
	if !kept[&open.Leg] || kept[&old.Leg] || !kept[&lately.Leg] {
		t.Errorf("kept: the open leg %t, the old one %t, the one that has just closed %t", kept[&open.Leg], kept[&old.Leg], kept[&lately.Leg])
	}
}

func TestOnlyOneRecordingShowsThatUpgradesDoNotNest(t *testing.T) {
	at := func(input int, time int64) reassembly.Position {
		return reassembly.Position{Input: input, Packet: 1, Time: time}
	}
	var line timeline.Timeline
	line.SetCoverage([]timeline.Coverage{{Recording: 0}, {Recording: 0}, {Recording: 2}}) // The first two were rotated.
	first := opening{Asked: at(0, 1), Answered: at(0, 2)}
	for input, want := range []bool{false, false, true} {
		second := opening{Asked: at(input, 3), Answered: at(input, 4)}
		if got := first.nests(&second, &line); got != want {
			t.Errorf("with the second upgrade in input %d: %t, want %t", input, got, want)
		}
	}
}
