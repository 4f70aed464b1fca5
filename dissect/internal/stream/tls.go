package stream

import (
	"strings"

	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/reassembly"
)

// smallTLS is what an idle TLS connection holds. Giving one up would free little.
const smallTLS = 8 << 10

// maxServerName is above any DNS name.
const maxServerName = 256

// TLS is what the hellos of a connection show. ServerName is as it was sent, and may not be text.
type TLS struct{ Version, ServerName string }

// tlsState is what a connection keeps from its first ClientHello on.
type tlsState struct {
	layers []*tlsstream.Stream // from the outside in
	// These are of the outermost handshake.
	handshaking bool
	outcome     tlsstream.Outcome
	alert       tlsstream.Alert
	// postponed waits for its end, since one that fails is no fault of the key log.
	postponed []undecrypted
}

// Encrypted reports whether the connection speaks TLS, with or without a handshake in the capture.
func (c *Conn) Encrypted() bool { return c.TLS != nil || c.content == lateTLS }

// KeyLog returns the secrets that the connection was decrypted with, in the SSLKEYLOGFILE format.
func (c *Conn) KeyLog() (keylog []byte) {
	if c.tls == nil {
		return nil
	}
	for _, layer := range c.tls.layers {
		keylog = append(keylog, layer.KeyLog()...)
	}
	return keylog
}

func (c messageHandler) TLS(client reassembly.Side) reassembly.Stream {
	c.pool.TLSConnections++
	c.Recogniser.Dialled(client)
	c.Conn.TLS, c.socket = &TLS{}, c.openSocket(true)
	layer := c.pool.decryptor.NewStream(client, c.socket, tlsObserver(c))
	if c.tls == nil {
		c.tls = &tlsState{handshaking: true}
		layer.Watch(tlsObserver(c))
	}
	c.tls.layers = append(c.tls.layers, layer)
	return layer
}

// bounded keeps one byte more of a server name than a report shows, so that the report can tell that it was cut.
func bounded(name string) string { return strings.Clone(name[:min(len(name), maxServerName+1)]) }

// tlsObserver is a connection as the tlsstream.Observer.
type tlsObserver struct{ *Conn }

func (c tlsObserver) Hello(version, serverName string) { *c.TLS = TLS{version, bounded(serverName)} }

func (c tlsObserver) Undecrypted(reason, serverName string, final bool, at reassembly.Position) {
	if c.tls.handshaking {
		c.tls.postponed = append(c.tls.postponed, undecrypted{reason, serverName, final, at})
		return
	}
	switch {
	case c.tls.outcome == tlsstream.Alerted:
		reason = alertReason(c.tls.alert)
	case c.tls.outcome == tlsstream.Completed && c.Upgrade == nil:
		c.consumer.Admitted(c.Last)
	}
	c.noteUndecrypted(Note{Kind: Undecrypted, At: at, Reason: reason, ServerName: serverName, Partial: c.Diverge()})
	if final && !c.Diverge() {
		messageHandler(c).Foreign()
	}
}

// weighTLS gives up the decryption if its buffers grow while there is no room for them.
func (c *Conn) weighTLS(at reassembly.Position) {
	base, size := c.pool.connCost(), c.tlsSize()
	if size > smallTLS && base+size > c.cost && c.pool.memory.Full() {
		c.note(Note{Kind: NoRoomForTLS, At: at, Partial: true})
		c.tls.layers[0].GiveUp(at)
		size = c.tlsSize()
	}
	c.setCost(base + size)
}

func (c *Conn) tlsSize() (bytes int) {
	for _, layer := range c.tls.layers {
		bytes += layer.Size() + socketCost
	}
	return bytes
}
