package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dvsniff/codec"
	w "dvsniff/internal/testkit/wiretest"
)

// planter scripts traffic with one secret in every field of the wire that can hold one.
type planter struct {
	w.Capture
	secret string
}

func (p *planter) open(n int, deflate bool) *w.Socket {
	s, secret := p.Dial(fmt.Sprintf("10.0.0.%d:40000", n), w.Provider), p.secret
	s.Write(w.Dialer, fmt.Appendf(nil, "PROXY UNKNOWN %[1]s\r\nPOST /%[1]s?%[1]s HTTP/1.1\r\nHost: %[1]s\r\nContent-Length: %[2]d\r\n\r\n%[1]s", secret, len(secret)))
	s.Write(w.Listener, fmt.Appendf(nil, "HTTP/1.1 204 %[1]s\r\nSet-Cookie: %[1]s\r\n\r\n", secret))
	request := "GET /%[1]s?token=%[1]s HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
	for _, field := range []string{"Host", "Authorization", "Cookie", "Origin", "User-Agent", "Sec-WebSocket-Protocol", "X-Forwarded-For", "Forwarded"} {
		request += field + ": %[1]s\r\n"
	}
	s.Write(w.Dialer, fmt.Appendf(nil, request+"\r\n", secret))
	s.Write(w.Listener, fmt.Appendf(nil, "HTTP/1.1 401 %[1]s\r\nWWW-Authenticate: %[1]s\r\nContent-Length: %[2]d\r\n\r\n%[1]s", secret, len(secret)))
	s.Upgrade(deflate).Message(w.Dialer, []byte(w.Auth("\x00"+secret)))
	return s
}

func (p *planter) mode() string {
	return fmt.Sprintf(`"mode":{"unbrokered":{"credential":"%[1]s"},"%[1]s":1},"%[1]s":"%[1]s"}`, p.secret)
}

// tunnel opens a connect on both its sockets, with the scope as its id and its two channels.
func (p *planter) tunnel(connector, acceptor *w.Socket, scope uint32) {
	connector.FromClient(w.Frame(codec.Request, scope, p.number(), "\x17"+`{"daemon":"farm",`+p.mode()))
	acceptor.FromServer(w.Frame(codec.ChannelRequest, w.AcceptScope, scope, fmt.Sprintf(`{"connection_id":%d,"identity":"desk","address":"%s",%s`, scope, p.secret, p.mode())))
	acceptor.FromClient(w.Frame(codec.ChannelRequest, w.AcceptScope, scope, string([]byte{0, 0, 0, 0, byte(scope)})))
	connector.FromServer(w.Response(scope, "\x00"+p.secret), w.Frame(codec.ChannelRequest, scope, w.FramesChannel, p.secret))
}

// number is the secret's start, for a field that its frame's type ignores.
func (p *planter) number() uint32 {
	f, _ := codec.DecodeFrame([]byte("\x00" + p.secret))
	return f.Scope
}

// headless returns the secret behind every first byte, and behind a header that ends early.
func (p *planter) headless() []string {
	messages := []string{p.secret, p.secret[:8], "\x17" + `{"` + p.secret + `":1}`, "\x05\x00\x00\x00\x09" + p.secret}
	for first := range byte(codec.Credit) {
		messages = append(messages, string(first)+p.secret)
	}
	return messages
}

func (p *planter) script(deflate bool) {
	secret := p.secret
	acceptor, connector := p.open(1, deflate), p.open(2, deflate)
	acceptor.FromClient(w.Request(w.AcceptScope, "\x16"+secret))
	acceptor.FromServer(w.Response(w.AcceptScope, "\x00"+`{"identity":"farm","key":"`+secret+`"}`))
	relay := func(scope uint32, up, down string) {
		connector.Up(scope, up)
		acceptor.FromServer(w.Frame(codec.ChannelResponse, w.AcceptScope, scope, up))
		acceptor.FromClient(w.Frame(codec.ChannelResponse, w.AcceptScope, scope, down))
		connector.Down(scope, down)
	}
	p.tunnel(connector, acceptor, 1)
	for call := range uint32(3) {
		relay(1, w.Request(call, fmt.Sprint("\x05", secret, call)), w.Response(call, fmt.Sprint("\x00", secret, call)))
	}
	for _, inner := range append(p.headless(), w.Auth(secret)) {
		relay(1, inner, inner)
	}
	acceptor.FromClient(w.Frame(codec.ChannelResponse, w.AcceptScope, 1, "\x02"+secret+"entered"))
	connector.Down(1, "\x02"+secret+"altered")
	relay(1, w.Request(9, "\x05"+secret), w.Frame(codec.Finish, 9, p.number(), secret))

	errors := []string{secret, `"` + secret + `"`, `{"kind":"` + secret + `"}`, `{"kind":"denied","echo":{` + p.mode() + `}`, `{"` + secret + `":"missing"}`}
	for i, body := range errors {
		scope := uint32(10 + i)
		connector.FromClient(w.Request(scope, "\x17"+`{"daemon":{"`+secret+`":1},`+p.mode()))
		connector.FromServer(w.Response(scope, "\x01"+body), w.Frame(codec.Finish, scope, 0, secret))
		acceptor.FromClient(w.Request(scope, "\x16"))
		acceptor.FromServer(w.Response(scope, "\x01"+`{"kind":"held","by":"`+secret+`"}`), w.Finish(scope))
	}
	connector.FromClient(w.Request(20, "\x05"+secret), w.Frame(codec.ChannelRequest, 20, 1, "\x08"+secret))
	connector.FromServer(w.Response(20, "\x00"+secret), w.Frame(codec.ChannelResponse, 20, 1, "\x00"+secret), w.Response(20, "\x01"+`"`+secret+`"`))
	acceptor.FromClient(w.Frame(codec.ChannelRequest, w.AcceptScope, 77, "\x00"+secret[:4]))

	for _, message := range p.headless() {
		connector.FromClient(message)
		connector.FromServer(message)
	}
	connector.FromServer(w.Finish(p.number()))
	for _, opcode := range []byte{0x81, 0x89, 0x8a, 0x88} { // text, ping, pong and close
		connector.Write(w.Listener, w.AppendWebSocket(nil, w.Listener, opcode, 0, []byte("\x03\xe8"+secret)))
	}

	// A dialer that sends its credential with no header, one of a later build, and one that is no Diverge.
	bare := p.Dial("10.0.0.3:40000", w.Provider).Upgrade(deflate)
	bare.FromClient("\x00"+secret, w.Connect(1, "farm"))
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"kid":"`+secret+`"}`)) + "." + encode([]byte(`{"iss":"us","sub":"desk","jti":"`+secret+`"}`)) + "." + encode([]byte(secret))
	later := p.Dial("10.0.0.4:40000", w.Provider).Upgrade(deflate)
	later.FromClient(w.Auth(token))
	later.FromServer(w.Auth(token))
	p.Dial("10.0.0.5:40000", w.Provider).Write(w.Dialer, []byte(secret))
	p.Wait(time.Minute)
	acceptor.Reset(w.Dialer)
}

// outputsWith returns everything that dvsniff writes about the script, by name.
func outputsWith(t *testing.T, secret string, deflate bool, flags ...string) map[string][]byte {
	t.Helper()
	p, folder := planter{secret: secret}, t.TempDir()
	p.script(deflate)
	// Reports give the size of the input, and one secret may compress better than another.
	last := p.Segments[len(p.Segments)-1]
	filler := w.Segment{Src: netip.MustParseAddrPort("10.0.0.6:40000"), Dst: netip.MustParseAddrPort("10.0.0.7:80"), Time: last.Time, Payload: make([]byte, 30_000)}
	for _, s := range p.Segments {
		filler.Payload = filler.Payload[len(s.Payload):]
	}
	var pcap bytes.Buffer
	w.WritePcap(&pcap, append(p.Segments, filler))
	args := []string{"-", "--frames", "--evidence", "evidence.pcapng", "--incidents", "incidents"}
	for _, extension := range []string{"json", "ndjson", "html", "md"} {
		args = append(args, "-o", "report."+extension)
	}
	input := filepath.Join(t.TempDir(), "planted.pcap")
	if err := os.WriteFile(input, pcap.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	stdin, err := os.Open(input)
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	command := exec.Command("dvsniff", append(args, flags...)...)
	command.Dir, command.Stdin = folder, stdin
	process := start(t, command)
	outputs := map[string][]byte{"standard output": process.exits(exitFindings), "standard error": []byte(process.stderr.String())}
	err = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			outputs[path], err = os.ReadFile(filepath.Join(folder, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

// differing names the outputs that depend on the secret. One that does not holds it in no encoding, and no part or digest of it.
func differing(t *testing.T, deflate bool, flags ...string) (names []string) {
	t.Helper()
	first, second := outputsWith(t, "hunter2-or-so-9", deflate, flags...), outputsWith(t, "Tr0ub4dor&3xxQz", deflate, flags...)
	if len(first) < 10 || len(first) != len(second) {
		t.Fatalf("the outputs are %q and %q", slices.Sorted(maps.Keys(first)), slices.Sorted(maps.Keys(second)))
	}
	for _, name := range slices.Sorted(maps.Keys(first)) {
		a, b := first[name], second[name]
		if bytes.Equal(a, b) {
			continue
		}
		at := 0
		for at < min(len(a), len(b)) && a[at] == b[at] {
			at++
		}
		t.Logf("%s has\n%q or\n%q", name, a[max(0, at-100):min(len(a), at+20)], b[max(0, at-100):min(len(b), at+20)])
		names = append(names, name)
	}
	return names
}

func TestNoDefaultOutputDependsOnASecret(t *testing.T) {
	for _, deflate := range []bool{false, true} {
		if names := differing(t, deflate); names != nil {
			t.Errorf("with deflate %v, the secret shows in %q", deflate, names)
		}
	}
}

func TestEachFlagThatShowsSecretsShowsThemOnlyInItsOwnOutputs(t *testing.T) {
	for flag, want := range map[string]func(name string) bool{
		"--scrub=false":   func(name string) bool { return filepath.Ext(name) == ".pcapng" },
		"--show-errors":   isReport,
		"--show-payloads": isReport,
	} {
		names := differing(t, false, flag)
		if len(names) < 2 || slices.ContainsFunc(names, func(name string) bool { return !want(name) }) {
			t.Errorf("with %s, the secret shows in %q", flag, names)
		}
	}
}

func isReport(name string) bool {
	matched, _ := filepath.Match("report.*", name)
	return matched || name == "standard output"
}
