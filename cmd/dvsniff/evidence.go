package main

import (
	"io"
	"slices"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/internal/evidence"
	"dvsniff/internal/outfile"
	"dvsniff/internal/report"
	"dvsniff/internal/sensor/incidents"
	"dvsniff/reassembly"
)

// readOnce reports whether the input is gone once read. Standard input is, even when it is a file.
func (a *analysis) readOnce() bool { return a.streaming || slices.Contains(a.config.files, "-") }

func (a *analysis) connectEvidence() error {
	c := a.config
	if c.evidence == "" && c.incidents.Folder == "" {
		return nil
	}
	a.evidence = evidence.New(evidence.Options{
		Rereadable: !a.readOnce(), Final: c.evidence != "", Incidents: c.incidents.Folder != "",
		Listing: listingOf(&c.report.Narrowing), Scrub: c.scrub, Dissect: c.dissect,
	})
	a.outputs.Recorder.Subscribe(report.Selected, a.evidence.Listed())
	a.outputs.Recorder.Subscribe(report.Everything, a.evidence.Observed())
	a.hooks.Packet = func(p *reassembly.Packet, placement reassembly.Placement) {
		a.evidence.Packet(p, placement, a.reader.Assembler())
		a.reachIncidents(dissect.Time(p.At.Time))
	}
	take := a.hooks.Batch
	a.hooks.Batch = func(batch *capture.Batch) {
		take(batch)
		a.evidence.Idle(batch.Idle)
		if a.incidents != nil {
			a.incidents.Idle(batch.Idle)
		}
	}
	if c.evidence == "" {
		return nil
	}
	return outfile.CheckWritable(c.evidence)
}

func listingOf(n *report.Narrowing) evidence.Listing {
	switch {
	case n.SplitsConnections():
		return evidence.SomeScopes
	case len(n.Connections) > 0:
		return evidence.SomeConnections
	}
	return evidence.Everything
}

func (a *analysis) times() evidence.Times {
	return evidence.Times{Offsets: a.reader.Offsets(), Correction: a.reader.Correction()}
}

func (a *analysis) writeEvidence(problems []*dissect.Problem, doc *report.Document) error {
	name := a.config.evidence
	if name == "" {
		return nil
	}
	end := evidence.Conclusion{Problems: problems, Listed: doc.Problems, Times: a.times()}
	if window := doc.Summary.Window; window != nil {
		end.Since, end.Until = window.Since, window.Until
	}
	var result evidence.Result
	err := outfile.Write(name, outfile.Private, func(w io.Writer) (err error) {
		result, err = a.evidence.Write(w, end)
		return err
	})
	if err == nil {
		a.say("%s %s", name, result)
	}
	return err
}

func (a *analysis) incidentEvidence(findings []*dissect.Finding, problems []*dissect.Problem) incidents.File {
	incident := a.evidence.Incident(findings, problems, a.times())
	return incidents.File{Extension: ".pcapng", Write: func(w io.Writer) error {
		_, err := incident.Write(w)
		return err
	}}
}
