package tlsstream

import "dvsniff/reassembly"

func (s *Stream) speaks(v version) bool { return s.serverHello != nil && s.serverHello.version == v }

func (s *Stream) awaitsHello(d *direction) bool {
	return s.clientHello == nil || d == s.server && s.serverHello == nil
}

func (s *Stream) readHandshake(d *direction, content []byte, at reassembly.Position) {
	d.messages.read(content, func(kind messageType, body []byte) bool {
		switch {
		case s.awaitsHello(d):
			s.takeFirstHello(d, kind, body, at)
		case s.speaks(tls12) && d == s.server && kind == newSessionTicketMessage:
			s.rememberResumable(parseNewSessionTicket(body))
		case s.speaks(tls12) && d.established && s.wait == nil:
			s.followRenegotiation(d, kind, body, at)
		case s.early != nil && d == s.server && d.authentic && kind == encryptedExtensionsMessage:
			if accepted, ok := parseEncryptedExtensions(body); ok && accepted {
				s.acceptEarlyData()
			} else if ok {
				s.dropEarlyData()
			}
		}
		return !d.dead
	})
}

func (s *Stream) takeFirstHello(d *direction, kind messageType, body []byte, at reassembly.Position) {
	switch {
	case d == s.client && kind == clientHelloMessage:
		if hello, ok := parseClientHello(body); ok {
			s.clientHello, s.serverName = &hello, hello.serverName
			if hello.offersEarlyData {
				s.early = new(earlyData)
			}
			return
		}
	case d == s.server && s.clientHello == nil:
		s.abandon(reasonHelloLost, at)
		return
	case d == s.server && kind == serverHelloMessage:
		if hello, ok := parseServerHello(body); ok {
			s.takeServerHello(hello, at)
			return
		}
	}
	s.abandon(reasonMalformedHello, at)
}

func (s *Stream) takeServerHello(hello serverHello, at reassembly.Position) {
	if !hello.acceptsPSK || hello.version != tls13 {
		s.dropEarlyData()
	}
	if hello.random == retryRandom {
		return // the second ClientHello repeats the random, so only the next ServerHello matters
	}
	s.serverHello = &hello
	s.observer.Hello(hello.version.String(), s.serverName)
	if reason := hello.unsupported(); reason != "" {
		s.abandon(reason, at)
		return
	}
	s.rememberResumable(hello.sessionID)
	s.awaitSecrets(at)
}

// followRenegotiation prepares the next TLS 1.2 keys. If it cannot, the ChangeCipherSpec that needs them says so.
func (s *Stream) followRenegotiation(d *direction, kind messageType, body []byte, at reassembly.Position) {
	switch {
	case d == s.client && kind == clientHelloMessage:
		if hello, ok := parseClientHello(body); ok {
			s.rememberSession()
			s.clientHello = &hello
		}
	case d == s.server && kind == serverHelloMessage:
		if hello, ok := parseServerHello(body); ok && hello.version == tls12 && hello.unsupported() == "" {
			s.serverHello = &hello
			s.rememberResumable(hello.sessionID)
			s.awaitSecrets(at)
		}
	}
}

func (s *Stream) suite() *suite { return suites[s.serverHello.version][s.serverHello.suite] }

func (s *Stream) secret(l label) []byte { return s.decryptor.Keys.lookup(s.loggedAs(), l) }

// labelsOf names the secrets of a direction's application and handshake records.
func (s *Stream) labelsOf(d *direction) (traffic, handshake label) {
	switch {
	case s.speaks(tls12):
		return masterSecret, masterSecret
	case d == s.client:
		return clientTrafficSecret, clientHandshakeSecret
	default:
		return serverTrafficSecret, serverHandshakeSecret
	}
}

// hasSecrets reports whether there is nothing left to wait for: the traffic secrets are the last to be logged. A secret
// of the wrong length may be a half-written one.
func (s *Stream) hasSecrets() bool {
	if s.speaks(tls12) {
		return len(s.secret(masterSecret)) == masterSecretLength
	}
	client := s.secret(clientTrafficSecret)
	return client != nil && len(client) == s.suite().newHash().Size() && len(s.secret(serverTrafficSecret)) == len(client)
}

// installKeys derives the keys that the latest hellos call for, and gives up on a direction that has none.
func (s *Stream) installKeys(at reassembly.Position) {
	var reasons [2]string
	for side := range s.directions {
		if d := &s.directions[side]; !d.dead && !s.installKey(d) {
			traffic, _ := s.labelsOf(d)
			reasons[side] = s.decryptor.Keys.whyMissing(s.clientHello.random, traffic)
		}
	}
	s.giveUpEach(reasons, at)
}

// installKey reports whether the direction has a key to go on with.
func (s *Stream) installKey(d *direction) bool {
	traffic, handshake := s.labelsOf(d)
	if s.speaks(tls13) {
		d.firstKey = s.suite().key13(s.secret(traffic), applicationEpoch)
		d.key = s.suite().key13(s.secret(handshake), handshakeEpoch).before(d.firstKey)
		return d.firstKey != nil
	}
	key := s.suite().key12(s.secret(traffic), s.clientHello.random, s.serverHello.random, d == s.client)
	if d.key == nil {
		d.key, d.firstKey = key, key
	} else {
		d.key.next = key
	}
	return d.key != nil
}
