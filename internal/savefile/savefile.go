// Package savefile saves a run's packets as pcapng, in one file or in a numbered series of bounded size.
package savefile

import (
	"cmp"
	"errors"
	"os"
	"time"

	"dvsniff/capture"
	"dvsniff/internal/outfile"
	"dvsniff/reassembly"
)

// retryInterval is how long a series waits after a failed write, as on a full disk, before it tries a new file.
const retryInterval = 10 * time.Second

// Options says where packets are saved.
type Options struct {
	Name  string
	Size  int64 // above zero, a new file is started before one would grow past this
	Count int   // above zero, older files of the series are removed

	// Link is the link type of every packet, if it is known. It makes the file readable before its first packet.
	Link *uint16
	// Inputs are the files being read, which a series must not remove.
	Inputs []string
	// Warn is told when a write fails.
	Warn func(error)
}

// Saver writes the packets. A write that fails costs packets in the file, but never ends the run.
type Saver struct {
	options Options
	series  *series // nil without rotation
	current *file   // nil before a series' first packet, and after a failure
	index   index

	retryAt time.Time
	err     error // the first failure
}

type file struct {
	*capture.Writer
	os      *os.File
	packets uint64
}

// Create starts saving. A series gets its next file only with a packet, so that restarts on a quiet link push none out.
func Create(options Options) (*Saver, error) {
	if options.Name == "-" {
		return nil, errors.New("-w cannot write to standard output, which has the report; name a file")
	}
	s := &Saver{options: options}
	var err error
	if options.Size > 0 {
		s.series, err = openSeries(options)
		return s, err
	}
	s.current, err = createFile(options.Name, os.O_TRUNC)
	if err != nil {
		return nil, outfile.Error(options.Name, err)
	}
	if options.Link != nil {
		s.current.Declare(*options.Link)
		if err := s.current.Flush(); err != nil {
			s.fail(err)
		}
	}
	return s, nil
}

func createFile(name string, ifPresent int) (*file, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|ifPresent, outfile.Private)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		// A file that was there keeps its old mode.
		if err := f.Chmod(outfile.Private); err != nil {
			f.Close()
			return nil, err
		}
	}
	return &file{Writer: capture.NewWriter(f), os: f}, nil
}

// Write saves a batch and flushes it, so that a finding's packet can be opened while the capture runs.
func (s *Saver) Write(batch *capture.Batch) {
	empty := len(batch.Packets) == 0 && len(batch.Secrets) == 0
	if empty || s.current == nil && (s.series == nil || time.Now().Before(s.retryAt)) {
		return
	}
	if err := s.write(batch); err != nil {
		s.fail(err)
	}
	s.index.commit()
}

func (s *Saver) write(batch *capture.Batch) error {
	if s.current == nil {
		if err := s.rotate(); err != nil {
			return err
		}
	}
	if len(batch.Secrets) > 0 {
		if err := s.current.WriteSecrets(batch.Secrets); err != nil {
			return err
		}
	}
	for i := range batch.Packets {
		if err := s.writePacket(&batch.Packets[i]); err != nil {
			return err
		}
	}
	if s.current.packets == 0 {
		return nil // The link type may not be known yet.
	}
	return s.current.Flush()
}

func (s *Saver) writePacket(p *reassembly.Packet) error {
	if s.series != nil {
		if s.current.packets > 0 && s.current.SizeWith(p) > s.options.Size {
			if err := s.rotate(); err != nil {
				return err
			}
		}
		s.index.add(p.At.Packet, s.current.os.Name(), s.current.packets+1)
	}
	s.current.packets++
	return s.current.WritePacket(p)
}

func (s *Saver) rotate() (err error) {
	if err := s.closeCurrent(); err != nil {
		return err
	}
	s.index.commit()
	s.current, err = s.series.next()
	return err
}

func (s *Saver) closeCurrent() error {
	f := s.current
	if f == nil {
		return nil
	}
	s.current = nil
	return cmp.Or(f.Flush(), f.os.Close())
}

func (s *Saver) fail(cause error) {
	err := outfile.Error(s.options.Name, cause)
	s.options.Warn(err)
	if s.current != nil && s.series != nil {
		s.series.removeIfEmpty(s.current.os)
	}
	_ = s.closeCurrent() // It can only repeat the cause.
	s.index.rollBack()
	s.err, s.retryAt = cmp.Or(s.err, err), time.Now().Add(retryInterval)
}

// Locate returns the file of a series that a packet went to, and its number there. It is for runs with one input, and
// may be called from any goroutine.
func (s *Saver) Locate(at reassembly.Position) (name string, packet uint64, saved bool) {
	return s.index.find(at.Packet)
}

// Close ends the last file, and returns the first failure of the run.
func (s *Saver) Close() error {
	if err := s.closeCurrent(); err != nil && s.err == nil {
		s.err = outfile.Error(s.options.Name, err)
	}
	return s.err
}
