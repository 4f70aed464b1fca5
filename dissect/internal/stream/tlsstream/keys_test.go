package tlsstream

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func utf16(order unicode.Endianness, text string) string {
	return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
}

func TestKeylogSpellings(t *testing.T) {
	c, _ := chat(tls13)
	clean := c.keylog
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"upper case":       strings.ToUpper(clean),
		"lower case":       strings.ToLower(clean),
		"comments":         "# secrets\n\n" + strings.ReplaceAll(clean, "\n", " # note\n\n"),
		"spaces and tabs":  " " + strings.NewReplacer(" ", " \t ", "\n", "\t\n ").Replace(clean),
		"BOMs":             "\ufeff" + strings.ReplaceAll(clean, "\n", "\n\ufeff"),
		"UTF-16 LE":        utf16(unicode.LittleEndian, strings.ReplaceAll(clean, "\n", "\r\n")),
		"UTF-16 BE":        utf16(unicode.BigEndian, strings.TrimSpace(clean)),
		"no final newline": strings.TrimSpace(clean),
		"duplicates":       clean + clean,
		"unknown labels":   strings.ReplaceAll(clean, "SECRET", "OTHER") + clean,
		"long line":        strings.Repeat("x", 3*maxLineLength) + "\n" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := following(t, text)
			for _, keys := range []*Keys{keysOf(text), d.Keys} {
				expect(t, "secrets", fmt.Sprint(keys.secrets), fmt.Sprint(keysOf(clean).secrets))
				expectWhole(t, c, decrypt(keys, c.packets))
			}
		})
	}
}

func TestFollowRefusals(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "notes"), "hello\n")
	writeFile(t, filepath.Join(dir, "json"), `{"a":1}`)
	writeFile(t, filepath.Join(dir, "pem"), "-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\n")
	for name, want := range map[string]string{
		"missing": "; check the path",
		"":        "it is a folder; " + howToGetKeylog,
		"notes":   "no line of the form LABEL CLIENT_RANDOM SECRET; " + howToGetKeylog,
		"json":    "no line of the form",
		"pem":     "it is a PEM private key",
	} {
		path := filepath.Join(dir, name)
		if got := fmt.Sprint(new(Keys).Follow(path)); !strings.Contains(got, want) || strings.Count(got, path) != 1 {
			t.Errorf("got %q, want the path and %q", got, want)
		}
	}
}

func TestFollowSurvives(t *testing.T) {
	c, _ := chat(tls13)
	other := established(tls12).shakeHands().keylog[:176]
	for name, test := range map[string]struct {
		before string
		change func(path string)
	}{
		"a header only":       {"# SSL/TLS secrets log file\n", func(path string) { appendFile(path, c.keylog) }},
		"a half-written line": {c.keylog[:9], func(path string) { appendFile(path, c.keylog[9:]) }},
		"half a UTF-16 unit": {utf16(unicode.LittleEndian, c.keylog)[:301], func(path string) {
			appendFile(path, utf16(unicode.LittleEndian, c.keylog)[301:])
		}},
		"truncation":              {strings.Repeat(other, 9), func(path string) { writeFile(t, path, c.keylog) }},
		"truncation and regrowth": {other, func(path string) { writeFile(t, path, c.without("HANDSHAKE").keylog) }},
		"a writer to the old file": {other, func(path string) {
			appendFile(path, c.keylog)
			expect(t, "removing", os.Remove(path), nil)
			writeFile(t, path, "")
		}},
		"replacement": {other, func(path string) {
			writeFile(t, path+".new", c.keylog)
			expect(t, "renaming", os.Rename(path+".new", path), nil)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d, path := following(t, test.before)
			test.change(path)
			expectWhole(t, c, decrypt(d.Keys, c.packets))
		})
	}
}

func TestSeveralKeylogs(t *testing.T) {
	c, _ := chat(tls13)
	d, _ := following(t, c.without("SERVER").keylog)
	second := filepath.Join(t.TempDir(), "second")
	writeFile(t, second, c.without("CLIENT").keylog)
	follow(t, d.Keys, second)
	expectWhole(t, c, decrypt(d.Keys, c.packets))
}

func TestOldestSecretsGoFirst(t *testing.T) {
	session := func(n int) (random clientRandom) {
		binary.BigEndian.PutUint32(random[:], uint32(n))
		return random
	}
	var keys Keys
	for n := range maxSecrets + 2 {
		keys.store(secretID{session(n), masterSecret}, secret{length: masterSecretLength})
	}
	expect(t, "secrets", len(keys.secrets), maxSecrets)
	for n, want := range map[int]bool{0: false, 1: false, 2: true, maxSecrets + 1: true} {
		expect(t, fmt.Sprint("has session ", n), keys.mentions(session(n)), want)
	}
	keys.Add(nil)
	expect(t, "reason", keys.whyMissing(session(0), masterSecret), reasonEvicted)
}
