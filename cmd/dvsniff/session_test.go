package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"dvsniff/codec"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

const providerPort = "14979"

// session is a real WebSocket, of which the test holds both ends.
type session struct {
	t              *testing.T
	client, server *websocket.Conn
}

// provider accepts the WebSockets of a test.
type provider struct {
	*httptest.Server
	t        *testing.T
	accepted chan *websocket.Conn
}

// newProvider returns a server that is yet to be started, with or without TLS.
func newProvider(t *testing.T, ns *nettest.Namespace, host string) *provider {
	p := &provider{t: t, accepted: make(chan *websocket.Conn, 1)}
	accept := func(rw http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(rw, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
		if err != nil {
			t.Error(err)
		}
		p.accepted <- conn
	}
	p.Server = &httptest.Server{Listener: ns.Listen(net.JoinHostPort(host, providerPort)), Config: &http.Server{Handler: http.HandlerFunc(accept)}}
	t.Cleanup(p.Close)
	return p
}

// dial opens a session and authenticates.
func (p *provider) dial(transport *http.Transport, compression websocket.CompressionMode) *session {
	p.t.Helper()
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}, CompressionMode: compression, CompressionThreshold: 1}
	client, _, err := websocket.Dial(p.t.Context(), p.URL+"/?token="+w.Secret, options) //nolint:bodyclose // The library closes it.
	if err != nil {
		p.t.Fatal(err)
	}
	s := &session{p.t, client, <-p.accepted}
	for _, end := range []*websocket.Conn{s.client, s.server} {
		end.SetReadLimit(-1)
		p.t.Cleanup(func() { _ = end.CloseNow() })
	}
	s.fromClient(w.Auth("\x00" + w.Secret))
	return s
}

func openSession(t *testing.T, from, to *nettest.Namespace, host string) *session {
	t.Helper()
	p := newProvider(t, to, host)
	p.Start()
	return p.dial(&http.Transport{DialContext: from.DialContext}, websocket.CompressionDisabled)
}

// pass returns once each message has arrived.
func (s *session) pass(from, to *websocket.Conn, messages []string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for _, message := range messages {
		written := make(chan error, 1)
		go func() { written <- from.Write(ctx, websocket.MessageBinary, []byte(message)) }()
		if _, got, err := to.Read(ctx); err != nil || string(got) != message || <-written != nil {
			s.t.Fatalf("a message of %d bytes did not arrive: %v", len(message), err)
		}
	}
}

func (s *session) fromClient(messages ...string) { s.pass(s.client, s.server, messages) }
func (s *session) fromServer(messages ...string) { s.pass(s.server, s.client, messages) }

func (s *session) request(scope uint32, daemon string) { s.fromClient(w.Connect(scope, daemon)) }

func (s *session) connect(scope uint32) {
	s.request(scope, "render-farm")
	s.fromServer(w.Response(scope, "\x00"), w.Frame(codec.ChannelRequest, scope, w.FramesChannel, ""))
}

// call runs one call through a tunnel, with an answer of the given size.
func (s *session) call(scope, inner uint32, size int) {
	s.fromClient(w.Frame(codec.ChannelResponse, scope, w.FramesChannel, w.Request(inner, listAgents)))
	s.fromServer(w.Response(scope, "\x02"+w.Response(inner, anAgent+strings.Repeat(" ", size))), w.Response(scope, "\x02"+w.Finish(inner)))
}

func (s *session) close() {
	s.server.CloseRead(s.t.Context())
	if err := s.client.Close(websocket.StatusNormalClosure, ""); err != nil {
		s.t.Error(err)
	}
}

// faults are the findings of playFaulty, as brief gives them.
var faults = []string{"violation connected-twice 1", "violation frame-after-finish 2"}

// playFaulty leaves scope 3 open.
func (s *session) playFaulty(answerSize int) {
	s.connect(1)
	s.call(1, 1, answerSize)
	s.fromServer(w.Response(1, "\x00"), w.Finish(1))
	s.request(2, "archive")
	s.fromServer(w.Response(2, denied), w.Finish(2), w.Response(2, "\x00"))
	s.connect(3)
}
