package dissect

import (
	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
)

// This file tells the diagnosis what frames show that the model does not hold.

func (c *conn) watchGreeting(f *endpoint.Frame) {
	if f.Type == codec.Auth && f.Greeting {
		c.watch.Credential = xxhash.Sum64(f.Payload) | 1
	}
}

func (c *conn) watchFrame(f *endpoint.Frame, did *endpoint.Result) {
	if c.watch.Protocol != diagnose.ToProvider {
		c.watchProtocol()
	}
	switch x := did.Exchange; {
	case x == nil || f.Sender != codec.Server:
	case x.Connect != nil && did.Violations != nil:
		c.d.diagnosis.InvalidAnswer(x.Connect.End, f.At)
	case x.Accept != nil && did.Meaning == endpoint.ToldError && x.Refusal.Kind == codec.KindHeld:
		c.d.diagnosis.Held(&c.watch.Socket, f.Scope, diagnose.Trail{Socket: x.Socket, Context: x.Trail.Context()}, f.At)
	}
}

func (c *conn) watchProtocol() {
	switch c.scopes.Protocol() {
	case codec.ProviderProtocol:
		c.watchAs(diagnose.ToProvider)
	case codec.UnknownProtocol:
		c.watchAs(diagnose.Unread)
	default:
		c.watchAs(diagnose.ToOther)
	}
}
