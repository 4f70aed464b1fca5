//go:build !unix

package main

import (
	"os"
	"syscall"
)

func reportRequests() <-chan os.Signal { return nil }

func dieOf(syscall.Signal) { os.Exit(exitFailure) }
