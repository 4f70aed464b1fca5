// Package html writes a report as one page that needs nothing else and may load nothing else.
package html

import (
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

var toneClasses = map[view.Tone]string{view.Good: "good", view.Caution: "caution", view.Bad: "bad"}

// page is what the template shows. The template escapes markup, and printable what would act on the text around it.
type page struct {
	Tool   report.Tool
	Style  template.CSS
	Script template.JS
	Policy string

	Title    string
	Leads    []view.Lead
	Alerts   []string
	Facts    []string
	Quality  []view.Row
	History  []section
	Articles []*article
	Unlisted string   // the problems that have no article
	Results  *section // the first table of them; the others are among the sections
	Timeline *timeline
	Scopes   *scopeTable
	Sections []section
}

// Troubled tells whether any listed scope has a finding or a problem.
func (p page) Troubled() bool {
	return slices.ContainsFunc(p.Articles, func(a *article) bool { return a.Scopes > 0 })
}

// New returns a writer of the format.
func New(w io.Writer, _ report.Settings) report.Writer { return report.AtTheEnd(w, write) }

func write(w io.Writer, doc *report.Document) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"join": strings.Join, "count": words.Count[int], "tone": func(t view.Tone) string { return toneClasses[t] },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	a := newAtlas(doc)
	p := page{
		Tool: doc.Tool, Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		Policy: fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", hashSource(pageStyle), hashSource(pageScript)),
		Title:  view.Title(doc), Leads: view.Leads(doc), Facts: view.Facts(&doc.Summary), Quality: view.QualityRows(doc),
		History: a.history(), Articles: a.articles(), Timeline: a.timeline(), Scopes: a.scopeTable(), Sections: a.sections(),
	}
	if results := a.results(); len(results) > 0 {
		p.Results, p.Sections = &results[0], slices.Concat(results[1:], p.Sections)
	}
	p.Unlisted = omitted(uint64(len(doc.Problems)-len(a.problems))+doc.ProblemsOmitted, "more problem")
	if warning := view.SecretsWarning(doc); warning != "" {
		p.Alerts = append(p.Alerts, warning+" Do not share it.")
	}
	if text := view.NothingSelected(&doc.Summary); text != "" {
		p.Alerts = append(p.Alerts, text)
	}
	return t.Execute(printable{w}, p)
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// printable takes the template's output, which comes in whole values.
type printable struct{ w io.Writer }

func (p printable) Write(text []byte) (int, error) {
	lines := strings.Split(string(text), "\n")
	for i, line := range lines {
		lines[i] = report.Printable(line)
	}
	_, err := io.WriteString(p.w, strings.Join(lines, "\n"))
	return len(text), err
}
