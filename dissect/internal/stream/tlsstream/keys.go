package tlsstream

import (
	"bytes"
	"errors"
)

// maxSecrets bounds the memory of a key log that grows for weeks. The oldest secrets go first.
const maxSecrets = 500_000

// clientRandom names a session in a key log.
type clientRandom [32]byte

type secretID struct {
	session clientRandom
	label   label
}

// secret is stored inline, so that a big key log holds no pointers for the garbage collector to trace.
type secret struct {
	value  [48]byte
	length uint8
}

// Keys holds TLS secrets from key logs in the SSLKEYLOGFILE format. The zero value is an empty key log, and a nil
// *Keys is one that stays empty. It is not safe for concurrent use.
type Keys struct {
	// Live makes Follow take from a pipe only what has been written so far, and the rest as it comes. Otherwise a pipe
	// is read to its end, so that the result does not depend on how fast its writer is.
	Live bool

	secrets map[secretID]secret
	order   []secretID // a ring once it holds maxSecrets
	oldest  int
	evicted bool
	changes uint64 // tells waiting streams whether another look is worthwhile
	given   bool   // there is a key source, if only an empty one
	files   []*followedFile
	pipes   []*followedPipe
}

// Add takes in key log text, such as that of a pcapng secrets block. Lines that it cannot use are skipped.
func (k *Keys) Add(keylog []byte) {
	if k == nil {
		return
	}
	k.given = true
	_ = newKeylogParser(k).readFrom(bytes.NewReader(keylog)) // memory cannot fail to be read
}

// Close stops following files. The secrets read so far stay.
func (k *Keys) Close() error {
	if k == nil {
		return nil
	}
	var err error
	for _, f := range k.files {
		err = errors.Join(err, f.file.Close())
	}
	for _, p := range k.pipes {
		err = errors.Join(err, p.file.Close())
	}
	k.files, k.pipes = nil, nil
	return err
}

func (k *Keys) hasSource() bool { return k != nil && k.given }

func (k *Keys) mayGrow() bool { return k != nil && len(k.files)+len(k.pipes) > 0 }

func (k *Keys) store(id secretID, s secret) {
	old, known := k.secrets[id]
	switch {
	case known && (s == old || s.length < old.length): // a half-written copy must not replace the whole
		return
	case known:
	case len(k.order) < maxSecrets:
		k.order = append(k.order, id)
	default:
		delete(k.secrets, k.order[k.oldest])
		k.order[k.oldest] = id
		k.oldest = (k.oldest + 1) % maxSecrets
		k.evicted = true
	}
	if k.secrets == nil {
		k.secrets = make(map[secretID]secret)
	}
	k.secrets[id] = s
	k.changes++
}

// lookup returns nil for a secret that is not known.
func (k *Keys) lookup(session clientRandom, l label) []byte {
	if k == nil {
		return nil
	}
	s, known := k.secrets[secretID{session, l}]
	if !known {
		return nil
	}
	return bytes.Clone(s.value[:s.length])
}

func (k *Keys) mentions(session clientRandom) bool {
	for _, l := range labels {
		if k.lookup(session, l) != nil {
			return true
		}
	}
	return false
}
