package codec_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"dvsniff/codec"
)

const toolsRun, volumesRead, imagesCheck, info = 1, 5, 14, 20

var subjects = []struct {
	tag        byte
	body, want string
}{
	{volumesRead, "\x04data\x01\x06secret", "data"},
	{volumesRead, "\x05café", "café"},
	{volumesRead, "\xc8\x01" + strings.Repeat("n", 200), strings.Repeat("n", 128) + "…"},
	{volumesRead, "\x81\x10" + strings.Repeat("n", 2049), ""},
	{volumesRead, "\x09cut", ""},
	{volumesRead, strings.Repeat("\xff", 11), ""},
	{volumesRead, "\x04/etc", ""},
	{volumesRead, "\x03a b", ""},
	{volumesRead, "\x02a\xff", ""},
	{volumesRead, "\x02a\x1b", ""},
	{volumesRead, `{"key":"` + strings.Repeat("k", 200) + `"}`, ""},
	{volumesRead, "", ""},
	{toolsRun, `{"arguments":{"name":"no"},"image":{"references":[{"registry":"r.example:5000","name":"a/b"},{"name":"c"}]}}`, "r.example:5000/a/b"},
	{toolsRun, `{"arguments":{"references":[{"name":"no"}]}}`, ""},
	{toolsRun, `{"image":{"references":[{"registry":"user:key@r.example","name":"a"}]}}`, ""},
	{toolsRun, `{"image":{"references":[{"name":"cut"}]}`, ""},
	{imagesCheck, `{"digest":"d","references":[{"name":"base"}]}`, "base"},
	{imagesCheck, `{"references":{"0":{"name":"no"}}}`, ""},
	{info, "\x04data", ""},
	{200, "\x04data", ""},
}

func TestSubject(t *testing.T) {
	for _, c := range subjects {
		if got := codec.RowOf(codec.ProviderProtocol, codec.L23, c.tag).Subject([]byte(c.body)); got != c.want {
			t.Errorf("tag %d with %q: got %q, want %q", c.tag, c.body, got, c.want)
		}
	}
}

func FuzzSubject(f *testing.F) {
	for _, c := range subjects {
		f.Add(byte(0), c.tag, []byte(c.body))
	}
	f.Fuzz(func(t *testing.T, table, request byte, body []byte) {
		row := anyRow(table, request)
		subject := row.Subject(body)
		if !utf8.ValidString(subject) || utf8.RuneCountInString(subject) > 129 || strings.ContainsAny(subject, "\"\\<@ \n\x1b") {
			t.Errorf("the subject is %q", subject)
		}
		if again := row.Subject(row.AppendSubject(nil, subject)); again != subject {
			t.Errorf("%q comes back as %q", subject, again)
		}
	})
}

func FuzzRunHalves(f *testing.F) {
	for _, tag := range "\x05\x06\x07" {
		f.Add([]byte{byte(tag), 0, 0, 1, 2})
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		check := func(tag byte, id uint32, ok bool) {
			if fits := len(payload) == 5 && payload[0] == tag; ok != fits || ok && string(payload[1:]) != string([]byte{byte(id >> 24), byte(id >> 16), byte(id >> 8), byte(id)}) {
				t.Errorf("as tag %d, %q gives %d, %v", tag, payload, id, ok)
			}
		}
		id, ok := codec.DecodeRunOffer(codec.L23, payload)
		check(5, id, ok)
		id, ok = codec.DecodeRunOffer(codec.L18, payload)
		check(6, id, ok)
		id, ok = codec.DecodeRunTake(payload)
		check(7, id, ok)
	})
}
