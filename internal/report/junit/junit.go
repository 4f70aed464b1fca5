// Package junit writes a report as JUnit XML, for the viewers of CI systems.
//
// A failure is a rule or a kind of problem that fails the run. An error is any other reason why it fails. Only what was
// seen to hold passes, and the rest is skipped.
package junit

import (
	"encoding/xml"
	"io"

	"dvsniff/internal/report"
)

type counts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

func (c *counts) add(t *testCase) {
	c.Tests++
	switch {
	case t.Failure != nil:
		c.Failures++
	case t.Error != nil:
		c.Errors++
	case t.Skipped != nil:
		c.Skipped++
	}
}

type suites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	counts
	Suites []suite `xml:"testsuite"`
}

type suite struct {
	Name string `xml:"name,attr"`
	counts
	Cases []testCase `xml:"testcase"`
}

// testCase has at most one outcome. With none it has passed.
type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *outcome `xml:"failure"`
	Error   *outcome `xml:"error"`
	Skipped *outcome `xml:"skipped"`
	Output  lines    `xml:"system-out,omitempty"`
}

type outcome struct {
	kind, message string
	detail        lines
}

// MarshalXML escapes what XML cannot hold and what a viewer would act on.
func (o *outcome) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	start.Attr = []xml.Attr{{Name: xml.Name{Local: "message"}, Value: report.Printable(o.message)}}
	if o.kind != "" {
		start.Attr = append(start.Attr, xml.Attr{Name: xml.Name{Local: "type"}, Value: o.kind})
	}
	return o.detail.MarshalXML(e, start)
}

// lines may hold text from the wire.
type lines []string

// MarshalXML writes them all in one element.
func (l lines) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	var text xml.CharData
	for i, line := range l {
		if i > 0 {
			text = append(text, '\n')
		}
		text = append(text, report.Printable(line)...)
	}
	for _, token := range []xml.Token{start, text, start.End()} {
		if err := e.EncodeToken(token); err != nil {
			return err
		}
	}
	return nil
}

func (all *suites) add(name string, cases []testCase) {
	if len(cases) == 0 {
		return
	}
	s := suite{Name: all.Name + "." + name, Cases: cases}
	for i := range cases {
		cases[i].Class = s.Name
		s.add(&cases[i])
		all.counts.add(&cases[i])
	}
	all.Suites = append(all.Suites, s)
}

// New returns a writer of the format.
func New(w io.Writer, settings report.Settings) report.Writer {
	return report.AtTheEnd(w, func(w io.Writer, doc *report.Document) error {
		text, err := xml.MarshalIndent(suitesOf(doc, settings.FailOn), "", "  ")
		if err != nil {
			return err
		}
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
		return err
	})
}
