package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
)

const packaging = "../../../packaging/"

func scrape(m *Metrics) string {
	page := httptest.NewRecorder()
	m.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

func expectSeries(t *testing.T, page string, series ...string) {
	t.Helper()
	for _, line := range series {
		if !strings.Contains(page, "\ndvsniff_"+line+"\n") {
			t.Errorf("no dvsniff_%s", line)
		}
	}
}

// busy has seen 100 daemons accept and 100 made-up names refused.
func busy(maxDaemons int, firstName string) *Metrics {
	m := New(maxDaemons)
	events := m.Events()
	state := &State{Gauges: dissect.Gauges{PendingConnects: 3, OldestWait: 1500 * time.Millisecond, AcceptorsUp: 100}}
	state.Gauges.Daemons = []dissect.DaemonGauges{{Daemon: firstName, State: dissect.AcceptorDown, PendingConnects: 3}}
	for i := range 100 {
		madeUp := fmt.Sprint("made-up-", i)
		events.ConnectAnswered(dissect.ConnectAnswer{Daemon: madeUp, Answer: dissect.AnswerMissing})
		state.Gauges.Daemons = append(state.Gauges.Daemons,
			dissect.DaemonGauges{Daemon: madeUp, State: dissect.AcceptorUnseen}, dissect.DaemonGauges{Daemon: fmt.Sprint("worker-", i), State: dissect.AcceptorUp})
	}
	state.Result.Problems = []*dissect.Problem{
		{ID: 1, Kind: dissect.PeerNotReading, OwedBy: dissect.Connector, Ongoing: true},
		{Kind: dissect.RelayStalled, OwedBy: dissect.Provider, Ongoing: true, CausedBy: 1},
		{Kind: dissect.IdleCut},
	}
	for _, p := range state.Result.Problems {
		events.ProblemBegan(p)
	}
	m.Update(state)
	events.ConnectAnswered(dissect.ConnectAnswer{Daemon: "worker-0", Answer: dissect.AnswerDenied})
	events.CallAnswered(dissect.CallLatency{Daemon: "worker-0", Latency: time.Second})
	events.Relayed(dissect.RelayDelay{Delay: time.Second / 4})
	return m
}

func TestFiguresNameNoDaemonUnlessAsked(t *testing.T) {
	page := scrape(busy(0, "archive"))
	expectSeries(t, page, "pending_connects 3", "oldest_wait_seconds 1.5", "acceptors_up 100",
		`refusals_total{kind="missing"} 100`, `refusals_total{kind="denied"} 1`, "call_latency_seconds_sum 1", "relay_delay_seconds_sum 0.25",
		`relay_delay_seconds_bucket{le="0.2048"} 0`, `relay_delay_seconds_bucket{le="0.25"} 1`,
		`problems_ongoing{kind="peer-not-reading",owed_by="connector"} 1`, `problems_ongoing{kind="relay-stalled",owed_by="provider"} 0`,
		`problems_ongoing{kind="idle-cut",owed_by="none"} 0`, `problems_total{kind="idle-cut",owed_by="none"} 1`)
	if strings.Contains(page, "daemon=") {
		t.Error("a label names a daemon")
	}
}

func TestRevisedPairingLowersNoCounter(t *testing.T) {
	m := New(0)
	for _, audited := range []uint64{5, 4} {
		m.Update(&State{Result: dissect.Result{Totals: dissect.Totals{Relays: audited + 1, RelaysAudited: audited}}})
	}
	expectSeries(t, scrape(m), "relays_total 6", "relays_audited_total 5")
}

func TestDaemonLabelsAreBoundedAndStayText(t *testing.T) {
	page := scrape(busy(2, "a\"}\n\xff"))
	expectSeries(t, page, `daemon_up{daemon="a\"}\n�"} 0`, `daemon_pending_connects{daemon="a\"}\n�"} 3`, `daemon_up{daemon="worker-0"} 1`,
		`daemon_refusals_total{daemon="worker-0",kind="denied"} 1`, `daemon_refusals_total{daemon="worker-0",kind="missing"} 0`,
		`daemon_call_latency_seconds_count{daemon="worker-0"} 1`, "daemons_unlabelled 99")
	if strings.Contains(page, "made-up") || strings.Contains(page, "worker-1") {
		t.Error("a daemon past the bound has a label")
	}
}

func TestEverySeriesOfAnAlertStartsAtZero(t *testing.T) {
	rules, err := os.ReadFile(packaging + "alerts.yml")
	names := regexp.MustCompile(`dvsniff_\w+`).FindAllString(string(rules), -1)
	if len(names) == 0 {
		t.Fatalf("the rules use no metric: %v", err)
	}
	fresh, later := scrape(New(0)), scrape(busy(0, "archive"))
	for _, name := range names {
		series := regexp.MustCompile(`(?m)^`+name+`(\{.*\})? `).FindAllString(later, -1)
		if len(series) == 0 {
			t.Errorf("there is no metric %s", name)
		}
		for _, s := range series {
			if !strings.Contains(fresh, "\n"+s+"0\n") {
				t.Errorf("%sdoes not start at zero", s)
			}
		}
	}
}

func TestPromtoolAcceptsRulesAndMetrics(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skipf("needs promtool: %v", err)
	}
	for _, args := range []string{"check rules --lint-fatal alerts.yml", "test rules alerts_test.yml", "check metrics"} {
		command := exec.CommandContext(t.Context(), "promtool", strings.Fields(args)...)
		command.Dir, command.Stdin = packaging, strings.NewReader(scrape(busy(2, "archive")))
		if out, err := command.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}

func TestEveryResultHasASeriesFromTheStart(t *testing.T) {
	m := New(0)
	page := scrape(m)
	for _, work := range []string{"connect", "call", "request"} {
		for _, result := range dissect.WorkResults() {
			expectSeries(t, page, fmt.Sprintf(`results_total{result=%q,work=%q} 0`, result, work))
		}
	}
	m.Events().Work(dissect.Work{Kind: dissect.CallWork, Result: dissect.ResultError})
	expectSeries(t, scrape(m), `results_total{result="error",work="call"} 1`, `results_total{result="error",work="connect"} 0`)
}

func TestEveryViolationHasItsWarningSeriesFromTheStart(t *testing.T) {
	page := scrape(New(0))
	for _, rule := range dissect.Rules() {
		if rule.Severity != dissect.Note {
			expectSeries(t, page, fmt.Sprintf(`findings_total{rule=%q,severity="warning"} 0`, rule.ID))
		}
	}
}

func TestVictimShowsOnceItsCauseIsOver(t *testing.T) {
	m := New(0)
	for causeGoesOn, want := range map[bool]string{true: "0", false: "1"} {
		m.Update(&State{Result: dissect.Result{Problems: []*dissect.Problem{
			{ID: 1, Kind: dissect.SocketsCut, OwedBy: dissect.Acceptor, Ongoing: causeGoesOn},
			{ID: 2, Kind: dissect.DaemonDown, OwedBy: dissect.Acceptor, Ongoing: true, CausedBy: 1},
		}}})
		expectSeries(t, scrape(m), `problems_ongoing{kind="daemon-down",owed_by="acceptor"} `+want)
	}
}

func TestWaitsAreCountedByWhoHeldThem(t *testing.T) {
	m, ms := New(0), func(n time.Duration) dissect.Millis { return dissect.MillisOf(n * time.Millisecond) }
	m.Events().Scope(&dissect.Scope{
		Endpoint: codec.EndpointConnect, Split: &dissect.ConnectSplit{Announcing: ms(250), Deciding: ms(2000), Answering: new(ms(500))},
		Calls: []dissect.Call{{}, {Split: &dissect.CallSplit{ToAcceptor: ms(125), Acceptor: ms(1000), ToConnector: ms(125), Blocked: ms(3000), Network: ms(4000)}}},
	})
	expectSeries(t, scrape(m), `held_seconds_sum{held_by="provider",work="connect"} 0.75`, `held_seconds_sum{held_by="acceptor",work="connect"} 2`,
		`held_seconds_sum{held_by="provider",work="call"} 0.25`, `held_seconds_sum{held_by="acceptor",work="call"} 1`,
		`held_seconds_sum{held_by="full-socket",work="call"} 3`, `held_seconds_sum{held_by="network",work="call"} 4`,
		`held_seconds_count{held_by="network",work="call"} 1`)
}
