package dissect

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/words"
)

// Endpoint names a request tag by the connection's protocol and layout, or returns "".
func (c *Connection) Endpoint(tag uint8) string { return words.Endpoint(c.Protocol, c.Layout, tag) }

// party names a role on one of a socket's scopes.
func party(k *endpoint.Socket, client endpoint.Client, role codec.Role) Party {
	switch {
	case role == codec.Client:
		return [...]Party{endpoint.AnyClient: Client, endpoint.Connector: Connector, endpoint.Acceptor: Acceptor}[client]
	case client != endpoint.AnyClient, k.Protocol() == codec.ProviderProtocol:
		return Provider
	}
	return Server
}

// innerParty names a role in a tunnel.
func innerParty(role codec.Role) Party {
	if role == codec.Client {
		return Connector
	}
	return Acceptor
}
