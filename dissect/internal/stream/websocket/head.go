package websocket

import (
	"bufio"
	"bytes"
	"net/http"
	"strconv"
	"strings"
)

// head is what matters here of an HTTP request or response.
type head struct {
	method     string
	status     int
	length     int64 // of the body; below zero if it runs to the close
	chunked    bool
	webSocket  bool
	http2      bool   // it upgrades to HTTP/2
	extensions string // in lower case
}

const (
	// maxKnownHeads and maxKnownHead bound the reduced heads whose results are remembered, by number and by size.
	maxKnownHeads, maxKnownHead = 256, 256
	// anyLength stands in a reduced head for a Content-Length above zero.
	anyLength = "Content-Length: 1\r\n"
)

// headParser parses heads with net/http. It reduces each to what matters, and remembers the results.
type headParser struct {
	// These two are lent from the latest head.
	fields fields
	target []byte

	reduced []byte
	path    string // the latest, which the next request probably shares
	reader  bufio.Reader
	known   map[string]*head
}

// parse returns false for a head that is not HTTP after all.
func (p *headParser) parse(kind opening, text []byte) (h head, ok bool) {
	end := bytes.IndexByte(text, '\n') + 1
	reduced := p.reduced[:0]
	if kind == httpRequest {
		method, target, version := splitRequestLine(text[:end])
		reduced, p.target = append(append(append(append(reduced, method...), " / "...), version...), '\n'), target
	} else {
		reduced = append(reduced, text[:end]...)
	}
	reduced, involved := p.fields.read(text[end:], reduced)
	var length int64
	if line := p.fields[lengthField]; line != nil && !involved && bytes.HasSuffix(reduced, line) {
		if length = plainLength(line); length > 0 {
			reduced = append(reduced[:len(reduced)-len(line)], anyLength...)
		}
	}
	reduced = append(reduced, "\r\n"...)
	p.reduced = reduced

	parsed := p.parseReduced(kind)
	if parsed == nil {
		return head{}, false
	}
	if h = *parsed; length > 0 && h.length == 1 {
		h.length = length
	}
	return h, true
}

// plainLength returns the number in a Content-Length line of the usual form, and otherwise 0.
func plainLength(line []byte) int64 {
	digits, spaced := bytes.CutPrefix(line[len(fieldNames[lengthField]):], []byte(" "))
	digits, ended := bytes.CutSuffix(digits, []byte("\r\n"))
	length, err := strconv.ParseUint(string(digits), 10, 63)
	if !spaced || !ended || err != nil {
		return 0
	}
	return int64(length)
}

func (p *headParser) parseReduced(kind opening) *head {
	parsed, known := p.known[string(p.reduced)]
	if known {
		return parsed
	}
	p.reader.Reset(bytes.NewReader(p.reduced))
	if parsed = readHead(kind, &p.reader); len(p.reduced) <= maxKnownHead {
		if p.known == nil || len(p.known) == maxKnownHeads {
			p.known = map[string]*head{}
		}
		p.known[string(p.reduced)] = parsed
	}
	return parsed
}

// splitRequestLine takes any target, since servers accept many that net/http does not: a stray percent sign, a space,
// no leading slash.
func splitRequestLine(line []byte) (method, target, version []byte) {
	method, rest, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	last := bytes.LastIndexByte(rest, ' ') + 1
	return method, rest[:last], rest[last:]
}

// requestPath returns the latest request's path without the query, or nothing if it is long.
func (p *headParser) requestPath() string {
	const maxPath = 256
	target := bytes.TrimSpace(p.target)
	if query := bytes.IndexByte(target, '?'); query >= 0 {
		target = target[:query]
	}
	if _, address, absolute := bytes.Cut(target, []byte("://")); absolute {
		target = bytes.TrimLeftFunc(address, func(r rune) bool { return r != '/' })
	}
	if len(target) > maxPath {
		return ""
	}
	if p.path != string(target) {
		p.path = string(target)
	}
	return p.path
}

func readHead(kind opening, text *bufio.Reader) *head {
	var h head
	var fields http.Header
	if kind == httpRequest {
		r, err := http.ReadRequest(text)
		if err != nil {
			return nil
		}
		h, fields = head{method: r.Method, length: r.ContentLength, chunked: len(r.TransferEncoding) > 0}, r.Header
	} else {
		r, err := http.ReadResponse(text, nil) //nolint:bodyclose // Only the head is there.
		if err != nil {
			return nil
		}
		h, fields = head{status: r.StatusCode, length: r.ContentLength, chunked: len(r.TransferEncoding) > 0}, r.Header
	}
	upgrade := strings.ToLower(strings.Join(fields["Upgrade"], ","))
	h.webSocket, h.http2 = strings.Contains(upgrade, "websocket"), upgrade == "h2c"
	h.extensions = strings.ToLower(strings.Join(fields["Sec-Websocket-Extensions"], ","))
	return &h
}
