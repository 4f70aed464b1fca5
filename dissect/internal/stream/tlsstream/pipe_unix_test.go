//go:build unix

package tlsstream

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func makeFIFO(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPipeIsReadToItsEnd(t *testing.T) {
	c, _ := chat(tls13)
	keys, path := new(Keys), makeFIFO(t)
	go appendFile(path, c.keylog)
	follow(t, keys, path)
	expectWhole(t, c, decrypt(keys, c.packets))
}

func TestLivePipeIsNeverWaitedFor(t *testing.T) {
	c, _ := chat(tls13)
	d, path := &Decryptor{Keys: &Keys{Live: true}}, makeFIFO(t)
	follow(t, d.Keys, path)

	appendFile(path, c.without("CLIENT").keylog)
	d.Advance(0)
	expect(t, "secrets drained while none was missing", len(d.Keys.secrets), 2)

	writer := must(os.OpenFile(path, os.O_WRONLY, 0))
	defer writer.Close()
	_, k := start(d, c.packets)
	d.Advance(1)
	must(writer.WriteString(c.keylog))
	d.Advance(2)
	expect(t, "calls", k.story(), wholeChat)
}
