package capture

import (
	"bytes"
	"errors"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

// sampleSize is how much of an input's start is kept, to say what is wrong with it.
const sampleSize = 4096

var errEmpty = errors.New("it is empty; check that the capture ran, and that its disk was not full")

// otherContent is the error for an input that is no capture as it stands.
type otherContent struct {
	message   string
	unrelated bool // it is text, an image or the like, with no sign of a capture in it
}

func (e *otherContent) Error() string { return e.message }

const (
	terminalReason = "the capture crossed a terminal, which changed its line ends"
	terminalAdvice = "capture to a file with -w FILE and copy that, or leave out -t from ssh, docker exec or kubectl exec"
)

// captureName matches the names that capture tools give their files, rotated ones included.
var captureName = regexp.MustCompile(`(?i)\.(p?cap|pcapng)\d*$`)

// identify says what an input is instead of a capture, as far as its first bytes tell.
func identify(start []byte) *otherContent {
	startsWith := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	head := start[:min(len(start), 64)]
	front, embedded := textInFront(start)
	var message string
	switch {
	case len(start) >= 262 && string(start[257:262]) == "ustar":
		message = "it is a tar archive; unpack it with tar -xf, and name the folder or the captures"
	case startsWith("PK\x03\x04"):
		message = "it is a zip archive; unpack it with unzip, and name the folder or the captures"
	case startsWith("7z\xbc\xaf"), startsWith("Rar!"):
		message = "it is a 7z or RAR archive; unpack it, and name the folder or the captures"
	case startsWith("\xff\xfe") && bytes.Contains(head, make([]byte, 4)), recodedAsUTF8(head):
		message = "it is a capture recoded as text, as a PowerShell redirect does, which cannot be undone; capture again with -w FILE"
	case startsWith("\r\n\r\r\r\n"), embedded && bytes.Contains(front, []byte("\r\n")):
		message = terminalReason + "; " + terminalAdvice
	case embedded, startsWith("tcpdump: listening"):
		message = "it has text in front of the capture, such as a login banner or tcpdump's standard error; capture to a file with -w FILE, or leave out 2>&1"
	default:
		kind := http.DetectContentType(start)
		return &otherContent{
			message:   "it is not a pcap or pcapng capture; make one with tcpdump -w FILE, or convert it with editcap",
			unrelated: strings.HasPrefix(kind, "text/") || strings.HasPrefix(kind, "image/") || kind == "application/pdf",
		}
	}
	return &otherContent{message: message}
}

// textInFront returns the text that precedes a capture's header, if that is how the input starts.
func textInFront(start []byte) (text []byte, found bool) {
	at := len(start)
	for _, header := range [...]string{
		"\xd4\xc3\xb2\xa1\x02\x00", "\x4d\x3c\xb2\xa1\x02\x00", "\xa1\xb2\xc3\xd4\x00\x02", "\xa1\xb2\x3c\x4d\x00\x02",
		"\n\r\r\n", "\n\r\r\r\n",
	} {
		if i := bytes.Index(start, []byte(header)); i > 0 {
			at = min(at, i)
		}
	}
	return start[:at], at < len(start) && bytes.IndexByte(start[:at], 0) < 0 && bytes.IndexByte(start[at:], 0) >= 0
}

// recodedAsUTF8 looks for the parts of a header that are ASCII and so survive: pcap's version, and pcapng's byte order.
func recodedAsUTF8(head []byte) bool {
	if at := bytes.Index(head, []byte("\x02\x00\x04\x00\x00\x00\x00\x00")); at > magicSize {
		return utf8.Valid(head[:at])
	}
	// The section's length, which is all ones, cannot survive.
	_, rest, found := bytes.Cut(head, []byte("\x00M<+\x1a\x01\x00\x00\x00"))
	return found && len(rest) > 0 && rest[0] != 0xff
}

// crossedTerminal reports whether a damaged capture reads further once each CR LF is an LF again.
func crossedTerminal(start []byte) bool {
	restored := bytes.ReplaceAll(start, []byte("\r\n"), []byte("\n"))
	if bytes.Count(start, []byte("\n")) != len(start)-len(restored) {
		return false
	}
	var asIs, asRestored Batch
	_, _ = new(parser).parse(start, &asIs, endsNow) // Only the packets count.
	_, err := new(parser).parse(restored, &asRestored, endsNow)
	return err == nil && len(asRestored.Packets) > len(asIs.Packets)
}

// mayHoldCapture reports whether leaving out a folder's file may leave out traffic.
func mayHoldCapture(path string, cause error) bool {
	name := filepath.Base(path)
	if errors.Is(cause, errEmpty) || name == ".DS_Store" || strings.HasPrefix(name, "._") {
		return false
	}
	other, identified := errors.AsType[*otherContent](cause)
	return !identified || !other.unrelated || captureName.MatchString(name)
}
