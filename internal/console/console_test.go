package console

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// manyLines of lineFormat are well over what the queue holds.
const (
	lineFormat = "line %094d\n"
	manyLines  = 2 * outputQueueBytes / 100
)

type fixture struct {
	*Console
	reader, writer *os.File
	stderr         string
	stop           chan struct{}
}

func open(t *testing.T, options Options) *fixture {
	t.Helper()
	f := &fixture{stderr: filepath.Join(t.TempDir(), "stderr"), stop: make(chan struct{})}
	var err error
	f.reader, f.writer, err = os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	options.Stderr, err = os.Create(f.stderr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.reader.Close(); f.writer.Close(); options.Stderr.Close() })
	options.Stdout, options.Stopped = f.writer, f.stop
	options.Notice = func(lines uint64) string { return fmt.Sprint("dropped ", lines) }
	f.Console = New(options)
	return f
}

// print writes numbered lines through a buffer, which cuts them anywhere.
func (f *fixture) print(from, to int) {
	w := bufio.NewWriterSize(f, 4099)
	for i := from; i < to; i++ {
		fmt.Fprintf(w, lineFormat, i)
	}
	w.Flush()
}

// finish closes everything, and returns standard error.
func (f *fixture) finish(t *testing.T) string {
	t.Helper()
	if err := f.CloseOutput(); err != nil {
		t.Error(err)
	}
	f.Close()
	f.writer.Close()
	text, _ := os.ReadFile(f.stderr)
	return string(text)
}

func (f *fixture) readAll() <-chan string {
	result := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(f.reader)
		result <- string(text)
	}()
	return result
}

// follow checks that lines are whole and in order, and that each gap is announced. It returns the next number due.
func follow(t *testing.T, text string) (next int) {
	t.Helper()
	for line := range strings.Lines(text) {
		if count, isNotice := strings.CutPrefix(line, "dropped "); isNotice {
			skipped, _ := strconv.Atoi(strings.TrimSpace(count))
			next += skipped
			continue
		}
		if line != fmt.Sprintf(lineFormat, next) {
			t.Fatalf("%q stands where line %d is due", line, next)
		}
		next++
	}
	return next
}

func TestReaderThatComesBackIsToldWhatItMissed(t *testing.T) {
	t.Parallel()
	f := open(t, Options{})
	f.print(0, manyLines)
	text := f.readAll()
	f.Conclude()
	dropped := f.Dropped()
	f.print(manyLines, 2*manyLines)
	stderr := f.finish(t)
	if next := follow(t, <-text); next != 2*manyLines || dropped == 0 || f.Dropped() != dropped {
		t.Errorf("%d lines are accounted for, with %d dropped before the report and %d in all", next, dropped, f.Dropped())
	}
	if !strings.Contains(stderr, "are being dropped") || !strings.Contains(stderr, fmt.Sprint(dropped, " lines")) {
		t.Errorf("standard error has:\n%s", stderr)
	}
}

func TestStopEndsTheWaitWithAnExactCount(t *testing.T) {
	t.Parallel()
	f := open(t, Options{Patience: Forever})
	close(f.stop)
	f.print(0, manyLines)
	f.finish(t)
	if delivered := follow(t, <-f.readAll()); delivered+int(f.Dropped()) != manyLines {
		t.Errorf("%d delivered and %d dropped, of %d", delivered, f.Dropped(), manyLines)
	}
}

func TestPatientWriterLosesNothing(t *testing.T) {
	t.Parallel()
	f := open(t, Options{Patience: Forever})
	text := f.readAll()
	f.print(0, manyLines)
	if stderr := f.finish(t); follow(t, <-text) != manyLines || f.Dropped() != 0 || stderr != "" {
		t.Errorf("%d lines were dropped; standard error has %q", f.Dropped(), stderr)
	}
}

func TestReaderThatLeavesIsNoFailure(t *testing.T) {
	f := open(t, Options{Patience: Forever})
	f.reader.Close()
	f.print(0, manyLines)
	if _, err := f.Write([]byte("more\n")); err == nil {
		t.Error("the writer is not told")
	}
	if stderr := f.finish(t); stderr != "" {
		t.Errorf("standard error has %q", stderr)
	}
}

func TestPatientWriterWaitsWithinALongLine(t *testing.T) {
	t.Parallel()
	f := open(t, Options{Patience: Forever})
	text := f.readAll()
	part := strings.Repeat("x", patientLimit/2)
	const parts = 200
	for range parts {
		fmt.Fprint(f, part)
		if size := f.queued.size(); size > 2*patientLimit {
			t.Fatalf("%d bytes are queued", size)
		}
	}
	fmt.Fprint(f, "\n")
	if f.finish(t); len(<-text) != parts*len(part)+1 {
		t.Error("the line is not whole")
	}
}
