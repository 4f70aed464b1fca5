package main

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/junit"
	"dvsniff/internal/report/reporttest"
	"dvsniff/internal/testkit/wiretest"
)

// junitReader prints the cases by outcome, as junitparser reads them, and fails unless the file's counts are the ones that it finds.
const junitReader = `
import json, sys, junitparser
xml = junitparser.JUnitXml.fromstring(sys.stdin.buffer.read())
counts = lambda: [(s.tests, s.failures, s.errors, s.skipped) for s in [xml, *xml]]
stated = counts()
xml.update_statistics()
assert stated == counts(), (stated, counts())
cases = {"Text": []}
for suite in xml:
    for case in suite:
        assert len(case.result) <= 1
        cases.setdefault(type(case.result[0]).__name__ if case.result else "Passed", []).append(case.classname.removeprefix("dvsniff.") + "/" + case.name)
        cases["Text"] += [r.message + (r.text or "") for r in case.result]
json.dump(cases, sys.stdout)
`

// junitCases has the names of the cases as "suite/case", and all that their outcomes say.
type junitCases struct{ Passed, Failure, Error, Skipped, Text []string }

func readJUnit(t *testing.T, text []byte) (cases junitCases) {
	t.Helper()
	pythons := []string{"/usr/bin/python3", "python3"}
	i := slices.IndexFunc(pythons, func(python string) bool { return exec.Command(python, "-c", "import junitparser").Run() == nil })
	if i < 0 {
		t.Skip("needs Python's junitparser")
	}
	reader := exec.Command(pythons[i], "-c", junitReader)
	reader.Stdin = bytes.NewReader(text)
	out, err := reader.CombinedOutput()
	if err != nil || json.Unmarshal(out, &cases) != nil || bytes.Contains(text, []byte(wiretest.Secret)) {
		t.Fatalf("junitparser cannot read it, or it holds a secret: %v\n%s\n%s", err, out, text)
	}
	return cases
}

func TestJUnitFailsExactlyWhenTheRunDoes(t *testing.T) {
	for _, c := range []struct{ args, failures, errors, skipped string }{
		{args: "healthy.pcap --fail-on warning,problem,partial"},
		{args: "connected-twice.pcap", failures: "rules/connected-twice", skipped: "sequence/connected"},
		{args: "connected-twice.pcap --scope 999", failures: "rules/connected-twice"},
		{args: "connected-twice.pcap --fail-on never", skipped: "rules/connected-twice"},
		{args: "connected-twice.pcap --ignore connected-twice", skipped: "rules/connected-twice"},
		{args: "trailing-bytes.pcap", skipped: "rules/trailing-bytes"},
		{args: "trailing-bytes.pcap --fail-on warning", failures: "rules/trailing-bytes"},
		{args: "hang.pcap", skipped: "problems/connect-untaken"},
		{args: "hang.pcap --fail-on problem", failures: "problems/connect-untaken"},
		{args: "hang.pcap --fail-on problem --daemon archive", failures: "problems/connect-untaken"},
		{args: "capture-gap.pcap", skipped: "run/capture-complete"},
		{args: "capture-gap.pcap --fail-on partial", errors: "run/capture-complete"},
		{args: "sealed.pcap --fail-on never", errors: "run/traffic-checked", skipped: "rules/frame-short"},
	} {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			command := exec.Command("dvsniff", append(strings.Fields(c.args), "--format=junit")...)
			command.Dir = samplesFolder
			text, err := command.Output()
			got := readJUnit(t, text)
			if strings.Join(got.Failure, " ") != c.failures || strings.Join(got.Error, " ") != c.errors || c.skipped != "" && !slices.Contains(got.Skipped, c.skipped) {
				t.Errorf("the failures are %q, the errors %q, and skipped are %q", got.Failure, got.Error, got.Skipped)
			}
			if (err != nil) != (c.failures+c.errors != "") {
				t.Errorf("the run ends with %v", err)
			}
		})
	}
}

func TestJUnitKeepsTextFromTheWireAsText(t *testing.T) {
	var out bytes.Buffer
	if err := junit.New(&out, report.Settings{}).Finish(reporttest.Document(report.DefaultMaxListed, reporttest.HostileRelay)); err != nil {
		t.Fatal(err)
	}
	if text := strings.Join(readJUnit(t, out.Bytes()).Text, "\n"); !strings.Contains(text, reporttest.Hostile) {
		t.Errorf("the daemon's name is not there with its escapes:\n%s", text)
	}
}

func TestJUnitReport(t *testing.T) {
	golden(t, filepath.Join(samplesFolder, "incident.xml"), output(t, "incident.pcap", "--format=junit"))
}

func TestEachSampleBreaksOnlyItsOwnRule(t *testing.T) {
	for _, s := range samples {
		if rule, ok := dissect.RuleID(s.name).Rule(); ok {
			states := reportOn(t, append([]string{s.name + ".pcap"}, s.flags...)...).Summary.Exercised.Rules
			if _, listed := states[s.name]; listed != (rule.Severity != dissect.Note) {
				t.Errorf("%s is listed: %v", s.name, listed)
			}
			for name, state := range states {
				if (state == dissect.Broken) != (name == s.name) {
					t.Errorf("in %s.pcap, %s is %s", s.name, name, state)
				}
			}
		}
	}
}
