package tlsstream

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"dvsniff/reassembly"
)

// script writes a session record by record, one a packet, for the cases that no library produces on demand. It shares
// the key derivation with the code under test; the tests against crypto/tls and OpenSSL vouch for that.
type script struct {
	capture
	version version
	suiteID uint16
	random  clientRandom
	keys    [2]*recordKey
	padding int
}

var scriptServerRandom = [32]byte{0x5e}

func newScript(v version, suiteID uint16) *script {
	return &script{version: v, suiteID: suiteID, random: clientRandom{0xc1}}
}

// established returns a script whose handshake is over.
func established(v version) *script {
	return newScript(v, map[version]uint16{tls12: 0xc02f, tls13: 0x1301}[v]).shakeHands()
}

func message(kind messageType, body []byte) []byte {
	return slices.Concat([]byte{byte(kind), byte(len(body) >> 16), byte(len(body) >> 8), byte(len(body))}, body)
}

func prefixed(data ...[]byte) []byte {
	var b cryptobyte.Builder
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(slices.Concat(data...)) })
	return b.BytesOrPanic()
}

func extension(kind extensionType, data ...byte) []byte {
	return slices.Concat([]byte{0, byte(kind)}, prefixed(data))
}

var (
	certificate    = message(11, make([]byte, 300))
	finished       = message(20, make([]byte, 32))
	endOfEarlyData = message(5, nil)
)

func (w *script) clientHello(extensions ...[]byte) []byte {
	name := extension(serverNameExtension, prefixed([]byte{0}, prefixed([]byte(testServerName)))...)
	return message(clientHelloMessage, slices.Concat([]byte{3, 3}, w.random[:], []byte{0, 0, 2, 0x13, 1, 1, 0},
		prefixed(append(extensions, name)...)))
}

func (w *script) serverHello(random [32]byte, extensions ...[]byte) []byte {
	if w.version == tls13 {
		extensions = append(extensions, extension(supportedVersionsExtension, 3, 4))
	}
	return message(serverHelloMessage, slices.Concat([]byte{3, 3}, random[:],
		[]byte{0, byte(w.suiteID >> 8), byte(w.suiteID), 0}, prefixed(extensions...)))
}

// write adds a record, sealed if the side has a key, and returns the index of its packet.
func (w *script) write(from reassembly.Side, kind contentType, content []byte) int {
	if key := w.keys[from]; key != nil {
		kind, content = w.seal(key, kind, content)
	}
	return w.writeClear(from, kind, content)
}

func (w *script) writeClear(from reassembly.Side, kind contentType, body []byte) int {
	w.packets = append(w.packets, call{from: from, data: slices.Concat([]byte{byte(kind), 3, 3}, prefixed(body))})
	return len(w.packets) - 1
}

func (w *script) seal(key *recordKey, kind contentType, content []byte) (contentType, []byte) {
	sequence := binary.BigEndian.AppendUint64(nil, key.sequence)
	key.sequence++
	nonce := key.iv
	for i, b := range sequence {
		nonce[4+i] ^= b
	}
	if w.version == tls12 {
		additional := slices.Concat(sequence, []byte{byte(kind), 3, 3}, prefixed(content)[:2])
		return kind, key.aead.Seal(sequence[:key.suite.explicitNonce12], nonce[:], content, additional)
	}
	content = slices.Concat(content, []byte{byte(kind)}, make([]byte, w.padding))
	header := binary.BigEndian.AppendUint16([]byte{byte(applicationData), 3, 3}, uint16(len(content)+tagLength))
	return applicationData, key.aead.Seal(nil, nonce[:], content, header)
}

func (w *script) say(from reassembly.Side, text string) int {
	w.sent[from] += text
	return w.write(from, applicationData, []byte(text))
}

// useSecret logs a secret and has the side seal with it from now on.
func (w *script) useSecret(from reassembly.Side, name string) {
	s := suites[w.version][w.suiteID]
	secret := bytes.Repeat([]byte{byte(labels[name]) + w.random[1]}, masterSecretLength)
	if w.version == tls12 {
		w.write(from, changeCipherSpec, []byte{1})
		w.keys[from] = s.key12(secret, w.random, scriptServerRandom, from == client)
	} else {
		secret = secret[:s.newHash().Size()]
		w.keys[from] = s.key13(secret, applicationEpoch)
	}
	w.keylog += fmt.Sprintf("%s %x %x\n", name, w.random, secret)
}

func (w *script) updateKey(from reassembly.Side) {
	w.write(from, handshake, message(24, []byte{0}))
	w.keys[from] = w.keys[from].following()
}

// certificatePacket is where shakeHands puts the server's certificate.
const certificatePacket = 2

// shakeHands writes a whole handshake. A second one in TLS 1.2 is a renegotiation.
func (w *script) shakeHands() *script {
	w.random[1]++
	w.write(client, handshake, w.clientHello())
	w.write(server, handshake, w.serverHello(scriptServerRandom))
	if w.version == tls13 {
		w.finishServer()
		w.finishClient()
		return w
	}
	w.write(server, handshake, certificate)
	for _, from := range []reassembly.Side{client, server} {
		w.useSecret(from, "CLIENT_RANDOM")
		w.write(from, handshake, finished)
	}
	return w
}

func (w *script) finishServer(extensions ...[]byte) {
	w.useSecret(server, "SERVER_HANDSHAKE_TRAFFIC_SECRET")
	flight := slices.Concat(message(encryptedExtensionsMessage, prefixed(extensions...)), certificate, finished)
	w.write(server, handshake, flight[:200])
	w.write(server, handshake, flight[200:])
	w.useSecret(server, "SERVER_TRAFFIC_SECRET_0")
}

func (w *script) finishClient() {
	w.writeClear(client, changeCipherSpec, []byte{1})
	w.useSecret(client, "CLIENT_HANDSHAKE_TRAFFIC_SECRET")
	w.write(client, handshake, finished)
	w.useSecret(client, "CLIENT_TRAFFIC_SECRET_0")
}
