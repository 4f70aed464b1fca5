// Package pack keeps scopes and connections as bytes until a report needs them. A long run lists tens of thousands, and
// as structs they would be half of what the garbage collector has to scan, each time that it runs.
package pack

import (
	"encoding/json"
	"net/netip"

	"dvsniff/dissect"
)

// Store holds records in the order in which they were added. The zero value is empty.
//
// It keeps no pointer to a record that it is given, but may share what the record's fields refer to.
type Store struct {
	scopes, connections log
	tables
}

// tables has the values that are not packed: text, and what few records have.
type tables struct {
	texts texts

	errors     []json.RawMessage
	hosts      [][]netip.Addr
	accepted   [][]*dissect.Accepted
	aliases    []*dissect.Aliases
	tls        []*dissect.TLS
	handshakes []*dissect.Handshake
	proxies    []*dissect.Proxy
}

// AddScope packs a scope.
func (s *Store) AddScope(scope *dissect.Scope) {
	c := coder{tables: &s.tables, bytes: s.scopes.tail()}
	c.scope(scope)
	s.scopes.added(c.bytes)
}

// AddConnection packs a connection, and the count of its scopes that are not listed.
func (s *Store) AddConnection(connection *dissect.Connection, scopesOmitted uint64) {
	c := coder{tables: &s.tables, bytes: s.connections.tail()}
	c.connection(connection)
	number(&c, &scopesOmitted)
	s.connections.added(c.bytes)
}

// CountConnections returns how many were added.
func (s *Store) CountConnections() int { return s.connections.records }

// Scopes yields a new copy of each scope.
func (s *Store) Scopes(yield func(*dissect.Scope) bool) {
	scopes := make([]dissect.Scope, s.scopes.records)
	c := coder{tables: &s.tables, unpacked: new(slabs)}
	for _, c.bytes = range s.scopes.chunks {
		for c.next = 0; c.next < len(c.bytes); scopes = scopes[1:] {
			if c.scope(&scopes[0]); !yield(&scopes[0]) {
				return
			}
		}
	}
}

// Connections yields a new copy of each connection, and the count that was added with it.
func (s *Store) Connections(yield func(*dissect.Connection, uint64) bool) {
	connections := make([]dissect.Connection, s.connections.records)
	c := coder{tables: &s.tables, unpacked: new(slabs)}
	for _, c.bytes = range s.connections.chunks {
		for c.next = 0; c.next < len(c.bytes); connections = connections[1:] {
			var scopesOmitted uint64
			c.connection(&connections[0])
			if number(&c, &scopesOmitted); !yield(&connections[0], scopesOmitted) {
				return
			}
		}
	}
}

const (
	chunkSize = 64 << 10
	// A chunk with less room is done. A larger record makes its chunk grow.
	usualRecord = 2 << 10
)

// log is whole records in chunks, so that it grows without being copied.
type log struct {
	chunks  [][]byte
	records int
}

// tail returns the chunk to append the next record to.
func (l *log) tail() []byte {
	if n := len(l.chunks); n == 0 || len(l.chunks[n-1]) > chunkSize-usualRecord {
		l.chunks = append(l.chunks, make([]byte, 0, chunkSize))
	}
	return l.chunks[len(l.chunks)-1]
}

func (l *log) added(tail []byte) {
	l.chunks[len(l.chunks)-1] = tail
	l.records++
}
