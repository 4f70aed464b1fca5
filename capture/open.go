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
	"time"

	"dvsniff/capture/internal/retime"
	"dvsniff/reassembly"
)

// Options configures Open.
type Options struct {
	Hash  bool      // work out each Input.SHA256
	Stdin io.Reader // what the name "-" stands for
	// Memory bounds the buffers and decompressors of files that overlap in time. Compressed files for which there is no
	// room are unpacked to temporary files. Zero means DefaultMemory.
	Memory int
}

// file is one input, before and while it is read.
type file struct {
	index     int
	name      string
	state     Input
	streaming bool
	offset    time.Duration // from its clock to the timeline
	lastShift time.Duration // what its latest packet needed beside that
	starts    int64         // its first packet on the timeline; the lowest for a pipe, which cannot be probed
	rank      int           // in the timeline, to break ties
	stored    int64

	compression *compression // nil for a pipe too
	pcapng      bool
	order       byteOrder // of a pcapng
	longWindow  bool      // its decompressor needs more than ordinaryWindow
}

// survey is what Open needs while it looks at one file after another.
type survey struct {
	known          map[int64][]fs.FileInfo // by time of change
	ordinary, long spareDecompressor
}

// Open checks the named files and folders, and returns them as one timeline. It reads nothing from a pipe yet.
func Open(names []string, options Options) (*Files, error) {
	f := &Files{options: options, budget: budget{total: cmp.Or(options.Memory, DefaultMemory)}}
	s := &survey{known: map[int64][]fs.FileInfo{}}
	for _, name := range names {
		if err := f.addNamed(name, len(names) > 1, s); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", name, explain(err))
		}
	}
	if !slices.ContainsFunc(f.inputs, func(in Input) bool { return in.Damage == nil || in.Format != "" }) && len(f.inputs) > 0 {
		return nil, fmt.Errorf("cannot read %s: %w", f.inputs[0].Name, errEmpty)
	}
	f.queue()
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

func (f *Files) addNamed(name string, several bool, s *survey) error {
	if name == "-" {
		f.addStdin()
		return nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return f.addFile(name, info, several, s)
	}
	return f.addFolder(name, s)
}

func (f *Files) addFolder(name string, s *survey) error {
	entries, err := os.ReadDir(name)
	if err != nil {
		return err
	}
	found, nothing := false, errors.New("the folder holds no pcap or pcapng file; folders within it are not searched")
	for _, entry := range entries {
		path := filepath.Join(name, entry.Name())
		info, err := os.Stat(path)
		if err == nil && !info.Mode().IsRegular() {
			f.skipped = append(f.skipped, Skipped{Path: path, Reason: "it is not a regular file; name it to have it read"})
			continue
		}
		if err == nil {
			err = f.addFile(path, info, false, s)
		}
		switch {
		case err == nil:
			found = true
		case errors.Is(err, fs.ErrPermission):
			return fmt.Errorf("%s: %w", entry.Name(), explain(err))
		default:
			skipped := Skipped{path, explain(err).Error(), mayHoldCapture(path, err)}
			f.skipped = append(f.skipped, skipped)
			if skipped.MayBeCapture {
				nothing = fmt.Errorf("the folder holds no pcap or pcapng file; as for %s, %s", entry.Name(), skipped.Reason)
			}
		}
	}
	if !found {
		return nothing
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
		file.index, file.name, file.state = len(f.inputs), input.Name, input
		f.files = append(f.files, file)
	}
	f.inputs = append(f.inputs, input)
}

// addFile takes a file unless it is known under another name. Rotation may leave an empty file among full ones.
func (f *Files) addFile(name string, info fs.FileInfo, mayBeEmpty bool, s *survey) error {
	modified := info.ModTime().UnixNano()
	if slices.ContainsFunc(s.known[modified], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	if info.Mode().IsRegular() {
		probed, err := probe(name, ordinaryWindow, &s.ordinary)
		if errors.Is(err, errWindow) {
			probed, err = probe(name, maxWindow, &s.long)
		}
		switch {
		case errors.Is(err, errEmpty) && mayBeEmpty:
			f.add(Input{Name: name, Damage: &Damage{Reason: "the file is empty", Advice: "check that the capture ran, and that its disk was not full"}}, nil)
		case err != nil:
			return err
		default:
			f.add(Input{Name: name, Bytes: info.Size()}, probed)
		}
	} else {
		f.add(Input{Name: name}, &file{streaming: true, starts: math.MinInt64})
	}
	s.known[modified] = append(s.known[modified], info)
	return nil
}

// probe reads a file up to its first packet, and far enough beyond to tell whether that has a stray time.
func probe(name string, window int, spare *spareDecompressor) (*file, error) {
	source, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	r, c := newReader(source, 0, Input{}), new(chunk).recycled(2*sampleSize)
	r.window, r.spare = window, spare
	times := retimer{corrector: retime.New(reassembly.NewHeaderReader(reassembly.Options{}))}
	var first []reassembly.Packet
	var shift time.Duration
	for len(first) == 0 && c.err == nil {
		times.detach()
		r.fill(c)
		times.add(c.Packets, outlookAfter(c))
		first, shift, _ = times.nextRun()
	}
	probed := &file{
		starts: math.MinInt64, compression: r.compression, longWindow: window > ordinaryWindow,
		pcapng: r.parser.format == "pcapng", order: r.parser.order,
	}
	if len(first) > 0 {
		probed.starts = first[0].At.Time + int64(shift)
	} else if !errors.Is(c.err, io.EOF) {
		return nil, c.err
	}
	return probed, nil
}
