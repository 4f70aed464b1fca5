package tlsstream

type messageType uint8

const (
	clientHelloMessage         messageType = 1
	serverHelloMessage         messageType = 2
	newSessionTicketMessage    messageType = 4
	encryptedExtensionsMessage messageType = 8
)

// matters reports whether decryption depends on the message's body.
func (t messageType) matters() bool {
	return t == clientHelloMessage || t == serverHelloMessage || t == newSessionTicketMessage ||
		t == encryptedExtensionsMessage
}

const (
	messageHeaderLength = 4
	// maxMessageLength is how much of a message is kept. A hello's extensions take 64 KiB at most.
	maxMessageLength = 1<<16 + 1024
)

// messageReader joins handshake messages that are split across records and parts those packed into one. It keeps the
// body only of those that matter, so certificates stream past.
type messageReader struct {
	message []byte // the header, and the body so far if it is wanted
	left    int    // bytes of the body still to come
}

// read takes a record's content, and calls found for each message that ends in it until found returns false.
func (m *messageReader) read(content []byte, found func(messageType, []byte) bool) {
	for len(content) > 0 {
		if missing := messageHeaderLength - len(m.message); missing > 0 {
			if len(content) < missing {
				m.message = append(m.message, content...)
				return
			}
			m.message, content = append(m.message, content[:missing]...), content[missing:]
			m.left = int(m.message[1])<<16 | int(m.message[2])<<8 | int(m.message[3])
		}
		kind, n := messageType(m.message[0]), min(m.left, len(content))
		if kind.matters() {
			m.message = append(m.message, content[:min(n, maxMessageLength-len(m.message))]...)
		}
		m.left, content = m.left-n, content[n:]
		if m.left > 0 {
			return
		}
		body := m.message[messageHeaderLength:]
		m.message = nil
		if !found(kind, body) {
			return
		}
	}
}
