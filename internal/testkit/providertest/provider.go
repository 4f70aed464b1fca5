// Package providertest is a small provider and its test suite, on real WebSockets over loopback. It is what the tests of
// "dvsniff -- COMMAND" run as their command.
package providertest

import (
	"context"
	"encoding/binary"
	"net/http"
	"sync"

	"github.com/coder/websocket"

	"dvsniff/codec"
	w "dvsniff/internal/testkit/wiretest"
)

// Fault is a way in which the provider breaks the specification, and which its suite does not notice.
type Fault string

// The faults.
const (
	Faithful        Fault = "faithful"
	ConnectsTwice   Fault = "connects-twice"
	AltersFrames    Fault = "alters-frames"
	FinishesTwice   Fault = "finishes-twice" // after "missing"
	ErrsOnHangingUp Fault = "errs-on-hanging-up"
)

type socket struct {
	*websocket.Conn
	identity    string
	acceptScope uint32
}

// send leaves a failure to the socket's reader.
func (s *socket) send(frames ...string) {
	for _, f := range frames {
		_ = s.Write(context.Background(), websocket.MessageBinary, []byte(f))
	}
}

type tunnel struct {
	connector, acceptor *socket
	scope               uint32
	half                uint32 // the acceptor's channel, or 0 until it has taken the connection
	halfOver            bool
}

type provider struct {
	fault Fault

	mu        sync.Mutex
	acceptors map[string]*socket
	tunnels   map[uint32]*tunnel // by connection id, which is also the channel of the announcement
	lastID    uint32
}

func (p *provider) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(rw, r, nil)
	if err != nil {
		return
	}
	s := &socket{Conn: conn, identity: r.URL.Path[1:]}
	defer p.left(s)
	for {
		var f codec.Frame
		if _, message, err := conn.Read(context.Background()); err != nil || f.Decode(message) != nil {
			return
		}
		p.take(s, f)
	}
}

func (p *provider) take(s *socket, f codec.Frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case f.Type == codec.Auth:
	case f.Type == codec.Request:
		p.request(s, f)
	case p.acceptors[s.identity] == s:
		p.fromAcceptor(f)
	default:
		p.fromConnector(s, f)
	}
}

func (p *provider) request(s *socket, f codec.Frame) {
	request, err := codec.DecodeConnectRequest(f.Payload)
	acceptor := p.acceptors[request.Daemon]
	switch {
	case err != nil: // Accept is its only other endpoint.
		p.acceptors[s.identity], s.acceptScope = s, f.Scope
		s.send(w.Response(f.Scope, "\x00"+`{"identity":"`+s.identity+`"}`))
	case acceptor == nil:
		s.send(refusal(f.Scope, codec.KindMissing), w.Finish(f.Scope))
		if p.fault == FinishesTwice {
			s.send(w.Finish(f.Scope))
		}
	default:
		p.lastID++
		p.tunnels[p.lastID] = &tunnel{connector: s, acceptor: acceptor, scope: f.Scope}
		acceptor.send(w.Frame(codec.ChannelRequest, acceptor.acceptScope, p.lastID, w.Announcement(p.lastID, "127.0.0.1")))
	}
}

func refusal(scope uint32, kind string) string {
	return w.Response(scope, "\x01"+`{"kind":"`+kind+`"}`)
}

func (p *provider) fromAcceptor(f codec.Frame) {
	id := f.Channel
	if f.Type == codec.ChannelRequest {
		id = binary.BigEndian.Uint32(f.Payload[1:])
	}
	t := p.tunnels[id]
	switch {
	case t == nil:
	case f.Type == codec.ChannelRequest:
		t.half = f.Channel
		t.connector.send(w.Response(t.scope, "\x00"), w.Frame(codec.ChannelRequest, t.scope, w.FramesChannel, ""))
		if p.fault == ConnectsTwice {
			t.connector.send(w.Response(t.scope, "\x00"))
		}
	case f.Type == codec.ChannelResponse:
		if p.fault == AltersFrames && len(f.Payload) > codec.HeaderSize {
			f.Payload[len(f.Payload)-1]++
		}
		t.connector.send(w.Response(t.scope, "\x02"+string(f.Payload)))
	default:
		if t.half == 0 || p.fault == ErrsOnHangingUp && !t.halfOver {
			t.connector.send(refusal(t.scope, codec.KindDenied))
		}
		t.finishHalf()
		p.finish(id)
	}
}

func (p *provider) fromConnector(s *socket, f codec.Frame) {
	for _, t := range p.tunnels {
		switch {
		case t.connector != s || t.scope != f.Scope:
		case f.Type == codec.ChannelResponse:
			t.acceptor.send(w.Frame(codec.ChannelResponse, t.acceptor.acceptScope, t.half, string(f.Payload)))
		default:
			t.finishHalf()
		}
	}
}

func (t *tunnel) finishHalf() {
	if t.half != 0 && !t.halfOver {
		t.halfOver = true
		t.acceptor.send(w.Frame(codec.ChannelFinish, t.acceptor.acceptScope, t.half, ""))
	}
}

func (p *provider) finish(id uint32) {
	t := p.tunnels[id]
	delete(p.tunnels, id)
	t.connector.send(w.Finish(t.scope))
}

func (p *provider) left(s *socket) {
	_ = s.CloseNow()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.acceptors, s.identity)
	for id, t := range p.tunnels {
		switch s {
		case t.acceptor:
			p.finish(id)
		case t.connector:
			t.finishHalf()
			delete(p.tunnels, id)
		}
	}
}
