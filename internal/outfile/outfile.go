// Package outfile writes files that are whole or absent, and never over an input.
package outfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// The modes of new files.
const (
	Public  fs.FileMode = 0o666 // less the umask
	Private fs.FileMode = 0o600 // for whatever holds credentials
)

const bufferSize = 64 << 10

// unfinished holds every Pending that is neither committed nor discarded.
var unfinished sync.Map

// Pending is written beside its destination and renamed into place.
type Pending struct {
	*bufio.Writer
	name, target string
	mode         fs.FileMode
	file         *os.File
}

// Create starts a file, which takes its name at Commit. If it replaces one, it is never open to more people than
// that one is.
func Create(name string, mode fs.FileMode) (*Pending, error) {
	target := name
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		target = resolved
	}
	initial := mode
	if old, err := os.Stat(target); err == nil {
		if !old.Mode().IsRegular() {
			return nil, fmt.Errorf("cannot write %s: it is not a regular file; choose another name", name)
		}
		initial = old.Mode() & Private // Whoever opens it now could go on reading after any later change.
	}
	temporary := filepath.Join(filepath.Dir(target), ".dvsniff-"+rand.Text()[:10]+".tmp")
	file, err := os.OpenFile(temporary, os.O_RDWR|os.O_CREATE|os.O_EXCL, initial)
	if err != nil {
		return nil, Error(name, err)
	}
	p := &Pending{bufio.NewWriterSize(file, bufferSize), name, target, mode, file}
	p.inheritAccess()
	unfinished.Store(p, nil)
	return p, nil
}

// Write makes a whole file.
func Write(name string, mode fs.FileMode, write func(io.Writer) error) error {
	p, err := Create(name, mode)
	if err != nil {
		return err
	}
	return p.Commit(write(p))
}

// CheckWritable finds out before a long capture, and not after it, that a file cannot be written.
func CheckWritable(name string) error {
	p, err := Create(name, Private)
	if err == nil {
		p.Discard()
	}
	return err
}

// SoFar returns what has been written. Another goroutine may read it while writing goes on, until Commit or Discard.
func (p *Pending) SoFar() (*io.SectionReader, error) {
	if err := p.Flush(); err != nil {
		return nil, Error(p.name, err)
	}
	size, err := p.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, Error(p.name, err)
	}
	return io.NewSectionReader(p.file, 0, size), nil
}

// Commit puts the file in place, unless writing it failed.
func (p *Pending) Commit(written error) error {
	p.inheritAccess() // The old file may have been restricted, or made, since Create.
	err := written
	for _, step := range []func() error{p.Flush, p.file.Close, func() error { return os.Rename(p.file.Name(), p.target) }} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		p.Discard()
		return Error(p.name, err)
	}
	unfinished.Delete(p)
	return nil
}

// Discard removes what was written.
func (p *Pending) Discard() {
	p.file.Close()
	os.Remove(p.file.Name())
	unfinished.Delete(p)
}

// DiscardAll is for a process that is about to end with files unfinished. Any goroutine may call it.
func DiscardAll() {
	for p := range unfinished.Range {
		p.(*Pending).Discard()
	}
}

// Error words a failure to write a file.
func Error(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot write %s: %w; choose a folder that exists, is writable and has room", name, err)
}
