package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/term"
)

// statusLine is the one line on a terminal that is redrawn in place. A goroutine of its own draws it, since a terminal
// can be stopped too.
type statusLine struct {
	terminal *os.File // nil if standard error is something else
	text     atomic.Pointer[string]
	changed  chan struct{}

	screen sync.Mutex
	shown  bool
}

func newStatusLine(stderr *os.File, wanted bool) *statusLine {
	s := &statusLine{changed: make(chan struct{}, 1)}
	if wanted && IsTerminal(stderr) {
		s.terminal = stderr
		go func() {
			for range s.changed {
				s.draw()
			}
		}()
	}
	return s
}

func (s *statusLine) show(text string) {
	s.text.Store(&text)
	wake(s.changed)
}

func (s *statusLine) close() { close(s.changed) }

func (s *statusLine) draw() {
	s.screen.Lock()
	defer s.screen.Unlock()
	text := *s.text.Load()
	if text == "" {
		s.erase()
		return
	}
	// A line that wraps cannot be erased.
	if width, _, err := term.GetSize(int(s.terminal.Fd())); err == nil && width > 1 && len(text) >= width {
		text = text[:width-1]
	}
	fmt.Fprint(s.terminal, "\r", text, "\x1b[K")
	s.shown = true
}

func (s *statusLine) erase() {
	if s.shown {
		fmt.Fprint(s.terminal, "\r\x1b[K")
		s.shown = false
	}
}

// guard returns a writer that erases the status line before it writes to f.
func (s *statusLine) guard(f *os.File) io.Writer {
	if s.terminal == nil {
		return f
	}
	return guardedWriter{s, f, IsTerminal(f)}
}

type guardedWriter struct {
	status   *statusLine
	file     *os.File
	onScreen bool
}

func (g guardedWriter) Write(p []byte) (int, error) {
	g.status.screen.Lock()
	g.status.erase()
	if g.onScreen {
		defer g.status.screen.Unlock()
	} else {
		g.status.screen.Unlock() // A pipe that blocks must not freeze the terminal.
	}
	return g.file.Write(p)
}

// ProgressBar draws how much of total is done.
func ProgressBar(done, total int64) string {
	const width = 30
	share := min(1, float64(done)/float64(max(1, total)))
	return fmt.Sprintf("[%-*s] %3.0f%%", width, strings.Repeat("#", int(share*width)), 100*share)
}
