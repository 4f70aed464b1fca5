package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/coder/websocket"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

// watchAcceptor starts dvsniff on a provider's host, and has a daemon on another host accept there. The last result
// stops dvsniff and returns the problems that have no cause.
func watchAcceptor(t *testing.T) (daemon nettest.Host, s *session, sniffer *process, causes func() []*dissect.Problem) {
	t.Helper()
	daemon, provider := nettest.Pair(t)
	file := filepath.Join(t.TempDir(), "report.json")
	sniffer = sniff(t, provider.Namespace, nettest.Veth, "--format=ndjson", "--stall=1s", "--ring-size=64MiB", "-o", file)
	s = openSession(t, daemon.Namespace, provider.Namespace, provider.IPv4.String())
	s.fromClient(w.Request(w.AcceptScope, "\x16"))
	s.fromServer(w.Response(w.AcceptScope, "\x00"+`{"identity":"render-farm"}`))
	return daemon, s, sniffer, func() (problems []*dissect.Problem) {
		sniffer.signal(os.Interrupt).exits(exitOK)
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range decode(t, text).Problems {
			if p.CausedBy == 0 {
				problems = append(problems, p)
			}
		}
		return problems
	}
}

func expectOnly(t *testing.T, problems []*dissect.Problem, kind dissect.ProblemKind, ongoing bool) {
	t.Helper()
	if len(problems) != 1 {
		t.Fatalf("%d problems have no cause, want only %s: %+v", len(problems), kind, problems)
	}
	if p := problems[0]; p.Kind != kind || p.OwedBy != dissect.Acceptor || p.Daemon != "render-farm" || p.Ongoing != ongoing || p.Worst < 1000 {
		t.Errorf("got %+v, want %s owed by the acceptor render-farm", p, kind)
	}
}

func TestZeroWindowOnARealKernel(t *testing.T) {
	_, s, sniffer, causes := watchAcceptor(t)
	// More than the daemon's receive buffer holds while nothing reads it.
	const frames = 8
	written := make(chan error)
	go func() {
		var err error
		for i := 0; i < frames && err == nil; i++ {
			err = s.server.Write(t.Context(), websocket.MessageBinary, []byte(w.Response(w.AcceptScope, string(make([]byte, largeAnswer)))))
		}
		written <- err
	}()
	sniffer.await(&sniffer.stdout, string(dissect.PeerNotReading))
	for range frames {
		if _, _, err := s.client.Read(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	sniffer.await(&sniffer.stdout, `"ongoing":false`)
	expectOnly(t, causes(), dissect.PeerNotReading, false)
}

func TestSilentPeerOnARealKernel(t *testing.T) {
	daemon, s, sniffer, causes := watchAcceptor(t)
	daemon.IP("route", "add", "blackhole", "192.0.2.2/32")
	announcement := w.Frame(codec.ChannelRequest, w.AcceptScope, 1, w.Announcement(1, "192.0.2.7"))
	if err := s.server.Write(t.Context(), websocket.MessageBinary, []byte(announcement)); err != nil {
		t.Fatal(err)
	}
	sniffer.await(&sniffer.stdout, string(dissect.PeerUnreachable))
	expectOnly(t, causes(), dissect.PeerUnreachable, true)
}
