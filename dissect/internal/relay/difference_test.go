package relay

import (
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline/clock"
)

func TestEachMismatchIsFoundOnce(t *testing.T) {
	for left, want := range map[string][]string{
		"ABCD": nil, "AB": nil,
		"ABXD": {"altered 1"}, "ABBCD": {"repeated 1"}, "ACBD": {"reordered 1"}, "ABD": {"skipped 1"}, "ABXCD": {"invented 1"},
	} {
		for _, sender := range []codec.Role{up, down} {
			s := newStage(Options{})
			tunnel := s.burst(1, 1)[0]
			s.relay(tunnel, sender, "ABCD", left)
			s.finish()
			s.expect(t, want...)
			if got := tunnel.connect.Report().Legs[sender].Mismatched; got != uint64(len(want)) {
				t.Errorf("%s: %d frames count as mismatched", left, got)
			}
		}
	}
}

func TestALeakIsOneFinding(t *testing.T) {
	for _, frame := range []string{"X", "x"} {
		s := newStage(Options{})
		tunnels := s.burst(1, 2)
		for _, tunnel := range tunnels {
			s.relay(tunnel, down, "ABx", "ABx")
		}
		s.show(tunnels[0].accepted, down, frame, 1)
		s.show(tunnels[1].connect, down, frame, 1)
		for _, tunnel := range tunnels {
			s.relay(tunnel, down, "C", "C")
		}
		s.wait(grace)
		s.finish()
		s.expect(t, "crossed 2")
	}
}

func TestALossExcusesOnlyWhatItCouldHide(t *testing.T) {
	s := newStage(Options{})
	tunnel := s.burst(1, 1)[0]
	s.relay(tunnel, down, "ABCD", "AB")
	s.connector.Losses.Add(codec.Server)
	s.relay(tunnel, down, "E", "E")
	s.accept.Socket.Losses.Add(codec.Client)
	s.relay(tunnel, down, "G", "FG")
	s.relay(tunnel, down, "HI", "I")
	s.finish()
	s.expect(t, "skipped 1")
	if counts := tunnel.connect.Report().Legs[down]; counts.Matched != 5 || counts.Unverified != 3 {
		t.Errorf("%+v", counts)
	}
}

func TestLiveADifferenceWaitsOnlyForTheOtherSocket(t *testing.T) {
	s := newStage(Options{Live: true})
	s.relay(s.burst(1, 1)[0], down, "ABC", "AC")
	s.expect(t)
	s.wait(clock.Settle + step)
	s.expect(t, "skipped 1")
}
