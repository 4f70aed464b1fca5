package tlsstream

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func appendFile(path, content string) {
	file := must(os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0))
	defer file.Close()
	must(file.WriteString(content))
}

func follow(t *testing.T, keys *Keys, path string) {
	t.Helper()
	if err := keys.Follow(path); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { expect(t, "closing the keys", keys.Close(), nil) })
}

func following(t *testing.T, content string) (*Decryptor, string) {
	t.Helper()
	d, path := &Decryptor{Keys: new(Keys)}, filepath.Join(t.TempDir(), "keylog")
	writeFile(t, path, content)
	follow(t, d.Keys, path)
	return d, path
}

func TestLateSecretChangesNothing(t *testing.T) {
	for _, w := range []*script{established(tls12).shakeHands(), newScript(tls13, 0x1302).shakeHands()} {
		w.say(client, "ping")
		lost := w.say(server, "pong")
		w.say(server, "bye")
		c := w.losing(lost, 2, 9)
		c.packets = append(c.packets, call{from: client, gap: 5})

		d, path := following(t, "")
		_, k := start(d, c.packets)
		// Byte by byte, so that the key log is read with every kind of half-written line.
		for i := range len(c.keylog) {
			appendFile(path, c.keylog[i:i+1])
			d.Advance(time.Duration(i) * time.Millisecond)
		}
		_, want := start(&Decryptor{Keys: keysOf(c.keylog)}, c.packets)
		expect(t, "calls", fmt.Sprint(k.calls), fmt.Sprint(want.calls))
		expect(t, "client's plaintext", k.plaintext()[client], "ping")
		expect(t, "held bytes", d.heldBytes, 0)
	}
}

func TestCloseTakesALastLook(t *testing.T) {
	c, _ := chat(tls13)
	d, path := following(t, "")
	s, k := start(d, c.packets)
	appendFile(path, c.keylog)
	s.Close(bothDrained)
	expectWhole(t, c, k)
}

func TestWaitEndsByTheClock(t *testing.T) {
	c, _ := chat(tls13)
	d, _ := following(t, "")
	_, k := start(d, c.packets)
	d.Advance(time.Hour)
	d.Advance(time.Hour + maxWait - 1)
	expect(t, "notes in time", k.notes, nil)
	d.Advance(time.Hour + maxWait)
	expect(t, "notes", k.notes, []note{{reasonNoEntry, true}})
	expect(t, "held bytes", d.heldBytes, 0)
}

func bulk(size int) capture {
	w := established(tls13)
	for range size >> 14 {
		w.say(server, strings.Repeat("x", 1<<14))
	}
	return w.capture
}

func TestWaitEndsByTheStreamBudget(t *testing.T) {
	c := bulk(maxHeldPerStream)
	d, path := following(t, "")
	_, k := start(d, c.packets)
	expect(t, "notes", k.notes, []note{{reasonNoEntry, true}})

	s, k := start(d, c.packets[:10])
	appendFile(path, c.keylog)
	feed(s, c.packets[10:])
	expect(t, "plaintext of a secret that came in time", k.plaintext(), c.sent)
}

func TestOverallBudgetEndsTheOldestWait(t *testing.T) {
	c := bulk(maxHeldPerStream / 2)
	d, _ := following(t, "")
	_, oldest := start(d, c.packets)
	var newest *sink
	for range 2 * maxHeldOverall / maxHeldPerStream {
		_, newest = start(d, c.packets)
	}
	expect(t, "within the budget", d.heldBytes <= maxHeldOverall, true)
	expect(t, "oldest", oldest.notes, []note{{reasonNoEntry, true}})
	expect(t, "newest", newest.notes, nil)
}
