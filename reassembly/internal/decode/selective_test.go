package decode

import "testing"

func TestSelective(t *testing.T) {
	const timestamps, sack = "\x01\x01\x08\x0a12345678", "\x01\x01\x05\x0a\x00\x00\x02\x00\x00\x00\x03\x00"
	for _, test := range []struct {
		name, options string
		ack           uint32
		want          bool
	}{
		{"a block", timestamps + sack, 0x100, true},
		{"a block alone", sack, 0x100, true},
		{"across the wrap", sack, 0xffffff00, true},
		{"a duplicate", sack, 0x300, false},
		{"a cut block", sack[:9], 0x100, false},
		{"none", timestamps, 0x100, false},
	} {
		if got := selective([]byte(test.options), test.ack); got != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}
