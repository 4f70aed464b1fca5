package tlsstream

import (
	"bytes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
)

const nonceLength = 12

// epoch is the stage of a session that a key protects. TLS 1.2 has only the last.
type epoch uint8

const (
	earlyEpoch epoch = iota
	handshakeEpoch
	applicationEpoch
)

// recordKey opens one direction's records from one key change to the next.
//
// A direction's keys form a chain, and it moves along the chain when a record opens under a later key. That needs no
// Finished or KeyUpdate message, so it also works when those are lost or their secret was not logged.
type recordKey struct {
	aead     cipher.AEAD
	iv       [nonceLength]byte
	epoch    epoch
	suite    *suite
	secret   []byte // nil in TLS 1.2
	sequence uint64 // of the record after the last one opened
	next     *recordKey

	// Arguments of aead.Open, which would otherwise be allocated for each record.
	nonce      [nonceLength]byte
	additional [13]byte
}

// opened is an authenticated record.
type opened struct {
	key         *recordKey
	sequence    uint64
	contentType contentType
	content     []byte
}

// following returns the key that takes over from k, or nil.
func (k *recordKey) following() *recordKey {
	if k.next == nil && k.secret != nil && k.epoch == applicationEpoch {
		k.next = k.suite.key13(k.suite.expandLabel(k.secret, "traffic upd", len(k.secret)), applicationEpoch)
	}
	return k.next
}

// before puts k, which may be nil, at the head of a chain.
func (k *recordKey) before(chain *recordKey) *recordKey {
	if k == nil {
		return chain
	}
	k.next = chain
	return k
}

// open decrypts r into buf, on the assumption that it has the given sequence number.
func (k *recordKey) open(buf []byte, r record, sequence uint64) (opened, bool) {
	k.nonce = [nonceLength]byte{}
	binary.BigEndian.PutUint64(k.nonce[nonceLength-8:], sequence)
	sealed, additional := r.body(), []byte(r[:headerLength])
	if k.secret == nil {
		length := k.plaintextLength12(r)
		if length < 0 {
			return opened{}, false
		}
		sealed = sealed[copy(k.nonce[nonceLength-k.suite.explicitNonce12:], sealed):]
		additional = binary.BigEndian.AppendUint64(k.additional[:0], sequence)
		additional = binary.BigEndian.AppendUint16(append(additional, r[:3]...), uint16(length))
	}
	subtle.XORBytes(k.nonce[:], k.nonce[:], k.iv[:])
	content, err := k.aead.Open(buf[:0], k.nonce[:], sealed, additional)
	if err != nil {
		return opened{}, false
	}
	if k.secret == nil {
		return opened{k, sequence, r.contentType(), content}, true
	}
	// TLS 1.3 ends the content with its true type, and pads that with zeros.
	last := len(bytes.TrimRight(content, "\x00")) - 1
	if last < 0 {
		return opened{}, false
	}
	return opened{k, sequence, contentType(content[last]), content[:last]}, true
}

func (k *recordKey) plaintextLength12(header record) int {
	return header.bodyLength() - k.suite.explicitNonce12 - tagLength
}
