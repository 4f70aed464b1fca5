package tlsstream

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"
)

const masterSecretLength = 48

// suite is what a cipher suite means for the records. The key exchange does not matter, as the secrets are given.
type suite struct {
	newAEAD   func(key []byte) (cipher.AEAD, error)
	keyLength int
	newHash   func() hash.Hash
	// explicitNonce12 is how many bytes of the nonce each TLS 1.2 record carries.
	explicitNonce12 int
}

var (
	aes128GCM = &suite{newGCM, 16, sha256.New, 8}
	aes256GCM = &suite{newGCM, 32, sha512.New384, 8}
	chaCha20  = &suite{chacha20poly1305.New, chacha20poly1305.KeySize, sha256.New, 0}
)

var suites = map[version]map[uint16]*suite{
	tls13: {0x1301: aes128GCM, 0x1302: aes256GCM, 0x1303: chaCha20},
	tls12: {
		0x009c: aes128GCM, 0x009d: aes256GCM, // RSA
		0x009e: aes128GCM, 0x009f: aes256GCM, 0xccaa: chaCha20, // DHE_RSA
		0x00a2: aes128GCM, 0x00a3: aes256GCM, // DHE_DSS
		0x00a6: aes128GCM, 0x00a7: aes256GCM, // DH_anon
		0x00a8: aes128GCM, 0x00a9: aes256GCM, 0xccab: chaCha20, // PSK
		0x00aa: aes128GCM, 0x00ab: aes256GCM, 0xccad: chaCha20, // DHE_PSK
		0x00ac: aes128GCM, 0x00ad: aes256GCM, 0xccae: chaCha20, // RSA_PSK
		0xc02b: aes128GCM, 0xc02c: aes256GCM, 0xcca9: chaCha20, // ECDHE_ECDSA
		0xc02f: aes128GCM, 0xc030: aes256GCM, 0xcca8: chaCha20, // ECDHE_RSA
		0xd001: aes128GCM, 0xd002: aes256GCM, 0xccac: chaCha20, // ECDHE_PSK
	},
}

func newGCM(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

// key13 derives a TLS 1.3 traffic key (RFC 8446, section 7.3). It returns nil if the secret does not suit.
func (s *suite) key13(secret []byte, e epoch) *recordKey {
	if secret == nil || len(secret) != s.newHash().Size() {
		return nil
	}
	aead, err := s.newAEAD(s.expandLabel(secret, "key", s.keyLength))
	if err != nil {
		return nil
	}
	key := &recordKey{aead: aead, epoch: e, suite: s, secret: secret}
	copy(key.iv[:], s.expandLabel(secret, "iv", nonceLength))
	return key
}

func (s *suite) expandLabel(secret []byte, name string, length int) []byte {
	name = "tls13 " + name
	info := slices.Concat([]byte{0, byte(length), byte(len(name))}, []byte(name), []byte{0})
	out, err := hkdf.Expand(s.newHash, secret, string(info), length)
	if err != nil {
		return nil // which makes no key
	}
	return out
}

// key12 derives one direction's TLS 1.2 key (RFC 5246, section 6.3). It returns nil if the secret does not suit.
func (s *suite) key12(master []byte, client clientRandom, server [32]byte, ofClient bool) *recordKey {
	if len(master) != masterSecretLength {
		return nil
	}
	ivLength := nonceLength - s.explicitNonce12
	block := s.prf(master, slices.Concat([]byte("key expansion"), server[:], client[:]), 2*(s.keyLength+ivLength))
	keys, ivs := block[:2*s.keyLength], block[2*s.keyLength:]
	if !ofClient {
		keys, ivs = keys[s.keyLength:], ivs[ivLength:]
	}
	aead, err := s.newAEAD(keys[:s.keyLength])
	if err != nil {
		return nil
	}
	key := &recordKey{aead: aead, epoch: applicationEpoch, suite: s}
	copy(key.iv[:], ivs[:ivLength])
	return key
}

// prf is the pseudorandom function of TLS 1.2, which crypto/tls does not export.
func (s *suite) prf(secret, seed []byte, length int) []byte {
	mac := hmac.New(s.newHash, secret)
	sum := func(data []byte) []byte {
		mac.Reset()
		mac.Write(data)
		return mac.Sum(nil)
	}
	var out []byte
	for a := sum(seed); len(out) < length; a = sum(a) {
		out = append(out, sum(slices.Concat(a, seed))...)
	}
	return out[:length]
}
