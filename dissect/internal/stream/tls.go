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

// Encrypted reports whether the connection speaks TLS, with or without a handshake in the capture.
func (c *Conn) Encrypted() bool { return c.TLS != nil || c.content == lateTLS }

// KeyLog returns the secrets that the connection was decrypted with, in the SSLKEYLOGFILE format.
func (c *Conn) KeyLog() (keylog []byte) {
	for _, layer := range c.tlsLayers {
		keylog = append(keylog, layer.KeyLog()...)
	}
	return keylog
}

func (c messageHandler) TLS(client reassembly.Side) reassembly.Stream {
	c.pool.TLSConnections++
	c.Recogniser.Dialled(client)
	c.Conn.TLS, c.socket = &TLS{}, c.openSocket(true)
	layer := c.pool.decryptor.NewStream(client, c.socket, tlsObserver(c))
	if c.tlsLayers == nil {
		c.handshaking = true
		layer.Watch(tlsObserver(c))
	}
	c.tlsLayers = append(c.tlsLayers, layer)
	return layer
}

// bounded keeps one byte more of a server name than a report shows, so that the report can tell that it was cut.
func bounded(name string) string { return strings.Clone(name[:min(len(name), maxServerName+1)]) }

// tlsObserver is a connection as the tlsstream.Observer.
type tlsObserver struct{ *Conn }

func (c tlsObserver) Hello(version, serverName string) { *c.TLS = TLS{version, bounded(serverName)} }

func (c tlsObserver) Undecrypted(reason, serverName string, final bool, at reassembly.Position) {
	if c.handshaking {
		c.postponed = append(c.postponed, undecrypted{reason, serverName, final, at})
		return
	}
	switch {
	case c.outcome == tlsstream.Alerted:
		reason = alertReason(c.alert)
	case c.outcome == tlsstream.Completed && c.Upgrade == nil:
		c.consumer.Admitted(c.Last)
	}
	c.noteUndecrypted(Note{Kind: Undecrypted, At: at, Reason: reason, ServerName: serverName, Partial: c.Diverge()})
	if final && !c.Diverge() {
		messageHandler(c).Foreign()
	}
}

// weighTLS gives up the decryption if its buffers grow while there is no room for them.
func (c *Conn) weighTLS(at reassembly.Position) {
	base := c.pool.connCost()
	if size := c.tlsSize(); size > smallTLS && base+size > c.cost && c.pool.memory.Full() {
		c.note(Note{Kind: NoRoomForTLS, At: at, Partial: true})
		c.tlsLayers[0].GiveUp(at)
	}
	c.setCost(base + c.tlsSize())
}

func (c *Conn) tlsSize() (bytes int) {
	for _, layer := range c.tlsLayers {
		bytes += layer.Size() + socketCost
	}
	return bytes
}
