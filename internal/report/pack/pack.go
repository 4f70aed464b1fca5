// Package pack keeps scopes and connections as bytes until a report needs them. A long run lists tens of thousands, and
// as structs they would be half of what the garbage collector has to scan, each time that it runs.
package pack

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	"dvsniff/dissect"
)

// Store holds packed records. The zero value is empty.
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
	c := coder{tables: &s.tables, bytes: s.scopes.begin(scope.Connection)}
	c.scope(scope)
	s.scopes.end(c.bytes)
}

// AddConnection packs a connection, and the count of its scopes that are not listed.
func (s *Store) AddConnection(connection *dissect.Connection, scopesOmitted uint64) {
	c := coder{tables: &s.tables, bytes: s.connections.begin(connection.ID)}
	c.connection(connection)
	number(&c, &scopesOmitted)
	s.connections.end(c.bytes)
}

// Len counts the records.
func (s *Store) Len() int { return len(s.scopes.places) + len(s.connections.places) }

// Snapshot is what a Store held at one time. Other goroutines may read it while the Store takes more.
type Snapshot struct {
	scopes, connections log // by connection
	tables
}

// Snapshot copies only the index, since bytes and table entries never change once they are added.
func (s *Store) Snapshot() *Snapshot {
	return &Snapshot{s.scopes.sorted(), s.connections.sorted(), s.tables}
}

const (
	chunkSize = 64 << 10
	// A chunk with less room is done. A larger record makes its chunk grow.
	usualRecord = 2 << 10
)

// log is whole records in chunks, so that it grows without being copied.
type log struct {
	chunks [][]byte
	places []place
}

// place is where a record begins.
type place struct {
	connection    uint64
	chunk, offset uint32
}

// begin returns the chunk to append a record to, and end takes it back.
func (l *log) begin(connection uint64) []byte {
	if n := len(l.chunks); n == 0 || len(l.chunks[n-1]) > chunkSize-usualRecord {
		l.chunks = append(l.chunks, make([]byte, 0, chunkSize))
	}
	last := len(l.chunks) - 1
	l.places = append(roomy(l.places), place{connection, uint32(last), uint32(len(l.chunks[last]))})
	return l.chunks[last]
}

// roomy doubles a list that is full, which leaves less garbage than append's own steps.
func roomy[T any](list []T) []T {
	if len(list) < cap(list) {
		return list
	}
	return append(make([]T, 0, 2*len(list)+1), list...)
}

func (l *log) end(chunk []byte) { l.chunks[len(l.chunks)-1] = chunk }

// sorted keeps each connection's records in the order in which they came.
func (l *log) sorted() log {
	places := slices.Clone(l.places)
	slices.SortFunc(places, func(a, b place) int {
		if a.connection != b.connection {
			return cmp.Compare(a.connection, b.connection)
		}
		return cmp.Or(cmp.Compare(a.chunk, b.chunk), cmp.Compare(a.offset, b.offset))
	})
	return log{slices.Clone(l.chunks), places}
}
