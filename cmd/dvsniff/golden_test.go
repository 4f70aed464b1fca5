package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"dvsniff/dissect"
	"dvsniff/internal/testkit/wiretest"
)

var update = flag.Bool("update", false, "rewrite the sample captures, their reports, the schema and the rules page")

const samplesFolder = "../../testdata/pcaps"

// golden compares a file with what should be in it, or rewrites it.
func golden(t *testing.T, path string, want []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, want, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(stored, want) {
		t.Errorf("%s is out of date; if that is intended, run go test ./cmd/dvsniff -update\n%s", path, cmp.Diff(string(stored), string(want)))
	}
}

// output runs the command, which testscript has put on the path, in the samples' folder.
func output(t *testing.T, args ...string) []byte {
	t.Helper()
	command := exec.Command("dvsniff", args...)
	command.Dir = samplesFolder
	out, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() == exitFailure) {
		t.Fatalf("dvsniff %q: %v", args, err)
	}
	return out
}

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(generateSchema(t)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("report.json", source); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("report.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(schema *jsonschema.Schema, text []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func TestSamples(t *testing.T) {
	schema := compileSchema(t)
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			golden(t, filepath.Join(samplesFolder, s.name+".pcap"), s.pcap())
			args := append([]string{s.name + ".pcap"}, s.flags...)
			text := output(t, append(args, "--format=json")...)
			golden(t, filepath.Join(samplesFolder, s.name+".json"), text)

			doc := decode(t, text)
			if rule, ok := dissect.RuleID(s.name).Rule(); ok && (len(doc.Findings) != 1 || doc.Findings[0].Rule != rule.ID || doc.Findings[0].Severity != rule.Severity) {
				t.Errorf("the findings are %v, want only a %s of this rule", doc.Summary.Rules, rule.Severity)
			}
			for _, listed := range [][]byte{text, output(t, append(args, "--format=json", "--show-payloads", "--hash")...)} {
				if err := validate(schema, listed); err != nil {
					t.Error(err)
				}
			}
			for _, format := range []string{"text", "json", "ndjson", "html", "markdown", "junit"} {
				if bytes.Contains(output(t, append(args, "--frames", "--format", format)...), []byte(wiretest.Secret)) {
					t.Errorf("the %s report holds a secret", format)
				}
			}
		})
	}
}

func TestTextReports(t *testing.T) {
	for _, name := range []string{"healthy", "incident", "hang", "sealed"} {
		golden(t, filepath.Join(samplesFolder, name+".txt"), output(t, name+".pcap", "--frames", "--full"))
	}
}

func TestEveryRuleHasASample(t *testing.T) {
	for _, rule := range dissect.Rules() {
		// That one takes a folder, so a script covers it.
		if rule.ID != dissect.InputSkipped && !slices.ContainsFunc(samples, func(s sample) bool { return s.name == string(rule.ID) }) {
			t.Errorf("%s has no sample", rule.ID)
		}
	}
}

func TestSchemaRejectsAWrongReport(t *testing.T) {
	schema, text := compileSchema(t), string(output(t, "incident.pcap", "--format=json"))
	for right, wrong := range map[string]string{
		`"verdict": "violations"`: `"verdict": "bad"`, `"flags": []`: `"flags": null`, `"blame": "server"`: `"blame": 1`, `"outcome":`: `"result":`,
	} {
		if validate(schema, []byte(strings.Replace(text, right, wrong, 1))) == nil {
			t.Errorf("the schema accepts %s", wrong)
		}
	}
}

func TestRulesPage(t *testing.T) {
	const path, marker = "../../docs/rules.md", "<!-- The tables below are generated from dissect/internal/words/rules.go. -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)
	text := []byte(prose + marker)
	var section dissect.Severity
	for _, rule := range dissect.Rules() {
		if rule.Severity != section {
			section = rule.Severity
			text = fmt.Appendf(text, "\n## %s%ss\n\n| Rule | Meaning | What to look at next |\n|---|---|---|\n", strings.ToUpper(string(section[:1])), section[1:])
		}
		text = fmt.Appendf(text, "| `%s` | %s | %s |\n", rule.ID, rule.Meaning, rule.Next)
	}
	golden(t, path, text)
}

func TestProblemsPage(t *testing.T) {
	const path, marker = "../../docs/problems.md", "<!-- The table below is generated from dissect/problem_kinds.go. -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)
	text := []byte(prose + marker + "\n| Kind | Owed by | Meaning | What to look at next |\n|---|---|---|---|\n")
	for _, rule := range dissect.ProblemRules() {
		var parties []string
		for _, party := range rule.OwedBy {
			parties = append(parties, string(party))
		}
		if slices.Contains(rule.OwedBy, dissect.Dialer) {
			parties = []string{"that end"}
		}
		text = fmt.Appendf(text, "| `%s` | %s | %s | %s |\n", rule.Kind, strings.Join(parties, ", "), rule.Meaning, rule.Next)
	}
	golden(t, path, text)
}
