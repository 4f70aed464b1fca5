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

	// Selects, if not nil, is asked about each packet in turn whether to save it.
	Selects func(*reassembly.Packet) bool
	// Renumber makes Write give each packet its number among those selected, or that of the last one before it. It is
	// for a run with one input, whose packets can be opened only where they were saved.
	Renumber bool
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
	clock   clock

	selected   uint64
	toldDrops  uint64 // by the batches
	unrecorded uint64 // packets that were dropped or could not be written, of which no file tells yet
	unplaced   bool   // some of those may lie anywhere before

	retryAt time.Time
	err     error // the first failure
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
		s.current.out.Declare(*options.Link)
		s.check(s.current.flush())
	}
	return s, nil
}

// Write saves a batch and flushes it, so that a finding's packet can be opened while the capture runs.
func (s *Saver) Write(batch *capture.Batch) {
	if len(batch.Secrets) > 0 && s.open() {
		s.check(s.current.out.WriteSecrets(batch.Secrets))
	}
	for i := range batch.Packets {
		s.take(&batch.Packets[i])
	}
	s.clock.idle(batch.Idle)
	s.toldDrops += batch.Dropped
	s.unrecorded += batch.Dropped
	s.unplaced = s.unplaced || batch.DroppedEarlier
	// Before the first packet, neither the link type nor the time may be known.
	if s.current == nil || s.current.packets == 0 {
		return
	}
	if s.recordDrops() && s.check(s.current.flush()) {
		s.index.commit()
	}
}

func (s *Saver) take(p *reassembly.Packet) {
	s.clock.observe(p.At)
	selected := s.options.Selects == nil || s.options.Selects(p)
	if selected {
		s.selected++
	}
	if s.options.Renumber {
		p.At.Packet = s.selected
	}
	if !selected {
		return
	}
	if !s.makeRoom(p) {
		s.unrecorded++
		return
	}
	if s.series != nil {
		s.index.add(p.At.Packet, s.current.disk.Name(), s.current.packets+1)
	}
	if s.check(s.current.writePacket(p)) && s.current.packets == 1 {
		s.recordDrops() // Those that had no file belong at the start of this one.
	}
}

// fits reports whether a file of this size still has room for its last block.
func (s *Saver) fits(size int64) bool {
	return s.series == nil || size+capture.MaxStatisticsSize <= s.options.Size
}

// makeRoom reports whether there is a file for the packet.
func (s *Saver) makeRoom(p *reassembly.Packet) bool {
	if s.current != nil && s.current.packets > 0 && !s.fits(s.current.out.SizeWith(p)) {
		s.closeCurrent(0)
	}
	return s.open()
}

// open reports whether there is a file to write to, after starting the next one if that is due.
func (s *Saver) open() bool {
	if s.current == nil && s.series != nil && !time.Now().Before(s.retryAt) {
		var err error
		s.current, err = s.series.next()
		s.check(err)
	}
	return s.current != nil
}

// recordDrops reports whether the file is still open. Drops for which it has no room are left to its last block.
func (s *Saver) recordDrops() bool {
	if s.unrecorded == 0 || !s.fits(s.current.out.Size()+capture.DropsSize) {
		return true
	}
	return s.record(capture.Statistics{Time: s.clock.now()})
}

func (s *Saver) record(statistics capture.Statistics) bool {
	if s.unplaced {
		statistics.DroppedSince = s.current.began
	}
	statistics.Dropped, s.unrecorded, s.unplaced = s.unrecorded, 0, false
	return s.check(s.current.writeStatistics(statistics))
}

// closeCurrent ends a file with what its packets do not show.
func (s *Saver) closeCurrent(omissions capture.Omissions) {
	f, last := s.current, capture.Statistics{Time: s.clock.now(), Omissions: omissions}
	if f.packets > 0 {
		last.Overtime = s.clock.since(f.last)
		last.Time = f.last.Time + int64(last.Overtime)
	}
	if (last.Overtime > 0 || omissions != 0 || s.unrecorded > 0) && !s.record(last) {
		return
	}
	if s.check(f.flush()) && s.check(f.disk.Close()) {
		s.current = nil
		s.index.commit()
	}
}

// check gives up the current file after an error, and reports whether there was none.
func (s *Saver) check(cause error) bool {
	if cause == nil {
		return true
	}
	err := outfile.Error(s.options.Name, cause)
	s.options.Warn(err)
	if f := s.current; f != nil {
		s.current = nil
		s.unrecorded += f.abandon()
		if s.series != nil && f.disk.written == 0 {
			s.series.removeNewest()
		}
	}
	s.index.rollBack()
	s.err, s.retryAt = cmp.Or(s.err, err), time.Now().Add(retryInterval)
	return false
}

// Locate returns the file of a series that a packet went to, and its number there. It is for runs with one input, and
// may be called from any goroutine.
func (s *Saver) Locate(at reassembly.Position) (name string, packet uint64, saved bool) {
	return s.index.find(at.Packet)
}

// Ending is what is known of the inputs once the reading is over.
type Ending struct {
	Dropped   uint64 // in all, which is more than the batches told if the reading was stopped
	Omissions capture.Omissions
}

// Close ends the last file, and returns the first failure of the run.
func (s *Saver) Close(end Ending) error {
	s.unrecorded += end.Dropped - min(end.Dropped, s.toldDrops)
	// What a failure cost is worth a file without packets, and a last try at once.
	if s.unrecorded > 0 || end.Omissions != 0 && s.selected > 0 {
		s.retryAt = time.Time{}
		s.open()
	}
	if s.current != nil {
		s.closeCurrent(end.Omissions)
	}
	return s.err
}
