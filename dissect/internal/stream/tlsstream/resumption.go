package tlsstream

import "crypto/sha256"

// maxResumable is how many of the latest session IDs and tickets are sure to be remembered.
const maxResumable = 50_000

// resumptionID is the hash of a TLS 1.2 session ID or ticket. The zero value stands for none.
type resumptionID [sha256.Size]byte

func resumptionIDOf(idOrTicket []byte) resumptionID {
	if len(idOrTicket) == 0 {
		return resumptionID{}
	}
	return sha256.Sum256(idOrTicket)
}

// origins leads from a session ID or ticket to the session whose master secret it resumes. Some libraries, crypto/tls
// among them, log no secret for a resumed TLS 1.2 session.
type origins struct {
	recent, older map[resumptionID]clientRandom
}

func (o *origins) remember(id resumptionID, session clientRandom) {
	if id == (resumptionID{}) {
		return
	}
	if o.recent == nil || len(o.recent) >= maxResumable {
		o.recent, o.older = make(map[resumptionID]clientRandom), o.recent
	}
	o.recent[id] = session
}

func (o *origins) find(id resumptionID) (clientRandom, bool) {
	session, ok := o.recent[id]
	if !ok {
		session, ok = o.older[id]
	}
	return session, ok
}

// loggedAs returns the client random under which the key log has this session's secrets.
func (s *Stream) loggedAs() clientRandom {
	own := s.clientHello.random
	// A server that resumes echoes the session ID, even when it goes by the ticket.
	resumed := s.speaks(tls12) && s.serverHello.sessionID != resumptionID{} &&
		s.serverHello.sessionID == s.clientHello.sessionID
	if resumed && s.decryptor.Keys.lookup(own, masterSecret) == nil {
		for _, id := range []resumptionID{s.clientHello.ticket, s.clientHello.sessionID} {
			if session, ok := s.decryptor.origins.find(id); ok {
				return session
			}
		}
	}
	return own
}

func (s *Stream) rememberResumable(id resumptionID) {
	if s.speaks(tls12) && s.decryptor.Keys.hasSource() {
		s.decryptor.origins.remember(id, s.loggedAs())
	}
}
