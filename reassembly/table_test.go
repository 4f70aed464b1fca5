package reassembly_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// gopacket merges a reused pair of ports into the old stream, makes a stream of the last ACK, and closes only one side
// at an RST.
func TestPortReuse(t *testing.T) {
	for cause, end := range map[reassembly.Cause]func(*w.Socket){
		reassembly.Closed:   func(s *w.Socket) { s.Shut(w.Listener) },
		reassembly.Reset:    func(s *w.Socket) { s.Reset(w.Listener) },
		reassembly.Replaced: func(*w.Socket) {},
	} {
		var c w.Capture
		var r recorder
		end(talk(&c, "old", "old"))
		talk(&c, "new", "new").Shut(w.Dialer)
		if a := r.feed(reassembly.Options{}, c.Segments); a.Stats().Connections != 2 || a.Stats().OpenConnections != 0 {
			t.Fatalf("cause %d: %+v", cause, a.Stats())
		}
		old, fresh := r.streams[0], r.streams[1]
		if old.end.Cause != cause || cause != reassembly.Replaced && old.end.By != w.Listener || string(fresh.data[0])+string(fresh.data[1]) != "newnew" {
			t.Errorf("cause %d: the old stream ends with %+v, and the new one has %q", cause, old.end, fresh.calls)
		}
	}
}

func TestPortReuseWithoutAHandshake(t *testing.T) {
	var c w.Capture
	talk(&c, "old", "old")
	talk(&c, "a", "b", "c", "d", "e")
	streams := assemble(slices.Delete(c.Segments, 5, 8))
	if streams[0].expect(t, "> old @4", "< old @5"); len(streams) != 2 || streams[1].Handshake {
		t.Errorf("%d streams, the last of them %+v", len(streams), streams[len(streams)-1].Conn)
	}
}

// gopacket reports no skip there.
func TestLossJustBeforeAFIN(t *testing.T) {
	var c w.Capture
	talk(&c, "kept", "", "lost").Shut(w.Dialer)
	assemble(pick(&c, 1, 2, 3, 4, 6, 7, 8))[0].expect(t, "> kept @4", "> gap 4 @6")
}

func TestKeepAliveIsNoData(t *testing.T) {
	var c w.Capture
	talk(&c, "a", "b", "c")
	segments := pick(&c, 1, 2, 3, 4, 5, 4, 6)
	segments[5].Payload = []byte{0}
	assemble(segments)[0].expect(t, "> a @4", "< b @5", "> c @7")
}

func TestSilenceIsNormalUntilTheIdleTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]reassembly.Cause{0: reassembly.CaptureEnded, time.Hour: reassembly.Expired} {
		var c w.Capture
		var r recorder
		s := talk(&c, "a", "b")
		c.Wait(20 * time.Hour)
		s.Write(w.Dialer, []byte("c"))
		if r.feed(reassembly.Options{IdleTimeout: timeout}, c.Segments).Close(); r.streams[0].end.Cause != want {
			t.Errorf("with a timeout of %v, the stream ends with %+v", timeout, r.streams[0].end)
		}
	}
}

func TestSYNFloodSparesPinnedConnections(t *testing.T) {
	for pinned, wantEvicted := range map[int]int{1: 0, 99: 0, 101: 13} {
		var c w.Capture
		for i := range pinned {
			c.Dial(fmt.Sprint("203.0.113.2:", i), w.Provider).Write(w.Dialer, []byte("a"))
		}
		for i := range 5000 {
			syn := c.Segments[0]
			syn.Seq += uint32(i+1) << 10
			syn.Src = netip.MustParseAddrPort(fmt.Sprint("203.0.113.1:", i))
			c.Segments = append(c.Segments, syn)
		}
		r := recorder{pin: true}
		open := r.feed(reassembly.Options{MaxConnections: 100}, c.Segments).Stats().OpenConnections
		evicted := slices.DeleteFunc(r.streams, func(s *stream) bool { return s.end == nil })
		if len(evicted) != wantEvicted || open > 100+100/8 || len(r.limits) != 5000+pinned-open {
			t.Errorf("of %d pinned connections, %d were evicted; %d are open, after %d limit calls", pinned, len(evicted), open, len(r.limits))
		}
	}
}

// gopacket's own page limits are soft.
func TestQueueLimitGivesUpTheHole(t *testing.T) {
	var c w.Capture
	var r recorder
	talk(&c, string(make([]byte, 100*w.MSS)))
	r.feed(reassembly.Options{MaxQueuedSegments: 20}, slices.Delete(c.Segments, 3, 4))
	if !slices.Equal(r.limits, []reassembly.Limit{reassembly.QueueLimit}) || r.streams[0].total[w.Dialer] != 100*w.MSS {
		t.Errorf("the limits reached are %v, and %d bytes are accounted for", r.limits, r.streams[0].total[w.Dialer])
	}
}

// gopacket's FlushAll runs in map order.
func TestCloseGoesOldestFirst(t *testing.T) {
	var c w.Capture
	for i := range 30 {
		s := c.Dial(fmt.Sprint("203.0.113.1:", i), w.Provider)
		s.Write(w.Dialer, make([]byte, 2*w.MSS))
		c.Segments = slices.Delete(c.Segments, len(c.Segments)-2, len(c.Segments)-1)
	}
	streams := assemble(c.Segments)
	if len(streams) != 30 || !slices.IsSortedFunc(streams, func(a, b *stream) int { return int(a.ID) - int(b.ID) }) {
		t.Errorf("%d streams were flushed, or not in order", len(streams))
	}
}

func TestNegativeLimitsAreTheDefaults(t *testing.T) {
	var c w.Capture
	var r recorder
	talk(&c, "ask", "answer")
	r.feed(reassembly.Options{MaxConnections: -1, MaxQueuedSegments: -1, IdleTimeout: -1}, pick(&c, 1, 2, 3, 5, 4)).Close()
	if r.streams[0].expect(t, "> ask @5", "< answer @4"); len(r.limits) > 0 {
		t.Errorf("the limits %v were reached", r.limits)
	}
}

func TestPacketsWithoutNumbersAreCounted(t *testing.T) {
	var c w.Capture
	var r recorder
	talk(&c, "ask", "answer")
	a := reassembly.NewAssembler(&r, reassembly.Options{})
	for _, p := range w.Packets(c.Segments, 0) {
		p.At.Packet = 0
		a.Packet(&p)
	}
	r.streams[0].expect(t, "> ask @4", "< answer @5")
}
