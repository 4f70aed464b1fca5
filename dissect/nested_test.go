package dissect_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"math/big"
	"net"
	"sync"
	"testing"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// recordedConn copies what one end writes into a scripted capture.
type recordedConn struct {
	net.Conn
	record func(data []byte)
}

func (c recordedConn) Write(data []byte) (int, error) {
	c.record(bytes.Clone(data))
	return c.Conn.Write(data)
}

// nestedTLS has a client send plain through two TLS sessions, one inside the other.
func nestedTLS(t *testing.T, plain []byte) (segments []w.Segment, keylog []byte) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	var (
		c    w.Capture
		lock sync.Mutex
		log  bytes.Buffer
	)
	socket := c.Dial(w.Connector, w.Provider)
	recorded := func(conn net.Conn, from reassembly.Side) net.Conn {
		return recordedConn{conn, func(data []byte) {
			lock.Lock()
			defer lock.Unlock()
			socket.Write(from, data)
		}}
	}
	near, far := net.Pipe()
	client, server := recorded(near, w.Dialer), recorded(far, w.Listener)
	for range 2 {
		client = tls.Client(client, &tls.Config{InsecureSkipVerify: true, KeyLogWriter: &log})
		server = tls.Server(server, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}, SessionTicketsDisabled: true})
	}
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(io.Discard, server) })
	_, err = client.Write(plain)
	near.Close()
	reading.Wait()
	if err != nil {
		t.Fatal(err)
	}
	return c.Segments, log.Bytes()
}

func TestSecretsOfNestedTLSAreEnoughToReadItAgain(t *testing.T) {
	plain := w.AppendWebSocket([]byte(w.UpgradeRequest), w.Dialer, 0x82, 7, []byte(w.Connect(1, "farm")))
	segments, keylog := nestedTLS(t, plain)
	for _, source := range []string{"the client's key log", "the secrets that were given out"} {
		var given []byte
		d := dissect.New(dissect.Events{Secrets: func(_ uint64, keylog []byte) { given = keylog }}, dissect.Options{})
		d.AddSecrets(keylog)
		a := reassembly.NewAssembler(d, reassembly.Options{})
		for _, p := range w.Packets(segments, 0) {
			a.Packet(&p)
		}
		a.Close()
		if got := d.Totals().ConnectScopes; got != 1 {
			t.Fatalf("%d connects with %s", got, source)
		}
		keylog = given
	}
}
