package websocket

import (
	"bytes"

	"github.com/cespare/xxhash/v2"
)

// field is a header field that matters here.
type field uint8

const (
	otherField field = iota
	// These differ from one head to the next, so they are kept from net/http, whose results are remembered.
	keyField
	acceptField
	hostField
	forwardedForField
	forwardedField
	// These are the only ones that net/http is shown. So an odd field elsewhere cannot fail the parse, and the heads of
	// one client all look alike.
	lengthField
	upgradeField
	encodingField
	extensionsField
	numFields
)

var fieldNames = [numFields]string{
	keyField: "Sec-WebSocket-Key:", acceptField: "Sec-WebSocket-Accept:", hostField: "Host:",
	forwardedForField: "X-Forwarded-For:", forwardedField: "Forwarded:", lengthField: "Content-Length:",
	upgradeField: "Upgrade:", encodingField: "Transfer-Encoding:", extensionsField: "Sec-WebSocket-Extensions:",
}

// caseBit is set in a lower-case letter.
const caseBit = 0x20

// fieldsByFirst has the fields whose names start with each letter, in lower case.
var fieldsByFirst = func() (table [256][]field) {
	for f := otherField + 1; f < numFields; f++ {
		first := fieldNames[f][0] | caseBit
		table[first] = append(table[first], f)
	}
	return table
}()

// fieldOf takes a line that is not empty.
func fieldOf(line []byte) field {
	for _, f := range fieldsByFirst[line[0]|caseBit] {
		name := fieldNames[f]
		if n := len(name); len(line) >= n && line[n-1] == ':' && (string(line[:n]) == name || bytes.EqualFold(line[:n], []byte(name))) {
			return f
		}
	}
	return otherField
}

// fields has the line of each field in a head, or nil: the first Sec-WebSocket-Accept, and the last of any other.
type fields [numFields][]byte

// read takes the lines after a head's first, and appends to shown those that net/http is to see. It reports whether any
// field among those is repeated or folded.
func (fs *fields) read(lines, shown []byte) (_ []byte, involved bool) {
	*fs = fields{}
	for f := otherField; len(lines) > 0; {
		line := lines
		if end := bytes.IndexByte(lines, '\n'); end >= 0 {
			line = lines[:end+1]
		}
		lines = lines[len(line):]
		folded := line[0] == ' ' || line[0] == '\t'
		if !folded {
			f = fieldOf(line)
		}
		if f >= lengthField {
			shown, involved = append(shown, line...), involved || fs[f] != nil
		}
		if f != otherField && !folded && (f != acceptField || fs[f] == nil) {
			fs[f] = line
		}
	}
	return shown, involved
}

// value takes a field that is there.
func (fs *fields) value(f field) []byte { return bytes.TrimSpace(fs[f][len(fieldNames[f]):]) }

// digest returns that of a field's value, or 0 if it is not there.
func (fs *fields) digest(f field) uint64 {
	if fs[f] == nil {
		return 0
	}
	return xxhash.Sum64(fs.value(f))
}
