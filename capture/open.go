package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// probeSize is the buffer with which a file is read up to its first packet.
const probeSize = 4096

// Options configures Open.
type Options struct {
	Hash  bool
	Stdin io.Reader // what the name "-" stands for
}

// file is one input, before and while it is read.
type file struct {
	index     int
	name      string
	streaming bool
	starts    int64 // the time of its first packet; the lowest for a pipe, which cannot be probed
	rank      int   // in the timeline, to break ties
	stored    int64
}

// Open checks the named files and folders, and returns them as one timeline. It reads nothing from a pipe yet.
func Open(names []string, options Options) (*Files, error) {
	f := &Files{options: options}
	known := map[int64][]fs.FileInfo{}
	for _, name := range names {
		if err := f.addNamed(name, len(names) > 1, known); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", name, explain(err))
		}
	}
	if !slices.ContainsFunc(f.inputs, func(in Input) bool { return in.Damage == nil || in.Format != "" }) && len(f.inputs) > 0 {
		return nil, fmt.Errorf("cannot read %s: %w", f.inputs[0].Name, errEmpty)
	}
	f.waiting = slices.Clone(f.files)
	// Rotation numbers its files without padding, so of two that start together the shorter name is the earlier.
	slices.SortStableFunc(f.waiting, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.starts, b.starts), cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
	})
	for rank, file := range f.waiting {
		file.rank = rank
	}
	return f, nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("there is no such file; check the name")
	case errors.Is(err, fs.ErrPermission):
		return errors.New("permission denied; captures are often readable by root only, so use sudo or chown")
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

func (f *Files) addNamed(name string, several bool, known map[int64][]fs.FileInfo) error {
	if name == "-" {
		f.addStdin()
		return nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return f.addFile(name, info, several, known)
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return err
	}
	found := false
	for _, entry := range entries {
		path := filepath.Join(name, entry.Name())
		info, err := os.Stat(path)
		if err == nil && !info.Mode().IsRegular() {
			err = errors.New("it is not a regular file; name it to have it read")
		} else if err == nil {
			err = f.addFile(path, info, false, known)
		}
		if found = found || err == nil; errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%s: %w", entry.Name(), explain(err))
		} else if err != nil {
			f.skipped = append(f.skipped, fmt.Sprintf("%s: %v", path, explain(err)))
		}
	}
	if !found {
		return errors.New("the folder holds no pcap or pcapng file; folders within it are not searched")
	}
	return nil
}

func (f *Files) addStdin() {
	if slices.ContainsFunc(f.files, func(file *file) bool { return file.name == "-" }) {
		return
	}
	input, streaming := Input{Name: "-"}, true
	if stdin, ok := f.options.Stdin.(*os.File); ok {
		if info, err := stdin.Stat(); err == nil && info.Mode().IsRegular() {
			input.Bytes, streaming = info.Size(), false
		}
	}
	f.add(input, &file{streaming: streaming, starts: math.MinInt64})
}

func (f *Files) add(input Input, file *file) {
	if file != nil {
		file.index, file.name = len(f.inputs), input.Name
		f.files = append(f.files, file)
	}
	f.inputs = append(f.inputs, input)
}

// addFile takes a file unless it is known under another name. Rotation may leave an empty file among full ones.
func (f *Files) addFile(name string, info fs.FileInfo, mayBeEmpty bool, known map[int64][]fs.FileInfo) error {
	modified := info.ModTime().UnixNano()
	if slices.ContainsFunc(known[modified], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	if info.Mode().IsRegular() {
		starts, err := probe(name)
		switch {
		case errors.Is(err, errEmpty) && mayBeEmpty:
			f.add(Input{Name: name, Damage: &Damage{Reason: "the file is empty"}}, nil)
		case err != nil:
			return err
		default:
			f.add(Input{Name: name, Bytes: info.Size()}, &file{starts: starts})
		}
	} else {
		f.add(Input{Name: name}, &file{streaming: true, starts: math.MinInt64})
	}
	known[modified] = append(known[modified], info)
	return nil
}

// probe returns the time of a file's first packet.
func probe(name string) (int64, error) {
	source, err := os.Open(name)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	r, c := newReader(source, 0, Input{}, true, false), &chunk{buffer: make([]byte, probeSize)}
	defer func() { r.release() }()
	for {
		switch r.fill(c); {
		case len(c.Packets) > 0:
			return c.Packets[0].At.Time, nil
		case errors.Is(c.err, io.EOF):
			return math.MinInt64, nil
		case c.err != nil:
			return 0, c.err
		}
	}
}
