package diagnose

import (
	"testing"

	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

func TestAProviderThatStoppedReadingFirstExplainsADaemonThatStopped(t *testing.T) {
	for first, want := range map[reassembly.Side][]string{
		providerSide: {"peer-not-reading provider 1", "peer-not-reading acceptor farm 1 < peer-not-reading"},
		clientSide:   {"peer-not-reading acceptor farm 1", "peer-not-reading provider 1"},
	} {
		s := newScene(t)
		socket := s.accept("farm").socket
		s.trouble(second, reassembly.ZeroWindow, socketEnd{socket, first})
		s.trouble(8*second, reassembly.ZeroWindow, socketEnd{socket, first}, socketEnd{socket, first.Peer()})
		s.want(want...)
	}
}

func TestAHoldAtADaemonPresumedToBeAnotherExplainsNothing(t *testing.T) {
	s := newScene(t)
	caller, farm := s.dial(1), s.accept("")
	served := s.connect(caller, "farm")
	s.decide(s.announce(farm), true) // Only that connect fits, so the scope is presumed to be farm's.
	s.answer(served, model.Connected)
	s.connect(caller, "db")
	s.pass(1500 * ms) // The next announcement is too late to change that.
	s.announce(farm)
	s.pass(20 * second)
	s.want("connect-unanswered far-side db 1", "connect-untaken acceptor farm 1")
}
