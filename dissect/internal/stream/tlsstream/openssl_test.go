package tlsstream

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// openssl is a running s_client or s_server, driven through its standard input and output.
type openssl struct {
	t      *testing.T
	dir    string
	input  io.WriteCloser
	output *bufio.Scanner
}

func runOpenSSL(t *testing.T, dir string, args ...string) *openssl {
	t.Helper()
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("needs the openssl command, for the parts of TLS that crypto/tls does not speak")
	}
	cmd := exec.CommandContext(t.Context(), "openssl", args...)
	cmd.Dir = dir
	o := &openssl{t, dir, must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it by then
	return o
}

func (o *openssl) typeLine(line string) { must(io.WriteString(o.input, line+"\n")) }

// await returns what follows the text in the next line that has it.
func (o *openssl) await(text string) string {
	o.t.Helper()
	for o.output.Scan() {
		if _, rest, found := strings.Cut(o.output.Text(), text); found {
			return rest
		}
	}
	o.t.Fatalf("openssl ended without printing %q", text)
	return ""
}

type opensslServer struct {
	*openssl
	address string
}

func serveOpenSSL(t *testing.T, args ...string) opensslServer {
	dir, cert := t.TempDir(), certificates()[0]
	pair := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey))}))
	writeFile(t, filepath.Join(dir, "server.pem"), string(pair))
	o := runOpenSSL(t, dir, append([]string{"s_server", "-accept", "127.0.0.1:0"}, args...)...)
	return opensslServer{o, o.await("ACCEPT ")}
}

// converse connects an s_client through a tap and trades lines. If command is not empty, it is typed in between, and
// the client is expected to confirm it.
func (s opensslServer) converse(command, confirmation string, args ...string) capture {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	keylog := filepath.Join(s.t.TempDir(), "keylog")
	c := runOpenSSL(s.t, s.dir, append([]string{
		"s_client", "-connect", listener.Addr().String(), "-servername", testServerName, "-keylogfile", keylog,
	}, args...)...)

	var wire tap
	var relays sync.WaitGroup
	near, far := must(listener.Accept()), must(net.Dial("tcp", s.address))
	relay := func(to tappedConn, from net.Conn) {
		_, _ = io.Copy(to, from) // a reset is as good an end as any
		to.Close()
	}
	relays.Go(func() { relay(tappedConn{far, &wire, client}, near) })
	relays.Go(func() { relay(tappedConn{near, &wire, server}, far) })

	var result capture
	for _, round := range []string{"one", "two"} {
		c.typeLine("ping " + round)
		s.await("ping " + round)
		s.typeLine("pong " + round)
		c.await("pong " + round)
		result.sent[client] += "ping " + round + "\n"
		result.sent[server] += "pong " + round + "\n"
		if round == "one" && command != "" {
			c.typeLine(command)
			c.await(confirmation)
		}
	}
	c.input.Close()
	relays.Wait()
	result.packets, result.keylog = wire.packets, string(must(os.ReadFile(keylog)))
	return result
}

func TestOpenSSLKeyUpdateAndPadding(t *testing.T) {
	for _, suite := range []string{"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"} {
		t.Run(suite, func(t *testing.T) {
			c := serveOpenSSL(t).converse("K", "KEYUPDATE", "-ciphersuites", suite, "-record_padding", "512")
			expectWholeInAnySegments(t, c, "1.3")
			expectWholeInAnySegments(t, c.without("HANDSHAKE"), "1.3")
		})
	}
}

func TestOpenSSLRenegotiation(t *testing.T) {
	c := serveOpenSSL(t, "-client_renegotiation").converse("R", "RENEGOTIATING", "-tls1_2")
	expect(t, "handshakes", strings.Count(c.keylog, "CLIENT_RANDOM"), 2)
	expectWholeInAnySegments(t, c, "1.2")
}

func TestOpenSSLResumptionBySessionID(t *testing.T) {
	s := serveOpenSSL(t, "-no_ticket")
	first := s.converse("", "", "-tls1_2", "-sess_out", "session")
	second := s.converse("", "", "-tls1_2", "-sess_in", "session")
	expect(t, "master secret", second.keylog[len(second.keylog)-97:], first.keylog[len(first.keylog)-97:])
	expectWholeInAnySegments(t, second, "1.2")

	onlyFirstLogged := &Decryptor{Keys: keysOf(first.keylog)}
	expectWhole(t, first, first.decryptWith(onlyFirstLogged))
	expectWhole(t, second, second.decryptWith(onlyFirstLogged))
}

func TestOpenSSLEarlyData(t *testing.T) {
	s := serveOpenSSL(t, "-early_data")
	writeFile(t, filepath.Join(s.dir, "early"), "early\n")
	s.converse("", "", "-sess_out", "session")

	accepted := s.converse("", "", "-sess_in", "session", "-early_data", "early")
	accepted.sent[client] = "early\n" + accepted.sent[client]
	expectWholeInAnySegments(t, accepted, "1.3")
	expectWholeInAnySegments(t, accepted.without("HANDSHAKE"), "1.3")

	// The server takes a ticket only once.
	rejected := s.converse("", "", "-sess_in", "session", "-early_data", "early")
	expect(t, "sent early data", strings.Contains(rejected.keylog, "CLIENT_EARLY_TRAFFIC_SECRET"), true)
	expectWholeInAnySegments(t, rejected, "1.3")
}
