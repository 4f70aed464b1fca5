package capture

import (
	"fmt"
	"iter"
	"strings"
	"time"
)

// Omissions is a set of reasons why a saved file lacks part of what it was made from.
type Omissions uint8

// The members of Omissions.
const (
	InputDamaged Omissions = 1 << iota
	FileSkipped
	ReadingStopped
	ReadingFailed
)

// omissionReasons is in the order of the bits. Stored files hold these words, so they must not change.
var omissionReasons = [...]string{
	"the input was cut or damaged",
	"a file that may be a capture was skipped",
	"reading was stopped before the end",
	"reading failed before the end",
}

// The comments of our own statistics blocks. They must not change either.
const (
	omissionPrefix = "dvsniff: incomplete: "
	overtimePrefix = "dvsniff: the capture went on for "
	overtimeSuffix = " after packet %d, the last in this file"
)

// maxOvertime keeps a corrupt comment from overflowing a time.
const maxOvertime = 10 * 365 * 24 * time.Hour

// What one WriteStatistics adds to a file that has an interface.
const (
	DropsSize         = 52 // with nothing but drops
	MaxStatisticsSize = 428
)

// Reasons gives a clause for each member.
func (o Omissions) Reasons() iter.Seq[string] {
	return func(yield func(string) bool) {
		for bit, reason := range omissionReasons {
			if o&(1<<bit) != 0 && !yield(reason) {
				return
			}
		}
	}
}

// Statistics is what a file says about the capture beside its packets.
type Statistics struct {
	Time    int64  // at which this was so
	Dropped uint64 // since the start of the file
	// DroppedSince, if not 0, is the earliest time of the drops that no earlier block counts. Otherwise they lie here.
	DroppedSince int64

	// These belong after the file's last packet.
	Overtime  time.Duration // how long the capture went on after that packet
	Omissions Omissions
}

// WriteStatistics writes an Interface Statistics Block, which takes no frame number. Like Flush, it makes up an
// interface if there is none.
func (w *Writer) WriteStatistics(s Statistics) error {
	w.needInterface()
	// Drops are not known by link type, so the first interface has them all.
	block := appendTime(le.AppendUint32(w.begin(blockStatistics), 0), s.Time)
	if s.Dropped > 0 {
		block = appendOption(block, optionInterfaceDrop, le.AppendUint64(nil, s.Dropped))
	}
	if s.DroppedSince != 0 {
		block = appendOption(block, optionStartTime, appendTime(nil, s.DroppedSince))
	}
	if s.Overtime > 0 {
		block = appendOption(block, optionEndTime, appendTime(nil, s.Time))
		block = appendOption(block, optionComment, fmt.Appendf(nil, overtimePrefix+"%s"+overtimeSuffix, s.Overtime, w.packets))
	}
	for reason := range s.Omissions.Reasons() {
		block = appendOption(block, optionComment, []byte(omissionPrefix+reason))
	}
	return w.end(appendOption(block, 0, nil))
}

// overtime is how long a capture went on after one of its packets.
type overtime struct {
	after uint64
	span  time.Duration
}

// readComments takes what a statistics block of ours says. Other tools' end times are not used, because an editor may
// copy them into a file from which it has removed the last packets. Ours names the last packet, which shows such an edit.
func (p *parser) readComments(options []byte) {
	for code, value := range p.options(options) {
		if code != optionComment {
			continue
		}
		comment := string(value)
		for bit, reason := range omissionReasons {
			if comment == omissionPrefix+reason {
				p.omissions |= 1 << bit
			}
		}
		rest, ours := strings.CutPrefix(comment, overtimePrefix)
		rest, whole := strings.CutSuffix(rest, fmt.Sprintf(overtimeSuffix, p.number-p.beforeSection))
		if span, err := time.ParseDuration(rest); ours && whole && err == nil && span > 0 && span <= maxOvertime {
			p.overtime = overtime{p.number, span}
		}
	}
}

// until returns when the capture ended, or 0 if no block after the latest packet says so.
func (p *parser) until() int64 {
	if p.number == 0 || p.overtime.after != p.number {
		return 0
	}
	return p.time + int64(p.overtime.span)
}
