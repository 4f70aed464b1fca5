package websocket

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strings"
)

// opening is what the first bytes of a stream, or those after an HTTP message, turn out to be.
type opening uint8

const (
	unrecognised opening = iota
	undecided
	emptyLines // which a server ignores before a request (RFC 9112, 2.2)
	httpRequest
	httpResponse
	proxyText
	proxyBinary
	clientHello
	http2Preface
)

const proxySignature = "\r\n\r\n\x00\r\nQUIT\n"

type openingPrefix struct {
	prefix string
	is     opening
}

var openings = []openingPrefix{
	{"GET ", httpRequest}, {"HTTP/1.", httpResponse}, {"\x16\x03", clientHello},
	{"POST ", httpRequest}, {"HEAD ", httpRequest}, {"PUT ", httpRequest}, {"DELETE ", httpRequest},
	{"OPTIONS ", httpRequest}, {"PATCH ", httpRequest}, {"TRACE ", httpRequest}, {"CONNECT ", httpRequest},
	{"PROXY ", proxyText}, {proxySignature, proxyBinary}, {"PRI * HTTP/2.0\r\n", http2Preface},
}

// openingsByFirst has the openings that start with each byte.
var openingsByFirst = func() (table [256][]openingPrefix) {
	for _, o := range openings {
		table[o.prefix[0]] = append(table[o.prefix[0]], o)
	}
	return table
}()

// classify takes at least one byte.
func classify(data []byte) opening {
	result := unrecognised
	for _, o := range openingsByFirst[data[0]] {
		n := min(len(data), len(o.prefix))
		switch {
		case string(data[:n]) != o.prefix[:n]:
		case n < len(o.prefix):
			result = undecided
		case o.is != clientHello:
			return o.is
		case len(data) < 6:
			return undecided
		case data[2] <= 4 && data[5] == 1: // the record's minor version, and the handshake type
			return clientHello
		}
	}
	if result == unrecognised && (data[0] == '\r' || data[0] == '\n') {
		return emptyLines
	}
	return result
}

// length returns how long the head or header at the start of data is, or 0 if it goes on. The first searched bytes
// were looked at before.
func (o opening) length(data []byte, searched int) int {
	switch o {
	case emptyLines:
		return len(data) - len(bytes.TrimLeft(data, "\r\n"))
	case proxyText:
		if n := bytes.IndexByte(data[searched:], '\n'); n >= 0 {
			return searched + n + 1
		}
	case proxyBinary:
		if len(data) >= 16 {
			if n := 16 + int(binary.BigEndian.Uint16(data[14:])); n <= len(data) {
				return n
			}
		}
	case httpRequest, httpResponse:
		for i := max(0, searched-2); ; {
			n := bytes.IndexByte(data[i:], '\n')
			if n < 0 {
				break
			}
			i += n + 1
			if i < len(data) && data[i] == '\r' {
				i++
			}
			if i < len(data) && data[i] == '\n' {
				return i + 1
			}
		}
	}
	return 0
}

// proxiedClient reads the source address in a PROXY protocol header. Health checks carry none.
func proxiedClient(o opening, header []byte) (netip.AddrPort, bool) {
	if o == proxyText {
		fields := strings.Fields(string(header))
		if len(fields) != 6 {
			return netip.AddrPort{}, false
		}
		host := fields[2]
		if fields[1] == "TCP6" {
			host = "[" + host + "]"
		}
		client, err := netip.ParseAddrPort(host + ":" + fields[4])
		return netip.AddrPortFrom(client.Addr().WithZone("").Unmap(), client.Port()), err == nil
	}
	const proxyCommand, tcp4, tcp6 = 0x21, 0x11, 0x21
	size, addresses := 4, header[16:]
	if header[13] == tcp6 {
		size = 16
	}
	if header[12] != proxyCommand || header[13] != tcp4 && header[13] != tcp6 || len(addresses) < 2*size+4 {
		return netip.AddrPort{}, false
	}
	ip, _ := netip.AddrFromSlice(addresses[:size])
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(addresses[2*size:])), true
}
