package html

import (
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
)

// history returns the tables that open the page: the episodes if there are several, and two captures side by side.
func (a *atlas) history() (all []section) {
	summary := &a.doc.Summary
	if t := view.Episodes(summary); len(t.Rows) > 0 {
		all = append(all, newSection("episodes", t.Title, t.Rows, func(i int, r *sectionRow) {
			if id := a.articleOf(&summary.Episodes[i].Causes[0]); id != "" {
				r.Href = "#" + id
			}
		}))
	}
	if t, sentences := view.Comparison(summary); len(t.Rows) > 0 {
		comparison := newSection("comparison", t.Title, t.Rows, nil)
		comparison.Paragraphs = sentences
		all = append(all, comparison)
	}
	return all
}

// articleOf returns the id of the article about an episode's cause, or nothing if that is not listed.
func (a *atlas) articleOf(c *report.Cause) string {
	if a.problems[c.Problem] != nil {
		return problemID(c.Problem)
	}
	for _, g := range a.faults {
		for _, f := range g.Findings {
			if f.Rule == c.Rule && f.Input == c.Input && f.Packet == c.Packet {
				return faultID(f)
			}
		}
	}
	return ""
}
