package tlsstream

import (
	"strings"
	"testing"
)

type earlyAnswer int

const (
	accept earlyAnswer = iota
	reject
	retry
)

// firstEarlyPacket is where zeroRTT puts the first 0-RTT record.
const firstEarlyPacket = 1

// zeroRTT sends the given 0-RTT records before the server's answer, and one more that crosses it.
func zeroRTT(answer earlyAnswer, early ...string) capture {
	w := newScript(tls13, 0x1302)
	w.write(client, handshake, w.clientHello(extension(earlyDataExtension)))
	w.useSecret(client, "CLIENT_EARLY_TRAFFIC_SECRET")
	for _, text := range early {
		w.say(client, text)
	}
	if answer == retry {
		w.write(server, handshake, w.serverHello(retryRandom))
		w.say(client, "crossing")
		w.writeClear(client, handshake, w.clientHello())
	}
	w.write(server, handshake, w.serverHello(scriptServerRandom, extension(preSharedKeyExtension, 0, 0)))
	switch answer {
	case accept:
		w.finishServer(extension(earlyDataExtension))
		w.say(client, "crossing")
		w.write(client, handshake, endOfEarlyData)
	case reject:
		w.finishServer()
		w.say(client, "crossing")
	case retry:
		w.finishServer()
	}
	w.finishClient()
	w.say(client, "ping")
	w.say(server, "pong")
	return w.capture
}

func TestEarlyData(t *testing.T) {
	accepted, rejected := zeroRTT(accept, "a", "b"), zeroRTT(reject, "a", "b")
	missing := []note{{reasonNoEarlySecret, false}}
	for name, test := range map[string]struct {
		capture
		want  string
		notes []note
	}{
		"accepted":                       {accepted, "c:a c:b c:crossing c:ping s:pong", nil},
		"accepted, no handshake secrets": {accepted.without("HANDSHAKE"), "c:a c:b c:crossing c:ping s:pong", nil},
		"accepted, no early secret":      {accepted.without("EARLY"), "c:? c:ping s:pong", missing},
		"accepted, partly lost":          {accepted.losing(firstEarlyPacket+1, 0, 0), "c:a c:? c:crossing c:ping s:pong", nil},
		"rejected":                       {rejected, "c:ping s:pong", nil},
		"rejected, no early secret":      {rejected.without("EARLY"), "c:ping s:pong", nil},
		"rejected, partly lost":          {rejected.losing(firstEarlyPacket, 0, 0), "c:ping s:pong", nil},
		"rejected, no handshake secrets": {rejected.without("HANDSHAKE"), "c:? c:ping s:pong", missing},
		"HelloRetryRequest":              {zeroRTT(retry, "a"), "c:ping s:pong", nil},
	} {
		t.Run(name, func(t *testing.T) {
			d := &Decryptor{Keys: keysOf(test.keylog)}
			k := test.decryptWith(d)
			expect(t, "calls", k.story(), test.want)
			expect(t, "notes", k.notes, test.notes)
			expect(t, "held bytes", d.heldBytes, 0)
		})
	}
}

func TestEarlyDataKeepsItsPacket(t *testing.T) {
	expect(t, "packet", zeroRTT(accept, "a").decrypt().calls[0].packet, firstEarlyPacket+1)
}

func TestEarlyDataBeyondTheBudgetIsAGap(t *testing.T) {
	full := strings.Repeat("x", 16000)
	story := zeroRTT(accept, full, full, full, full, full, full, full, full, full, full).decrypt().story()
	expect(t, "calls", strings.ReplaceAll(story, full, "x"), strings.Repeat("c:x ", 8)+"c:? c:crossing c:ping s:pong")
}
