package wiretest

import (
	"encoding/binary"
	"fmt"

	"dvsniff/codec"
)

// The addresses of the usual three parties.
const (
	Provider  = "198.51.100.1:14979"
	Connector = "198.51.100.7:41000"
	Acceptor  = "198.51.100.9:42000"
)

// FramesChannel is the number that scripts give a connect's frames channel.
const FramesChannel = 1

const mode = `{"unbrokered":{"credential":"` + Secret + `-account"}}`

// Frame encodes a frame.
func Frame(kind codec.Type, scope, channel uint32, payload string) string {
	return string(codec.Frame{Type: kind, Scope: scope, Channel: channel, Payload: []byte(payload)}.Append(nil))
}

// Request encodes a request.
func Request(scope uint32, payload string) string { return Frame(codec.Request, scope, 0, payload) }

// Response encodes a response.
func Response(scope uint32, payload string) string { return Frame(codec.Response, scope, 0, payload) }

// Finish encodes a finish.
func Finish(scope uint32) string { return Frame(codec.Finish, scope, 0, "") }

// Connect encodes a connect request.
func Connect(scope uint32, daemon string) string {
	return Request(scope, "\x17"+`{"daemon":"`+daemon+`","mode":`+mode+`}`)
}

// Auth encodes an auth frame.
func Auth(payload string) string { return Frame(codec.Auth, 0, 0, payload) }

// Open dials the provider, upgrades and authenticates.
func (c *Capture) Open(dialer string) *Socket {
	return c.Dial(dialer, Provider).Upgrade(false).Authenticate()
}

// Authenticate sends the dialer's auth frame.
func (s *Socket) Authenticate() *Socket {
	s.Message(Dialer, []byte(Auth("\x00"+Secret+"-socket")))
	return s
}

// FromClient sends messages from the protocol client.
func (s *Socket) FromClient(messages ...string) {
	for _, m := range messages {
		s.Message(s.Client, []byte(m))
	}
}

// FromServer sends messages from the protocol server.
func (s *Socket) FromServer(messages ...string) {
	for _, m := range messages {
		s.Message(s.Client.Peer(), []byte(m))
	}
}

// Connect sends a connect request.
func (s *Socket) Connect(scope uint32, daemon string) { s.FromClient(Connect(scope, daemon)) }

// Connected sends the byte 0 and opens the frames channel.
func (s *Socket) Connected(scope uint32) {
	s.FromServer(Response(scope, "\x00"), Frame(codec.ChannelRequest, scope, FramesChannel, ""))
}

// Refuse sends an error of the given kind, and the finish.
func (s *Socket) Refuse(scope uint32, kind string) {
	s.FromServer(Response(scope, "\x01"+`{"kind":"`+kind+`"}`), Finish(scope))
}

// Up sends an inner frame from the connector.
func (s *Socket) Up(scope uint32, inner string) {
	s.FromClient(Frame(codec.ChannelResponse, scope, FramesChannel, inner))
}

// Down relays an inner frame to the connector.
func (s *Socket) Down(scope uint32, inner string) { s.FromServer(Response(scope, "\x02"+inner)) }

// HangUp finishes the frames channel.
func (s *Socket) HangUp(scope uint32) {
	s.FromClient(Frame(codec.ChannelFinish, scope, FramesChannel, ""))
}

// AcceptScope is the number that scripts give an accept scope.
const AcceptScope = 1

// Accept opens an accept scope under an identity.
func (s *Socket) Accept(identity string) *Socket {
	s.FromClient(Request(AcceptScope, "\x16"))
	s.FromServer(Response(AcceptScope, "\x00"+`{"identity":"`+identity+`"}`))
	return s
}

// Half is an accepted connection on the acceptor's socket.
type Half struct {
	socket      *Socket
	id          uint32
	server, own uint32 // the two channel numbers
}

// Announcement encodes the payload that offers a connection.
func Announcement(id uint32, address string) string {
	return fmt.Sprintf(`{"connection_id":%d,"identity":"workstation","address":"%s","mode":%s}`, id, address, mode)
}

// Announce offers a connection from the given connector's socket.
func (s *Socket) Announce(id uint32, connector *Socket) *Half {
	h := &Half{socket: s, id: id, server: id, own: id + 100}
	s.FromServer(Frame(codec.ChannelRequest, AcceptScope, h.server, Announcement(id, connector.ends[connector.Client].Addr().String())))
	return h
}

// Take opens the acceptor's half.
func (h *Half) Take() *Half {
	h.socket.FromClient(Frame(codec.ChannelRequest, AcceptScope, h.own, string(binary.BigEndian.AppendUint32([]byte{0}, h.id))))
	return h
}

// Deliver relays an inner frame to the acceptor.
func (h *Half) Deliver(inner string) {
	h.socket.FromServer(Frame(codec.ChannelResponse, AcceptScope, h.own, inner))
}

// Answer sends an inner frame from the acceptor.
func (h *Half) Answer(inner string) {
	h.socket.FromClient(Frame(codec.ChannelResponse, AcceptScope, h.server, inner))
}

// HangUp finishes the server's half. Before Take, that declines the connection.
func (h *Half) HangUp() { h.socket.FromClient(Frame(codec.ChannelFinish, AcceptScope, h.server, "")) }

// Over finishes the acceptor's half.
func (h *Half) Over() { h.socket.FromServer(Frame(codec.ChannelFinish, AcceptScope, h.own, "")) }

// Relay is a tunnel on both its sockets.
type Relay struct {
	*Half
	Connector *Socket
	Scope     uint32
}

// OpenRelay connects to a daemon that accepts on the other socket. The scope number serves as the connection id.
func OpenRelay(connector, acceptor *Socket, scope uint32, daemon string) *Relay {
	connector.Connect(scope, daemon)
	half := acceptor.Announce(scope, connector).Take()
	connector.Connected(scope)
	return &Relay{half, connector, scope}
}

// Up passes inner frames from the connector through the provider.
func (r *Relay) Up(inner ...string) {
	for _, f := range inner {
		r.Connector.Up(r.Scope, f)
		r.Deliver(f)
	}
}

// Down passes inner frames from the acceptor through the provider.
func (r *Relay) Down(inner ...string) {
	for _, f := range inner {
		r.Answer(f)
		r.Connector.Down(r.Scope, f)
	}
}

// Close has the connector hang up, with the second finish that the reference provider sends.
func (r *Relay) Close() {
	r.Connector.HangUp(r.Scope)
	r.Over()
	r.HangUp()
	r.Over()
	r.Connector.FromServer(Finish(r.Scope))
}
