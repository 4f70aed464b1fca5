package dissect

import "dvsniff/codec"

// proxyLinkPath is where a container's program reaches the daemon protocol.
const proxyLinkPath = "/daemon"

// Endpoint names a request tag by the connection's protocol and layout, or returns "".
func (c *Connection) Endpoint(tag uint8) string { return endpointName(c.Protocol, c.Layout, tag) }

// endpointName leaves out connect and accept, which only their content may name.
func endpointName(protocol codec.Protocol, layout codec.Layout, tag byte) string {
	if name := codec.Endpoint(protocol, layout, tag); name != codec.EndpointConnect && name != codec.EndpointAccept {
		return name
	}
	return ""
}

// knownProtocol takes a forced layout to be about the provider protocol, unless the connection shows another.
func (c *conn) knownProtocol() codec.Protocol {
	if c.protocol == codec.UnknownProtocol && c.layout != codec.UnknownLayout {
		return codec.ProviderProtocol
	}
	return c.protocol
}

func (c *conn) learnLayout(endpoint string, tag byte) {
	c.protocol = codec.ProviderProtocol
	if c.layout == codec.UnknownLayout {
		c.layout = codec.LayoutOf(endpoint, tag)
	}
}

// learnProtocol guesses the protocol from a request. Nothing on the wire names it.
func (c *conn) learnProtocol(f *frame) {
	if c.protocol != codec.UnknownProtocol {
		return
	}
	tag, authenticated := f.Payload[0], c.greetings[c.dialer] != nil
	withoutAuth := !authenticated && c.frames == 1 && c.tracker.lost == losses{} && c.client == c.dialer
	switch {
	case withoutAuth && c.upgrade != nil && c.upgrade.Path == proxyLinkPath:
		c.protocol = codec.DaemonProtocol
	case withoutAuth && codec.MayBeRun(tag):
		c.protocol = codec.ProxyProtocol
	case codec.IsDaemonOnly(tag):
		c.protocol = codec.DaemonProtocol
	case authenticated && (c.client != c.dialer || len(f.Payload) == 1):
		c.protocol = codec.ProviderProtocol // Every request of the daemon protocol has a JSON body.
	}
}
