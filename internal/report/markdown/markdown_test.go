package markdown

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	"dvsniff/internal/report/view"
)

// outline returns the kinds of a document's nodes as GitHub's dialect has them, other than text and code.
func outline(source string) (kinds []string) {
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader([]byte(source)))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && n.Kind() != ast.KindText && n.Kind() != ast.KindCodeSpan {
			kinds = append(kinds, n.Kind().String())
		}
		return ast.WalkContinue, nil
	})
	return kinds
}

func everyBlock(text string) string {
	var s sheet
	s.heading(2, text)
	s.paragraph(text)
	s.labelled("Next:", text)
	s.list([]string{text, text})
	s.table([]view.Row{{Cells: []string{"A", "B"}}, {Cells: []string{text, text}}}, 1)
	s.verbatim("sh", text)
	return s.String()
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		reporttest.Hostile, "![x](http://192.0.2.1/x)", "www.example.com", "a@example.com", "a|b\\|c", "``` `x` ``", "1. x", "---", "> q", "x\n\n# y", "**a** _b_ ~~c~~", "[ ] x", "===",
	} {
		f.Add(seed)
	}
	want := outline(everyBlock("plain"))
	f.Fuzz(func(t *testing.T, text string) {
		if strings.TrimSpace(report.Printable(text)) == "" {
			t.Skip()
		}
		if source := everyBlock(text); !slices.Equal(outline(source), want) {
			t.Errorf("%q changes the document to %v:\n%s", text, outline(source), source)
		}
	})
}

func TestAPostMortemHasItsPartsAndNoMarkupFromTheWire(t *testing.T) {
	doc := reporttest.Document(report.DefaultMaxListed, reporttest.HostileRelay)
	var out bytes.Buffer
	if err := write(&out, doc); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"## What happened, and when", "### Violation connected-twice, by the provider", "## Quality of the capture", "--format=markdown script.pcap\n", "onerror"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("it lacks %q:\n%s", want, &out)
		}
	}
	for _, kind := range outline(out.String()) {
		if strings.Contains(kind, "HTML") || strings.Contains(kind, "Link") || kind == "Image" {
			t.Errorf("it has a %s:\n%s", kind, &out)
		}
	}
}

func TestTheCommandGivesAShellTheSameArguments(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skipf("needs a shell: %v", err)
	}
	var out bytes.Buffer
	doc := &report.Document{Tool: report.Tool{Name: "dvsniff", Flags: []string{"--daemon=it's $HOME"}}, Inputs: []dissect.Input{{Name: "a b*.pcap"}}}
	if err := write(&out, doc); err != nil {
		t.Fatal(err)
	}
	_, command, _ := strings.Cut(out.String(), "```sh\n")
	command, _, _ = strings.Cut(command, "\n")
	got, err := exec.Command("sh", "-c", "printf '%s|' "+command).Output()
	if want := "dvsniff|--format=markdown|--daemon=it's $HOME|a b*.pcap|"; err != nil || string(got) != want {
		t.Errorf("%s gives %q, %v; want %q", command, got, err, want)
	}
}
