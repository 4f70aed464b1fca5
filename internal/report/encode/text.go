package encode

import (
	"encoding/binary"

	"dvsniff/internal/report"
)

// appendString appends a JSON string in which whatever report.Printable would escape is escaped.
func appendString(b []byte, text string) []byte {
	b = append(b, '"')
	start := len(b)
	if b = append(b, text...); !isPlain(b[start:]) {
		b = appendEscaped(b[:start], text)
	}
	return append(b, '"')
}

var plainBytes = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// isPlain reports whether text is printable ASCII with no quote or backslash.
func isPlain(text []byte) bool {
	if len(text) < 8 {
		for _, c := range text {
			if !plainBytes[c] {
				return false
			}
		}
		return true
	}
	found := specials(binary.LittleEndian.Uint64(text[len(text)-8:]))
	for ; len(text) > 8; text = text[8:] {
		found |= specials(binary.LittleEndian.Uint64(text))
	}
	return found&topBits == 0
}

const ones, topBits = 0x0101010101010101, 0x8080808080808080

// specials sets the top bit of some byte if any of the eight is not plain. In turn, the terms show bytes above DEL, DEL,
// controls, quotes and backslashes. Plain bytes neither carry nor borrow.
func specials(word uint64) uint64 {
	return word | (word + ones) | (word - ' '*ones) | (word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones)
}

var shortEscapes = [...]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendEscaped(b []byte, text string) []byte {
	for _, r := range text {
		if int(r) < len(shortEscapes) && shortEscapes[r] != 0 {
			b = append(b, '\\', shortEscapes[r])
		} else {
			b = report.AppendPrintable(b, r)
		}
	}
	return b
}
