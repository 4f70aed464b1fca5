package websocket

import (
	"bufio"
	"bytes"
	"testing"
)

// FuzzHeadParser holds what the parser remembers against what net/http says of the same fields.
func FuzzHeadParser(f *testing.F) {
	for _, lines := range []string{
		"Content-Length: 1", "Content-Length: 0", "content-length: 512", "Content-Length:7", "Content-Length: 007", "Content-Length: +7",
		"Content-Length: 9223372036854775808", "Content-Length: 5\r\nContent-Length: 5", "Content-Length: 1\r\nContent-Length: 6",
		"Content-Length: 5\r\n 6", "Transfer-Encoding: chunked\r\nContent-Length: 5", "Content-Length: 5\r\nUpgrade: websocket",
		"Upgrade: h2c\r\nContent-Length: 12\r\nHost: a",
	} {
		f.Add([]byte(lines))
	}
	var p headParser
	f.Fuzz(func(t *testing.T, lines []byte) {
		lines = append(bytes.Clone(lines), "\r\n\r\n"...)
		for _, first := range []string{"POST / HTTP/1.1\n", "HTTP/1.1 200 OK\r\n", "HTTP/1.0 304 Not Modified\r\n"} {
			kind := classify([]byte(first))
			shown, _ := new(fields).read(lines, []byte(first))
			want := readHead(kind, bufio.NewReader(bytes.NewReader(append(shown, "\r\n"...))))
			if got, ok := p.parse(kind, append([]byte(first), lines...)); ok != (want != nil) || ok && got != *want {
				t.Errorf("after %q: %+v, want %+v", first, got, want)
			}
		}
	})
}
