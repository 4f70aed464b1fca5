package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

func TestHungConnectFiresItsAlertInPrometheus(t *testing.T) {
	t.Parallel()
	needs(t, "prometheus")
	ns, folder := nettest.New(t), t.TempDir()
	rules, _ := filepath.Abs("../../packaging/alerts.yml")
	config := create(t, filepath.Join(folder, "prometheus.yml"))
	fmt.Fprintf(config, `{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: dvsniff, static_configs: [{targets: ["127.0.0.1:9464"]}]}]}`, rules)
	prometheus := start(t, ns.Command("prometheus", "--config.file", config.Name(), "--storage.tsdb.path", folder, "--web.listen-address=127.0.0.1:9090"))
	defer func() { prometheus.signal(syscall.SIGTERM).exits(0) }()
	sniffer := sniff(t, ns, "lo", "--metrics", "9464", "--port", providerPort, "--stall", "1s")

	client := &http.Client{Transport: &http.Transport{DialContext: ns.DialContext}}
	awaitTrue := func(query string) {
		t.Helper()
		var answer []byte
		eventually(t, func() bool {
			answer, _ = fetch(client, "http://127.0.0.1:9090/api/v1/query?query="+url.QueryEscape(query))
			return bytes.Contains(answer, []byte(`"value"`))
		}, func() string { return fmt.Sprintf("%s gives %s\n%s", query, answer, &prometheus.stderr) })
	}
	awaitTrue(`dvsniff_pending_connects == 0 and on () absent(ALERTS)`)
	s := openSession(t, ns, ns, "127.0.0.1")
	s.request(1, "render-farm")
	awaitTrue(`ALERTS{alertname="DivergeConnectHung",alertstate="firing",owed_by="far-side"} and on () dvsniff_oldest_wait_seconds > 1`)
	s.fromServer(w.Response(1, denied), w.Finish(1))
	awaitTrue(`dvsniff_refusals_total{kind="denied"} == 1 and on () absent(ALERTS)`)
	sniffer.signal(syscall.SIGTERM).exits(exitOK)
}

func TestFlagsOfTheUnitNeedOnlyItsCapability(t *testing.T) {
	t.Parallel()
	unit, err := os.ReadFile("../../packaging/dvsniff.service")
	if err != nil {
		t.Fatal(err)
	}
	needs(t, "setpriv")
	script := "exec " + regexp.MustCompile(`(?m)^ExecStart=/usr/bin/(.*)`).FindStringSubmatch(string(unit))[1]
	command := nettest.New(t).Command("setpriv", "--bounding-set=-all,+net_raw", "--inh-caps=-all", "sh", "-c", script)
	command.Dir, command.Env = t.TempDir(), os.Environ()
	for _, variable := range regexp.MustCompile(`(?m)^Environment="(.*)"`).FindAllSubmatch(unit, -1) {
		command.Env = append(command.Env, string(variable[1]))
	}
	s := &sensor{process: start(t, command)}
	s.await(&s.stderr, "listening on any")
	s.signal(syscall.SIGTERM).exits(exitUnchecked)
	s.expectFiles("incidents", "report.html", "report.json")
}
