package incidents

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"dvsniff/internal/outfile"
)

// ownFile matches the names that save gives. Nothing else in the folder is counted or removed.
var ownFile = regexp.MustCompile(`^(\d{6,18})-\d{8}T\d{6}Z-[a-z-]+\.[a-z]+$`)

var errTooLarge = errors.New("too large")

// folder keeps incidents within a total size, by removing the oldest.
type folder struct {
	path     string
	maxBytes int64
	last     uint64 // the highest number given
}

// stored is a file of an incident.
type stored struct {
	name   string
	number uint64
	size   int64
}

func openFolder(path string, maxBytes int64) (*folder, error) {
	f := &folder{path: path, maxBytes: maxBytes}
	if err := f.create(); err != nil {
		return nil, err
	}
	files, err := f.list()
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		f.last = files[len(files)-1].number
	}
	return f, outfile.CheckWritable(filepath.Join(path, "incident"))
}

// create makes the folder if it is not there. People take it away with its incidents.
func (f *folder) create() error {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return outfile.Error(f.path, err)
	}
	return nil
}

// list reads the folder anew each time, since people take incidents away. The oldest comes first.
func (f *folder) list() ([]stored, error) {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return nil, outfile.Error(f.path, err)
	}
	var files []stored
	for _, entry := range entries {
		match := ownFile.FindStringSubmatch(entry.Name())
		if match == nil || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			number, _ := strconv.ParseUint(match[1], 10, 64) // The pattern leaves it no way to fail.
			files = append(files, stored{entry.Name(), number, info.Size()})
		}
	}
	slices.SortFunc(files, func(a, b stored) int { return cmp.Compare(a.number, b.number) })
	return files, nil
}

// save writes an incident's files, and takes each off its list. It stops at the first that the disk fails, since that
// may pass. One that cannot be made, or would never fit, is given up.
func (f *folder) save(i *incident) error {
	if i.stem == "" {
		f.last++
		i.stem, i.room = filepath.Join(f.path, fmt.Sprintf("%06d-%s-%s", f.last, i.began.UTC().Format("20060102T150405Z"), i.name)), f.maxBytes
	}
	if err := f.create(); err != nil {
		return err
	}
	var givenUp []error
	for ; len(i.files) > 0; i.files = i.files[1:] {
		unmade, err := f.saveFile(i, i.files[0])
		if givenUp = append(givenUp, unmade); err != nil {
			return errors.Join(append(givenUp, err)...)
		}
	}
	return errors.Join(givenUp...)
}

func (f *folder) saveFile(i *incident, file File) (unmade, disk error) {
	name := i.stem + file.Extension
	pending, err := outfile.Create(name, outfile.Private)
	if err != nil {
		return nil, err
	}
	limited := &limitedWriter{to: pending, room: i.room}
	switch err := file.Write(limited); {
	case limited.written > i.room:
		pending.Discard()
		return fmt.Errorf("%s was left out, since the incident would not fit in the folder; raise --incidents-size", name), nil
	case err != nil && pending.Flush() == nil:
		pending.Discard()
		return fmt.Errorf("%s was left out: %w", name, err), nil
	}
	if err = pending.Flush(); err == nil {
		err = f.makeRoom(limited.written)
	}
	if err = pending.Commit(err); err == nil {
		i.room -= limited.written
	}
	return nil, err
}

// makeRoom removes whole incidents.
func (f *folder) makeRoom(size int64) error {
	files, err := f.list()
	if err != nil {
		return err
	}
	for _, file := range files {
		size += file.size
	}
	for i, file := range files {
		if size <= f.maxBytes && (i == 0 || file.number != files[i-1].number) {
			break
		}
		if err := os.Remove(filepath.Join(f.path, file.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		size -= file.size
	}
	return nil
}

type limitedWriter struct {
	to            io.Writer
	room, written int64
}

func (l *limitedWriter) Write(p []byte) (int, error) {
	l.written += int64(len(p))
	if l.written > l.room {
		return 0, errTooLarge
	}
	return l.to.Write(p)
}
