package main

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

// expectProblem stops a live capture once it has told of a problem. The saved file and the evidence must give it too.
func expectProblem(t *testing.T, ns *nettest.Namespace, kind dissect.ProblemKind, pattern string, traffic func(), flags ...string) (saved string) {
	t.Helper()
	saved = filepath.Join(t.TempDir(), "saved.pcapng")
	flags = append(flags, "--stall=300ms", "--port", providerPort)
	sniffer := sniff(t, ns, nettest.Veth, append([]string{"-w", saved}, flags...)...)
	traffic()
	sniffer.await(&sniffer.stdout, string(kind))
	sniffer.signal(os.Interrupt).exits(exitUnchecked)

	scrubbed := filepath.Join(t.TempDir(), "evidence.pcapng")
	expectIn(t, kind, pattern, append([]string{saved, "--evidence", scrubbed, "--scrub"}, flags...)...)
	expectIn(t, kind, pattern, append([]string{scrubbed}, flags...)...)
	return saved
}

func expectIn(t *testing.T, kind dissect.ProblemKind, pattern string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "dvsniff", append([]string{"--format=json"}, args...)...)
	problems := decode(t, start(t, command).exits(exitUnchecked)).Problems
	if len(problems) != 1 {
		t.Fatalf("%v gives %d problems", args, len(problems))
	}
	if p := problems[0]; p.Kind != kind || !regexp.MustCompile(pattern).MatchString(p.Message) {
		t.Errorf("%v gives %s: %s", args, p.Kind, p.Message)
	}
}

func providerAt(host netip.Addr) string { return net.JoinHostPort(host.String(), providerPort) }

func dialFrom(t *testing.T, from nettest.Host, address string) net.Conn {
	t.Helper()
	conn, err := from.DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestAFirewallThatAnswersWithICMP(t *testing.T) {
	if _, err := exec.LookPath("nft"); err != nil {
		t.Skipf("needs nftables: %v", err)
	}
	for _, family := range []string{"ICMP", "ICMPv6"} {
		t.Run(family, func(t *testing.T) {
			a, b := nettest.Pair(t)
			rules := "table inet t { chain c { type filter hook input priority 0; tcp dport " + providerPort + " reject with icmpx admin-prohibited; }; }"
			if out, err := b.Command("nft", rules).CombinedOutput(); err != nil {
				t.Skipf("needs a kernel that can reject: %v: %s", err, out)
			}
			host := b.IPv4
			if family == "ICMPv6" {
				host = b.IPv6
			}
			expectProblem(t, a.Namespace, dissect.ListenerDown, fmt.Sprintf(`%s "\w+ administratively prohibited" from %s`, family, host), func() {
				for range 3 {
					ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
					if _, err := a.DialContext(ctx, "tcp", providerAt(host)); err == nil {
						t.Error("the dial got through")
					}
					cancel()
					time.Sleep(150 * time.Millisecond)
				}
			}, "--host", host.String())
		})
	}
}

func TestAListenerThatNeverAccepts(t *testing.T) {
	for request, text := range map[string]string{"WebSocket upgrade": w.UpgradeRequest, "TLS ClientHello": w.ClientHello} {
		t.Run(request, func(t *testing.T) {
			a, b := nettest.Pair(t)
			b.Listen(providerAt(b.IPv4))
			expectProblem(t, b.Namespace, dissect.ListenerDown, "left 1 "+request+" unanswered", func() {
				conn := dialFrom(t, a, providerAt(b.IPv4))
				if _, err := io.WriteString(conn, text); err != nil {
					t.Fatal(err)
				}
				time.Sleep(500 * time.Millisecond)
				conn.Close()
			})
		})
	}
}

func TestAFullAcceptQueue(t *testing.T) {
	a, b := nettest.Pair(t)
	b.Do(func() {
		if err := os.WriteFile("/proc/sys/net/core/somaxconn", []byte("1"), 0o600); err != nil {
			t.Skipf("needs to set the namespace's backlog: %v", err)
		}
	})
	b.Listen(providerAt(b.IPv4))
	for range 2 {
		dialFrom(t, a, providerAt(b.IPv4))
	}
	expectProblem(t, b.Namespace, dissect.ListenerDown, "left 1 dial unanswered", func() {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		if _, err := a.DialContext(ctx, "tcp", providerAt(b.IPv4)); err == nil {
			t.Error("the dial got through")
		}
	})
}

func expiredCertificate(t *testing.T) (tls.Certificate, *x509.CertPool) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil) // The default source does not fail.
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"provider.example"}, NotBefore: time.Unix(1e9, 0), NotAfter: time.Unix(11e8, 0)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, roots
}

func TestAnExpiredCertificate(t *testing.T) {
	const named = `3 TLS handshakes .* the alert "(bad|expired) certificate" from the dialer`
	certificate, roots := expiredCertificate(t)
	for version, withoutKeys := range map[uint16]string{tls.VersionTLS12: named, tls.VersionTLS13: "likely an encrypted alert from the dialer"} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			a, b := nettest.Pair(t)
			listener, keylog := b.Listen(providerAt(b.IPv4)), filepath.Join(t.TempDir(), "keylog")
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}}).HandshakeContext(t.Context()) // The client checks that it fails.
					conn.Close()
				}
			}()
			config := &tls.Config{ServerName: "provider.example", RootCAs: roots, MaxVersion: version, KeyLogWriter: create(t, keylog)}
			saved := expectProblem(t, b.Namespace, dissect.HandshakesFailing, withoutKeys, func() {
				for range 3 {
					conn := dialFrom(t, a, providerAt(b.IPv4))
					if tls.Client(conn, config).HandshakeContext(t.Context()) == nil {
						t.Error("the certificate was accepted")
					}
					conn.Close()
				}
			})
			expectIn(t, dissect.HandshakesFailing, named, saved, "--keylog", keylog)
		})
	}
}
