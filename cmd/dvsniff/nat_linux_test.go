package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"dvsniff/internal/report"
	"dvsniff/internal/testkit/nettest"
)

// translate has the host's kernel apply two NAT statements to the provider's port, before and after routing.
func translate(t *testing.T, host nettest.Host, before, after string) {
	t.Helper()
	needs(t, "nft")
	command := host.Command("nft", "-f", "-")
	command.Stdin = strings.NewReader(fmt.Sprintf(`table ip nat {
		chain before { type nat hook prerouting priority -100; tcp dport %[1]s %[2]s; }
		chain after { type nat hook postrouting priority 100; tcp dport %[1]s %[3]s; }
	}`, providerPort, before, after))
	if out, err := command.CombinedOutput(); err != nil {
		t.Skipf("needs a kernel with nftables NAT: %v: %s", err, out)
	}
}

func TestOneConnectionThroughARealKernelsNAT(t *testing.T) {
	for name, after := range map[string]string{"DNAT": "accept", "masquerade": "masquerade random"} {
		t.Run(name, func(t *testing.T) {
			daemon, host := nettest.Pair(t)
			container := host.Container()
			translate(t, host, "dnat to "+container.IPv4.String(), after)
			dumped := filepath.Join(t.TempDir(), "any.pcap")
			dumper := tcpdump(t, host.Namespace, "any", create(t, dumped))
			sniffer := sniff(t, host.Namespace, "any", "--format=json")

			p := newProvider(t, container.Namespace, container.IPv4.String())
			p.Start()
			p.URL = "http://" + net.JoinHostPort(host.IPv4.String(), providerPort)
			s := p.dial(&http.Transport{DialContext: daemon.DialContext}, websocket.CompressionContextTakeover)
			s.playFaulty(largeAnswer)
			s.close()
			live := decode(t, sniffer.signal(os.Interrupt).exits(exitFindings))
			stopWhenClosed(t, dumper, dumped)

			for from, doc := range map[string]*report.Document{"the interface": live, dumped: reportOn(t, dumped)} {
				expectFindings(t, from, doc, faults...)
				if len(doc.Connections) != 1 || doc.Summary.TCPConnections != 2 {
					t.Fatalf("%s has %d connections, seen %d times", from, len(doc.Connections), doc.Summary.TCPConnections)
				}
				c := doc.Connections[0]
				if c.Aliases == nil || len(*c.Aliases) != 1 || (*c.Aliases)[0].Listener != p.Listener.Addr().String() || ((*c.Aliases)[0].Dialer == c.Dialer) != (name == "DNAT") {
					t.Errorf("%s has %s > %s, with the aliases %v", from, c.Dialer, c.Listener, c.Aliases)
				}
			}

			needs(t, "tshark")
			doc := reportOn(t, dumped)
			rows, err := exec.CommandContext(t.Context(), "tshark", "-n", "-r", dumped, "-Y", doc.Connections[0].Filter).Output()
			if shown := bytes.Count(rows, []byte("\n")); err != nil || uint64(shown) != doc.Summary.Packets {
				t.Errorf("the filter %q shows %d of %d packets: %v", doc.Connections[0].Filter, shown, doc.Summary.Packets, err)
			}
		})
	}
}
