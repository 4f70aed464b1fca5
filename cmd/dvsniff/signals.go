package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"dvsniff/internal/outfile"
)

// echoTime is how long further signals are taken for the same request. timeout(1) sends each one twice.
const echoTime = 250 * time.Millisecond

// stopOnSignal calls stop at an interrupt, a SIGTERM or a hang-up. A later interrupt or SIGTERM ends the program at
// once. A later hang-up does not, since one dropped ssh session may send several.
func stopOnSignal(stop func()) {
	// A closed pipe becomes a write error, so that the files are still written.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		stop()
		stopped := time.Now()
		for received := range signals {
			if received != syscall.SIGHUP && time.Since(stopped) > echoTime {
				outfile.DiscardAll()
				dieOf(received.(syscall.Signal))
			}
		}
	}()
}
