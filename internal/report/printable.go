package report

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable escapes whatever a terminal or a page would act on rather than show: control characters, bidirectional
// overrides and other invisible ones. The escapes are JSON's, so it keeps a JSON string's value.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	return string(appendEscaped(nil, []byte(text), unprintable))
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }

func appendEscaped(dst, text []byte, escape func(rune) bool) []byte {
	for _, r := range string(text) {
		if escape(r) {
			dst = AppendPrintable(dst, r)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// AppendPrintable appends one character as Printable gives it.
func AppendPrintable(dst []byte, r rune) []byte {
	if !unprintable(r) {
		return utf8.AppendRune(dst, r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		dst = fmt.Appendf(dst, `\u%04x`, unit)
	}
	return dst
}

// printableJSON escapes the characters that encoding/json lets through, such as C1 controls and U+202E.
func printableJSON(encoded []byte) []byte {
	// Adding one to each of eight bytes at a time sets a top bit for DEL, and other bytes than ASCII have it already.
	const ones, topBits = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(encoded); i += 8 {
		if word := binary.LittleEndian.Uint64(encoded[i:]); (word|(word+ones))&topBits != 0 {
			break
		}
	}
	if !slices.ContainsFunc(encoded[i:], func(b byte) bool { return b >= unicode.MaxASCII }) {
		return encoded
	}
	return appendEscaped(encoded[:i:i], encoded[i:], func(r rune) bool { return r != '\n' && unprintable(r) })
}

// NewJSONEncoder returns an encoder whose output is safe to show in a terminal.
func NewJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(printableWriter{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

// printableWriter takes whole JSON values, and escapes in them what Printable would.
type printableWriter struct{ w io.Writer }

func (p printableWriter) Write(encoded []byte) (int, error) {
	_, err := p.w.Write(printableJSON(encoded))
	return len(encoded), err
}
