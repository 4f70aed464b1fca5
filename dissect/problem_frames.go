package dissect

import (
	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
)

// This file tells the diagnosis what frames show that the model does not hold.

func (c *conn) diagnoseGreeting(f *endpoint.Frame) {
	if f.Type == codec.Auth && f.Greeting {
		c.diagnosis.Credential = xxhash.Sum64(f.Payload) | 1
	}
}

func (c *conn) diagnoseBadAnswer(f *endpoint.Frame, did *endpoint.Result) {
	switch x := did.Exchange; {
	case x == nil || f.Sender != codec.Server:
	case x.Connect != nil && did.Violations != nil:
		c.d.diagnosis.InvalidAnswer(x.Connect.End, f.At)
	case x.Accept != nil && did.Meaning == endpoint.ToldError && x.Refusal.Kind == codec.KindHeld:
		c.d.diagnosis.Held(&c.diagnosis.Socket, f.Scope, diagnose.Trail{Socket: x.Socket, Context: x.Trail.Context()}, f.At)
	}
}

func (c *conn) updateProtocol() {
	switch c.scopes.Protocol() {
	case codec.ProviderProtocol:
		c.setProtocol(diagnose.ToProvider)
	case codec.UnknownProtocol:
		c.setProtocol(diagnose.Unread)
	default:
		c.setProtocol(diagnose.ToOther)
	}
}
