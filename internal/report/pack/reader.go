package pack

import "dvsniff/dissect"

// Reader unpacks a Snapshot, in the order of the connections' IDs.
type Reader struct {
	scopes, connections log // what is left
	coder               coder
}

// Reader returns one that is at the start.
func (s *Snapshot) Reader() *Reader {
	return &Reader{s.scopes, s.connections, coder{tables: &s.tables, unpacked: new(slabs)}}
}

// NextID returns the ID of the connection that Connection would give, if any is left.
func (r *Reader) NextID() (id uint64, ok bool) {
	if len(r.connections.places) == 0 {
		return 0, false
	}
	return r.connections.places[0].connection, true
}

// Connection returns the next one, and the count that was added with it.
func (r *Reader) Connection() (connection *dissect.Connection, scopesOmitted uint64) {
	c := r.advance(&r.connections)
	connection = c.unpacked.connections.one()
	c.connection(connection)
	number(c, &scopesOmitted)
	return connection, scopesOmitted
}

// AppendScopes appends those of one connection. It passes over those of any with a lower ID.
func (r *Reader) AppendScopes(scopes []*dissect.Scope, connection uint64) []*dissect.Scope {
	for len(r.scopes.places) > 0 && r.scopes.places[0].connection <= connection {
		wanted := r.scopes.places[0].connection == connection
		if c := r.advance(&r.scopes); wanted {
			s := c.unpacked.scopes.one()
			c.scope(s)
			scopes = append(scopes, s)
		}
	}
	return scopes
}

// Recycle lets the next records take the memory of all that the Reader has given so far.
func (r *Reader) Recycle() { r.coder.unpacked.rewind() }

func (r *Reader) advance(l *log) *coder {
	at := l.places[0]
	r.coder.bytes, r.coder.next, l.places = l.chunks[at.chunk], int(at.offset), l.places[1:]
	return &r.coder
}
