package evidence_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/internal/evidence"
	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// run is one analysis, with the evidence that it wrote.
type run struct {
	evidence.Options
	once    bool                        // keep packets as for a pipe
	lists   func(*dissect.Finding) bool // nil lists all
	selects func(*dissect.Scope) bool   // nil selects none
	// onFinding is called between two packets, as a sensor takes an incident.
	onFinding func(*evidence.Case, *dissect.Finding)

	found  []string
	file   []byte
	result evidence.Result
}

func (r run) on(t testing.TB, paths ...string) run {
	t.Helper()
	files, err := capture.Open(paths, capture.Options{})
	check(t, err)
	defer files.Close()
	r.Dissect.Inputs = paths
	r.Rereadable, r.Final = !r.once, !r.Incidents
	c := evidence.New(r.Options)
	events, listed := c.Observed(), c.Listed()
	observe := events.Finding
	var due []*dissect.Finding
	events.Finding = func(f *dissect.Finding) {
		if observe(f); r.lists != nil && !r.lists(f) {
			return
		}
		r.found = appendViolation(r.found, f)
		if listed.Finding != nil {
			listed.Finding(f)
		}
		if r.onFinding != nil && f.Severity == dissect.Violation {
			due = append(due, f)
		}
	}
	if learn := events.Scope; r.selects != nil {
		events.Scope = func(s *dissect.Scope) {
			if learn(s); r.selects(s) {
				listed.Scope(s)
			}
		}
	}
	var reader *dissect.Reader
	reader, err = dissect.NewReader(files, events, r.Dissect, dissect.Hooks{Packet: func(p *reassembly.Packet, placement reassembly.Placement) {
		for c.Packet(p, placement, reader.Assembler()); len(due) > 0; due = due[1:] {
			r.onFinding(c, due[0])
		}
	}})
	check(t, err)
	check(t, reader.Read(context.Background()))
	result, err := reader.Close()
	check(t, err)
	r.found = withProblems(r.found, result.Problems)
	if r.Final {
		var file bytes.Buffer
		r.result, err = c.Write(&file, evidence.Conclusion{Problems: result.Problems, Listed: result.Problems, Times: evidence.Times{Offsets: reader.Offsets(), Correction: reader.Correction()}})
		check(t, err)
		r.file = file.Bytes()
	}
	return r
}

func appendViolation(found []string, f *dissect.Finding) []string {
	if f.Severity != dissect.Violation {
		return found
	}
	text := fmt.Sprint(f.Rule, " by ", f.Blame)
	for _, scope := range []*uint32{f.Scope, f.InnerScope} {
		if scope != nil {
			text += fmt.Sprint(" on ", *scope)
		}
	}
	return append(found, text)
}

func withProblems(found []string, problems []*dissect.Problem) []string {
	for _, p := range problems {
		found = append(found, fmt.Sprint(p.Kind, " owed by ", p.OwedBy, " for ", p.Daemon, " × ", p.Count))
	}
	slices.Sort(found)
	return found
}

// findIn returns the violations and problems that dvsniff finds in a file.
func findIn(t testing.TB, file []byte) []string {
	t.Helper()
	var found []string
	events := dissect.Events{Finding: func(f *dissect.Finding) { found = appendViolation(found, f) }}
	result, err := dissect.ReadFiles(context.Background(), []string{write(t, file)}, events, dissect.Options{})
	check(t, err)
	return withProblems(found, result.Problems)
}

// expectSame checks that the evidence gives what the capture did, and knows it.
func (r run) expectSame(t testing.TB) {
	t.Helper()
	if again := findIn(t, r.file); !slices.Equal(again, r.found) || !r.result.Faithful() {
		t.Errorf("the capture gave %q\nits evidence gave %q\nand %s", r.found, again, r.result)
	}
}

// tolerance is for random captures, a few of which rest on what evidence does not keep: the sizes of fragments next to
// a loss, or where each host's capture ended. Those must say so.
type tolerance struct{ cases, admitted int }

func (tol *tolerance) expectSameOrAdmitted(t *testing.T, r run) {
	t.Helper()
	tol.cases++
	if r.result.Faithful() {
		r.expectSame(t)
	} else {
		t.Log("the evidence", r.result)
		tol.admitted++
	}
	if r.Scrub && holdsSecret(r.file) {
		t.Error("the evidence holds a secret")
	}
}

func (tol *tolerance) expectAtMost(t *testing.T, percent int) {
	t.Helper()
	if t.Logf("%d of %d files admit a difference", tol.admitted, tol.cases); 100*tol.admitted > percent*tol.cases {
		t.Errorf("that is more than %d%%", percent)
	}
}

// holdsSecret looks for a script's secrets in clear, and under any WebSocket mask. Bytes four apart share a mask byte, so
// their difference shows through.
func holdsSecret(file []byte) bool {
	differences := func(data []byte) []byte {
		out := make([]byte, max(0, len(data)-4))
		for i := range out {
			out[i] = data[i] ^ data[i+4]
		}
		return out
	}
	unmasked := differences(file)
	return bytes.Contains(file, []byte(wiretest.Secret)) || slices.ContainsFunc([]string{"-socket", "-account"}, func(rest string) bool {
		return bytes.Contains(unmasked, differences([]byte(wiretest.Secret+rest)))
	})
}

func write(t testing.TB, file []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "capture")
	check(t, os.WriteFile(path, file, 0o600))
	return path
}

func save(t testing.TB, segments []wiretest.Segment) string {
	t.Helper()
	var file bytes.Buffer
	wiretest.WritePcap(&file, segments)
	return write(t, file.Bytes())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bothWays runs a test on plain and on scrubbed evidence.
func bothWays(t *testing.T, test func(t *testing.T, r run)) {
	t.Run("plain", func(t *testing.T) { test(t, run{}) })
	t.Run("scrubbed", func(t *testing.T) { test(t, run{Options: evidence.Options{Scrub: true}}) })
}
