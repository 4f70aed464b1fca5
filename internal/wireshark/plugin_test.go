package wireshark_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/internal/testkit/wiretest"
	"dvsniff/internal/wireshark"
)

// tshark returns some fields of the packets that pass a filter, a line for each. Any Lua error fails the test.
func tshark(t *testing.T, capture, filter string, fields []string, flags ...string) []string {
	t.Helper()
	if _, err := exec.LookPath("tshark"); err != nil {
		t.Skip("tshark is not installed")
	}
	packets, err := os.ReadFile(capture)
	if err != nil {
		t.Fatal(err)
	}
	plugin, capture := publish(t, "diverge.lua", []byte(wireshark.Plugin())), publish(t, "capture", packets)
	args := slices.Concat(flags, []string{"-n", "-X", "lua_script:" + plugin, "-r", capture, "-Y", "(" + filter + ") || _ws.lua.error", "-T", "fields", "-E", "separator=|"})
	for _, field := range append(fields, "_ws.lua.error") {
		args = append(args, "-e", field)
	}
	var stderr bytes.Buffer
	command := exec.Command("tshark", args...)
	if os.Geteuid() == 0 { // Newer versions of tshark load no script for root.
		if _, err := exec.LookPath("setpriv"); err != nil {
			t.Skip("as root, this needs setpriv")
		}
		command = exec.Command("setpriv", slices.Concat([]string{"--reuid=65534", "--regid=65534", "--clear-groups", "env", "HOME=/nonexistent"}, command.Args)...)
	}
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil || strings.Contains(stderr.String(), "Lua") {
		t.Fatalf("tshark: %v\n%s", err, &stderr)
	}
	var lines []string
	for line := range strings.Lines(string(out)) {
		line, sound := strings.CutSuffix(line, "|\n")
		if !sound {
			t.Fatalf("Lua error in the packet with %s", line)
		}
		lines = append(lines, line)
	}
	return lines
}

// publish writes a file that any user can read, which none under t.TempDir is.
func publish(t *testing.T, name string, content []byte) string {
	t.Helper()
	file, err := os.CreateTemp("", "*-"+name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.Remove(file.Name()) })
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func save(t *testing.T, segments []wiretest.Segment) string {
	t.Helper()
	var file bytes.Buffer
	wiretest.WritePcap(&file, segments)
	path := filepath.Join(t.TempDir(), "script.pcap")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

var (
	info    = []string{"_ws.col.Info"}
	headers = []string{"diverge.type", "diverge.scope", "diverge.channel", "diverge.daemon", "diverge.inner.type", "diverge.inner.scope"}
)

func TestRelay(t *testing.T) {
	var c wiretest.Capture
	acceptor, connector := c.Open(wiretest.Acceptor).Accept("farm"), c.Open(wiretest.Connector)
	relay := wiretest.OpenRelay(connector, acceptor, 7, "farm")
	relay.Up(wiretest.Request(3, "\x05{}"))
	relay.Down(wiretest.Response(3, strings.Repeat("x", 3*wiretest.MSS)))
	connector.HangUp(7)
	connector.Connect(8, `caf\u00e9 \"\u001b`)
	connector.Refuse(8, codec.KindMissing)
	connector.FromClient(wiretest.Request(9, "\x03"))
	connector.Down(7, "junk")
	connector.FromServer(wiretest.Response(7, ""), wiretest.Response(7, "\x09"), "", "short", wiretest.Frame(99, 1, 0, ""))
	expect(t, tshark(t, save(t, c.Segments), "diverge", info),
		"auth",
		"request scope=1 tag=22",
		"response scope=1 accepting daemon=farm",
		"auth",
		"request scope=7 daemons::connect daemon=farm",
		"channel-request scope=1 channel=7 announces connection 7",
		"channel-request scope=1 channel=107 takes connection 7",
		"response scope=7 connected daemon=farm",
		"channel-request scope=7 channel=1 frames channel",
		"channel-response scope=7 channel=1 [request scope=3 agents::list]",
		"channel-response scope=1 channel=107 [request scope=3 agents::list]",
		"channel-response scope=1 channel=7 [response scope=3]",
		"response scope=7 [response scope=3]",
		"channel-finish scope=7 channel=1 hang-up",
		`request scope=8 daemons::connect daemon=café "?`,
		`response scope=8 refused: missing daemon=café "?`,
		"finish scope=8",
		"request scope=9 volumes::list",
		"response scope=7 [short frame]",
		"response scope=7 empty response daemon=farm",
		"response scope=7 unknown response 9 daemon=farm",
		"short frame",
		"type-99",
	)
}

func TestReplies(t *testing.T) {
	var c wiretest.Capture
	acceptor, connector := c.Open(wiretest.Acceptor).Accept("farm"), c.Open(wiretest.Connector)
	get, remove := wiretest.OpenRelay(connector, acceptor, 7, "farm"), wiretest.OpenRelay(connector, acceptor, 8, "farm")
	get.Up(wiretest.Request(1, "\x01{}"))
	remove.Up(wiretest.Request(1, "\x02{}"))
	get.Down(wiretest.Response(1, "\x02"), wiretest.Finish(1), wiretest.Response(1, "\x02"))
	remove.Down(wiretest.Response(1, "\x02"))
	connector.FromClient(wiretest.Request(2, "\x04\x01v"), wiretest.Request(3, "\x00{}"), wiretest.Request(4, "\x00{}"))
	connector.FromServer(wiretest.Response(2, "\x03"), wiretest.Response(2, "\x09"), wiretest.Response(2, ""))
	connector.FromServer(wiretest.Response(3, "\x07{}"), wiretest.Response(4, "\x00{}"), wiretest.Response(4, "\x07{}"))
	expect(t, tshark(t, save(t, c.Segments), "diverge.reply || diverge.inner.reply", info),
		"channel-response scope=1 channel=7 [response scope=1 agents::get: forbidden]",
		"response scope=7 [response scope=1 agents::get: forbidden]",
		"channel-response scope=1 channel=8 [response scope=1 agents::delete: active]",
		"response scope=8 [response scope=1 agents::delete: active]",
		"response scope=2 volumes::stat: held",
		"response scope=3 containers::agents::run: error",
		"response scope=4 containers::agents::run: id",
		"response scope=4 containers::agents::run: chunk",
	)
}

func TestFields(t *testing.T) {
	want := []string{"0|0|0|||", "1|7|0|farm||", "2|7|0|farm||", "4|7|1|farm||", "5|7|1|farm|1|3", "2|7|0|farm|2|3", "3|7|0|farm||"}
	for name, c := range map[string]struct {
		deflate  bool
		fragment int
		flags    []string
	}{
		"plain": {}, "compressed": {deflate: true}, "fragmented": {fragment: 7}, "second pass": {flags: []string{"-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			var script wiretest.Capture
			s := script.Dial(wiretest.Connector, wiretest.Provider).Upgrade(c.deflate)
			s.Fragment = c.fragment
			s.Authenticate().Connect(7, "farm")
			s.Connected(7)
			s.Up(7, wiretest.Request(3, "\x05{}"))
			s.Down(7, wiretest.Response(3, "answer"))
			s.FromServer(wiretest.Finish(7))
			expect(t, tshark(t, save(t, script.Segments), "diverge", headers, c.flags...), want...)
		})
	}
}

func TestSeveralMessagesInOnePacket(t *testing.T) {
	var c wiretest.Capture
	s := c.Open(wiretest.Connector)
	s.Connect(7, "farm")
	message := func(first byte, payload string) []byte { return append([]byte{first, byte(len(payload))}, payload...) }
	const text, binary = 0x81, 0x82
	s.Write(wiretest.Listener, slices.Concat(message(binary, wiretest.Response(7, "\x00")), message(text, "no frame at all"), message(binary, wiretest.Finish(7))))
	expect(t, tshark(t, save(t, c.Segments), "diverge.type == 3", []string{"diverge.type", "diverge.response"}, "-2"), "2,3|0")
}

func TestDecrypted(t *testing.T) {
	got := tshark(t, "testdata/wss.pcapng", `tls && diverge.daemon == "build-farm" && diverge.scope == 2`, info)
	expect(t, got, "request scope=2 daemons::connect daemon=build-farm", "response scope=2 refused: missing daemon=build-farm", "finish scope=2")
}

func TestLateStart(t *testing.T) {
	var c wiretest.Capture
	s := c.Open(wiretest.Connector)
	s.Connect(7, "farm")
	s.Connected(7)
	missed := len(c.Segments)
	s.Down(7, wiretest.Response(1, "first sign"))
	s.Down(7, wiretest.Response(2, "second sign"))
	s.Down(7, wiretest.Response(3, strings.Repeat("x", 3*wiretest.MSS)))
	s.Up(7, wiretest.Request(4, "\x05{}"))
	s.Connect(8, "archive")
	expect(t, tshark(t, save(t, c.Segments[missed:]), "diverge", headers),
		"2|7|0||2|2", "2|7|0||2|3", "5|7|1||1|4", "1|8|0|archive||")
}

func TestOtherWebSocketsAreLeftAlone(t *testing.T) {
	var c wiretest.Capture
	for _, dialer := range []string{wiretest.Connector, wiretest.Acceptor} {
		s := c.Dial(dialer, wiretest.Provider)
		if dialer == wiretest.Connector {
			s.Upgrade(false)
		}
		s.FromClient(strings.Repeat("\x00", 20), wiretest.Frame(codec.ChannelResponse, 1, 1, "fits"), wiretest.Request(1, `{"daemon":1}`))
		s.FromServer(wiretest.Frame(codec.ChannelRequest, 1, 1, "{"), wiretest.Response(2, "unasked"), "\x82 anything", "tiny")
	}
	got := tshark(t, save(t, c.Segments), "tcp.len > 0 && !http", []string{"_ws.col.Protocol"})
	expect(t, got, slices.Concat(slices.Repeat([]string{"WebSocket"}, 7), slices.Repeat([]string{"TCP"}, 7))...)
}
