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
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, outfile.Error(path, err)
	}
	f := &folder{path: path, maxBytes: maxBytes}
	files, err := f.list()
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		f.last = files[len(files)-1].number
	}
	return f, outfile.CheckWritable(filepath.Join(path, "incident"))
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

// save writes each file that fits, whether or not another fails.
func (f *folder) save(i incident) (stem string, err error) {
	f.last++
	stem = filepath.Join(f.path, fmt.Sprintf("%06d-%s-%s", f.last, i.began.UTC().Format("20060102T150405Z"), i.name))
	var errs []error
	room := f.maxBytes
	for _, file := range i.files {
		size, err := f.saveFile(stem+file.Extension, file.Write, room)
		room, errs = room-size, append(errs, err)
	}
	return stem, errors.Join(errs...)
}

func (f *folder) saveFile(name string, write func(io.Writer) error, room int64) (size int64, err error) {
	pending, err := outfile.Create(name, outfile.Private)
	if err != nil {
		return 0, err
	}
	limited := &limitedWriter{to: pending, room: room}
	err = write(limited)
	if limited.written > room {
		pending.Discard()
		return 0, fmt.Errorf("%s was left out, since the incident would not fit in the folder; raise --incidents-size", name)
	}
	if err == nil {
		err = f.makeRoom(limited.written)
	}
	if err := pending.Commit(err); err != nil {
		return 0, err
	}
	return limited.written, nil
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
