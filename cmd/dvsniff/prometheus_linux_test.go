package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"dvsniff/internal/testkit/nettest"
)

// prometheus is a real one with the packaged rules, which scrapes port 9464 of its namespace.
type prometheus struct {
	*process
	client *http.Client
}

func clientIn(ns *nettest.Namespace) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: ns.DialContext}}
}

func startPrometheus(t *testing.T, ns *nettest.Namespace) *prometheus {
	t.Helper()
	needs(t, "prometheus")
	folder := t.TempDir()
	rules, _ := filepath.Abs("../../packaging/alerts.yml")
	config := create(t, filepath.Join(folder, "prometheus.yml"))
	fmt.Fprintf(config, `{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: dvsniff, static_configs: [{targets: ["127.0.0.1:9464"]}]}]}`, rules)
	command := ns.Command("prometheus", "--config.file", config.Name(), "--storage.tsdb.path", folder, "--web.listen-address=127.0.0.1:9090")
	return &prometheus{start(t, command), clientIn(ns)}
}

func (p *prometheus) stop() { p.signal(syscall.SIGTERM).exits(0) }

// awaitData returns the series of a query, once it has any.
func (p *prometheus) awaitData(query string) (series []gjson.Result) {
	p.t.Helper()
	var answer []byte
	eventually(p.t, func() bool {
		answer, _ = fetch(p.client, "http://127.0.0.1:9090/api/v1/query?query="+url.QueryEscape(query))
		series = gjson.GetBytes(answer, "data.result").Array()
		return len(series) > 0
	}, func() string { return fmt.Sprintf("%s gives %s\n%s", query, answer, &p.stderr) })
	return series
}

// expectDashboard runs every query of the dashboard as Grafana would with all selected. Each must give numbers, and the
// labels that its legend names.
func (p *prometheus) expectDashboard() {
	p.t.Helper()
	text, err := os.ReadFile("../../packaging/dashboard.json")
	targets := gjson.GetBytes(text, "panels.#.targets|@flatten").Array()
	if !gjson.ValidBytes(text) || len(targets) == 0 {
		p.t.Fatalf("the dashboard is not JSON, or has no query: %v", err)
	}
	fill := strings.NewReplacer("$instance", ".*", "$daemon", ".*", "$__rate_interval", "5m")
	expect := func(query string, labels ...string) {
		for _, series := range p.awaitData(fill.Replace(query)) {
			if value := series.Get("value.1").String(); value == "NaN" || strings.HasSuffix(value, "Inf") {
				p.t.Errorf("%s gives %s", query, series)
			}
			for _, label := range labels {
				if !series.Get("metric." + label).Exists() {
					p.t.Errorf("%s gives %s, without the label %s", query, series, label)
				}
			}
		}
	}
	for _, target := range targets {
		var labels []string
		for _, field := range strings.Split(target.Get("legendFormat").String(), "{{")[1:] {
			label, _, _ := strings.Cut(field, "}}")
			labels = append(labels, label)
		}
		expect(target.Get("expr").String(), labels...)
	}
	for _, variable := range gjson.GetBytes(text, `templating.list.#(type=="query")#.query`).Array() {
		query, label, _ := strings.Cut(strings.TrimPrefix(variable.String(), "label_values("), ", ")
		expect(query, strings.TrimSuffix(label, ")"))
	}
}
