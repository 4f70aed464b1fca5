package tlsstream

import (
	"bytes"
	"encoding/hex"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// label says which of a session's secrets a key log line holds.
type label uint8

const (
	masterSecret label = iota
	clientEarlySecret
	clientHandshakeSecret
	serverHandshakeSecret
	clientTrafficSecret
	serverTrafficSecret
)

var labels = map[string]label{
	"CLIENT_RANDOM":                   masterSecret,
	"CLIENT_EARLY_TRAFFIC_SECRET":     clientEarlySecret,
	"CLIENT_HANDSHAKE_TRAFFIC_SECRET": clientHandshakeSecret,
	"SERVER_HANDSHAKE_TRAFFIC_SECRET": serverHandshakeSecret,
	"CLIENT_TRAFFIC_SECRET_0":         clientTrafficSecret,
	"SERVER_TRAFFIC_SECRET_0":         serverTrafficSecret,
}

// maxLineLength is far above any line that holds a secret. The rest of a longer line is dropped.
const maxLineLength = 4096

// keylogParser turns key log text, in pieces of any size, into secrets.
type keylogParser struct {
	keys    *Keys
	decoder io.Writer // takes the raw bytes, and calls Write with UTF-8
	line    []byte    // the line whose end has not come yet

	sawEntry, sawForeignLine, sawPrivateKey bool
}

func newKeylogParser(keys *Keys) *keylogParser {
	p := &keylogParser{keys: keys}
	p.decoder = transform.NewWriter(p, unicode.BOMOverride(transform.Nop))
	return p
}

// readFrom parses all that r has now. A last line without a newline may be whole or half-written, so it is both used
// and kept for the next call.
func (p *keylogParser) readFrom(r io.Reader) error {
	_, err := io.Copy(p.decoder, r)
	p.parseEntry(p.fields())
	return err
}

func (p *keylogParser) Write(text []byte) (int, error) {
	for rest := text; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			p.extendLine(rest)
			break
		}
		p.extendLine(rest[:end])
		p.endLine()
		rest = rest[end+1:]
	}
	return len(text), nil
}

func (p *keylogParser) extendLine(text []byte) {
	p.line = append(p.line, text[:min(len(text), maxLineLength-len(p.line))]...)
}

func (p *keylogParser) endLine() {
	if fields := p.fields(); len(fields) > 0 && !p.parseEntry(fields) {
		p.sawForeignLine = true
		p.sawPrivateKey = p.sawPrivateKey || bytes.Contains(p.line, []byte("PRIVATE KEY-----"))
	}
	p.line = p.line[:0]
}

// fields splits the current line, without its comment.
func (p *keylogParser) fields() [][]byte {
	line, _, _ := bytes.Cut(p.line, []byte("#"))
	// Key logs joined with cat have byte order marks in the middle.
	return bytes.Fields(bytes.TrimPrefix(line, []byte("\ufeff")))
}

// parseEntry stores the secret of a line, and reports whether the line has the shape of an entry.
func (p *keylogParser) parseEntry(fields [][]byte) bool {
	var id secretID
	if len(fields) != 3 || len(fields[1]) != hex.EncodedLen(len(id.session)) {
		return false
	}
	if _, err := hex.Decode(id.session[:], fields[1]); err != nil {
		return false
	}
	p.sawEntry = true

	var known bool
	id.label, known = labels[string(bytes.ToUpper(fields[0]))]
	if digits := len(fields[2]); known && (digits == 2*32 || digits == 2*48) {
		s := secret{length: uint8(digits / 2)}
		if _, err := hex.Decode(s.value[:], fields[2]); err == nil {
			p.keys.store(id, s)
		}
	}
	return true
}

// isForeign reports whether the text so far is something other than a key log or the beginning of one.
func (p *keylogParser) isForeign() bool {
	if p.sawEntry || p.sawForeignLine {
		return !p.sawEntry
	}
	fields := p.fields()
	if len(fields) == 0 {
		return false
	}
	for name := range labels {
		if strings.HasPrefix(name, string(fields[0])) {
			return false
		}
	}
	return true
}
