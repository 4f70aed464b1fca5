package tlsstream

import (
	"testing"

	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// endCounter is both observers and the inner stream.
type endCounter struct{ ends int }

func (*endCounter) Hello(string, string)                                  {}
func (*endCounter) Undecrypted(string, string, bool, reassembly.Position) {}
func (*endCounter) Greeted(string, reassembly.Position)                   {}
func (*endCounter) Data(reassembly.Side, []byte, reassembly.Position)     {}
func (*endCounter) Gap(reassembly.Side, int64, reassembly.Position)       {}
func (*endCounter) Close(reassembly.End)                                  {}
func (c *endCounter) HandshakeEnded(Outcome, Alert, reassembly.Position)  { c.ends++ }

func FuzzWatch(f *testing.F) {
	f.Add(wiretest.ClientHello, wiretest.ServerHello, wiretest.Encrypted(19), "")
	f.Add(wiretest.ClientHello, wiretest.ServerHello, wiretest.Encrypted(53), wiretest.Encrypted(19))
	f.Add(wiretest.ClientHello, "\x15\x03\x03", "", "\x00\x02\x02\x28")
	f.Fuzz(func(t *testing.T, first, second, third, fourth string) {
		var c endCounter
		s := new(Decryptor).NewStream(reassembly.First, &c, &c)
		s.Watch(&c)
		for i, text := range []string{first, second, third, fourth} {
			s.Data(reassembly.Side(i%2), []byte(text), reassembly.Position{})
		}
		if s.Close(reassembly.End{}); c.ends != 1 {
			t.Fatalf("the handshake ended %d times", c.ends)
		}
	})
}

func TestALongAnswerEndsTheHandshakeAtItsHeader(t *testing.T) {
	for size, want := range map[byte]int{sealedAlertLength: 0, 200: 1} {
		var c endCounter
		s := new(Decryptor).NewStream(reassembly.First, &c, &c)
		s.Watch(&c)
		for i, text := range []string{wiretest.ClientHello, wiretest.ServerHello, wiretest.Encrypted(53), wiretest.Encrypted(size)[:headerLength+1]} {
			s.Data(reassembly.Side(i%2), []byte(text), reassembly.Position{})
		}
		if c.ends != want {
			t.Errorf("at the start of a record of %d bytes, the handshake has ended %d times, want %d", size, c.ends, want)
		}
	}
}
