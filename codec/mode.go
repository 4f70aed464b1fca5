package codec

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

// ModeKey returns a string that is equal for two modes that the provider holds equal. The provider parses a mode and
// encodes it again, so spacing, escapes and the order of members may differ. The key is as secret as the mode.
//
// It takes any bytes, and time in proportion to their number.
func ModeKey(mode json.RawMessage) string {
	if opensObject(mode) {
		if credential := gjson.GetBytes(mode, "unbrokered.credential"); credential.Type == gjson.String {
			return "unbrokered " + credential.Str
		}
	}
	digest, ok := digestJSON(mode)
	if !ok {
		digest = xxhash.Sum64(mode)
	}
	return "digest " + strconv.FormatUint(digest, 16)
}

// container is an array or an object that is being digested.
type container struct {
	digest uint64
	name   uint64 // of the member whose value comes next
	object bool
	named  bool
}

func (c *container) add(value uint64) {
	switch {
	case !c.object:
		c.digest = combine(c.digest, value)
	case !c.named:
		c.name, c.named = value, true
	default:
		c.digest, c.named = c.digest+combine(c.name, value), false // A sum is the same in any order.
	}
}

// combine makes one digest of two, in which their order counts. It ends with the finaliser of SplitMix64.
func combine(first, second uint64) uint64 {
	x := (first^first>>32)*0x9e3779b97f4a7c15 + second
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// digestJSON digests a value in one pass. Numbers count as they are written, and a repeated name each time. It does
// not check the grammar, and fails only where brackets or quotes do not pair, or nest past maxDepth.
func digestJSON(data []byte) (digest uint64, ok bool) {
	var current container
	outer := make([]container, 0, 8)
	for at := 0; at < len(data); {
		length := 1
		switch c := data[at]; c {
		case ' ', '\t', '\r', '\n', ',', ':':
		case '[', '{':
			if len(outer) == maxDepth {
				return 0, false
			}
			outer, current = append(outer, current), container{digest: uint64(c), object: c == '{'}
		case ']', '}':
			if len(outer) == 0 {
				return 0, false
			}
			value := combine(current.digest, uint64(c))
			outer, current = outer[:len(outer)-1], outer[len(outer)-1]
			current.add(value)
		case '"':
			if length = stringLength(data[at:]); length == 0 {
				return 0, false
			}
			current.add(digestString(data[at : at+length]))
		default:
			for at+length < len(data) && !endsLiteral(data[at+length]) {
				length++
			}
			current.add(xxhash.Sum64(data[at : at+length]))
		}
		at += length
	}
	return current.digest, len(outer) == 0
}

func endsLiteral(c byte) bool { return c <= ' ' || c == ',' || c == ']' || c == '}' }

// digestString takes a string with its quotes. Its digest differs from that of a literal with the same letters.
func digestString(quoted []byte) uint64 {
	content := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(content, '\\') >= 0 {
		content = appendUnescaped(make([]byte, 0, 64), content)
	}
	return ^xxhash.Sum64(content)
}
