package stream

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// OpeningConsumer takes the steps between a connection's TCP handshake and its first frame.
type OpeningConsumer interface {
	// Asked reports a ClientHello or an upgrade request. The connection's Site has what it asks for.
	Asked(at reassembly.Position)
	// Answering says that the listener has begun to answer, or may have.
	Answering()
	// Admitted reports a 101, or the end of a TLS handshake after which nothing can be read.
	Admitted(at reassembly.Position)
	// Refused reports the answer to an upgrade request that was not 101.
	Refused(status int, at reassembly.Position)
	// Alerted reports the alert that ended a TLS handshake.
	Alerted(alert tlsstream.Alert, at reassembly.Position)
}

// opening is what is kept about those steps.
type opening struct {
	Site model.Site
	// awaited is what the listener has yet to answer.
	awaited question
	asker   reassembly.Side
}

type question uint8

const (
	noQuestion question = iota
	clientHello
	upgradeRequest
)

type undecrypted struct {
	reason, serverName string
	final              bool
	at                 reassembly.Position
}

func (c messageHandler) Asked(dialer reassembly.Side, host uint64, path string, at reassembly.Position) {
	c.Site.Host, c.Site.Path, c.Site.UsualPath = host, 0, path == "/" || path == "/daemon"
	if path != "" {
		c.Site.Path = xxhash.Sum64String(path)
	}
	c.awaited, c.asker = upgradeRequest, dialer
	c.consumer.Asked(at)
}

// AwaitsHello reports whether the ClientHello has had no answer.
func (c *Conn) AwaitsHello() bool { return c.awaited == clientHello }

func (c *Conn) answering(from reassembly.Side, what question) {
	if c.awaited == what && from != c.asker {
		c.awaited = noQuestion
		c.consumer.Answering()
	}
}

func (c tlsObserver) Greeted(serverName string, at reassembly.Position) {
	c.Site.ServerName = xxhash.Sum64String(strings.ToLower(serverName))
	c.awaited, c.asker = clientHello, c.Dialer()
	c.consumer.Asked(at)
}

func (c tlsObserver) HandshakeEnded(outcome tlsstream.Outcome, alert tlsstream.Alert, at reassembly.Position) {
	event := wire.Event{Kind: wire.Secured, Connection: c.TCP.ID, From: c.Dialer()}
	if outcome == tlsstream.Alerted {
		c.tls.alert = alert
		c.consumer.Alerted(alert, at)
		event.Kind, event.Alert, event.Sealed = wire.Alert, alert.Code, alert.Sealed
		if !alert.FromClient {
			event.From = c.Dialer().Peer()
		}
	}
	if show := c.pool.options.Wire; show != nil && outcome != tlsstream.Unknown {
		show(new(event))
	}
	c.tls.handshaking, c.tls.outcome = false, outcome
	for _, u := range c.tls.postponed {
		c.Undecrypted(u.reason, u.serverName, u.final, u.at)
	}
	c.tls.postponed = nil
}

// alertReason says why a connection whose handshake failed has nothing to decrypt.
func alertReason(alert tlsstream.Alert) string {
	sender := "listener"
	if alert.FromClient {
		sender = "dialer"
	}
	if alert.Sealed {
		return fmt.Sprintf("the %s probably ended the handshake with an encrypted alert; read its log for the reason", sender)
	}
	return fmt.Sprintf("the %s ended the handshake with the alert %q, so there is nothing to decrypt; read its log", sender, alert.Name())
}
