package evidence_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/evidence"
	"dvsniff/internal/testkit/simulate"
	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

const wss = "../wireshark/testdata/wss.pcapng"

func TestSamplesGiveTheSameFindingsAgain(t *testing.T) {
	samples, err := filepath.Glob("../../testdata/pcaps/*.pcap")
	check(t, err)
	bothWays(t, func(t *testing.T, r run) {
		findings := 0
		for _, sample := range append(samples, wss) {
			for _, r.once = range []bool{false, true} {
				got := r.on(t, sample)
				findings += len(got.found)
				if got.expectSame(t); r.Scrub && holdsSecret(got.file) {
					t.Errorf("the scrubbed evidence of %s holds a secret", sample)
				}
			}
		}
		if findings < 40 {
			t.Errorf("the samples gave only %d findings", findings)
		}
	})
}

func TestOnlyTheOffendingConnections(t *testing.T) {
	var c wiretest.Capture
	offender, bystander := c.Open(wiretest.Connector), c.Open(wiretest.Acceptor)
	bystander.Connect(1, "bystander")
	bystander.Refuse(1, "missing")
	connectTwice(offender, 1)
	got := run{}.on(t, save(t, c.Segments))
	if got.expectSame(t); got.result.Connections != 1 || bytes.Contains(got.file, []byte(`{"kind":"missing"}`)) {
		t.Errorf("the evidence %s", got.result)
	}
	if !bytes.Contains(got.file, []byte("dvsniff violation connected-twice: ")) {
		t.Error("the violation has no comment")
	}
}

func connectTwice(s *wiretest.Socket, scope uint32) {
	s.Connect(scope, "farm")
	s.Connected(scope)
	s.FromServer(wiretest.Response(scope, "\x00"))
}

func TestBothLegsOfAProxy(t *testing.T) {
	fleet := new(simulate.Result)
	for seed := uint64(0); len(fleet.Planted) == 0; seed++ {
		fleet = simulate.Run(simulate.Faulty(seed, simulate.Proxy, simulate.ConnectedTwice))
	}
	paths, err := fleet.Save(filepath.Join(t.TempDir(), "proxy.pcap"))
	check(t, err)
	bothWays(t, func(t *testing.T, r run) {
		got, proxied := r.on(t, paths...), 0
		got.expectSame(t)
		_, err := dissect.ReadFiles(t.Context(), []string{write(t, got.file)}, dissect.Events{Connection: func(c *dissect.Connection) {
			if c.Proxy != nil {
				proxied++
			}
		}}, dissect.Options{})
		if check(t, err); proxied == 0 || 2*proxied != got.result.Connections {
			t.Errorf("%d connections have both legs, and the evidence %s", proxied, got.result)
		}
	})
}

func TestNarrowingLeavesPacketsOut(t *testing.T) {
	for name, c := range map[string]struct {
		deflate bool
		most    int
	}{"plain": {most: 250}, "compressed, which needs all that went before": {deflate: true, most: 1400}} {
		var script wiretest.Capture
		acceptor := script.Dial(wiretest.Acceptor, wiretest.Provider).Upgrade(c.deflate).Authenticate().Accept("farm")
		connector := script.Dial(wiretest.Connector, wiretest.Provider).Upgrade(c.deflate).Authenticate()
		for scope := range uint32(300) {
			relay := wiretest.OpenRelay(connector, acceptor, scope+1, "farm")
			relay.Up(wiretest.Request(1, fmt.Sprint("\x05", scope)))
			if scope%70 == 0 {
				relay.Answer(wiretest.Response(1, "as sent"))
				connector.Down(relay.Scope, wiretest.Response(1, "altered"))
			}
			relay.Down(wiretest.Response(1, "\x03"), wiretest.Finish(1))
			relay.Close()
		}
		path := save(t, script.Segments)
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, r run) {
				r.Listing, r.lists = evidence.SomeScopes, func(f *dissect.Finding) bool { return f.Scope != nil && *f.Scope == 71 }
				got := r.on(t, path)
				if !slices.Contains(findIn(t, got.file), "relay-mismatch by server on 71") || got.result.Packets > c.most || got.result.Invented > 0 {
					t.Errorf("of %d packets, the evidence %s, and gives %q", len(script.Segments), got.result, findIn(t, got.file))
				}
			})
		})
	}
}

// A wait is measured up to the last packet, and the sockets that hang have none to offer.
func TestAWaitOutlastsItsSockets(t *testing.T) {
	var c wiretest.Capture
	acceptor, connector := c.Open(wiretest.Acceptor).Accept("farm"), c.Open(wiretest.Connector)
	connector.Connect(1, "farm")
	acceptor.Announce(1, connector)
	c.Wait(time.Minute)
	c.Dial("198.51.100.3:1234", "198.51.100.4:80").Write(wiretest.Dialer, []byte("unrelated"))
	path := save(t, c.Segments)
	bothWays(t, func(t *testing.T, r run) {
		got := r.on(t, path)
		if got.expectSame(t); len(got.found) != 1 || bytes.Contains(got.file, []byte("unrelated")) || !bytes.Contains(got.file, []byte("dvsniff problem connect-untaken: ")) {
			t.Errorf("found %q, and the evidence %s", got.found, got.result)
		}
	})
}

func TestAProblemTakesTheOtherSocketsOfItsTime(t *testing.T) {
	var c wiretest.Capture
	for n := range 60 {
		s := c.Open(fmt.Sprint("198.51.100.7:", 41000+n))
		if n < 30 {
			s.Connect(1, "farm")
			s.Refuse(1, "missing")
		} else {
			c.Wait(time.Second)
		}
		s.Close(wiretest.Dialer)
	}
	got := run{}.on(t, save(t, c.Segments))
	if got.expectSame(t); len(got.found) != 1 || got.result.Connections > 31 {
		t.Errorf("found %q, and the evidence %s", got.found, got.result)
	}
}

func TestAWaitGoesOnWhileTheLinkIsQuiet(t *testing.T) {
	var script wiretest.Capture
	script.Open(wiretest.Connector).Connect(1, "farm")
	options := dissect.Options{Inputs: []string{"eth0"}, Live: true}
	c := evidence.New(evidence.Options{Incidents: true, Dissect: options})
	dissector := dissect.New(c.Observed(), options)
	assembler := reassembly.NewAssembler(dissector, reassembly.Options{})
	for _, p := range wiretest.Packets(script.Segments, 0) {
		c.Packet(&p, assembler.Packet(&p), assembler)
	}
	for range 60 {
		c.Idle(100 * time.Millisecond)
		assembler.Idle(100 * time.Millisecond)
	}
	var file bytes.Buffer
	_, err := c.Incident(nil, dissector.Problems(), evidence.Times{}).Write(&file)
	check(t, err)
	if got, want := findIn(t, file.Bytes()), withProblems(nil, dissector.Problems()); len(want) != 1 || !slices.Equal(got, want) {
		t.Errorf("the incident gives %q, want %q", got, want)
	}
}

func TestIncidentsWhileTheCaptureGoesOn(t *testing.T) {
	bothWays(t, func(t *testing.T, r run) {
		var incidents []*evidence.Incident
		r.once, r.Incidents = true, true
		r.onFinding = func(c *evidence.Case, f *dissect.Finding) {
			incidents = append(incidents, c.Incident([]*dissect.Finding{f}, nil, evidence.Times{}))
		}
		found := r.on(t, wss).found
		if len(incidents) != 2 {
			t.Fatalf("%d incidents for %q", len(incidents), found)
		}
		for i, incident := range incidents {
			var file bytes.Buffer
			_, err := incident.Write(&file)
			if check(t, err); !slices.Equal(findIn(t, file.Bytes()), found[:i+1]) {
				t.Errorf("incident %d gives %q, want %q", i, findIn(t, file.Bytes()), found[:i+1])
			}
		}
	})
}

func TestAnExcerptSaysWhatItCannotShow(t *testing.T) {
	var c wiretest.Capture
	s := c.Open(wiretest.Connector)
	for range 30 {
		s.FromClient(wiretest.Frame(5, 9, 9, strings.Repeat("u", 1400)))
	}
	s.Connect(1, "farm")
	s.Refuse(1, "missing")
	s.FromClient(wiretest.Frame(5, 9, 9, strings.Repeat("u", 5<<20)))
	s.FromServer(wiretest.Finish(1))
	got := run{once: true}.on(t, save(t, c.Segments))
	if len(got.found) != 1 || !got.result.Excerpt || got.result.Unshown != 1 || !strings.Contains(got.result.String(), "will not find 1 ") {
		t.Errorf("found %q, and the evidence %s", got.found, got.result)
	}
}

func TestMemoryGoesFlatOnAnEndlessSource(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	c := evidence.New(evidence.Options{Final: true, Dissect: dissect.Options{Inputs: []string{"eth0"}}})
	assembler := reassembly.NewAssembler(dissect.New(c.Observed(), dissect.Options{}), reassembly.Options{})
	script := wiretest.Capture{Sink: func(s *wiretest.Segment) {
		p := &wiretest.Packets([]wiretest.Segment{*s}, 0)[0]
		c.Packet(p, assembler.Packet(p), assembler)
	}}
	heapAfter := func(from, until int) uint64 {
		for n := from; n < until; n++ {
			s := script.Open(fmt.Sprintf("10.0.%d.%d:4000", n>>8, n&0xff))
			s.Connect(1, "farm")
			s.Refuse(1, "missing")
			s.Close(wiretest.Dialer)
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc >> 20
	}
	if full, later := heapAfter(0, 30_000), heapAfter(30_000, 60_000); later > full+8 || later > 100 {
		t.Errorf("the heap has %d MiB after 30,000 sockets, and %d MiB after 60,000", full, later)
	}
	runtime.KeepAlive(c)
}
