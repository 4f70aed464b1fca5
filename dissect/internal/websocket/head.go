package websocket

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"
)

// head is what matters here of an HTTP request or response.
type head struct {
	method, path string
	status       int
	length       int64 // of the body; below zero if it runs to the close
	chunked      bool
	webSocket    bool
	extensions   string // in lower case
}

// usedFields are the only header fields that net/http is shown. So an odd field elsewhere cannot fail the parse, and
// the heads of one client all look alike.
var usedFields = [][]byte{[]byte("upgrade:"), []byte("content-length:"), []byte("transfer-encoding:"), []byte("sec-websocket-extensions:")}

// headParser parses heads with net/http, and remembers the latest request and the latest response.
type headParser struct {
	reduced []byte
	reader  bufio.Reader
	latest  [2]struct {
		reduced string
		parsed  *head
	}
}

// parse returns nil for a head that is not HTTP after all.
func (p *headParser) parse(kind opening, text []byte) *head {
	p.reduced = p.reduced[:0]
	used := true // the first line
	for line := range bytes.Lines(text) {
		if folded := line[0] == ' ' || line[0] == '\t'; len(p.reduced) > 0 && !folded {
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

func usesField(line []byte) bool {
	for _, field := range usedFields {
		if n := len(field); len(line) >= n && line[n-1] == ':' && bytes.EqualFold(line[:n], field) {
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
		h, fields = head{method: r.Method, path: r.URL.Path, length: r.ContentLength, chunked: len(r.TransferEncoding) > 0}, r.Header
	} else {
		r, err := http.ReadResponse(text, nil) //nolint:bodyclose // Only the head is there.
		if err != nil {
			return nil
		}
		h, fields = head{status: r.StatusCode, length: r.ContentLength, chunked: len(r.TransferEncoding) > 0}, r.Header
	}
	h.webSocket = strings.Contains(strings.ToLower(strings.Join(fields["Upgrade"], ",")), "websocket")
	h.extensions = strings.ToLower(strings.Join(fields["Sec-Websocket-Extensions"], ","))
	return &h
}
