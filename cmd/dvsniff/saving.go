package main

import (
	"dvsniff/internal/sensor/live"
	"dvsniff/internal/sensor/savefile"
	"dvsniff/reassembly"
)

// numbersAsSaved reports whether packets go by their numbers in the files of -w. Those of an interface or a pipe can be
// opened nowhere else.
func (a *analysis) numbersAsSaved() bool { return a.readOnce() && len(a.config.dissect.Inputs) == 1 }

func (a *analysis) connectSaving() (err error) {
	options := a.config.save
	if options.Name == "" {
		return nil
	}
	options.Inputs, options.Warn = a.inputFiles(), a.writeFailed
	options.Renumber = a.numbersAsSaved()
	if filter := a.config.dissect.Reassembly; len(filter.Ports)+len(filter.Hosts) > 0 {
		options.Selects = reassembly.NewHeaderReader(filter).MaySelect
	}
	if source, ok := a.source.(live.Source); ok {
		options.Link = new(source.Link())
	}
	a.saved, err = savefile.Create(options)
	return err
}
