package savefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dvsniff/internal/outfile"
)

// series names the files of a rotation: saved.pcapng becomes saved-000001.pcapng and so on.
type series struct {
	stem, extension string
	count           int
	last            uint64   // the highest number in use
	kept            []uint64 // oldest first; empty if every file is kept
}

func newSeries(options Options) *series {
	extension := filepath.Ext(options.Name)
	return &series{stem: strings.TrimSuffix(options.Name, extension), extension: extension, count: options.Count}
}

// InSeries reports whether a name leads to a file that the rotation may write or remove.
func (o Options) InSeries(name string) bool {
	s := newSeries(o)
	number, numbered := s.numberOf(filepath.Base(outfile.Follow(name)))
	return o.Size > 0 && numbered && outfile.SamePlace(name, s.name(number))
}

// openSeries carries on from the files of an earlier run.
func openSeries(options Options) (*series, error) {
	s := newSeries(options)
	folder := filepath.Dir(options.Name)
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, outfile.Error(options.Name, err)
	}
	var removable []string
	for _, entry := range entries {
		number, numbered := s.numberOf(entry.Name())
		if !numbered {
			continue
		}
		s.last = max(s.last, number)
		if s.count > 0 && entry.Type().IsRegular() {
			s.kept, removable = append(s.kept, number), append(removable, s.name(number))
		}
	}
	slices.Sort(s.kept)
	if err := outfile.CheckNotInputs(removable, options.Inputs); err != nil {
		return nil, fmt.Errorf("cannot rotate %s: %w", options.Name, err)
	}
	return s, outfile.CheckWritable(s.name(s.last + 1))
}

func (s *series) name(number uint64) string {
	return fmt.Sprintf("%s-%06d%s", s.stem, number, s.extension)
}

// numberOf is the inverse of name, for a name without its folder.
func (s *series) numberOf(base string) (number uint64, numbered bool) {
	digits := strings.TrimSuffix(base, s.extension)
	number, err := strconv.ParseUint(digits[strings.LastIndexByte(digits, '-')+1:], 10, 63)
	return number, err == nil && base == filepath.Base(s.name(number))
}

// next makes room, and creates the next file.
func (s *series) next() (*file, error) {
	for s.count > 0 && len(s.kept) >= s.count {
		if err := os.Remove(s.name(s.kept[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		s.kept = s.kept[1:]
	}
	for {
		s.last++
		f, err := createFile(s.name(s.last), os.O_EXCL)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err == nil && s.count > 0 {
			s.kept = append(s.kept, s.last)
		}
		return f, err
	}
}

// removeNewest takes back an empty file, so that retries on a full disk do not push out the files that hold packets.
func (s *series) removeNewest() {
	os.Remove(s.name(s.last))
	if s.count > 0 {
		s.kept = s.kept[:len(s.kept)-1]
	}
}
