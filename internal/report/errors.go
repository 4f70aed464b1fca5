package report

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
)

const (
	maxErrorRows = 1000
	// maxDistinct bounds the bodies that one row tells apart.
	maxDistinct = 100
)

// ErrorCount sums up the errors of one kind, on one endpoint, for one daemon. A name that is not known is empty, and so is
// a kind that is not one short word.
type ErrorCount struct {
	Endpoint string `json:"endpoint"`
	Daemon   string `json:"daemon"`
	Kind     string `json:"kind"`
	Count    uint64 `json:"count"`
	// Distinct is how many different bodies they had. Those that were not captured whole differ only by size.
	Distinct int `json:"distinct"`
	// MoreDistinct says that there were more different bodies than are counted.
	MoreDistinct bool  `json:"more_distinct,omitempty"`
	MinBytes     int64 `json:"min_bytes"`
	MaxBytes     int64 `json:"max_bytes"`
}

type errorKey struct{ endpoint, daemon, kind string }

type errorRow struct {
	ErrorCount
	digests []uint64
}

// errorTally counts the errors of scopes. The zero value is empty.
type errorTally struct {
	rows    map[errorKey]*errorRow
	omitted uint64
	// A refused client may retry thousands of times, so this saves most of the parsing.
	lastError []byte
	lastKind  string
}

func (t *errorTally) kindOf(body []byte) string {
	if !bytes.Equal(body, t.lastError) {
		t.lastError, t.lastKind = body, codec.ShownKind(body)
	}
	return t.lastKind
}

func (t *errorTally) scope(s *dissect.Scope) {
	if s.ErrorBytes == nil {
		return
	}
	key, size := errorKey{s.Endpoint, s.Daemon, t.kindOf(s.Error)}, *s.ErrorBytes
	row := t.rows[key]
	if row == nil {
		if len(t.rows) == maxErrorRows {
			t.omitted++
			return
		}
		if t.rows == nil {
			t.rows = map[errorKey]*errorRow{}
		}
		row = &errorRow{ErrorCount: ErrorCount{Endpoint: key.endpoint, Daemon: key.daemon, Kind: key.kind, MinBytes: size}}
		t.rows[key] = row
	}
	row.Count++
	row.MinBytes, row.MaxBytes = min(row.MinBytes, size), max(row.MaxBytes, size)
	switch {
	case slices.Contains(row.digests, s.ErrorDigest):
	case row.Distinct == maxDistinct:
		row.MoreDistinct = true
	default:
		row.digests = append(row.digests, s.ErrorDigest)
		row.Distinct++
	}
}

func (t *errorTally) clone() errorTally {
	c := errorTally{rows: make(map[errorKey]*errorRow, len(t.rows)), omitted: t.omitted}
	for key, row := range t.rows {
		c.rows[key] = &errorRow{row.ErrorCount, slices.Clone(row.digests)}
	}
	return c
}

func (t *errorTally) counts() []ErrorCount {
	counts := []ErrorCount{}
	for _, key := range slices.SortedFunc(maps.Keys(t.rows), func(a, b errorKey) int {
		return cmp.Or(cmp.Compare(a.endpoint, b.endpoint), cmp.Compare(a.daemon, b.daemon), cmp.Compare(a.kind, b.kind))
	}) {
		counts = append(counts, t.rows[key].ErrorCount)
	}
	return counts
}

// HasErrorBody tells whether a scope holds more of its error than the kind.
func HasErrorBody(s *dissect.Scope) bool {
	return s.ErrorText != "" || s.Error != nil && !bytes.Equal(s.Error, kindAlone(s))
}

// WithoutErrorBody returns a scope as it would be had no bodies been asked for. It leaves s as it is.
func WithoutErrorBody(s *dissect.Scope) *dissect.Scope {
	if !HasErrorBody(s) {
		return s
	}
	bare := *s
	bare.Error, bare.ErrorText = kindAlone(s), ""
	return &bare
}

func kindAlone(s *dissect.Scope) []byte { return codec.ErrorOfKind(codec.ShownKind(s.Error)) }
