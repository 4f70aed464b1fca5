package main

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"dvsniff/internal/command"
	"dvsniff/internal/report"
)

// The kernel goes on sending what a command wrote before it ended, so the capture runs until the link has been quiet for
// longer than TCP's shortest timeout. A link that is never quiet gets longestDrain.
const (
	drainQuiet   = 250 * time.Millisecond
	longestDrain = 2 * time.Second
)

// gate ties a capture to a command.
type gate struct {
	name    string
	process *command.Process
	packets atomic.Uint64 // analysed so far
}

// prepareCommand comes when the capture is open, and no file is yet.
func prepareCommand(name string) error {
	if err := command.LeaveSudo(); err != nil {
		return err
	}
	return command.Find(name)
}

// startCommand calls stop once the command has ended and its last packets have come.
func (a *analysis) startCommand(stop func()) error {
	c := a.config
	options := command.Options{Stdout: os.Stderr, Say: func(line string) { a.say("%s", line) }, Ended: func() { stopOnSignal(stop) }}
	if c.format.Prose {
		options.Stdout = os.Stdout
	}
	process, err := command.Start(c.command, options)
	if err != nil {
		return err
	}
	g := &gate{name: filepath.Base(c.command[0]), process: process}
	a.gate = g
	go func() {
		process.Wait()
		g.awaitQuiet()
		stop()
	}()
	return nil
}

func (g *gate) awaitQuiet() {
	for range longestDrain / drainQuiet {
		before := g.packets.Load()
		if time.Sleep(drainQuiet); g.packets.Load() == before {
			return
		}
	}
}

// finish ends the command, if the capture has ended first. It returns nil for a nil gate.
func (g *gate) finish() *report.Command {
	if g == nil {
		return nil
	}
	g.process.Terminate("the capture has ended")
	end := g.process.Wait()
	return &report.Command{Name: g.name, Status: end.Status, Signal: end.Signal}
}

// statusOr returns the status of a command that has failed, or else ours. It follows finish.
func (g *gate) statusOr(ours int) int {
	if g == nil || g.process.Wait().Status == exitOK {
		return ours
	}
	return g.process.Wait().Status
}
