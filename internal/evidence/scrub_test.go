package evidence_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/evidence"
	"dvsniff/internal/evidence/scrub"
	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

var scrubbing = run{Options: evidence.Options{Scrub: true}}

// secretive scripts a faulty relay with a secret wherever one can be, including in payloads that look like something
// which is kept.
func secretive(secret string, deflate bool) []wiretest.Segment {
	var c wiretest.Capture
	open := func(dialer string) *wiretest.Socket {
		s := c.Dial(dialer, wiretest.Provider)
		s.Write(wiretest.Dialer, []byte("GET /"+secret+" HTTP/1.1\r\nHost: "+secret+"\r\nCookie: "+secret+"\r\n\r\n"))
		s.Write(wiretest.Listener, []byte("HTTP/1.1 204 "+secret+"\r\n\r\n"))
		s.Upgrade(deflate).Message(wiretest.Dialer, []byte(wiretest.Auth("\x00"+secret)))
		return s
	}
	acceptor, connector := open(wiretest.Acceptor).Accept("farm"), open(wiretest.Connector)
	mode := `"mode":{"unbrokered":{"credential":"` + secret + `"}},"more":"` + secret + `"}`
	connector.FromClient(wiretest.Request(1, "\x17"+`{"daemon":"farm",`+mode))
	acceptor.FromServer(wiretest.Frame(codec.ChannelRequest, 1, 5, `{"connection_id":5,"identity":"desk","address":"198.51.100.7",`+mode))
	acceptor.FromClient(wiretest.Frame(codec.ChannelRequest, 1, 6, "\x00\x00\x00\x00\x05"))
	connector.Connected(1)
	request := wiretest.Request(1, "\x05"+secret)
	connector.Up(1, request)
	acceptor.FromServer(wiretest.Frame(codec.ChannelResponse, 1, 6, request))
	for _, pair := range [][2]string{{secret, secret}, {secret + "a", secret + "b"}, {secret, secret}} {
		acceptor.FromClient(wiretest.Frame(codec.ChannelResponse, 1, 5, wiretest.Response(1, "\x00"+pair[0])))
		connector.Down(1, wiretest.Response(1, "\x00"+pair[1]))
	}
	connector.Up(1, "?"+secret)
	connector.Up(1, secret[:4])
	connector.FromServer(wiretest.Response(1, "\x01"+`"`+secret+`"`))

	connector.Connect(2, "gone")
	connector.FromServer(wiretest.Response(2, "\x01"+secret), wiretest.Finish(2))
	connector.Connect(3, "gone")
	connector.FromServer(wiretest.Response(3, "\x01"+`{"kind":"missing","why":"`+secret+strings.Repeat(".", 1024)+`"}`), wiretest.Finish(3))

	// The same number now serves another endpoint.
	connector.FromClient(wiretest.Request(3, "\x05"+secret))
	connector.FromServer(wiretest.Response(3, "\x00"+`{"identity":"`+secret+`"}`), wiretest.Response(3, "\x01"+`"`+secret+`"`),
		wiretest.Response(3, "\x02\x02"+secret), wiretest.Response(3, secret), wiretest.Frame(codec.ChannelRequest, 3, 1, "\x00"+secret[:4]))
	connector.FromClient(wiretest.Frame(codec.ChannelResponse, 3, 1, "\x01"+secret), wiretest.Frame(codec.ChannelFinish, 3, 1, secret))
	connector.FromServer(secret[:4], "?\x00\x00\x00\x01"+secret)
	for _, opcode := range []byte{0x81, 0x89, 0x88} { // text, ping and close
		connector.Write(wiretest.Listener, append([]byte{opcode, byte(len(secret))}, secret...))
	}
	return c.Segments
}

// Whatever a secret is, the file is the same. So it holds the secret in no encoding, and no digest of it.
func TestScrubbedFileDoesNotDependOnSecrets(t *testing.T) {
	for _, deflate := range []bool{false, true} {
		t.Chdir(t.TempDir())
		var files [][]byte
		for _, secret := range []string{"hunter2-or-so", "Tr0ub4dor&3xx"} {
			var pcap bytes.Buffer
			wiretest.WritePcap(&pcap, secretive(secret, deflate))
			check(t, os.WriteFile("same-name.pcap", pcap.Bytes(), 0o600))
			got := scrubbing.on(t, "same-name.pcap")
			if got.expectSame(t); !slices.Contains(got.found, "relay-mismatch by server on 1") || len(got.found) < 7 {
				t.Errorf("the script gave only %q", got.found)
			}
			files = append(files, got.file)
		}
		if !bytes.Equal(files[0], files[1]) {
			t.Errorf("with deflate %v, the files differ", deflate)
		}
	}
}

// The leak test must be able to fail.
func TestPlainEvidenceHoldsSecrets(t *testing.T) {
	var c wiretest.Capture
	s := c.Open(wiretest.Connector)
	opening := len(c.Segments)
	connectTwice(s, 1)
	if got := (run{}).on(t, save(t, c.Segments[opening:])); bytes.Contains(got.file, []byte(wiretest.Secret)) || !holdsSecret(got.file) {
		t.Error("a masked secret was not noticed")
	}
}

func framesOf(t *testing.T, path string) []string {
	t.Helper()
	var frames []string
	_, err := dissect.ReadFiles(context.Background(), []string{path}, dissect.Events{Frame: func(f *dissect.Frame) {
		frames = append(frames, fmt.Sprint(f.Time, f.From, f.To, f.Type, f.Daemon, f.Bytes, f.Meaning))
	}}, dissect.Options{})
	check(t, err)
	return frames
}

func TestScrubbingKeepsWhatReportsShow(t *testing.T) {
	for _, path := range []string{"../../testdata/pcaps/incident.pcap", wss, save(t, secretive("made-up", true))} {
		got := scrubbing.on(t, path)
		if want, frames := framesOf(t, path), framesOf(t, write(t, got.file)); len(want) == 0 || !slices.Equal(frames, want) {
			t.Errorf("%s has\n%s\nand its evidence\n%s", path, strings.Join(want, "\n"), strings.Join(frames, "\n"))
		}
		if bytes.Contains(got.file, []byte("_SECRET")) {
			t.Errorf("the evidence of %s holds TLS secrets", path)
		}
	}
}

func TestWiresharkReadsScrubbedEvidence(t *testing.T) {
	if _, err := exec.LookPath("tshark"); err != nil {
		t.Skip("tshark is not installed")
	}
	var late wiretest.Capture
	s := late.Open(wiretest.Connector)
	opening := len(late.Segments)
	connectTwice(s, 1)
	s.Down(1, wiretest.Response(1, strings.Repeat("long", 50_000)))
	for name, path := range map[string]string{"wss": wss, "compressed": save(t, secretive("made-up", true)), "late": save(t, late.Segments[opening:])} {
		file := write(t, scrubbing.on(t, path).file)
		out, err := exec.Command("tshark", "-n", "-r", file, "-o", "tcp.check_checksum:true", "-o", "ip.check_checksum:true", "-T", "fields",
			"-Y", "websocket && !websocket.pmc && !tls && !_ws.malformed && tcp.checksum.status == 1 && ip.checksum.status == 1", "-e", "websocket.opcode").Output()
		check(t, err)
		if got, want := bytes.Count(out, []byte("2")), len(framesOf(t, path)); got != want || want == 0 {
			t.Errorf("%s: tshark shows %d binary messages of %d", name, got, want)
		}
	}
}

func TestScrubbingSocketsThatShareSequenceNumbers(t *testing.T) {
	var segments []wiretest.Segment
	for scope, dialer := range []string{wiretest.Connector, wiretest.Acceptor} {
		var c wiretest.Capture
		connectTwice(c.Dial(dialer, wiretest.Provider).Upgrade(scope == 0).Authenticate(), uint32(scope+1))
		segments = append(segments, c.Segments...)
	}
	got := scrubbing.on(t, save(t, wiretest.Retime(segments)))
	if got.expectSame(t); len(got.found) != 2 {
		t.Errorf("the script gave %q", got.found)
	}
}

func TestScrubbingKeepsWindows(t *testing.T) {
	if _, err := exec.LookPath("tshark"); err != nil {
		t.Skip("tshark is not installed")
	}
	windows := func(path string) string {
		out, err := exec.Command("tshark", "-n", "-r", path, "-Y", "tcp.len == 0", "-T", "fields", "-e", "frame.time_epoch", "-e", "tcp.flags", "-e", "tcp.window_size").Output()
		check(t, err)
		return string(out)
	}
	const recorded = "../../testdata/pcaps/recorded.pcap"
	if got, want := windows(write(t, scrubbing.on(t, recorded).file)), windows(recorded); got != want || want == "" {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestScrubbingKeepsFindingsThroughDamage(t *testing.T) {
	var tol tolerance
	for seed := range uint64(*cases * 40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var c wiretest.Capture
		deflate := rng.IntN(4) == 0
		acceptor := c.Dial(wiretest.Acceptor, wiretest.Provider).Upgrade(deflate).Authenticate().Accept("farm")
		connector := c.Dial(wiretest.Connector, wiretest.Provider).Upgrade(deflate).Authenticate()
		connector.Fragment = rng.IntN(2) * rng.IntN(2) * 40
		for scope := range uint32(8) {
			relay := wiretest.OpenRelay(connector, acceptor, scope+1, "farm")
			relay.Up(wiretest.Request(1, fmt.Sprint("\x05", scope)))
			relay.Down(wiretest.Response(1, strings.Repeat(wiretest.Secret, rng.IntN(800))))
			switch rng.IntN(4) {
			case 0:
				connector.FromServer(wiretest.Response(relay.Scope, "\x00"))
			case 1:
				relay.Answer(wiretest.Response(1, "skipped"))
			}
			relay.Down(wiretest.Finish(1))
			relay.Close()
		}
		segments := c.Segments
		var applied []int
		for i, damage := range []func(){
			func() { segments = wiretest.Resegment(rng, segments, 20+rng.IntN(3000)) },
			func() { segments = wiretest.Duplicate(rng, segments, 10) },
			func() { segments = wiretest.Reorder(rng, segments, 10, 3) },
			func() { segments = wiretest.Lose(rng, segments, 60, 3) },
			func() { segments = wiretest.Snap(segments, 200+rng.IntN(1200)) },
			func() { segments = segments[rng.IntN(len(segments)/2):] },
			func() { segments = segments[:len(segments)-rng.IntN(len(segments)/2)] },
		} {
			if rng.IntN(3) == 0 {
				damage()
				applied = append(applied, i)
			}
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Logf("deflate %v, fragments of %d, damage %v", deflate, connector.Fragment, applied)
			tol.expectSameOrAdmitted(t, scrubbing.on(t, save(t, wiretest.Retime(segments))))
		})
	}
	tol.expectAtMost(t, 5)
}

// FuzzScrub checks that no bytes after an opening make the scrubber fail, or accuse anyone anew.
func FuzzScrub(f *testing.F) {
	f.Add([]byte("\x82\x0c\x02\x00\x00\x00\x01\x00\x00\x00\x00\x01{}\x82\x7f\x00\x00\x00\x10\x00\x00\x00\x00"+strings.Repeat("\x02", 30)), uint8(7), uint8(2))
	f.Add([]byte("\x02\x01\x05\x89\x00\x80\x09\x00\x00\x00\x01\x00\x00\x00\x01x\x88\x00"), uint8(3), uint8(200))
	f.Fuzz(func(t *testing.T, stream []byte, size, lost uint8) {
		var c wiretest.Capture
		s := c.Open(wiretest.Connector)
		connectTwice(s, 1)
		opening := len(c.Segments)
		for piece := range slices.Chunk(stream, int(size)+1) {
			s.Write(wiretest.Listener, piece)
		}
		if at := opening + int(lost); at < len(c.Segments) {
			c.Segments = slices.Delete(c.Segments, at, at+1)
		}
		if got := scrubbing.on(t, save(t, c.Segments)); got.result.Invented > 0 || holdsSecret(got.file) && !holdsSecret(stream) {
			t.Errorf("the evidence %s", got.result)
		}
	})
}

// These problems rest on sockets in which no Diverge frame can be read.
func TestScrubbingKeepsProblemsOfUnreadSockets(t *testing.T) {
	record := "\x17\x03\x03\x00\x20" + strings.Repeat(wiretest.Secret, 6)[:32]
	idleCut := func(c *wiretest.Capture, opening string) {
		s := c.Dial(wiretest.Connector, wiretest.Provider)
		s.Write(wiretest.Dialer, []byte(opening+record))
		s.Write(wiretest.Listener, []byte(record))
		c.Wait(time.Minute)
		s.Reset(wiretest.Listener)
	}
	for name, script := range map[string]func(*wiretest.Capture){
		"a proxy's 502": func(c *wiretest.Capture) {
			c.Open(wiretest.Acceptor).Accept("farm")
			s := c.Dial(wiretest.Connector, wiretest.Provider)
			s.Write(wiretest.Dialer, []byte(wiretest.UpgradeRequest))
			s.Write(wiretest.Listener, []byte("HTTP/1.1 502 "+wiretest.Secret+"\r\nContent-Length: 0\r\n\r\n"))
			c.Wait(time.Minute)
			s.Shut(wiretest.Listener)
		},
		"undecrypted TLS": func(c *wiretest.Capture) { idleCut(c, "\x16\x03\x01\x00\x04\x01\x00\x00\x00") },
		"TLS that is older than the capture": func(c *wiretest.Capture) {
			idleCut(c, "")
			c.Segments = c.Segments[3:]
		},
	} {
		var c wiretest.Capture
		script(&c)
		r := scrubbing
		r.Dissect.DivergePorts = []uint16{14979}
		if got := r.on(t, save(t, c.Segments)); len(got.found) == 0 || !got.result.Faithful() || holdsSecret(got.file) {
			t.Errorf("%s gives %q, and its evidence %s", name, got.found, got.result)
		}
	}
}

func TestScrubbingKeepsTheTrueClient(t *testing.T) {
	for name, c := range map[string]struct{ dialer, proxy, field, want string }{
		"a PROXY header": {dialer: wiretest.Connector, proxy: "PROXY TCP4 203.0.113.7 198.51.100.1 4711 14979\r\n", want: "203.0.113.7:4711"},
		"a field":        {dialer: "10.0.0.1:4000", field: "X-Forwarded-For: 2001:db8::7\r\n", want: "2001:db8::7"},
		"a forged field": {dialer: wiretest.Connector, field: "X-Forwarded-For: 203.0.113.7\r\n"},
	} {
		var script wiretest.Capture
		s := script.Dial(c.dialer, wiretest.Provider)
		s.Write(wiretest.Dialer, []byte(c.proxy+strings.Replace(wiretest.UpgradeRequest, "Host:", c.field+"Host:", 1)))
		s.Write(wiretest.Listener, []byte("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"))
		connectTwice(s.Authenticate(), 1)
		path, got := write(t, scrubbing.on(t, save(t, script.Segments)).file), "no connection"
		_, err := dissect.ReadFiles(t.Context(), []string{path}, dissect.Events{Connection: func(c *dissect.Connection) { got = c.TrueClient }}, dissect.Options{})
		if check(t, err); got != c.want {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
		if out, err := exec.Command("tshark", "-n", "-r", path, "-Y", "websocket").Output(); !errors.Is(err, exec.ErrNotFound) && bytes.Count(out, []byte("\n")) != 5 {
			t.Errorf("%s: tshark gave %v and\n%s", name, err, out)
		}
	}
}

// With this little memory, nearly all that scrubbing keeps goes through its temporary files.
func TestScrubbingBeyondItsMemoryGivesTheSameFile(t *testing.T) {
	var c wiretest.Capture
	relay := wiretest.OpenRelay(c.Open(wiretest.Connector), c.Open(wiretest.Acceptor).Accept("farm"), 1, "farm")
	for call := range uint32(1500) {
		relay.Up(wiretest.Request(call, fmt.Sprint("\x05", wiretest.Secret, call)))
		relay.Down(wiretest.Finish(call))
	}
	scrubWithin := func(memory int) (file []byte) {
		transcript, err := scrub.Read(new(wiretest.Source(wiretest.Packets(c.Segments, 0))), dissect.Options{}, memory)
		check(t, err)
		defer transcript.Close()
		check(t, transcript.Packets(func(p *reassembly.Packet, _ bool) error {
			file = append(file, p.Data...)
			return nil
		}))
		return file
	}
	if small, large := scrubWithin(64<<10), scrubWithin(64<<20); len(small) < 100*1500 || !bytes.Equal(small, large) || holdsSecret(small) {
		t.Errorf("the files have %d and %d bytes, and differ or hold a secret", len(small), len(large))
	}
}
