package providertest

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/coder/websocket"

	"dvsniff/codec"
	w "dvsniff/internal/testkit/wiretest"
)

const (
	daemon   = "build-farm"
	patience = 30 * time.Second
	// halfOffset is what the acceptor adds to a connection id to number its own channel.
	halfOffset = 100
)

var tests = map[string]func(*suite){
	"call": (*suite).call, "acceptor-hangs-up": (*suite).acceptorHangsUp, "connector-leaves": (*suite).connectorLeaves,
	"acceptor-leaves": (*suite).acceptorLeaves, "denied": (*suite).denied, "missing": (*suite).missing,
}

// Main takes a Fault and the names of tests as its arguments. It returns straight after the last frame, and closes nothing.
func Main() {
	server := httptest.NewServer(&provider{fault: Fault(os.Args[1]), acceptors: map[string]*socket{}, tunnels: map[uint32]*tunnel{}})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s := &suite{ctx: ctx, url: server.URL, fault: Fault(os.Args[1])}
	s.connector, s.acceptor = s.dial("workstation"), s.dial(daemon)
	s.acceptor.send(w.Request(w.AcceptScope, "\x16"))
	s.await(s.acceptor, codec.Response, w.AcceptScope)
	for _, name := range os.Args[2:] {
		s.scope++
		tests[name](s)
		fmt.Println("ok", name)
	}
}

// suite plays the connector and the acceptor.
type suite struct {
	ctx                 context.Context
	url                 string
	fault               Fault
	connector, acceptor *socket
	scope, id           uint32 // of the test's connect
}

func (s *suite) dial(identity string) *socket {
	conn, _, err := websocket.Dial(s.ctx, s.url+"/"+identity, nil) //nolint:bodyclose // The library closes it.
	if err != nil {
		log.Fatal(err)
	}
	opened := &socket{Conn: conn}
	opened.send(w.Auth("\x00" + w.Secret))
	return opened
}

// await skips every other frame, as a lenient client does.
func (s *suite) await(on *socket, kind codec.Type, scope uint32) (f codec.Frame) {
	for f.Type != kind || f.Scope != scope {
		_, message, err := on.Read(s.ctx)
		if err == nil {
			err = f.Decode(message)
		}
		if err != nil {
			log.Fatalf("awaiting a frame of type %d on scope %d: %v", kind, scope, err)
		}
	}
	return f
}

func (s *suite) offer() {
	s.connector.send(w.Connect(s.scope, daemon))
	s.id = s.await(s.acceptor, codec.ChannelRequest, w.AcceptScope).Channel
}

// open makes a tunnel, and one call in it.
func (s *suite) open() {
	s.offer()
	s.acceptor.send(w.Frame(codec.ChannelRequest, w.AcceptScope, s.id+halfOffset, string(binary.BigEndian.AppendUint32([]byte{0}, s.id))))
	s.await(s.connector, codec.ChannelRequest, s.scope)
	s.connector.send(w.Frame(codec.ChannelResponse, s.scope, w.FramesChannel, w.Request(1, fmt.Sprintf("\x05{\"test\":%d}", s.scope))))
	s.await(s.acceptor, codec.ChannelResponse, w.AcceptScope)
	for _, inner := range []string{w.Response(1, fmt.Sprintf("\x00{\"answer\":%d}", s.scope)), w.Finish(1)} {
		s.acceptor.send(w.Frame(codec.ChannelResponse, w.AcceptScope, s.id, inner))
		s.await(s.connector, codec.Response, s.scope)
	}
}

func (s *suite) hangUpAcceptor() {
	s.acceptor.send(w.Frame(codec.ChannelFinish, w.AcceptScope, s.id, ""))
	s.await(s.connector, codec.Finish, s.scope)
}

func (s *suite) call() {
	s.open()
	s.connector.send(w.Frame(codec.ChannelFinish, s.scope, w.FramesChannel, ""))
	s.await(s.acceptor, codec.ChannelFinish, w.AcceptScope)
	s.hangUpAcceptor()
}

func (s *suite) acceptorHangsUp() {
	s.open()
	s.hangUpAcceptor()
	s.await(s.acceptor, codec.ChannelFinish, w.AcceptScope)
}

func (s *suite) connectorLeaves() {
	s.open()
	_ = s.connector.Close(websocket.StatusNormalClosure, "")
	s.await(s.acceptor, codec.ChannelFinish, w.AcceptScope)
	s.acceptor.send(w.Frame(codec.ChannelFinish, w.AcceptScope, s.id, ""))
	s.connector = s.dial("workstation")
}

func (s *suite) acceptorLeaves() {
	s.open()
	_ = s.acceptor.Close(websocket.StatusNormalClosure, "")
	s.await(s.connector, codec.Finish, s.scope)
}

func (s *suite) denied() {
	s.offer()
	s.hangUpAcceptor()
}

// missing follows acceptorLeaves.
func (s *suite) missing() {
	s.connector.send(w.Connect(s.scope, daemon))
	s.await(s.connector, codec.Finish, s.scope)
	if s.fault == FinishesTwice {
		s.await(s.connector, codec.Finish, s.scope)
	}
}
