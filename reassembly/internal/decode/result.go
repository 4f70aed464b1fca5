package decode

import "strconv"

// Result says what a packet turned out to be, or why it could not be decoded.
type Result uint8

// The results from UnsupportedLink on are failures: the packet may have held TCP that was not read.
const (
	TCP                  Result = iota // the Segment is filled
	NotTCP                             // understood and of no interest
	ICMP                               // an error about a segment, whose addresses, ports and Seq are in the Segment
	Fragment                           // held for reassembly, or a repeat of a fragment already used
	UnsupportedLink                    // the capture's link type is unknown
	Truncated                          // cut before the end of the TCP header's fixed part
	Malformed                          // a header contradicts itself or the one around it
	TooDeep                            // nested beyond MaxDepth
	Encrypted                          // ESP, MACsec or WireGuard
	UnknownEncapsulation               // a header names a payload that is unknown
	WiFi                               // an 802.11 frame

	// NumResults is the length of an array indexed by Result.
	NumResults = iota
)

var resultNames = [NumResults]string{
	TCP:                  "tcp",
	NotTCP:               "not-tcp",
	ICMP:                 "icmp",
	Fragment:             "fragment",
	UnsupportedLink:      "unsupported-link",
	Truncated:            "truncated",
	Malformed:            "malformed",
	TooDeep:              "too-deep",
	Encrypted:            "encrypted",
	UnknownEncapsulation: "unknown-encapsulation",
	WiFi:                 "wi-fi",
}

// String returns a kebab-case name that is stable enough for reports.
func (r Result) String() string {
	if r >= NumResults {
		return "result-" + strconv.Itoa(int(r))
	}
	return resultNames[r]
}
