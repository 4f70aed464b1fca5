package main

import (
	"os"
	"os/signal"
	"syscall"

	"dvsniff/internal/outfile"
)

// stopOnSignal calls stop at an interrupt, a SIGTERM or a hang-up. A second of the first two ends the program at once.
// Hang-ups do not count towards that, since one dropped ssh session may send several.
func stopOnSignal(stop func()) {
	// A closed pipe becomes a write error, so that the files are still written.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		demands := 0
		for received := range signals {
			stop()
			if received != syscall.SIGHUP {
				demands++
			}
			if demands == 2 {
				outfile.DiscardAll()
				dieOf(received.(syscall.Signal))
			}
		}
	}()
}
