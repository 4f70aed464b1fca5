package main

import (
	"bytes"
	"cmp"
	"flag"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

var release = flag.String("release", "", "record what this released `binary` does, in testdata/release")

const releaseFolder = "../../testdata/release"

func releaseCommand(args ...string) *exec.Cmd {
	command := exec.Command(cmp.Or(*release, "dvsniff"), args...)
	command.Dir = releaseFolder
	return command
}

// released returns the lines that the release gave in place of these.
func released(t *testing.T, name string, lines []string) []string {
	t.Helper()
	path := filepath.Join(releaseFolder, name)
	if *release != "" {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

// expectKept allows new lines, and no lost ones.
func expectKept(t *testing.T, name string, lines []string) {
	t.Helper()
	slices.Sort(lines)
	lines = slices.Compact(lines)
	for _, line := range released(t, name, lines) {
		if !slices.Contains(lines, line) {
			t.Errorf("%s: the release had %q", name, line)
		}
	}
}

// members lists the path and the type of a JSON value and of everything in it.
func members(path string, value gjson.Result) []string {
	kind := strings.ToLower(value.Type.String())
	switch {
	case value.IsArray():
		kind = "array"
	case value.IsObject():
		kind = "object"
	case value.IsBool():
		kind = "boolean"
	}
	lines := []string{path + " " + kind}
	for key, member := range value.Map() {
		lines = append(lines, members(path+"."+key, member)...)
	}
	if value.IsArray() {
		for _, element := range value.Array() {
			lines = append(lines, members(path+"[]", element)...)
		}
	}
	return lines
}

// schemaMembers lists what a schema promises, whatever its definitions are called.
func schemaMembers(path string, node gjson.Result, definitions map[string]gjson.Result) []string {
	if name, found := strings.CutPrefix(node.Get("$ref").String(), "#/$defs/"); found {
		node = definitions[name]
	}
	lines := []string{path + " " + cmp.Or(node.Get("type").String(), "any")}
	for _, name := range node.Get("required").Array() {
		lines = append(lines, path+"."+name.String()+" required")
	}
	for name, member := range node.Get("properties").Map() {
		lines = append(lines, schemaMembers(path+"."+name, member, definitions)...)
	}
	if items := node.Get("items"); items.Exists() {
		lines = append(lines, schemaMembers(path+"[]", items, definitions)...)
	}
	// Rules are also what --ignore takes.
	if path == ".findings[].rule" || path == ".summary.verdict" {
		for _, value := range node.Get("enum").Array() {
			lines = append(lines, path+" = "+value.String())
		}
	}
	return lines
}

func TestReleaseSchemaIsKept(t *testing.T) {
	schema := gjson.ParseBytes(start(t, releaseCommand("--schema")).exits(exitOK))
	expectKept(t, "schema.txt", schemaMembers("", schema, schema.Get("$defs").Map()))
}

func TestReleaseReportMembersAreKept(t *testing.T) {
	var document, stream []string
	for _, input := range []string{"saved.pcapng", "saved-tls.pcapng"} {
		report := func(format string) []byte {
			return start(t, releaseCommand(input, "--show-payloads", "--hash", "--max-calls=1", "--format", format)).exits(exitFindings)
		}
		doc := gjson.ParseBytes(report("json"))
		document = append(document, members("", doc)...)
		document = append(document, ".schema_version = "+doc.Get("schema_version").Raw)
		var last string
		for line := range bytes.Lines(report("ndjson")) {
			event := gjson.ParseBytes(line)
			last = event.Get("event").String()
			stream = append(stream, members(last, event)...)
		}
		stream = append(stream, "the last event is "+last)
	}
	expectKept(t, "json.txt", document)
	expectKept(t, "ndjson.txt", stream)
}

func TestReleaseMetricsAreKept(t *testing.T) {
	command := releaseCommand("--metrics", "127.0.0.1:0", "-")
	pipe, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	p := start(t, command)
	defer p.exits(exitFailure) // The pipe ends without a capture in it.
	defer pipe.Close()
	p.await(&p.stderr, "/metrics\n")
	response, err := http.Get(regexp.MustCompile(`http://\S+/metrics`).FindString(p.stderr.String()))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	expectKept(t, "metrics.txt", regexp.MustCompile(`(?m)^(# TYPE dvsniff_.*|dvsniff_\S+)`).FindAllString(string(page), -1))
}

// stored returns the names of some files that a release wrote.
func stored(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(releaseFolder), pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("nothing is stored as %s: %v", pattern, err)
	}
	return names
}

func TestReleaseIncidentsAreKeptAndCarriedOn(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(filepath.Join(releaseFolder, "incidents"))); err != nil {
		t.Fatal(err)
	}
	p := start(t, releaseCommand("saved.pcapng", "--incidents", folder))
	if p.exits(exitFindings); !strings.Contains(p.stderr.String(), "000002-") {
		t.Errorf("the numbering did not carry on: %s", &p.stderr)
	}
	for _, name := range stored(t, "incidents/*") {
		want, _ := os.ReadFile(filepath.Join(releaseFolder, name))
		got, err := os.ReadFile(filepath.Join(folder, filepath.Base(name)))
		if err == nil && filepath.Ext(name) == ".json" {
			err = validate(compileSchema(t), got)
		}
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has changed, or is no longer valid: %v", name, err)
		}
	}
}

func TestReleaseCapturesGiveTheSameFindings(t *testing.T) {
	for _, name := range slices.Concat(stored(t, "*.pcapng"), stored(t, "incidents/*.pcapng")) {
		text := start(t, releaseCommand(name, "--format=json")).exits(exitFindings)
		lines := []string{gjson.GetBytes(text, "summary.{verdict,packets,frames}").Raw}
		for _, finding := range gjson.GetBytes(text, "findings.#.{severity,rule,blame,connection,scope,packet,time}").Array() {
			lines = append(lines, finding.Raw)
		}
		if want := released(t, filepath.Base(name)+".txt", lines); !slices.Equal(lines, want) {
			t.Errorf("%s gives\n%s\nand the release gave\n%s", name, strings.Join(lines, "\n"), strings.Join(want, "\n"))
		}
	}
}
