package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"dvsniff/internal/outputs"
	"dvsniff/internal/report"
	"dvsniff/internal/report/html"
	"dvsniff/internal/report/json"
	"dvsniff/internal/sensor/metrics"
	"dvsniff/internal/sensor/web"
)

// writeFailed tells of a file that could not be written while the run goes on. Any goroutine may call it.
func (a *analysis) writeFailed(err error) {
	a.sayError(fmt.Errorf("%w; the analysis goes on", err))
	if a.metrics != nil {
		a.metrics.WriteFailed()
	}
}

// connectSites starts --metrics and --serve, which may share an address.
func (a *analysis) connectSites() error {
	c := a.config
	var site *web.Site
	var err error
	if c.metrics != "" {
		site, err = web.Listen(c.metrics)
		if err != nil {
			return fmt.Errorf("cannot serve metrics at %s: %w", c.metrics, err)
		}
		a.metrics = metrics.New(c.metricsDaemons)
		a.outputs.Recorder.Subscribe(report.Everything, a.metrics.Events())
		a.console.Say("metrics at " + site.Handle("/metrics", a.metrics.Handler()))
	}
	if c.serve == "" {
		return nil
	}
	if c.serve != c.metrics {
		site, err = web.Listen(c.serve)
		if err != nil {
			return fmt.Errorf("cannot serve the report at %s: %w", c.serve, err)
		}
	}
	a.console.Say("report at " + site.ServeReports(
		web.Page{Path: "/", ContentType: "text/html; charset=utf-8", Render: a.renderer(html.New)},
		web.Page{Path: "/report.json", ContentType: "application/json", Render: a.renderer(json.New)},
	))
	return nil
}

type newWriter = func(io.Writer, report.Settings) report.Writer

// renderer asks the capture's goroutine for the document, and writes it on the caller's.
func (a *analysis) renderer(format newWriter) func(io.Writer) error {
	return func(w io.Writer) error {
		answer := make(chan *report.Document, 1)
		select {
		case a.pageRequests <- answer:
			return format(w, report.Settings{}).Finish(outputs.WithoutSecrets(<-answer))
		case <-a.ended:
			return errors.New("the capture has ended")
		}
	}
}

func (a *analysis) answerRequests() {
	reportRequests := a.reportRequests
	if a.outputs.Busy() {
		reportRequests = nil
	}
	select {
	case answer := <-a.pageRequests:
		answer <- a.outputs.Recorder.Document(a.soFar())
	case <-reportRequests:
		a.writeInterim()
	default:
	}
}

func (a *analysis) writeInterim() {
	names := a.config.outputs
	if len(names) == 0 {
		a.say("a report was asked for, but no -o FILE was given to write it to")
		return
	}
	a.outputs.WriteInterim(a.soFar(), func(err error) {
		if err != nil {
			a.writeFailed(err)
		} else {
			a.say("wrote the report so far to %s", strings.Join(names, ", "))
		}
	})
}
