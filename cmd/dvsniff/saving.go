package main

import (
	"dvsniff/internal/live"
	"dvsniff/internal/savefile"
)

func (a *analysis) connectSaving() (err error) {
	options := a.config.save
	if options.Name == "" {
		return nil
	}
	options.Inputs, options.Warn = a.inputFiles(), a.writeFailed
	if source, ok := a.source.(live.Source); ok {
		options.Link = new(source.Link())
	}
	a.saved, err = savefile.Create(options)
	return err
}
