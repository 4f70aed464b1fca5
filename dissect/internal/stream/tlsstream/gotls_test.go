package tlsstream

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"io"
	"math/big"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dvsniff/reassembly"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func selfSigned(key crypto.Signer) tls.Certificate {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{testServerName}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

var certificates = sync.OnceValue(func() []tls.Certificate {
	return []tls.Certificate{
		selfSigned(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))),
		selfSigned(must(rsa.GenerateKey(rand.Reader, 2048))),
	}
})

// tap notes bytes before they are sent, which puts the two directions in causal order.
type tap struct {
	mu      sync.Mutex
	packets []call
}

type tappedConn struct {
	net.Conn
	tap  *tap
	from reassembly.Side
}

func (c tappedConn) Write(data []byte) (int, error) {
	c.tap.mu.Lock()
	c.tap.packets = append(c.tap.packets, call{from: c.from, data: bytes.Clone(data)})
	c.tap.mu.Unlock()
	return c.Conn.Write(data)
}

func configs(v uint16) (clientConfig, serverConfig *tls.Config) {
	return &tls.Config{ServerName: testServerName, InsecureSkipVerify: true, MinVersion: v, MaxVersion: v},
		&tls.Config{Certificates: certificates(), MinVersion: v}
}

// converse has crypto/tls exchange a request and a response, each of several records, on a loopback socket.
func converse(t *testing.T, clientConfig, serverConfig *tls.Config) (capture, tls.ConnectionState) {
	t.Helper()
	var (
		c      capture
		wire   tap
		keylog strings.Builder
		served sync.WaitGroup
	)
	c.sent[client], c.sent[server] = strings.Repeat("request ", 3000), strings.Repeat("response\x00", 5000)
	check := func(err error) {
		if err != nil {
			t.Error(err)
		}
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	served.Go(func() {
		conn := tls.Server(tappedConn{must(listener.Accept()), &wire, server}, serverConfig)
		defer conn.Close()
		_, err := io.CopyN(io.Discard, conn, int64(len(c.sent[client])))
		check(err)
		_, err = io.WriteString(conn, c.sent[server])
		check(err)
	})
	clientConfig.KeyLogWriter = &keylog
	conn := tls.Client(tappedConn{must(net.Dial("tcp", listener.Addr().String())), &wire, client}, clientConfig)
	_, err := io.WriteString(conn, c.sent[client])
	check(err)
	_, err = io.Copy(io.Discard, conn)
	check(err)
	conn.Close()
	served.Wait()
	c.packets, c.keylog = wire.packets, keylog.String()
	return c, conn.ConnectionState()
}

func TestEverySuiteOfGoTLS12(t *testing.T) {
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if !slices.Contains(suite.SupportedVersions, tls.VersionTLS12) {
			continue
		}
		t.Run(suite.Name, func(t *testing.T) {
			clientConfig, serverConfig := configs(tls.VersionTLS12)
			clientConfig.CipherSuites, serverConfig.CipherSuites = []uint16{suite.ID}, []uint16{suite.ID}
			c, _ := converse(t, clientConfig, serverConfig)
			if strings.Contains(suite.Name, "GCM") || strings.Contains(suite.Name, "CHACHA20") {
				expectWholeInAnySegments(t, c, "1.2")
				return
			}
			reason := "cipher suite " + suite.Name + " is not supported; have the peers use AES-GCM or ChaCha20-Poly1305"
			expect(t, "notes", c.decrypt().notes, []note{{reason, true}})
		})
	}
}

func TestGoHandshakes(t *testing.T) {
	for name, v := range map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13} {
		t.Run(name+" full, then resumed", func(t *testing.T) {
			clientConfig, serverConfig := configs(v)
			clientConfig.ClientSessionCache = tls.NewLRUClientSessionCache(1)
			// crypto/tls resumes only while the certificate is valid, and the test's is so at time zero.
			clientConfig.Time = func() time.Time { return time.Time{} }
			d := &Decryptor{Keys: new(Keys)}
			for _, resumes := range []bool{false, true, true} {
				c, state := converse(t, clientConfig, serverConfig)
				expect(t, "resumed", state.DidResume, resumes)
				d.Keys.Add([]byte(c.keylog))
				expectWhole(t, c, c.decryptWith(d))
			}
		})
		t.Run(name+" client certificate", func(t *testing.T) {
			clientConfig, serverConfig := configs(v)
			clientConfig.Certificates, serverConfig.ClientAuth = certificates(), tls.RequireAnyClientCert
			c, _ := converse(t, clientConfig, serverConfig)
			expectWholeInAnySegments(t, c, name)
			expectWholeInAnySegments(t, c.without("HANDSHAKE"), name)
		})
	}
}

func TestGoHelloRetryRequest(t *testing.T) {
	clientConfig, serverConfig := configs(tls.VersionTLS13)
	serverConfig.CurvePreferences = []tls.CurveID{tls.CurveP384}
	c, state := converse(t, clientConfig, serverConfig)
	expect(t, "retried", state.HelloRetryRequest, true)
	expectWholeInAnySegments(t, c, "1.3")
}

func TestOldVersionIsNamed(t *testing.T) {
	clientConfig, serverConfig := configs(tls.VersionTLS11)
	c, _ := converse(t, clientConfig, serverConfig)
	k := c.decrypt()
	expect(t, "hellos", k.hellos, []string{"1.1 " + testServerName})
	expect(t, "notes", k.notes, []note{{"protocol version 1.1 is not supported; have the peers use TLS 1.2 or 1.3", true}})
}
