package dissect

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"dvsniff/internal/budget"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// smallBudget is below what ReadFiles allows, so that little traffic reaches it.
const smallBudget budget.Total = 16 << 20

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func nthDialer(i int) string { return fmt.Sprintf("10.1.%d.%d:40000", i>>8, i&255) }

func busyTunnels(c *w.Capture, tunnels, calls uint32) {
	s := c.Open(nthDialer(0))
	for scope := uint32(1); scope <= tunnels; scope++ {
		s.Connect(scope, "farm")
		s.Connected(scope)
		for call := range calls {
			s.Up(scope, w.Request(call+1, "\x05{}"))
			s.Down(scope, w.Finish(call+1))
		}
	}
}

// The ledger is only as good as its costs, so this compares it with the heap.
func TestMemoryStaysWithinTheBudget(t *testing.T) {
	for _, shape := range []struct {
		name    string
		partial bool
		script  func(c *w.Capture)
	}{
		{"calls", false, func(c *w.Capture) { busyTunnels(c, 250, 110) }},
		{"connects", true, func(c *w.Capture) { busyTunnels(c, 12_000, 0) }},
		{"sockets", true, func(c *w.Capture) {
			for i := range 3500 {
				c.Open(nthDialer(i)).Connect(1, "farm")
			}
		}},
		{"relays", true, func(c *w.Capture) {
			connector, acceptor := c.Open(nthDialer(0)), c.Open(nthDialer(1)).Accept("farm")
			for scope := range uint32(4000) {
				r := w.OpenRelay(connector, acceptor, scope+1, "farm")
				for call := range uint32(5) {
					r.Up(w.Request(call+1, fmt.Sprintf("\x05{\"job\":%8d}", scope)))
					r.Down(w.Finish(call + 1))
				}
			}
		}},
		{"messages", true, func(c *w.Capture) {
			message := w.AppendWebSocket(nil, w.Dialer, 0x82, 1, []byte(w.Connect(1, strings.Repeat("a", 200_000))))
			for i := range 100 {
				c.Open(nthDialer(i)).Write(w.Dialer, message[:len(message)-1])
			}
		}},
	} {
		t.Run(shape.name, func(t *testing.T) {
			var c w.Capture
			shape.script(&c)
			packets := w.Packets(c.Segments, 0)
			noted, partial := false, false
			d := New(Events{Scope: func(*Scope) {}, Finding: func(f *Finding) {
				if f.Severity != Note {
					t.Errorf("a limit caused a %s: %s", f.Severity, f.Message)
				}
				noted = noted || f.Rule == LimitReached && strings.Contains(f.Message, "--max-memory")
				partial = partial || f.Partial
			}}, Options{MaxMemory: int(smallBudget)})
			a := reassembly.NewAssembler(d, reassembly.Options{Memory: smallBudget.TCP()})
			before := liveHeap()
			for i := range packets {
				a.Packet(&packets[i])
			}
			// The tables of fixed size, and the ended tunnels and sockets that they refer to, are not in the ledger.
			const tables = 10 << 20
			held, allowed := liveHeap()-before, smallBudget.Dissector(0)+tables
			if a.Stats().OpenConnections > 100 {
				allowed += smallBudget.TCP()
			}
			t.Logf("the heap grew by %d KiB, and the ledger has %d KiB", held>>10, d.memory.Used()>>10)
			if held > allowed {
				t.Errorf("that is more than %d KiB", allowed>>10)
			}
			a.Close()
			if err := d.Close(); err != nil {
				t.Fatal(err)
			}
			if !noted || partial != shape.partial {
				t.Errorf("noted: %v, partial: %v", noted, partial)
			}
			// One accept scope stays on the roster.
			if left := d.memory.Used(); left < 0 || left > 4096 {
				t.Errorf("the ledger is left with %d bytes", left)
			}
			runtime.KeepAlive(packets)
			runtime.KeepAlive(&c)
		})
	}
}
