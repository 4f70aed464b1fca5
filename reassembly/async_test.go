package reassembly_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// journal writes down every call in one list. It pins a connection that starts with P, and ignores one with I,
// or with W but for its health.
type journal struct{ calls []string }

type journalled struct {
	*journal
	conn    *reassembly.Conn
	ignored bool
}

func (j *journal) note(call ...any) { j.calls = append(j.calls, fmt.Sprintln(call...)) }

func (j *journal) Open(c *reassembly.Conn) reassembly.Stream {
	j.note("open", c.ID, c.Endpoints, c.Handshake)
	return &journalled{journal: j, conn: c}
}

func (j *journal) LimitReached(limit reassembly.Limit, c *reassembly.Conn, at reassembly.Position) {
	j.note("limit", limit, c.ID, c.Pinned(), at)
}

func (j *journal) Advance(clock time.Duration) { j.note("advance", clock) }

func (j *journal) Reached(at reassembly.Position) { j.note("reached", at) }

func (j *journal) Dialled(dial reassembly.Dial) { j.note("dial", dial) }

func (s *journalled) Health(sign reassembly.Sign) { s.note("sign", s.conn.ID, sign) }

func (s *journalled) Alias(ends [2]netip.AddrPort) { s.note("alias", s.conn.ID, ends) }

func (s *journalled) Late(by time.Duration) { s.note("late", s.conn.ID, by) }

func (s *journalled) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	s.note("data", s.conn.ID, from, string(data), at)
	switch data[0] {
	case 'P':
		s.conn.Pin()
	case 'I':
		s.ignored = true
		s.conn.Ignore()
	}
}

func (s *journalled) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	s.note("gap", s.conn.ID, from, length, at)
}

func (s *journalled) Close(end reassembly.End) {
	if !s.ignored {
		s.note("close", s.conn.ID, end)
	}
}

func journalOf(options reassembly.Options, segments []w.Segment) []string {
	var j journal
	a := reassembly.NewAssembler(&j, options)
	for _, p := range w.Packets(segments, 0) {
		a.Packet(&p)
		clear(p.Data) // It was only lent.
	}
	a.Close()
	return j.calls
}

// borrowedJournalOf lends the packets in runs, and spoils each run when it comes back.
func borrowedJournalOf(t *testing.T, options reassembly.Options, segments []w.Segment) []string {
	t.Helper()
	var j journal
	var onLoan atomic.Int64
	a := reassembly.NewAssembler(&j, options)
	for run := range slices.Chunk(w.Packets(segments, 0), 700) {
		onLoan.Add(1)
		a.Borrow(run, func() {
			for _, p := range run {
				clear(p.Data)
			}
			onLoan.Add(-1)
		})
	}
	a.Close()
	if onLoan.Load() != 0 {
		t.Errorf("%d runs of packets were not given back", onLoan.Load())
	}
	return j.calls
}

// crowd scripts 300 connections that talk in random order. A journal pins some, and ignores others.
func crowd(rng *rand.Rand) []w.Segment {
	const letters = "PIx"
	var c w.Capture
	var sockets []*w.Socket
	for i := range 300 {
		s := c.Dial(fmt.Sprint("203.0.113.2:", i+1), w.Provider)
		s.Write(w.Dialer, []byte{letters[rng.IntN(len(letters))]})
		sockets = append(sockets, s)
		for range 30 {
			text := fmt.Append(nil, rng.Uint64())
			if rng.IntN(20) == 0 {
				text = bytes.Repeat(text, 50)
			}
			sockets[rng.IntN(len(sockets))].Write(reassembly.Side(rng.IntN(2)), text)
		}
		if i%3 == 2 {
			sockets[0].Shut(w.Dialer)
			sockets = sockets[1:]
		}
	}
	return c.Segments
}

func TestConcurrentHandlerGetsTheSameCalls(t *testing.T) {
	for seed := range uint64(4) {
		rng := rand.New(rand.NewPCG(seed, 0))
		damaged := func() []w.Segment {
			return w.Retime(w.Lose(rng, w.Reorder(rng, crowd(rng), 10, 20), 100, 3))
		}
		for name, test := range map[string]struct {
			options  reassembly.Options
			segments []w.Segment
		}{
			"damage":     {reassembly.Options{}, damaged()},
			"full table": {reassembly.Options{MaxConnections: 100}, damaged()},
			"full queue": {reassembly.Options{MaxQueuedSegments: 8}, damaged()},
			"idle":       {reassembly.Options{IdleTimeout: 100 * time.Millisecond}, crowd(rng)},
		} {
			want := journalOf(test.options, test.segments)
			test.options.Concurrent = true
			if diff := cmp.Diff(want, journalOf(test.options, test.segments)); diff != "" {
				t.Errorf("%s, seed %d: the calls differ from the direct ones:\n%s", name, seed, diff)
			}
			test.options.Concurrent = seed > 0
			if diff := cmp.Diff(want, borrowedJournalOf(t, test.options, test.segments)); diff != "" {
				t.Errorf("%s, seed %d: the calls differ for borrowed packets:\n%s", name, seed, diff)
			}
		}
	}
}

func TestConcurrentIgnoreStopsTheQueueing(t *testing.T) {
	var c w.Capture
	var j journal
	s := talk(&c, "I")
	a := reassembly.NewAssembler(&j, reassembly.Options{Concurrent: true, MaxQueuedSegments: 20})
	lost := len(c.Segments)
	s.Write(w.Dialer, make([]byte, 100*w.MSS))
	for _, p := range w.Packets(slices.Delete(c.Segments, lost, lost+1), 0) {
		a.Packet(&p)
	}
	a.Close()
	if slices.ContainsFunc(j.calls, func(call string) bool { return call[:5] == "limit" }) {
		t.Errorf("an ignored connection reached a limit: %q", j.calls)
	}
}

func TestConcurrentIgnoreTakesEffectAtOnceOnABusyHost(t *testing.T) {
	t.Run("copied", func(t *testing.T) {
		ignoreOnABusyHost(t, "I", func(a *reassembly.Assembler, packets []reassembly.Packet) {
			for i := range packets {
				a.Packet(&packets[i])
			}
		})
	})
	// Each loan ends a batch before it is full.
	t.Run("borrowed", func(t *testing.T) {
		ignoreOnABusyHost(t, "I"+string(make([]byte, 1000)), func(a *reassembly.Assembler, packets []reassembly.Packet) {
			for run := range slices.Chunk(packets, 100) {
				a.Borrow(run, func() {})
			}
		})
	})
}

func ignoreOnABusyHost(t *testing.T, opening string, give func(*reassembly.Assembler, []reassembly.Packet)) {
	var c w.Capture
	for i := range 3000 {
		s := c.Dial(fmt.Sprint("203.0.113.2:", i+1), w.Provider)
		for _, text := range []string{opening, "x", "x"} {
			s.Write(w.Dialer, []byte(text))
		}
	}
	s := talk(&c, "I")
	lost := len(c.Segments)
	s.Write(w.Dialer, make([]byte, 10*w.MSS))
	a := reassembly.NewAssembler(new(journal), reassembly.Options{Concurrent: true})
	defer a.Close()
	give(a, w.Packets(slices.Delete(c.Segments, lost, lost+1), 0))
	if queued := a.QueuedSegments(); queued > 0 {
		t.Errorf("%d segments of an ignored connection are queued", queued)
	}
}
