package reassembly_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// delays is a recorder that is told of delays.
type delays struct {
	recorder
	latest, longest time.Duration
}

func (d *delays) Delayed(delay time.Duration) { d.latest, d.longest = delay, max(d.longest, delay) }

func (d *delays) take(options reassembly.Options, segments []w.Segment) *reassembly.Assembler {
	a := reassembly.NewAssembler(d, options)
	for _, p := range w.Packets(segments, 0) {
		a.Packet(&p)
	}
	return a
}

func slowTalk() *w.Capture {
	c := &w.Capture{ACKEvery: 1}
	s := c.Dial(w.Connector, w.Provider)
	for i := range 80 {
		c.Wait(50 * time.Millisecond)
		s.Write(reassembly.Side(i%2), []byte{'a' + byte(i%26), '.'})
	}
	s.Reset(w.Dialer)
	return c
}

func TestALaggingDirectionIsWaitedFor(t *testing.T) {
	whole := assemble(slowTalk().Segments)[0]
	for _, late := range []string{w.Connector, w.Provider} {
		for _, lag := range []time.Duration{300 * time.Millisecond, 2 * time.Second} {
			var d delays
			d.take(reassembly.Options{AwaitLag: true}, w.Lag(slowTalk().Segments, late, lag)).Close()
			if len(d.streams) != 1 || !d.streams[0].Handshake || !slices.EqualFunc(d.streams[0].data[:], whole.data[:], slices.Equal) {
				t.Errorf("with %s late by %v, the calls are %q", late, lag, d.streams[0].calls)
			}
			if d.longest < lag-200*time.Millisecond {
				t.Errorf("with %s late by %v, the longest delay is %v", late, lag, d.longest)
			}
		}
	}
}

func TestALiveDirectionIsWaitedForOnceItHasLagged(t *testing.T) {
	var d delays
	d.take(reassembly.Options{}, w.Lag(slowTalk().Segments, w.Provider, 300*time.Millisecond)).Close()
	got, want := d.streams[0].data[w.Listener], assemble(slowTalk().Segments)[0].data[w.Listener]
	if len(got) != len(want) || !slices.Equal(got[20:], want[20:]) {
		t.Errorf("got %q, want the end of %q", got, want)
	}
}

func TestARealGapIsNotTakenForLag(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	talk(&c, "one", "two", "three")
	for name, test := range map[string]struct {
		options reassembly.Options
		packets []int
	}{
		"its direction goes on": {reassembly.Options{AwaitLag: true}, []int{1, 2, 3, 4, 5, 7, 8, 9}},
		"live":                  {reassembly.Options{}, []int{1, 2, 3, 4, 5, 7, 8}},
	} {
		var d delays
		d.take(test.options, pick(&c, test.packets...)).Idle(110 * time.Millisecond)
		if len(d.streams[0].calls) != 3 || d.longest != 0 {
			t.Errorf("%s: the calls are %q, after a delay of %v", name, d.streams[0].calls, d.longest)
		}
	}
}

func TestTheWaitForLagEnds(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	talk(&c, "one", "two", "three")
	var d delays
	a := d.take(reassembly.Options{AwaitLag: true}, pick(&c, 1, 2, 3, 4, 5, 7, 8))
	if a.Idle(time.Second); len(d.streams[0].calls) != 1 || d.latest == 0 {
		t.Errorf("after a second the calls are %q, and the delay is %v", d.streams[0].calls, d.latest)
	}
	if a.Idle(reassembly.MaxLag); len(d.streams[0].calls) != 3 || d.latest != 0 {
		t.Errorf("in the end the calls are %q, and the delay is %v", d.streams[0].calls, d.latest)
	}
}

func TestBytesThatAreStampedAfterTheirAcknowledgementAreLate(t *testing.T) {
	for delay, want := range map[time.Duration][]time.Duration{50 * time.Millisecond: nil, 200 * time.Millisecond: {200 * time.Millisecond}} {
		c := w.Capture{ACKEvery: 1}
		talk(&c, "one", "two", "three")
		segments := pick(&c, 1, 2, 3, 4, 5, 7, 6)
		segments[6].Time = segments[5].Time + int64(delay)
		var d delays
		if d.take(reassembly.Options{AwaitLag: true}, segments).Close(); !slices.Equal(d.streams[0].late, want) {
			t.Errorf("after %v they are late by %v, want %v", delay, d.streams[0].late, want)
		}
	}
}

func TestAGapDoesNotWaitForARetransmissionOfThePeer(t *testing.T) {
	var c w.Capture
	s := c.Dial(w.Connector, w.Provider)
	s.Write(w.Dialer, []byte("first"))
	s.Write(w.Listener, []byte("dropped on the way")) // 5
	s.Crossing(func() {
		s.Write(w.Dialer, []byte("not captured")) // 6
		s.Ping(w.Dialer)
	})
	s.Write(w.Listener, []byte("waits"))
	segments := pick(&c, 1, 2, 3, 4, 7, 8)
	segments[4].Seq, segments[4].Payload = segments[5].Ack, nil // a bare acknowledgement
	var d delays
	d.take(reassembly.Options{}, segments).Idle(110 * time.Millisecond)
	if calls := d.streams[0].calls; len(calls) != 2 || !strings.HasPrefix(calls[1], "> gap") {
		t.Errorf("the calls are %q", calls)
	}
}
