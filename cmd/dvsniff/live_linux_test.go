package main

import (
	"crypto/tls"
	"flag"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"dvsniff/dissect"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

var record = flag.Bool("record", false, "record the sample recorded.pcap anew; needs root and tcpdump")

// largeAnswer crosses a veth pair in offloaded frames far above the MTU.
const largeAnswer = 300_000

func create(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// stopWhenClosed ends a tcpdump, which drops what it has not read when it is told to stop.
func stopWhenClosed(t *testing.T, dumper *process, path string) {
	t.Helper()
	eventually(t, func() bool {
		doc := reportOn(t, path)
		return len(doc.Connections) == 1 && doc.Connections[0].End != "open"
	}, func() string { return "tcpdump did not see the close: " + dumper.stderr.String() })
	dumper.signal(os.Interrupt).exits(0)
}

func TestLiveAgreesWithSavedFileAndTcpdump(t *testing.T) {
	for _, name := range []string{"lo", "any", "veth", "veth-ipv6"} {
		t.Run(name, func(t *testing.T) {
			a, b := nettest.Pair(t)
			from, to, host, device := a.Namespace, b.Namespace, b.IPv4.String(), nettest.Veth
			switch name {
			case "lo", "any":
				from, host, device = to, "127.0.0.1", name
			case "veth-ipv6":
				host = b.IPv6.String()
			}
			saved, dumped := filepath.Join(t.TempDir(), "saved.pcapng"), filepath.Join(t.TempDir(), "dumped.pcap")
			dumper := tcpdump(t, to, device, create(t, dumped))
			sniffer := sniff(t, to, device, "--format=json", "-w", saved, "--port", providerPort, "--host", host)
			s := openSession(t, from, to, host)
			s.playFaulty(largeAnswer)
			s.close()
			live := decode(t, sniffer.signal(os.Interrupt).exits(exitFindings))
			stopWhenClosed(t, dumper, dumped)

			expectFindings(t, "the interface", live, faults...)
			expectPrivate(t, saved)
			for _, path := range []string{saved, dumped} {
				doc := reportOn(t, path)
				expectFindings(t, path, doc, faults...)
				for i, f := range doc.Findings {
					if path == saved && (f.Packet != live.Findings[i].Packet || f.Message != live.Findings[i].Message) {
						t.Errorf("packet %d, %q in the saved file is packet %d, %q live", f.Packet, f.Message, live.Findings[i].Packet, live.Findings[i].Message)
					}
				}
				if doc.Summary.Frames != live.Summary.Frames {
					t.Errorf("%s has %d frames, and the interface had %d", path, doc.Summary.Frames, live.Summary.Frames)
				}
			}
		})
	}
}

func TestRecordedSample(t *testing.T) {
	path, _ := filepath.Abs(filepath.Join(samplesFolder, "recorded.pcap"))
	if *record {
		a, b := nettest.Pair(t)
		dumper := tcpdump(t, b.Namespace, nettest.Veth, create(t, path))
		s := openSession(t, a.Namespace, b.Namespace, b.IPv4.String())
		s.playFaulty(2000)
		s.close()
		stopWhenClosed(t, dumper, path)
	}
	text := output(t, "recorded.pcap", "--format=json")
	expectFindings(t, path, decode(t, text), faults...)
	golden(t, filepath.Join(samplesFolder, "recorded.json"), text)
}

func TestFindingsAppearOnAQuietLink(t *testing.T) {
	for format, stop := range map[string]os.Signal{"text": syscall.SIGINT, "ndjson": syscall.SIGTERM} {
		t.Run(format, func(t *testing.T) {
			ns, file := nettest.New(t), filepath.Join(t.TempDir(), "report.json")
			sniffer := sniff(t, ns, "lo", "--format", format, "-o", file)
			openSession(t, ns, ns, "127.0.0.1").playFaulty(0)
			sniffer.await(&sniffer.stdout, string(dissect.FrameAfterFinish))
			sniffer.signal(stop).exits(exitFindings)

			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			doc := decode(t, text)
			if expectFindings(t, file, doc, faults...); doc.Summary.Outcomes[dissect.Open] != 1 {
				t.Errorf("the outcomes are %v, want one open", doc.Summary.Outcomes)
			}
		})
	}
}

func TestPipeIsLive(t *testing.T) {
	ns := nettest.New(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	dumper := tcpdump(t, ns, "lo", writer)
	command := exec.CommandContext(t.Context(), "dvsniff", "-")
	command.Stdin = reader
	sniffer := start(t, command)
	openSession(t, ns, ns, "127.0.0.1").playFaulty(0)
	sniffer.await(&sniffer.stdout, string(dissect.FrameAfterFinish))
	if text := sniffer.signal(os.Interrupt).exits(exitFindings); !strings.Contains(string(text), "VIOLATIONS  2 violations") {
		t.Errorf("no verdict in:\n%s", text)
	}
	dumper.signal(os.Interrupt).exits(0)
}

func TestCountAndDurationEndACapture(t *testing.T) {
	ns := nettest.New(t)
	sniff(t, ns, "lo", "--duration=50ms").exits(exitUnchecked)

	sniffer := sniff(t, ns, "lo", "--format=json", "-c", "12")
	openSession(t, ns, ns, "127.0.0.1").playFaulty(0)
	if s := decode(t, sniffer.exits(exitOK)).Summary; s.Packets != 12 || s.Frames == 0 {
		t.Errorf("%d packets and %d frames, want 12 and some", s.Packets, s.Frames)
	}
}

func TestKernelDropsAreNoViolation(t *testing.T) {
	ns := nettest.New(t)
	sniffer := sniff(t, ns, "lo", "--format=json", "--ring-size=2MiB")
	s := openSession(t, ns, ns, "127.0.0.1")
	s.connect(1)
	sniffer.signal(syscall.SIGSTOP)
	for inner := range uint32(20) {
		s.call(1, inner, largeAnswer)
	}
	s.fromServer(w.Finish(1))
	s.connect(1)
	sniffer.signal(syscall.SIGCONT)
	for inner := range uint32(20) {
		s.call(1, inner, 0)
	}
	summary := decode(t, sniffer.signal(os.Interrupt).exits(exitOK)).Summary
	if summary.Verdict != dissect.Partial || summary.Capture.KernelDrops == 0 {
		t.Errorf("the verdict is %s with %d drops, want partial with some", summary.Verdict, summary.Capture.KernelDrops)
	}
}

func TestLinkFlapIsSurvived(t *testing.T) {
	a, b := nettest.Pair(t)
	sniffer := sniff(t, b.Namespace, nettest.Veth, "--format=json")
	b.IP("link", "set", nettest.Veth, "down")
	b.IP("link", "set", nettest.Veth, "up")
	a.AwaitCarrier(nettest.Veth)
	b.AwaitCarrier(nettest.Veth)
	openSession(t, a.Namespace, b.Namespace, b.IPv4.String()).playFaulty(0)
	expectFindings(t, "the interface", decode(t, sniffer.signal(os.Interrupt).exits(exitFindings)), faults...)
}

func TestCaptureErrorsNameTheWayOut(t *testing.T) {
	ns := nettest.New(t)
	if list := start(t, ns.Command("dvsniff", "-D")).exits(exitOK); !strings.Contains(string(list), "127.0.0.1") {
		t.Errorf("-D does not list lo:\n%s", list)
	}
	missing := start(t, ns.Command("dvsniff", "-i", "eth9"))
	missing.exits(exitFailure)
	missing.await(&missing.stderr, "-D")

	needs(t, "setpriv")
	unprivileged := start(t, ns.Command("setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw", "dvsniff", "-i", "lo"))
	unprivileged.exits(exitFailure)
	unprivileged.await(&unprivileged.stderr, "setcap")
}

func TestMetrics(t *testing.T) {
	ns := nettest.New(t)
	sniffer := sniff(t, ns, "lo", "--metrics", "9464", "--port", providerPort)
	openSession(t, ns, ns, "127.0.0.1").playFaulty(0)

	client := http.Client{Transport: &http.Transport{DialContext: ns.DialContext}}
	var page []byte
	for _, line := range []string{
		`findings_total{rule="connected-twice",severity="violation"} 1`, `findings_total{rule="inner-auth",severity="violation"} 0`,
		`connects_total{outcome="refused"} 1`, `connects_total{outcome="closed"} 1`, "time_to_connect_seconds_count 2",
		"connections_total 1", "open_connects 1", "kernel_drops_total 0",
	} {
		eventually(t, func() bool {
			response, err := client.Get("http://127.0.0.1:9464/metrics")
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			page, _ = io.ReadAll(response.Body)
			return strings.Contains(string(page), "\ndvsniff_"+line+"\n")
		}, func() string { return "no " + line + " in:\n" + string(page) })
	}
	if strings.Contains(string(page), "render-farm") {
		t.Error("a label holds text from the wire")
	}
	sniffer.signal(os.Interrupt).exits(exitFindings)
}

func TestLiveEvidenceOutlastsItsRing(t *testing.T) {
	ns, evidence := nettest.New(t), filepath.Join(t.TempDir(), "evidence.pcapng")
	sniffer := sniff(t, ns, "lo", "--evidence", evidence, "--ring-size=512MiB")
	s := openSession(t, ns, ns, "127.0.0.1")
	for _, scope := range []uint32{7, 8} {
		s.connect(scope)
		for inner := range uint32(20) {
			s.call(scope, inner, largeAnswer)
		}
		if scope == 7 {
			s.playFaulty(0)
		}
	}
	sniffer.signal(os.Interrupt).exits(exitFindings)
	expectPrivate(t, evidence)
	if doc := reportOn(t, evidence, "--ignore=capture-gap"); doc.Summary.Capture.Gaps == 0 {
		t.Error("nothing was left out")
	} else {
		expectFindings(t, evidence, doc, faults...)
	}
}

func TestGrowingKeyLogIsFollowed(t *testing.T) {
	for name, version := range map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13} {
		t.Run(name, func(t *testing.T) {
			ns, folder := nettest.New(t), t.TempDir()
			keyLog, evidence := create(t, filepath.Join(folder, "keys.log")), filepath.Join(folder, "evidence.pcapng")
			sniffer := sniff(t, ns, "lo", "--format=json", "--keylog", keyLog.Name(), "--evidence", evidence)

			p := newProvider(t, ns, "127.0.0.1")
			p.StartTLS()
			transport := p.Client().Transport.(*http.Transport).Clone()
			transport.DialContext = ns.DialContext
			transport.TLSClientConfig.KeyLogWriter, transport.TLSClientConfig.MaxVersion = keyLog, version
			s := p.dial(transport, websocket.CompressionContextTakeover)
			s.playFaulty(largeAnswer)
			s.close()

			doc := decode(t, sniffer.signal(os.Interrupt).exits(exitFindings))
			expectFindings(t, "the interface", doc, faults...)
			if c := doc.Connections[0]; !c.Deflate || !strings.HasSuffix(c.TLS.Version, name) {
				t.Errorf("deflate is %v and TLS is %+v", c.Deflate, c.TLS)
			}
			expectFindings(t, "the evidence, without the key log", reportOn(t, evidence), faults...)
		})
	}
}
