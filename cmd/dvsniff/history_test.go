package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	w "dvsniff/internal/testkit/wiretest"
)

const day = 24 * time.Hour

// scripted writes a capture that begins so long after the usual start.
func scripted(t *testing.T, after time.Duration, script func(*w.Capture)) string {
	t.Helper()
	var c w.Capture
	c.Wait(after)
	script(&c)
	var pcap bytes.Buffer
	w.WritePcap(&pcap, c.Segments)
	path := filepath.Join(t.TempDir(), "scripted.pcap")
	if err := os.WriteFile(path, pcap.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// refusing has a connect refused each second.
func refusing(dialer string, count uint32) func(*w.Capture) {
	return func(c *w.Capture) {
		s := c.Open(dialer)
		for scope := range count {
			s.Connect(scope+1, "farm")
			s.Refuse(scope+1, codec.KindMissing)
			c.Wait(time.Second)
		}
	}
}

// ticking keeps a capture going with other traffic.
func ticking(c *w.Capture, minutes int) {
	for range minutes {
		c.Wait(time.Minute)
		c.Dial("198.51.100.50:5000", "198.51.100.51:22")
	}
}

func TestEpisodesOfOneProblem(t *testing.T) {
	tuesday, thursday := refusing("198.51.100.7:40001", 12), refusing("198.51.100.7:40002", 30)
	for name, c := range map[string]struct {
		files []string
		first dissect.ProblemState
	}{
		"two files": {[]string{scripted(t, 0, tuesday), scripted(t, 2*day, thursday)}, dissect.StateOutOfSight},
		"a gap":     {[]string{scripted(t, 0, func(c *w.Capture) { tuesday(c); c.Wait(2 * day); thursday(c) })}, dissect.StateOutOfSight},
		"a pause":   {[]string{scripted(t, 0, func(c *w.Capture) { tuesday(c); ticking(c, 90); thursday(c) })}, dissect.StateCeased},
	} {
		t.Run(name, func(t *testing.T) {
			e := reportOn(t, c.files...).Summary.Episodes
			if len(e) != 2 || e[0].State != c.first || e[0].Toll.Failed != 12 || e[1].State != dissect.StateOngoing || e[1].Toll.Failed != 30 {
				t.Fatalf("got %+v", e)
			}
			s := reportOn(t, append([]string{"--since=1h"}, c.files...)...).Summary
			if d := s.Diagnosis; d.Since != e[1].Since || d.Count != 30 || d.Example.Time < d.Since || !strings.Contains(s.Headline, "30 of 30") {
				t.Errorf("the last hour has %q and %+v", s.Headline, d)
			}
		})
	}
}

func TestAWindowWithinAProblem(t *testing.T) {
	s := reportOn(t, "--since=+19.5s", "--until=+24.5s", scripted(t, 0, refusing(w.Connector, 40))).Summary
	d := s.Diagnosis
	if d.Count != 5 || d.State != dissect.StatePastWindow || d.Since < s.Window.Since || d.Until > s.Window.Until || d.Example.Time != d.Since {
		t.Errorf("got %+v", d)
	}
}

func TestAWindowWithoutTrouble(t *testing.T) {
	s := reportOn(t, "--since=1m", scripted(t, 0, func(c *w.Capture) { refusing(w.Connector, 12)(c); ticking(c, 4) })).Summary
	if s.Diagnosis != nil || s.Health != dissect.Degraded || s.Episodes[0].State != dissect.StateCeased || !strings.HasSuffix(s.Headline, "the capture has 1 problem.") {
		t.Errorf("got %q, %+v and %+v", s.Headline, s.Diagnosis, s.Episodes)
	}
}

func TestEveryFailedScopeNamesItsProblem(t *testing.T) {
	doc := reportOn(t, "--result=refused", scripted(t, 0, refusing(w.Connector, 25)))
	if len(doc.Problems) != 1 || len(doc.Connections[0].Scopes) != 25 {
		t.Fatalf("got %d problems and %d scopes", len(doc.Problems), len(doc.Connections[0].Scopes))
	}
	for _, s := range doc.Connections[0].Scopes {
		if !s.Failed || !slices.Equal(s.Problems, []int{doc.Problems[0].ID}) {
			t.Errorf("scope %d has failed %v and problems %v", s.Scope, s.Failed, s.Problems)
		}
	}
}

func TestBeforeAndAfter(t *testing.T) {
	serving := func(c *w.Capture) {
		connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		for scope := range uint32(8) {
			w.OpenRelay(connector, acceptor, scope+1, "farm")
			c.Wait(time.Second)
		}
	}
	before, failing := scripted(t, 0, serving), refusing("198.51.100.7:40001", 12)
	c := reportOn(t, scripted(t, time.Hour, failing), before).Summary.Comparison
	if c == nil || c.Rows[0].Trend != report.FailsMore || c.Change != "In the later capture, 12 of 12 connects to farm failed, against 0 of 8 before." {
		t.Errorf("got %+v", c)
	}
	if c := reportOn(t, before, scripted(t, time.Second, failing)).Summary.Comparison; c != nil {
		t.Errorf("files of one time are compared: %+v", c)
	}

	var whole w.Capture
	s := whole.Open(w.Connector)
	var rotated []string
	for scope := range uint32(2) {
		s.Connect(scope+1, "farm")
		s.Refuse(scope+1, codec.KindMissing)
		rotated = append(rotated, scripted(t, 0, func(c *w.Capture) { c.Segments = whole.Segments }))
		whole.Segments = nil
		whole.Wait(time.Minute)
	}
	if c := reportOn(t, rotated...).Summary.Comparison; c != nil {
		t.Errorf("rotated files are compared: %+v", c)
	}
}

func TestReportsOpenWithTheHistory(t *testing.T) {
	files := []string{scripted(t, 0, refusing("198.51.100.7:40001", 12)), scripted(t, 2*day, refusing("198.51.100.7:40002", 30))}
	for _, format := range []string{"--format=text", "--format=markdown"} {
		whole := string(output(t, append([]string{format}, files...)...))
		for _, want := range []string{"Episodes", "out of sight from", "12 failed", "Before and after"} {
			if !strings.Contains(whole, want) {
				t.Errorf("%q is not in:\n%s", want, whole)
			}
		}
		if late := string(output(t, append([]string{format, "--full", "--since=1h"}, files...)...)); strings.Contains(late, "42 of 42") || !strings.Contains(late, "30 of 30") {
			t.Errorf("the last hour is:\n%s", late)
		}
		if calm := string(output(t, append([]string{format, "--full", "--since=+1h", "--until=1h"}, files...)...)); !strings.Contains(calm, "ELSEWHERE") {
			t.Errorf("the time between is:\n%s", calm)
		}
	}
}
