package tlsstream

import (
	"fmt"
	"maps"
	"slices"
)

// maxRenegotiations bounds the earlier handshakes of one connection whose secrets can be exported.
const maxRenegotiations = 1024

// session ties a handshake to its entry in the key log, which for a resumed one may be that of another.
type session struct {
	random, loggedAs clientRandom
}

func (s *Stream) session() session { return session{s.clientHello.random, s.loggedAs()} }

// rememberSession comes before a renegotiation replaces the hellos.
func (s *Stream) rememberSession() {
	if len(s.earlier) < maxRenegotiations {
		s.earlier = append(s.earlier, s.session())
	}
}

// KeyLog returns the key log lines of this stream's handshakes, and of no other.
func (s *Stream) KeyLog() []byte {
	if s.clientHello == nil || s.serverHello == nil {
		return nil
	}
	var lines []byte
	for _, session := range append(slices.Clip(s.earlier), s.session()) {
		for _, name := range slices.Sorted(maps.Keys(labels)) {
			if secret := s.decryptor.Keys.lookup(session.loggedAs, labels[name]); secret != nil {
				lines = fmt.Appendf(lines, "%s %x %x\n", name, session.random, secret)
			}
		}
	}
	return lines
}
