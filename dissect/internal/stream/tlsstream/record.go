package tlsstream

import "encoding/binary"

type contentType uint8

const (
	changeCipherSpec contentType = 20
	alert            contentType = 21
	handshake        contentType = 22
	applicationData  contentType = 23
	heartbeat        contentType = 24
)

const (
	headerLength  = 5
	tagLength     = 16
	maxBodyLength = 1<<14 + 2048
	// minSealedLength is the least that an encrypted record takes on the wire.
	minSealedLength = headerLength + tagLength
)

// record is a TLS record from its first byte. The methods other than body need only the header.
type record []byte

func (r record) contentType() contentType { return contentType(r[0]) }
func (r record) version() version         { return version(binary.BigEndian.Uint16(r[1:])) }
func (r record) bodyLength() int          { return int(binary.BigEndian.Uint16(r[3:])) }
func (r record) length() int              { return headerLength + r.bodyLength() }
func (r record) body() []byte             { return r[headerLength:] }

func (r record) hasValidHeader() bool {
	return r.contentType() >= changeCipherSpec && r.contentType() <= heartbeat &&
		r.version() >= ssl30 && r.version() <= tls13 && r.bodyLength() <= maxBodyLength
}

// mayBeSealed reports whether the header fits an encrypted record. TLS 1.3 records carry the version of 1.2.
func (r record) mayBeSealed() bool {
	return r.version() == tls12 && r.hasValidHeader() && r.bodyLength() >= tagLength
}

// LooksLikeRecord is a cautious test for TLS joined midstream. It reports whether the segment starts with a plausible
// application-data record, and every further header in it is plausible too.
func LooksLikeRecord(segment []byte) bool {
	if len(segment) < headerLength || record(segment).contentType() != applicationData {
		return false
	}
	for len(segment) >= headerLength {
		r := record(segment)
		if !r.mayBeSealed() {
			return false
		}
		segment = segment[min(len(segment), r.length()):]
	}
	return true
}
