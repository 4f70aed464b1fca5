package relay_test

import (
	"testing"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/timeline"
)

func TestAnotherCallersAnnouncementIsNoCandidate(t *testing.T) {
	s := newStage(t, relay.Options{})
	laptop, desktop := model.Caller{Identity: "laptop", Address: host}, model.Caller{Identity: "desktop", Address: host}
	s.caller = laptop
	first := s.burst(1, 1)[0] // It shows how the socket's connects are announced.
	s.relay(first, up, "AB", "AB")
	s.relay(first, down, "CD", "CD")
	s.wait(time.Second)

	own := tunnel{connect: s.ask(2)}
	s.caller = desktop
	s.answer(s.announce(3), model.Connected)
	s.caller = laptop
	own.accepted = s.announce(2)
	s.answer(own.accepted, model.Connected)
	s.answer(own.connect, model.Connected)
	s.finish()
	s.expectPairing(relay.Certain, first, own)
	s.expect()
}

func TestTwoOtherTunnelsShowThatTwoFilesAreOfOneRun(t *testing.T) {
	for others, want := range []string{"skipped 1?", "skipped 1?", "skipped 1"} {
		s := newStage(t, relay.Options{})
		from, until := int64(time.Hour), int64(time.Hour+time.Minute)
		s.timeline.SetClocks(make([]timeline.InputClock, 2))
		s.timeline.SetCoverage([]timeline.Coverage{
			{From: from, Until: until},
			{From: from, Until: until, Recording: 1, Wire: 1, Offset: 5 * time.Minute}, // Its own times do not overlap.
		})
		tunnels := s.burst(1, uint32(1+others))
		for _, tunnel := range tunnels {
			tunnel.accepted.Asked.Input = 1
			s.relay(tunnel, up, "AB", "AB")
		}
		s.relay(tunnels[0], down, "CDE", "CE")
		s.finish()
		s.expect(want)
	}
}

func TestAFileMergedFromTwoHostsIsPairedByContentOnly(t *testing.T) {
	for _, c := range []struct {
		entered, left string
		certain       bool
	}{{"", "", false}, {"A", "B", false}, {"AB", "AB", true}} {
		s := newStage(t, relay.Options{})
		s.connector.AtClient, s.accept.Conn.Client = true, host.Next()
		tunnel := s.burst(1, 1)[0]
		s.relay(tunnel, down, c.entered, c.left)
		s.finish()
		s.expect()
		if got := s.report(tunnel.connect).Pairing; (got == relay.Certain) != c.certain {
			t.Errorf("%q entered and %q left: the pairing is %d", c.entered, c.left, got)
		}
	}
}
