package main

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"go.yaml.in/yaml/v4"

	"dvsniff/codec"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

func packaged(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("../../packaging/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// startConfined starts a sensor in a folder of its own, with no capability but CAP_NET_RAW.
func startConfined(t *testing.T, ns *nettest.Namespace, folder string, env []string, args ...string) *sensor {
	t.Helper()
	needs(t, "setpriv")
	command := ns.Command("setpriv", append([]string{"--bounding-set=-all,+net_raw", "--inh-caps=-all"}, args...)...)
	command.Dir, command.Env = folder, append(os.Environ(), env...)
	s := &sensor{process: start(t, command)}
	s.await(&s.stderr, "listening on any")
	return s
}

// startUnit runs the systemd unit's command line.
func startUnit(t *testing.T, ns *nettest.Namespace) *sensor {
	t.Helper()
	unit := string(packaged(t, "dvsniff.service"))
	var env []string
	for _, variable := range regexp.MustCompile(`(?m)^Environment="(.*)"`).FindAllStringSubmatch(unit, -1) {
		env = append(env, variable[1])
	}
	return startConfined(t, ns, t.TempDir(), env, "sh", "-c", "exec "+regexp.MustCompile(`(?m)^ExecStart=/usr/bin/(.*)`).FindStringSubmatch(unit)[1])
}

func (s *sensor) awaitIncident(name string) {
	s.t.Helper()
	stem := s.said(`saved an incident as (\S*-` + name + `)\.\*`)
	if !bytes.Contains(s.read(stem+".json"), []byte(`"kind": "`+name+`"`)) {
		s.t.Errorf("%s.json lacks the problem", stem)
	}
	reportOn(s.t, s.path(stem+".pcapng"))
}

// relayHost is a provider on real sockets, whose every party the test plays.
type relayHost struct {
	*provider
	ns *nettest.Namespace
}

func newRelayHost(t *testing.T, ns *nettest.Namespace) relayHost {
	p := newProvider(t, ns, "127.0.0.1")
	p.Start()
	return relayHost{p, ns}
}

func (h relayHost) open() *session {
	return h.dial(&http.Transport{DialContext: h.ns.DialContext}, websocket.CompressionDisabled)
}

func (h relayHost) accept(daemon string) *session {
	s := h.open()
	s.fromClient(w.Request(w.AcceptScope, "\x16"))
	s.fromServer(w.Response(w.AcceptScope, "\x00"+`{"identity":"`+daemon+`"}`))
	return s
}

// relayCalls opens a tunnel to render-farm, passes calls that all get one answer, and hangs up.
func relayCalls(connector, acceptor *session, scope, calls uint32, answer string) {
	own := scope + 100
	connector.request(scope, "render-farm")
	acceptor.fromServer(w.Frame(codec.ChannelRequest, w.AcceptScope, scope, w.Announcement(scope, "127.0.0.1")))
	acceptor.fromClient(w.Frame(codec.ChannelRequest, w.AcceptScope, own, string(binary.BigEndian.AppendUint32([]byte{0}, scope))))
	connector.fromServer(w.Response(scope, "\x00"), w.Frame(codec.ChannelRequest, scope, w.FramesChannel, ""))
	for call := range calls {
		connector.fromClient(w.Frame(codec.ChannelResponse, scope, w.FramesChannel, w.Request(call, getAgent)))
		acceptor.fromServer(w.Frame(codec.ChannelResponse, w.AcceptScope, own, w.Request(call, getAgent)))
		for _, inner := range []string{w.Response(call, answer), w.Finish(call)} {
			acceptor.fromClient(w.Frame(codec.ChannelResponse, w.AcceptScope, scope, inner))
			connector.fromServer(w.Response(scope, "\x02"+inner))
		}
	}
	connector.fromClient(w.Frame(codec.ChannelFinish, scope, w.FramesChannel, ""))
	acceptor.fromServer(w.Frame(codec.ChannelFinish, w.AcceptScope, own, ""))
	acceptor.fromClient(w.Frame(codec.ChannelFinish, w.AcceptScope, scope, ""))
	connector.fromServer(w.Finish(scope))
}

func TestHungConnectFiresItsAlertInPrometheus(t *testing.T) {
	t.Parallel()
	ns := nettest.New(t)
	p := startPrometheus(t, ns)
	defer p.stop()
	sniffer := sniff(t, ns, "lo", "--metrics", "9464", "--port", providerPort, "--stall", "1s")

	p.awaitData(`dvsniff_pending_connects == 0 and on () absent(ALERTS)`)
	s := openSession(t, ns, ns, "127.0.0.1")
	s.request(1, "render-farm")
	p.awaitData(`ALERTS{alertname="DivergeConnectHung",alertstate="firing",owed_by="far-side"} and on () dvsniff_oldest_wait_seconds > 1`)
	s.fromServer(w.Response(1, denied), w.Finish(1))
	p.awaitData(`dvsniff_refusals_total{kind="denied"} == 1 and on () absent(ALERTS)`)
	sniffer.signal(syscall.SIGTERM).exits(exitOK)
}

func TestUnitRaisesAlertsSavesIncidentsAndFillsTheDashboard(t *testing.T) {
	t.Parallel()
	ns := nettest.New(t)
	p := startPrometheus(t, ns)
	defer p.stop()
	s, host := startUnit(t, ns), newRelayHost(t, ns)
	connector, acceptor := host.open(), host.accept("render-farm")
	p.awaitData(`dvsniff_daemon_up{daemon="render-farm"} == 1`)

	relayCalls(connector, acceptor, 1, 3, anAgent)
	p.awaitData(`dvsniff_daemon_results_total{daemon="render-farm",work="call",result="ok"} == 3 and on () absent(ALERTS)`)

	relayCalls(connector, acceptor, 2, 12, "\x03"+`{"kind":"storage"}`)
	p.awaitData(`ALERTS{alertname="DivergeWorkFailing",alertstate="firing",kind="calls-failing",owed_by="acceptor"}`)
	p.awaitData(`dvsniff_daemon_results_total{daemon="render-farm",work="call",result="error"} == 12`)
	p.awaitData(`dvsniff_held_seconds_count{work="call",held_by="acceptor"} == 15`)
	s.awaitIncident("calls-failing")

	acceptor.close()
	connector.request(3, "render-farm")
	connector.fromServer(w.Response(3, "\x01"+`{"kind":"missing"}`), w.Finish(3))
	p.awaitData(`ALERTS{alertname="DivergeDaemonDown",alertstate="firing"}`)
	p.awaitData(`ALERTS{alertname="DivergeNoAcceptor"}`)
	s.awaitIncident("daemon-down")

	connector.fromServer(w.Finish(3))
	p.awaitData(`ALERTS{alertname="DivergeViolation",alertstate="firing",rule="frame-after-finish"}`)
	p.expectDashboard()
	s.signal(syscall.SIGTERM).exits(exitOK)
}

func TestPrometheusStaysQuietAcrossARestart(t *testing.T) {
	t.Parallel()
	ns := nettest.New(t)
	p := startPrometheus(t, ns)
	defer p.stop()
	s := startUnit(t, ns)
	newRelayHost(t, ns).accept("render-farm")
	p.awaitData(`dvsniff_acceptors_up == 1`)
	s.signal(syscall.SIGTERM).exits(exitOK)

	s = startUnit(t, ns)
	// A pending alert counts too, since it would fire in time. DvsniffDown may be pending for the restart itself.
	p.awaitData(`count_over_time((dvsniff_acceptors_up == 0 and max_over_time(dvsniff_acceptors_up[1h]) > 0)[1m:1s]) >= 4
		and on () absent(ALERTS) and on () absent_over_time(ALERTS{alertname!="DvsniffDown"}[1h])`)
	s.signal(syscall.SIGTERM).exits(exitUnchecked)
}

func TestFlagsOfTheUnitNeedOnlyItsCapability(t *testing.T) {
	t.Parallel()
	s := startUnit(t, nettest.New(t))
	s.signal(syscall.SIGTERM).exits(exitUnchecked)
	s.expectFiles("incidents", "report.html", "report.json")
}

func TestArgumentsOfTheDaemonSetAnswerItsProbe(t *testing.T) {
	t.Parallel()
	type container struct {
		Args  []string
		Env   []struct{ Name string }
		Ports []struct {
			Name   string
			Number string `yaml:"containerPort"`
		}
		Probe struct {
			Get struct{ Path, Port string } `yaml:"httpGet"`
		} `yaml:"readinessProbe"`
	}
	var set struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers [1]container }
			}
		}
	}
	if err := yaml.Unmarshal(packaged(t, "kubernetes/daemonset.yaml"), &set); err != nil {
		t.Fatal(err)
	}
	c := set.Spec.Template.Spec.Containers[0]
	if c.Probe.Get.Port != c.Ports[0].Name {
		t.Fatalf("the probe asks port %q, and the container has %v", c.Probe.Get.Port, c.Ports)
	}
	_, node := nettest.Pair(t)
	for _, address := range []string{node.IPv4.String(), node.IPv6.String()} {
		folder, args := t.TempDir(), []string{"dvsniff"}
		for _, arg := range c.Args {
			args = append(args, strings.NewReplacer("$("+c.Env[0].Name+")", address, "/var/lib/dvsniff", folder).Replace(arg))
		}
		s := startConfined(t, node.Namespace, folder, nil, args...)
		// The kubelet asks for the pod's address, which is then also the Host header.
		site := "http://" + net.JoinHostPort(address, c.Ports[0].Number)
		for path, want := range map[string]int{c.Probe.Get.Path: http.StatusOK, "/": http.StatusNotFound, "/report.json": http.StatusNotFound} {
			response, err := clientIn(node.Namespace).Get(site + path)
			if err != nil {
				t.Fatal(err)
			}
			if response.Body.Close(); response.StatusCode != want {
				t.Errorf("%s%s gives %s, want %d", site, path, response.Status, want)
			}
		}
		s.signal(syscall.SIGTERM).exits(exitUnchecked)
		s.expectFiles("incidents")
	}
}
