package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/wiretest"
)

func TestCapsKeepWhatFindingsReferToAndCountTheRest(t *testing.T) {
	doc := document(3, func(c *w.Capture) {
		for i := range 5 {
			c.Open(fmt.Sprint("203.0.113.1:", i)).Close(w.Dialer)
		}
		refusals(500)(c)
	})
	s, last := doc.Summary, doc.Connections[len(doc.Connections)-1]
	if s.Violations != 5 || len(doc.Findings) != 3 || doc.FindingsOmitted[dissect.FrameAfterFinish] != 2 {
		t.Errorf("%d violations, %d listed, %v omitted", s.Violations, len(doc.Findings), doc.FindingsOmitted)
	}
	if len(doc.Connections) != 4 || doc.ConnectionsOmitted != 2 || s.ConnectScopes != 500 || int(doc.ScopesOmitted)+len(last.Scopes) != 500 || len(last.Scopes) > 6 {
		t.Errorf("%d connections and %d scopes are listed, and %d and %d omitted", len(doc.Connections), len(last.Scopes), doc.ConnectionsOmitted, doc.ScopesOmitted)
	}
	for _, f := range doc.Findings {
		if !slices.ContainsFunc(last.Scopes, func(s *dissect.Scope) bool { return s.Scope == *f.Scope }) {
			t.Errorf("scope %d has a finding and is not listed", *f.Scope)
		}
	}
}

func TestLongJSONIsTheSameValue(t *testing.T) {
	for _, doc := range []*Document{document(DefaultMaxListed, refusals(1000)), {Findings: []*dissect.Finding{}, Frames: slices.Repeat([]*dissect.Frame{{}}, 3000)}} {
		var long, indented, want bytes.Buffer
		if err := WriteJSON(&long, doc); err != nil {
			t.Fatal(err)
		}
		if err := writeIndented(&want, doc); err != nil {
			t.Fatal(err)
		}
		if err := json.Indent(&indented, long.Bytes(), "", "  "); err != nil || indented.String() != want.String() || long.Len() >= want.Len() {
			t.Errorf("the long form differs, or is no shorter: %v", err)
		}
	}
}

func TestTextFromTheWireStaysText(t *testing.T) {
	doc := document(DefaultMaxListed, hostileRelay)
	var text, encoded bytes.Buffer
	(&Text{Writer: &text}).Report(doc)
	if err := WriteJSON(&encoded, doc); err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{text.String(), encoded.String()} {
		if strings.ContainsAny(out, "\x1b\u009b\u202e") || !strings.Contains(out, hostile) {
			t.Errorf("the name is missing, or not escaped:\n%q", out)
		}
	}
}

func TestParseMoment(t *testing.T) {
	start := time.Date(2026, 3, 14, 23, 59, 0, 0, time.UTC)
	for text, after := range map[string]time.Duration{
		"2026-03-14T23:59:01.5Z": 1500 * time.Millisecond, "2026-03-15 01:00+01:00": time.Minute, "2026-03-14 23:59:02 UTC": 2 * time.Second,
		"23:58": -time.Minute, "00:01:00": 2 * time.Minute, "+1.5s": 1500 * time.Millisecond, fmt.Sprint(start.Unix()+3, ".25"): 3250 * time.Millisecond,
	} {
		if m, err := ParseMoment(text); err != nil || m.resolve(start).Sub(start) != after {
			t.Errorf("%q is not %v after the start: %v", text, after, err)
		}
	}
	for _, ambiguous := range []string{"42", "01/02/2026", "-5s", ""} {
		if _, err := ParseMoment(ambiguous); err == nil {
			t.Errorf("%q is taken", ambiguous)
		}
	}
}

func FuzzPrintableJSON(f *testing.F) {
	f.Add("plain text, long enough for a word\x7f\u202e\U000e0001\n")
	f.Fuzz(func(t *testing.T, text string) {
		var encoded bytes.Buffer
		var decoded string
		_ = newEncoder(&encoded).Encode(text)
		line := strings.TrimSuffix(encoded.String(), "\n")
		if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || decoded != string([]rune(text)) || strings.ContainsFunc(line+Printable(text), unprintable) {
			t.Errorf("%q is encoded as %q: %v", text, line, err)
		}
	})
}
