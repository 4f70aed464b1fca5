package main

import (
	"io"

	"dvsniff/dissect"
	"dvsniff/internal/incidents"
	"dvsniff/internal/outputs"
	"dvsniff/internal/report"
	"dvsniff/internal/report/html"
	"dvsniff/internal/report/json"
)

func (a *analysis) connectIncidents() (err error) {
	options := a.config.incidents
	if options.Folder == "" {
		return nil
	}
	options.Gather = a.gatherIncident
	options.Saved = func(stem string, err error) {
		if err != nil {
			a.writeFailed(err)
		} else {
			a.say("saved an incident as %s.*", stem)
		}
	}
	a.incidents, err = incidents.New(options)
	if err != nil {
		return err
	}
	a.listeners = append(a.listeners, dissect.Events{Finding: a.incidents.Finding, ProblemBegan: a.incidents.Problem})
	return nil
}

func (a *analysis) gatherIncident(findings []*dissect.Finding, problems []*dissect.Problem) []incidents.File {
	doc := outputs.WithoutSecrets(a.outputs.Recorder.Document(a.soFar()))
	as := func(format newWriter) func(io.Writer) error {
		return func(w io.Writer) error { return format(w, report.Settings{}).Finish(doc) }
	}
	return []incidents.File{{Extension: ".json", Write: as(json.New)}, {Extension: ".html", Write: as(html.New)}, a.incidentEvidence(findings, problems)}
}
