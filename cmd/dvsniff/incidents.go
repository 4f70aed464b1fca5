package main

import (
	"io"

	"dvsniff/dissect"
	"dvsniff/internal/outputs"
	"dvsniff/internal/report"
	"dvsniff/internal/report/html"
	"dvsniff/internal/report/json"
	"dvsniff/internal/sensor/incidents"
	"dvsniff/reassembly"
)

func (a *analysis) connectIncidents() (err error) {
	options := a.config.incidents
	if options.Folder == "" {
		return nil
	}
	options.Live, options.Gather = a.streaming, a.gatherIncident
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
	a.outputs.Recorder.Subscribe(report.Everything, dissect.Events{
		Finding: func(f *dissect.Finding) {
			at := f.Time
			if correction := a.reader.Correction(); correction != nil {
				at += dissect.Time(correction(reassembly.Position{Input: f.InputIndex, Packet: f.InputPacket}))
			}
			a.incidents.Finding(f, at)
		},
		ProblemBegan: a.incidents.ProblemBegan, ProblemEnded: a.incidents.ProblemEnded,
	})
	return nil
}

// reachIncidents follows each packet. A file may hold hours between two calls of caughtUp, so its incidents are saved here.
func (a *analysis) reachIncidents(at dissect.Time) {
	if a.incidents == nil {
		return
	}
	if a.incidents.Reached(at); !a.streaming {
		a.incidents.Poll()
	}
}

func (a *analysis) gatherIncident(findings []*dissect.Finding, problems []*dissect.Problem) []incidents.File {
	doc := outputs.WithoutSecrets(a.outputs.Recorder.Document(a.soFar()))
	as := func(format newWriter) func(io.Writer) error {
		return func(w io.Writer) error { return format(w, report.Settings{}).Finish(doc) }
	}
	return []incidents.File{{Extension: ".json", Write: as(json.New)}, {Extension: ".html", Write: as(html.New)}, a.incidentEvidence(findings, problems)}
}
