package tlsstream

import (
	"fmt"
	"maps"
	"slices"
)

// KeyLog returns the key log lines of this stream's session, and of no other.
func (s *Stream) KeyLog() []byte {
	if s.clientHello == nil || s.serverHello == nil {
		return nil
	}
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if secret := s.decryptor.Keys.lookup(s.loggedAs(), labels[name]); secret != nil {
			lines = fmt.Appendf(lines, "%s %x %x\n", name, s.clientHello.random, secret)
		}
	}
	return lines
}
