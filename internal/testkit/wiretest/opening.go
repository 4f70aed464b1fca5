package wiretest

import (
	"fmt"
	"strings"
	"time"
)

// Redials is how often Redial dials.
const Redials = 4

// ClientHello is the record of the least that parses as one.
var ClientHello = "\x16\x03\x01\x00\x2d\x01\x00\x00\x29\x03\x03" + strings.Repeat("r", 32) + "\x00\x00\x02\x13\x01\x01\x00"

// ServerHello is the same for a server that speaks TLS 1.3.
var ServerHello = "\x16\x03\x03\x00\x32\x02\x00\x00\x2e\x03\x03" + strings.Repeat("s", 32) + "\x00\x13\x01\x00\x00\x06\x00\x2b\x00\x02\x03\x04"

// Encrypted returns a TLS record that no key opens.
func Encrypted(size byte) string {
	return "\x17\x03\x03\x00" + string([]byte{size}) + strings.Repeat("x", int(size))
}

// Redial plays a script on several sockets of one host, a second apart.
func (c *Capture) Redial(listener string, play func(*Socket)) {
	for range Redials {
		c.Wait(time.Second)
		play(c.Dial(fmt.Sprint("198.51.100.9:", 40000+c.Dialled), listener))
	}
}

// Exchange returns a script in which the ends take turns, the dialer first, and the last to speak closes.
func Exchange(texts ...string) func(*Socket) {
	return func(s *Socket) {
		from := Listener
		for _, text := range texts {
			from = from.Peer()
			s.Write(from, []byte(text))
		}
		s.Shut(from)
		s.Shut(from.Peer())
	}
}

// Status returns the head of an HTTP response without a body.
func Status(status int) string {
	return fmt.Sprintf("HTTP/1.1 %d No\r\nSet-Cookie: %s\r\nContent-Length: 0\r\n\r\n", status, Secret)
}

// FailedOpening is a way for a socket not to get as far as a frame, with its problem and some words of that.
type FailedOpening struct {
	Kind, OwedBy, Says string
	Play               func(*Socket)
}

func unanswered(text string, patience time.Duration) func(*Socket) {
	return func(s *Socket) {
		s.Write(Dialer, []byte(text))
		s.capture.Wait(patience)
		s.Shut(Dialer)
	}
}

// repeat sends some of a socket's first packets again, after each of three timeouts.
func (s *Socket) repeat(packets ...Segment) {
	for _, pause := range []time.Duration{1, 2, 4} {
		s.capture.Wait(pause * time.Second)
		for _, p := range packets {
			s.capture.add(p)
		}
	}
}

// FailedOpenings returns them by name. They need a Capture that keeps its Segments and acknowledges each.
func FailedOpenings() map[string]FailedOpening {
	const down, failing, provider = "listener-down", "handshakes-failing", "provider"
	return map[string]FailedOpening{
		"frozen":            {down, provider, "4 WebSocket upgrades unanswered", unanswered(UpgradeRequest, 10*time.Second)},
		"impatient dialers": {down, provider, "4 WebSocket upgrades unanswered", unanswered(UpgradeRequest, 2*time.Second)},
		"frozen under TLS":  {down, provider, "4 TLS ClientHellos unanswered", unanswered(ClientHello, 10*time.Second)},
		"502":               {down, provider, "HTTP status 502", Exchange(UpgradeRequest, Status(502))},
		"403":               {failing, provider, "403 Forbidden", Exchange(UpgradeRequest, Status(403))},
		"server's alert":    {failing, provider, `"handshake failure" from that listener`, Exchange(ClientHello, "\x15\x03\x03\x00\x02\x02\x28")},
		"client's alert": {failing, provider, `"expired certificate" from the dialer`,
			Exchange(ClientHello, ServerHello, "\x15\x03\x03\x00\x02\x02\x2d")},
		"client's encrypted alert": {failing, provider, "likely an encrypted alert from the dialer",
			Exchange(ClientHello, ServerHello+Encrypted(99), Encrypted(19))},
		"server's encrypted alert": {failing, provider, "likely an encrypted alert from that listener",
			Exchange(ClientHello, ServerHello+Encrypted(99), Encrypted(53), Encrypted(19))},
		"SYN-ACKs lost": {"peer-unreachable", "dialer", "repeated SYN-ACKs", func(s *Socket) {
			c := s.capture
			c.Segments = c.Segments[:len(c.Segments)-1]
			s.repeat(c.Segments[len(c.Segments)-2:]...)
		}},
		"full accept queue": {down, provider, "accept queue", func(s *Socket) {
			c := s.capture
			answer := c.Segments[len(c.Segments)-2]
			s.segment(Dialer, PSH|ACK, []byte(UpgradeRequest))
			s.repeat(c.Segments[len(c.Segments)-1], answer)
		}},
	}
}
