package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// statusLine is the one line on standard error that is redrawn in place. It does nothing unless that is a terminal.
type statusLine struct {
	enabled, shown bool
}

func (s *statusLine) show(text string) {
	if !s.enabled {
		return
	}
	// A line that wraps cannot be erased.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 && len(text) >= width {
		text = text[:width-1]
	}
	fmt.Fprint(os.Stderr, "\r", text, "\x1b[K")
	s.shown = true
}

func (s *statusLine) clear() {
	if s.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		s.shown = false
	}
}

// guard returns a writer that erases the status line before it writes.
func (s *statusLine) guard(w io.Writer) io.Writer { return guardedWriter{s, w} }

type guardedWriter struct {
	status *statusLine
	w      io.Writer
}

func (g guardedWriter) Write(p []byte) (int, error) {
	g.status.clear()
	return g.w.Write(p)
}

func progressBar(done, total int64) string {
	const width = 30
	share := min(1, float64(done)/float64(max(1, total)))
	return fmt.Sprintf("[%-*s] %3.0f%%", width, strings.Repeat("#", int(share*width)), 100*share)
}
