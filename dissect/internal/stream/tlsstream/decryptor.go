// Package tlsstream decrypts captured TLS 1.2 and 1.3 with the secrets of a key log. It is one more stream layer: it
// takes the data, gaps and close of a TCP connection, and makes the same three calls with the plaintext.
package tlsstream

import (
	"container/list"
	"time"

	"dvsniff/reassembly"
)

// Observer learns what a Stream finds out about its session.
type Observer interface {
	// Hello is called once the ServerHello is seen, with a version like "1.3". The name is raw text from the wire.
	Hello(version, serverName string)
	// Undecrypted is called at most once per direction. The reason is a plain clause that ends in what to do about it.
	// If final is true, nothing more will be delivered, and the caller may skip every call but Close.
	Undecrypted(reason, serverName string, final bool, at reassembly.Position)
}

// Decryptor holds what all streams share. The zero value has no keys. Neither it nor its streams are safe for
// concurrent use.
type Decryptor struct {
	Keys *Keys

	waiting     list.List // of *Stream, the longest waiting first
	heldBytes   int
	seenChanges uint64 // Keys.changes when the waiting streams last looked
	origins     origins
	trialDebt   int64
}

// NewStream returns the layer for one connection, to be fed from the first byte of the ClientHello's record. The
// plaintext goes to inner, with the position of the packet that completed its record.
func (d *Decryptor) NewStream(client reassembly.Side, inner reassembly.Stream, o Observer) *Stream {
	s := &Stream{decryptor: d, inner: inner, observer: o, trials: trialBudget{overall: &d.trialDebt}}
	s.client, s.server = &s.directions[client], &s.directions[client.Peer()]
	s.client.side, s.server.side = client, client.Peer()
	return s
}

// Advance retries the streams that wait for a secret, and gives up on those that have waited too long. Call it about
// every 10 ms of a monotonic capture clock.
func (d *Decryptor) Advance(clock time.Duration) {
	if d.Keys == nil {
		return
	}
	if d.waiting.Len() == 0 {
		d.Keys.drainPipes()
		return
	}
	d.Keys.refresh()
	d.resumeReady()
	d.expireWaits(clock)
}
