package timeline

import (
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

func second(n float64) int64 { return 1e18 + int64(n*1e9) }

func packet(input int, at float64) reassembly.Position {
	return reassembly.Position{Input: input, Packet: 1, Time: second(at)}
}

// stage is a Timeline with one socket, which began at second 1 of the first input.
type stage struct {
	*testing.T
	Timeline
	socket Socket
}

func newStage(t *testing.T, inputs ...Coverage) *stage {
	s := &stage{T: t, socket: Socket{Losses: new(Losses)}}
	s.SetClocks(make([]InputClock, len(inputs)))
	s.SetCoverage(inputs)
	s.reach(0, 0)
	s.Heard(&s.socket, packet(0, 1))
	return s
}

func file(recording int, from, until float64) Coverage {
	return Coverage{Recording: recording, From: second(from), Until: second(until)}
}

func (s *stage) reach(input int, at float64) {
	s.Reached(packet(input, at))
	s.Advance(time.Duration(second(at) - second(0)))
}

func (s *stage) expect(from, until float64, want Answer) {
	s.Helper()
	if got := s.Captured(&s.socket, codec.Server, second(from), second(until)); got != want {
		s.Errorf("from %v to %v: got %d, want %d", from, until, got, want)
	}
}

func (s *stage) expectHorizon(want float64) {
	s.Helper()
	if got := s.Horizon(&s.socket); got != second(want) {
		s.Errorf("the horizon is %v, want %v", float64(got-second(0))/1e9, want)
	}
}

func TestLaterTrafficOverrulesADrop(t *testing.T) {
	s := newStage(t)
	s.Dropped(0, second(2), second(3))
	s.reach(0, 20)
	s.expect(1, 6, No)
	s.expect(4, 9, Unknown)
	s.Data(&s.socket, reassembly.First, packet(0, 4))
	s.expect(1, 3, Yes)
	s.expect(1, 6, Unknown)
	if !s.Lossy(&s.socket, second(20)) || s.Lossy(&s.socket, second(700)) {
		t.Error("a drop does not count for ten minutes")
	}
}

func TestNothingOverrulesAPossibleStep(t *testing.T) {
	s := newStage(t)
	s.Mistimed(0, second(2), second(60))
	s.reach(0, 60)
	s.expectHorizon(2 + 1e-9)
	s.reach(0, 70)
	s.expectHorizon(70)
	s.Data(&s.socket, reassembly.First, packet(0, 70))
	s.expect(1, 6, No)
	s.expect(60, 65, Yes)
}

func TestRotatedFilesShowASilentSocket(t *testing.T) {
	s := newStage(t, file(0, 0, 10), file(0, 12, 30), file(2, 100, 130))
	s.reach(1, 20)
	s.expectHorizon(20)
	s.expect(1, 20, Unknown)
	s.reach(2, 110)
	s.expectHorizon(30)
	s.expect(28, 33, No)

	s.Gap(&s.socket, packet(2, 110), true)
	s.Data(&s.socket, reassembly.First, packet(2, 110))
	s.expectHorizon(110)
	if s.Lossy(&s.socket, second(110)) {
		t.Error("bytes that were sent between two captures count as lost by one")
	}
}

func TestAnotherHostsFileShowsASocketForLonger(t *testing.T) {
	s := newStage(t, file(0, 0, 10), file(1, 0, 30))
	s.reach(1, 25)
	s.expect(8, 13, No)
	s.SeenIn(&s.socket, 1)
	s.expectHorizon(25)
	s.expect(8, 13, Unknown)
}

func TestALimitEndsTheSightOfASocket(t *testing.T) {
	s := newStage(t)
	s.Ended(&s.socket, reassembly.End{Cause: reassembly.Evicted, At: packet(0, 3)})
	s.reach(0, 20)
	s.expectHorizon(3)
	s.expect(1, 2, Yes)
	s.expect(1, 6, No)
}

func TestTheTimeBetweenGapsIsWhole(t *testing.T) {
	s := newStage(t)
	for i := range 40_000 {
		s.socket.Losses.Frame(codec.Server, second(float64(10*i)))
		s.socket.Losses.Add(codec.Server)
		s.socket.Losses.Frame(codec.Server, second(float64(10*i+1)))
		s.Dropped(0, second(float64(10*i)), second(float64(10*i+1)))
	}
	s.expect(399_952, 399_958, Yes)
	s.expect(399_958, 399_961, No)
	s.expect(0, 1, No)
}

func TestALaggingDirectionWidensTheSlack(t *testing.T) {
	s := newStage(t)
	var other Socket
	s.Data(&s.socket, reassembly.Second, packet(0, 2.3))
	s.Data(&s.socket, reassembly.First, packet(0, 2))
	if got := s.Before(other.At(packet(0, 5)), s.socket.At(packet(0, 5.2))); got != Unknown {
		t.Errorf("within the lag: %d", got)
	}
	if got := s.Before(other.At(packet(0, 5)), s.socket.At(packet(0, 5.4))); got != Yes {
		t.Errorf("beyond the lag: %d", got)
	}
}

func TestOnlyTheWireOrTheirOwnTimesMakeInputsConcurrent(t *testing.T) {
	moved := func(input, wire int, by time.Duration) Coverage {
		return Coverage{Recording: input, From: second(0), Until: second(10), Offset: by, Wire: wire}
	}
	s := newStage(t, moved(0, 0, 0), moved(1, 0, time.Minute), moved(2, 2, time.Second), moved(3, 3, time.Minute*5))
	for input, want := range []bool{true, true, true, false} {
		if got := s.Concurrent(s.socket.At(packet(0, 1)), s.socket.At(packet(input, 1))); got != want {
			t.Errorf("input %d: %t", input, got)
		}
	}
}
