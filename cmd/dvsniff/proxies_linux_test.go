package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/coder/websocket"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/testkit/nettest"
)

const (
	proxyAddress = "127.0.0.1:8443"
	// The small buffer makes nginx cut the stream anew.
	nginxConfig = `daemon off; master_process off; pid proxy.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.2 TLSv1.3;
	server {
		listen %s %s;
		location / {
			proxy_pass http://127.0.0.1:%s;
			proxy_bind 127.0.0.2;
			proxy_http_version 1.1;
			proxy_buffer_size 1000;
			proxy_set_header Upgrade $http_upgrade;
			proxy_set_header Connection upgrade;
			proxy_set_header X-Forwarded-For "203.0.113.7, $remote_addr";
		}
	}
}
`
	haproxyConfig = `defaults
	mode http
	timeout connect 10s
	timeout client 1m
	timeout server 1m
listen provider
	bind %s %s
	http-request set-header X-Forwarded-For "203.0.113.7, %%[src]"
	server provider 127.0.0.1:%s source 127.0.0.2
`
)

// proxyProgram is how a real proxy is run.
type proxyProgram struct {
	command           []string
	config, tlsOption string
}

var proxyPrograms = []proxyProgram{
	{[]string{"nginx", "-p", ".", "-c", "proxy.conf", "-e", "stderr"}, nginxConfig, "ssl"},
	{[]string{"haproxy", "-db", "-f", "proxy.conf"}, haproxyConfig, "ssl crt server.pem"},
}

func eachProxy(t *testing.T, test func(*testing.T, proxyProgram)) {
	for _, program := range proxyPrograms {
		t.Run(program.command[0], func(t *testing.T) {
			t.Parallel()
			test(t, program)
		})
	}
}

// reverseProxy stands before a provider, in the provider's namespace.
type reverseProxy struct {
	*process
	provider  *provider
	transport *http.Transport
	keyLog    string
}

func (p proxyProgram) start(t *testing.T, ns *nettest.Namespace, endsTLS bool) *reverseProxy {
	t.Helper()
	needs(t, p.command[0])
	folder := t.TempDir()
	n := &reverseProxy{provider: newProvider(t, ns, "127.0.0.1"), keyLog: filepath.Join(folder, "keys.log")}
	n.provider.Start()
	n.provider.URL = "http://" + proxyAddress
	option := ""
	if endsTLS {
		n.provider.URL, option = "https://"+proxyAddress, p.tlsOption
	}

	lender := &httptest.Server{Listener: ns.Listen("127.0.0.1:0"), Config: &http.Server{}} // of a certificate for 127.0.0.1
	lender.StartTLS()
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{
		"server.pem": append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...),
		"proxy.conf": fmt.Appendf(nil, p.config, proxyAddress, option, providerPort),
	} {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	n.transport = &http.Transport{DialContext: ns.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots, KeyLogWriter: create(t, n.keyLog)}}

	command := ns.Command(p.command[0], p.command[1:]...)
	command.Dir = folder
	n.process = start(t, command)
	t.Cleanup(func() { _ = n.Wait() }) // The end of the test has killed it.
	eventually(t, n.listens, func() string { return "the proxy did not start: " + n.stderr.String() })
	return n
}

// listens looks in the kernel's table, since a trial connection might show in the capture.
func (n *reverseProxy) listens() bool {
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", n.Process.Pid))
	return bytes.Contains(table, fmt.Appendf(nil, ":%04X 00000000:0000 0A", netip.MustParseAddrPort(proxyAddress).Port()))
}

// onlyProxy checks that a report has one connection, through one proxy, and returns its legs.
func onlyProxy(t *testing.T, doc *report.Document) (front, back dissect.ProxyLeg) {
	t.Helper()
	if s := doc.Summary; s.TCPConnections != 2 || s.WebSocketConnections != 1 || len(doc.Connections) != 1 || s.WebSocketMessages != s.Frames {
		t.Fatalf("%d sockets gave %d WebSockets with %d messages, and %d connections with %d frames",
			s.TCPConnections, s.WebSocketConnections, s.WebSocketMessages, len(doc.Connections), s.Frames)
	}
	proxy := doc.Connections[0].Proxy
	if proxy == nil || len(proxy.Legs) != 2 || proxy.Legs[0].Listener != proxyAddress {
		t.Fatalf("the proxy is %+v", proxy)
	}
	return proxy.Legs[0], proxy.Legs[1]
}

func TestBothLegsOfAProxyCountOnce(t *testing.T) { eachProxy(t, bothLegsCountOnce) }

func bothLegsCountOnce(t *testing.T, program proxyProgram) {
	for _, c := range []struct {
		name        string
		endsTLS     bool
		compression websocket.CompressionMode
	}{
		{"plain", false, websocket.CompressionDisabled},
		{"compressed", false, websocket.CompressionContextTakeover},
		{"TLS", true, websocket.CompressionDisabled},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ns := nettest.New(t)
			proxy, saved := program.start(t, ns, c.endsTLS), filepath.Join(t.TempDir(), "saved.pcapng")
			sniffer := sniff(t, ns, "lo", "--format=json", "--keylog", proxy.keyLog, "-w", saved)
			proxy.provider.dial(proxy.transport, c.compression).playFaulty(largeAnswer)
			live := decode(t, sniffer.signal(os.Interrupt).exits(exitFindings))

			for from, doc := range map[string]*report.Document{"lo": live, saved: reportOn(t, saved, "--keylog", proxy.keyLog)} {
				expectFindings(t, from, doc, faults...)
				front, back := onlyProxy(t, doc)
				if client := doc.Connections[0].TrueClient; client != front.Dialer || !back.Read || front.Read || (front.TLS != nil) != c.endsTLS {
					t.Errorf("%s: the client is %q, and the legs are %+v and %+v", from, client, front, back)
				}
			}
		})
	}
}

func TestProxyJoinedLate(t *testing.T) { eachProxy(t, proxyJoinedLate) }

func proxyJoinedLate(t *testing.T, program proxyProgram) {
	ns := nettest.New(t)
	proxy := program.start(t, ns, false)
	s := proxy.provider.dial(proxy.transport, websocket.CompressionDisabled)
	sniffer := sniff(t, ns, "lo", "--format=json")
	s.playFaulty(largeAnswer)
	doc := decode(t, sniffer.signal(os.Interrupt).exits(exitFindings))
	expectFindings(t, "lo", doc, append(faults, "note midstream")...)
	onlyProxy(t, doc)
}

func TestWhichLegOfAProxyClosedFirst(t *testing.T) { eachProxy(t, whichLegClosedFirst) }

func whichLegClosedFirst(t *testing.T, program proxyProgram) {
	for party, end := range map[dissect.Party]func(*reverseProxy, *session) error{
		dissect.Dialer:   func(_ *reverseProxy, s *session) error { return s.client.CloseNow() },
		dissect.Listener: func(_ *reverseProxy, s *session) error { return s.server.CloseNow() },
		dissect.ByProxy:  func(n *reverseProxy, _ *session) error { return n.Process.Kill() },
	} {
		t.Run(string(party), func(t *testing.T) {
			t.Parallel()
			ns := nettest.New(t)
			proxy := program.start(t, ns, false)
			sniffer := sniff(t, ns, "lo", "--format=json")
			s := proxy.provider.dial(proxy.transport, websocket.CompressionDisabled)
			s.connect(1)
			if err := end(proxy, s); err != nil {
				t.Fatal(err)
			}
			for _, conn := range []*websocket.Conn{s.client, s.server} {
				if _, _, err := conn.Read(t.Context()); err == nil {
					t.Fatal("the WebSocket goes on")
				}
			}
			doc := decode(t, sniffer.signal(os.Interrupt).exits(exitOK))
			front, back := onlyProxy(t, doc)
			if by := doc.Connections[0].EndedBy; by != party || front.ClosedFirst == back.ClosedFirst ||
				party != dissect.ByProxy && front.ClosedFirst != (party == dissect.Dialer) {
				t.Errorf("it was ended by the %s, and the legs are %+v and %+v", by, front, back)
			}
		})
	}
}
