package tlsstream

import (
	"crypto/sha256"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

type version uint16

const (
	ssl30 version = 0x0300
	tls10 version = 0x0301
	tls12 version = 0x0303
	tls13 version = 0x0304
)

func (v version) String() string {
	switch {
	case v == ssl30:
		return "SSL 3.0"
	case v >= tls10 && v <= tls13:
		return [...]string{"1.0", "1.1", "1.2", "1.3"}[v-tls10]
	default:
		return fmt.Sprintf("0x%04x", uint16(v))
	}
}

type extensionType uint16

const (
	serverNameExtension        extensionType = 0
	sessionTicketExtension     extensionType = 35
	preSharedKeyExtension      extensionType = 41
	earlyDataExtension         extensionType = 42
	supportedVersionsExtension extensionType = 43
)

const maxServerNameLength = 255

// retryRandom is the random that turns a ServerHello into a HelloRetryRequest.
var retryRandom = sha256.Sum256([]byte("HelloRetryRequest"))

type clientHello struct {
	random            clientRandom
	sessionID, ticket resumptionID
	serverName        string
	offersEarlyData   bool
}

type serverHello struct {
	random      [32]byte
	sessionID   resumptionID
	version     version
	suite       uint16
	compression uint8
	acceptsPSK  bool
}

func parseClientHello(body cryptobyte.String) (hello clientHello, ok bool) {
	var sessionID, suites, compressions cryptobyte.String
	ok = body.Skip(2) && body.CopyBytes(hello.random[:]) && body.ReadUint8LengthPrefixed(&sessionID) &&
		body.ReadUint16LengthPrefixed(&suites) && body.ReadUint8LengthPrefixed(&compressions) &&
		visitExtensions(body, func(extension extensionType, data cryptobyte.String) {
			switch extension {
			case serverNameExtension:
				var name cryptobyte.String
				// The list's length and the type of its first name come before that name.
				if data.Skip(3) && data.ReadUint16LengthPrefixed(&name) {
					hello.serverName = string(name[:min(len(name), maxServerNameLength)])
				}
			case sessionTicketExtension:
				hello.ticket = resumptionIDOf(data)
			case earlyDataExtension:
				hello.offersEarlyData = true
			}
		})
	hello.sessionID = resumptionIDOf(sessionID)
	return hello, ok
}

func parseServerHello(body cryptobyte.String) (hello serverHello, ok bool) {
	var sessionID cryptobyte.String
	ok = body.ReadUint16((*uint16)(&hello.version)) && body.CopyBytes(hello.random[:]) &&
		body.ReadUint8LengthPrefixed(&sessionID) && body.ReadUint16(&hello.suite) &&
		body.ReadUint8(&hello.compression) &&
		visitExtensions(body, func(extension extensionType, data cryptobyte.String) {
			switch extension {
			case supportedVersionsExtension:
				data.ReadUint16((*uint16)(&hello.version))
			case preSharedKeyExtension:
				hello.acceptsPSK = true
			}
		})
	hello.sessionID = resumptionIDOf(sessionID)
	return hello, ok
}

// parseNewSessionTicket reads the TLS 1.2 form of the message.
func parseNewSessionTicket(body cryptobyte.String) resumptionID {
	var ticket cryptobyte.String
	if !body.Skip(4) || !body.ReadUint16LengthPrefixed(&ticket) {
		return resumptionID{}
	}
	return resumptionIDOf(ticket)
}

func parseEncryptedExtensions(body cryptobyte.String) (acceptsEarlyData, ok bool) {
	ok = visitExtensions(body, func(extension extensionType, _ cryptobyte.String) {
		acceptsEarlyData = acceptsEarlyData || extension == earlyDataExtension
	})
	return acceptsEarlyData, ok
}

// visitExtensions walks a block of extensions, which TLS 1.2 may leave out, and reports whether it is well-formed.
func visitExtensions(block cryptobyte.String, visit func(extensionType, cryptobyte.String)) bool {
	var list, data cryptobyte.String
	if !block.Empty() && !block.ReadUint16LengthPrefixed(&list) {
		return false
	}
	for !list.Empty() {
		var extension uint16
		if !list.ReadUint16(&extension) || !list.ReadUint16LengthPrefixed(&data) {
			return false
		}
		visit(extensionType(extension), data)
	}
	return true
}
