package main

import (
	"io"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/evidence"
	"dvsniff/internal/outfile"
	"dvsniff/reassembly"
)

// readOnce reports whether the input is gone once read. Standard input is, even when it is a file.
func (a *analysis) readOnce() bool { return a.streaming || slices.Contains(a.config.files, "-") }

func (a *analysis) connectEvidence() error {
	if a.config.evidence == "" {
		return nil
	}
	a.evidence = evidence.New(a.readOnce())
	a.outputs.Recorder.Listen(dissect.Events{Finding: a.evidence.Finding})
	a.outputs.Recorder.Observe(dissect.Events{Scope: a.evidence.Scope, Connection: a.evidence.Connection})
	a.listeners = append(a.listeners, dissect.Events{Secrets: a.evidence.Secrets})
	a.hooks.Packet = func(p *reassembly.Packet, placement reassembly.Placement) {
		a.evidence.Packet(p, placement, a.reader.Assembler())
	}
	return outfile.CheckWritable(a.config.evidence)
}

func (a *analysis) writeEvidence() error {
	c := a.config
	if c.evidence == "" {
		return nil
	}
	var result evidence.Result
	err := outfile.Write(c.evidence, outfile.Private, func(w io.Writer) (err error) {
		result, err = a.evidence.Write(w, evidence.Rereading{Files: c.files, Offsets: a.reader.Offsets(), Options: c.dissect.Reassembly, Packets: a.packets})
		return err
	})
	if err == nil {
		a.say("%s %s", c.evidence, result)
	}
	return err
}
