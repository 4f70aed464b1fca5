package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/json"
)

const (
	// profileSpan is how long each capture is read, over and over. A function that runs once for each connection needs
	// that long to be sampled at all.
	profileSpan = 30 * time.Second
	profileHeap = 256 << 20
)

func profileShapes(chosen []shape, folder string) error {
	var captures []string
	for _, s := range chosen {
		r, path := row{shape: s, scale: 1}, filepath.Join(folder, s.name+".pcap")
		if _, err := r.generate(path); err != nil {
			return err
		}
		captures = append(captures, path)
	}
	return writeProfile(*profile, captures)
}

// writeProfile records where the time goes on some captures, for the compiler to optimise the command by.
func writeProfile(path string, captures []string) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// The command, too, collects seldom.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(profileHeap)
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	for _, capture := range captures {
		for start := time.Now(); time.Since(start) < profileSpan; {
			if err := reportOn(capture); err != nil {
				return err
			}
		}
	}
	return nil
}

// reportOn does the work of dvsniff --format json.
func reportOn(capture string) error {
	recorder := report.NewRecorder(report.Options{MaxListed: report.DefaultMaxListed, Lists: true, OneByOne: true})
	result, err := dissect.ReadFiles(context.Background(), []string{capture}, recorder.Events(), dissect.Options{})
	if err != nil {
		return err
	}
	recorder.End()
	return json.New(io.Discard, report.Settings{}).Finish(recorder.Document(&report.Run{Result: result}))
}
