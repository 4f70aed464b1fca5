package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	publicMode  fs.FileMode = 0o666 // less the umask
	privateMode fs.FileMode = 0o600 // for whatever holds credentials
)

// pendingFile is written beside its destination and renamed into place, so that it is complete or absent.
type pendingFile struct {
	*bufio.Writer
	name, target string
	file         *os.File
}

func createPending(name string, mode fs.FileMode) (*pendingFile, error) {
	target := name
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		target = resolved
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot write %s: it is not a regular file; choose another name", name)
	}
	temporary := filepath.Join(filepath.Dir(target), ".dvsniff-"+rand.Text()[:10]+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, writeError(name, err)
	}
	return &pendingFile{bufio.NewWriterSize(file, outputBuffer), name, target, file}, nil
}

// checkWritable finds out before a long capture, and not after it, that a file cannot be written.
func checkWritable(name string) error {
	f, err := createPending(name, privateMode)
	if err == nil {
		f.discard()
	}
	return err
}

// commit puts the file in place, unless writing it failed.
func (f *pendingFile) commit(written error) error {
	err := written
	for _, step := range []func() error{f.Flush, f.file.Close, func() error { return os.Rename(f.file.Name(), f.target) }} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		f.discard()
		return writeError(f.name, err)
	}
	return nil
}

func (f *pendingFile) discard() {
	f.file.Close()
	os.Remove(f.file.Name())
}

func writeError(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot write %s: %w; choose a folder that exists, is writable and has room", name, err)
}

// checkDestinations refuses to write over an input, or twice to one file.
func checkDestinations(destinations, inputs []string) error {
	var sources []fs.FileInfo
	for _, input := range inputs {
		info, err := os.Stat(input)
		if input == "-" {
			info, err = os.Stdin.Stat()
		}
		if err == nil {
			sources = append(sources, info)
		}
	}
	taken := map[string]bool{}
	for _, name := range destinations {
		if name == "" {
			continue
		}
		absolute, _ := filepath.Abs(name) // Creating the file reports the same error.
		if taken[absolute] {
			return fmt.Errorf("%s is named as an output twice; give each output a file of its own", name)
		}
		taken[absolute] = true
		info, err := os.Stat(name)
		for _, source := range sources {
			if err == nil && os.SameFile(info, source) {
				return fmt.Errorf("%s is an input and will not be overwritten; choose another name", name)
			}
		}
	}
	return nil
}
