package wiretest

import (
	"encoding/binary"

	"dvsniff/codec"
)

// Container is a tool's container with one connection to the daemon that runs it, in layout L23.
type Container struct {
	socket    *Socket
	scope, id uint32
}

// RunImage is the image that RunTool asks for.
const RunImage = "registry.example/tools/lint"

// RunTool starts a container. The request and the answer both hold the Secret.
func (s *Socket) RunTool(scope uint32) {
	s.FromClient(Request(scope, "\x01"+`{"image":{"references":[{"registry":"registry.example","name":"tools/lint"}]},"arguments":"`+Secret+`-account"}`))
	s.FromServer(Response(scope, "\x00"+`"`+Secret+`"`))
}

// OpenContainer opens both halves of a connection on a run's scope, each with the id as its channel number.
func (s *Socket) OpenContainer(scope, id uint32) *Container {
	s.FromServer(Frame(codec.ChannelRequest, scope, id, string(binary.BigEndian.AppendUint32([]byte{5}, id))))
	s.FromClient(Frame(codec.ChannelRequest, scope, id, string(binary.BigEndian.AppendUint32([]byte{7}, id))))
	return &Container{s, scope, id}
}

// Ask sends inner frames from the container.
func (c *Container) Ask(inner ...string) {
	for _, f := range inner {
		c.socket.FromServer(Frame(codec.ChannelResponse, c.scope, c.id, f))
	}
}

// Answer sends inner frames from the daemon.
func (c *Container) Answer(inner ...string) {
	for _, f := range inner {
		c.socket.FromClient(Frame(codec.ChannelResponse, c.scope, c.id, f))
	}
}

// Leave has the provider finish the daemon's half, as when the container hangs up.
func (c *Container) Leave() { c.socket.FromServer(Frame(codec.ChannelFinish, c.scope, c.id, "")) }

// HangUp has the daemon finish the provider's half.
func (c *Container) HangUp() { c.socket.FromClient(Frame(codec.ChannelFinish, c.scope, c.id, "")) }
