package relay_test

import (
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/timeline/clock"
)

func TestEachMismatchIsFoundOnce(t *testing.T) {
	for left, want := range map[string][]string{
		"ABCD": nil, "AB": nil,
		"ABXD": {"altered 1"}, "ABBCD": {"repeated 1"}, "ACBD": {"reordered 1"}, "ABD": {"skipped 1"}, "ABXCD": {"invented 1"},
	} {
		for _, sender := range []codec.Role{up, down} {
			s := newStage(t, relay.Options{})
			tunnel := s.burst(1, 1)[0]
			s.relay(tunnel, sender, "ABCD", left)
			s.finish()
			s.expect(want...)
			if got := s.report(tunnel.connect).Legs[sender].Mismatched; got != uint64(len(want)) {
				t.Errorf("%s: %d frames count as mismatched", left, got)
			}
		}
	}
}

func TestALeakIsOneFinding(t *testing.T) {
	for _, frame := range []string{"X", "x"} {
		s := newStage(t, relay.Options{})
		tunnels := s.burst(1, 2)
		for _, tunnel := range tunnels {
			s.relay(tunnel, down, "ABx", "ABx")
		}
		s.show(tunnels[0].accepted, down, frame, 1)
		s.show(tunnels[1].connect, down, frame, 1)
		for _, tunnel := range tunnels {
			s.relay(tunnel, down, "C", "C")
		}
		s.wait(time.Second)
		s.finish()
		s.expect("crossed 2")
	}
}

func TestALossExcusesOnlyWhatItCouldHide(t *testing.T) {
	s := newStage(t, relay.Options{})
	tunnel := s.burst(1, 1)[0]
	s.relay(tunnel, down, "ABCD", "AB")
	s.connector.Losses.Add(codec.Server)
	s.relay(tunnel, down, "E", "E")
	s.accept.Conn.Losses.Add(codec.Client)
	s.relay(tunnel, down, "G", "FG")
	s.relay(tunnel, down, "HI", "I")
	s.finish()
	s.expect("skipped 1")
	if counts := s.report(tunnel.connect).Legs[down]; counts.Matched != 5 || counts.Unverified != 3 {
		t.Errorf("%+v", counts)
	}
}

func TestOneRareFrameEarnsOnlyAWarningInAStandingTunnel(t *testing.T) {
	for _, c := range []struct{ entered, left, want string }{{"AZ", "AX", "altered 1?"}, {"ABZ", "ABX", "altered 1"}} {
		s := newStage(t, relay.Options{})
		s.accept = s.unnamed(s.socket(3))
		s.relay(s.standing(1, down), down, c.entered, c.left)
		s.finish()
		s.expect(c.want)
	}
}

func TestAFrameIsUndeliveredOnlyIfNoOtherAnnouncementFits(t *testing.T) {
	for announcements, want := range map[uint32]bool{1: true, 2: false} {
		s := newStage(t, relay.Options{})
		connect := s.ask(1)
		for id := range announcements {
			s.answer(s.announce(id), model.Connected)
		}
		s.answer(connect, model.Connected)
		s.show(connect, up, "a", nil)
		s.wait(time.Second)
		if at, got := s.Undelivered(connect); got != want || got && at.Packet != s.packets {
			t.Errorf("with %d announcements: %t at packet %d", announcements, got, at.Packet)
		}
	}
}

func TestLiveADifferenceWaitsOnlyForTheOtherSocket(t *testing.T) {
	s := newStage(t, relay.Options{Live: true})
	s.relay(s.burst(1, 1)[0], down, "ABC", "AC")
	s.expect()
	s.wait(clock.Settle + step)
	s.expect("skipped 1")
}
