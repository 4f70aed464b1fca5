package reassembly_test

import (
	"testing"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func TestICMPAboutASegment(t *testing.T) {
	var c w.Capture
	talk(&c, "a", "b")
	stray := c.Segments[3]
	stray.Seq += 1000
	var r recorder
	a := r.feed(reassembly.Options{}, c.Segments)
	for _, p := range w.Packets([]w.Segment{stray, c.Segments[3]}, 0) {
		a.Packet(new(w.ICMP(p, "192.0.2.254", 3, 4, 1400)))
	}
	a.Close()
	r.streams[0].expectSigns(t, "< too big 7-7")
}

func TestICMPAboutADial(t *testing.T) {
	var c w.Capture
	talk(&c)
	var r recorder
	a := r.feed(reassembly.Options{}, c.Segments[:1])
	a.Packet(new(w.ICMP(w.Packets(c.Segments, 0)[0], "192.0.2.254", 3, 10, 0)))
	a.Close()
	if len(r.dials) != 1 {
		t.Fatalf("the dials are %+v", r.dials)
	}
	d := r.dials[0]
	if d.Outcome != reassembly.Unreachable || d.ICMP.From.String() != "192.0.2.254" || !d.ICMP.Forbidden() ||
		d.ICMP.String() != `ICMP "host administratively prohibited"` {
		t.Errorf("the dial is %+v", d)
	}
}
