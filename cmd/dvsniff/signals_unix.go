//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// reportRequests delivers SIGUSR1.
func reportRequests() <-chan os.Signal {
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1)
	return requests
}

// dieOf lets the parent see which signal ended the program. A shell starts background jobs with interrupts ignored, so
// the signal alone may not be enough.
func dieOf(s syscall.Signal) {
	signal.Reset(s)
	_ = syscall.Kill(os.Getpid(), s)
	time.Sleep(100 * time.Millisecond)
	os.Exit(128 + int(s))
}
