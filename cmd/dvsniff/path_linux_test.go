package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"dvsniff/dissect"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

// dropIncoming has a host's firewall drop the packets that match.
func dropIncoming(t *testing.T, host nettest.Host, match string) {
	t.Helper()
	if _, err := exec.LookPath("nft"); err != nil {
		t.Skipf("needs nftables: %v", err)
	}
	nft := host.Command("nft", "-f", "-")
	nft.Stdin = strings.NewReader("table inet path {\nchain in {\ntype filter hook input priority 0\n" + match + " drop\n}\n}\n")
	if out, err := nft.CombinedOutput(); err != nil {
		t.Skipf("needs nftables in the kernel: %v: %s", err, out)
	}
}

func expectTheNetwork(t *testing.T, problems []*dissect.Problem, kind dissect.ProblemKind) {
	t.Helper()
	if len(problems) != 1 || problems[0].Kind != kind || problems[0].OwedBy != dissect.Network {
		t.Errorf("got %+v, want only %s, owed by the network", problems, kind)
	}
}

func TestBlackHoleOnARealKernel(t *testing.T) {
	daemon, s, sniffer, causes := watchAcceptor(t)
	dropIncoming(t, daemon, "meta length > 1300")
	for _, size := range []int{2 * w.MSS, 10} {
		if err := s.server.Write(t.Context(), websocket.MessageBinary, []byte(w.Response(w.AcceptScope, string(make([]byte, size))))); err != nil {
			t.Fatal(err)
		}
	}
	sniffer.await(&sniffer.stdout, string(dissect.PathMTU))
	expectTheNetwork(t, causes(), dissect.PathMTU)
}

func TestLossOnARealKernel(t *testing.T) {
	daemon, s, sniffer, causes := watchAcceptor(t)
	dropIncoming(t, daemon, "meta length > 100 numgen inc mod 3 == 0")
	for range 24 {
		s.fromServer(w.Response(w.AcceptScope, string(make([]byte, 100))))
	}
	sniffer.await(&sniffer.stdout, string(dissect.PathLossy))
	expectTheNetwork(t, causes(), dissect.PathLossy)
}
