package websocket

import (
	"bufio"
	"bytes"
	"net/http"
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

// usedFields are the only header fields that net/http is shown. So an odd field elsewhere cannot fail the parse, and
// the heads of one client all look alike.
var usedFields = []string{"upgrade:", "content-length:", "transfer-encoding:", "sec-websocket-extensions:"}

// headParser parses heads with net/http, and remembers the latest request and the latest response.
type headParser struct {
	reduced []byte
	path    string // the latest, which the next request probably shares
	reader  bufio.Reader
	latest  [2]struct {
		reduced string
		parsed  *head
	}
}

// parse returns nil for a head that is not HTTP after all.
func (p *headParser) parse(kind opening, text []byte) *head {
	first, fields, _ := bytes.Cut(text, []byte("\n"))
	if kind == httpRequest {
		method, _, version := splitRequestLine(text)
		p.reduced = append(append(append(p.reduced[:0], method...), " / "...), version...)
	} else {
		p.reduced = append(p.reduced[:0], first...)
	}
	p.reduced = append(p.reduced, '\n')
	used := false
	for line := range bytes.Lines(fields) {
		if folded := line[0] == ' ' || line[0] == '\t'; !folded {
			used = usesField(line)
		}
		if used {
			p.reduced = append(p.reduced, line...)
		}
	}
	p.reduced = append(p.reduced, "\r\n"...)
	latest := &p.latest[kind-httpRequest]
	if latest.reduced != string(p.reduced) {
		latest.reduced = string(p.reduced)
		p.reader.Reset(strings.NewReader(latest.reduced))
		latest.parsed = readHead(kind, &p.reader)
	}
	return latest.parsed
}

// splitRequestLine takes any target, since servers accept many that net/http does not: a stray percent sign, a space,
// no leading slash.
func splitRequestLine(head []byte) (method, target, version []byte) {
	line, _, _ := bytes.Cut(head, []byte("\n"))
	method, rest, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	last := bytes.LastIndexByte(rest, ' ') + 1
	return method, bytes.TrimSpace(rest[:last]), rest[last:]
}

// pathOf returns a request's path without the query, or nothing if it is long.
func (p *headParser) pathOf(head []byte) string {
	const maxPath = 256
	_, target, _ := splitRequestLine(head)
	target, _, _ = bytes.Cut(target, []byte("?"))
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

func usesField(line []byte) bool {
	for _, field := range usedFields {
		if _, ok := fieldValue(line, field); ok {
			return true
		}
	}
	return false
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
