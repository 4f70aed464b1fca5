package timeline

import (
	"math"
	"time"

	"dvsniff/reassembly"
)

// maxRecordingSpans bounds each list of a recording.
const maxRecordingSpans = 1 << 12

// Coverage is what is known of an input before its first packet.
type Coverage struct {
	// Recording is the first of the inputs that one host wrote one after another, with no time left out between them.
	Recording int
	// From and Until are the input's first and last moment on the timeline.
	From, Until int64
	// Offset is what was added to its times to align it with other hosts.
	Offset time.Duration
	// Wire is shared by inputs that have TCP streams in common, directly or by way of others.
	Wire int
}

// recording is what one capturing process saw: an interface, a pipe, a file, or a series of rotated files.
type recording struct {
	span           // as far as it is known; zero before its first packet
	offset   int64 // from its own clock to the timeline
	wire     int
	group    int   // of its clock
	gaps     spans // when a gap showed that it loses packets
	dropped  spans // the kernel dropped packets somewhere in each
	breaks   spans // it may have stopped in each
	mistimed spans // each may be a step of the clock, and not time that passed
}

// SetCoverage describes each input, after SetClocks. Without it, each of several inputs is a recording of its own, which
// is known to go only as far as its latest packet.
func (t *Timeline) SetCoverage(inputs []Coverage) {
	t.recordings = make([]*recording, len(inputs))
	for i, in := range inputs {
		if t.recordings[in.Recording] == nil {
			t.recordings[in.Recording] = &recording{offset: int64(in.Offset), wire: in.Wire, group: t.group(in.Recording)}
		}
		t.recordings[i] = t.recordings[in.Recording]
		if in.Until != 0 {
			t.recordings[i].cover(span{in.From, in.Until})
		}
	}
}

// SetLive says that every input runs for as long as the clock does.
func (t *Timeline) SetLive() { t.live = true }

// IsLive reports whether SetLive has been called.
func (t *Timeline) IsLive() bool { return t.live }

func (r *recording) cover(s span) {
	if r.until == 0 {
		r.span = s
	}
	r.span = span{min(r.from, s.from), max(r.until, s.until)}
}

func (r *recording) ownTimes() span { return span{r.from - r.offset, r.until - r.offset} }

func (t *Timeline) group(input int) int {
	if input < len(t.inputs) {
		return t.inputs[input].Group
	}
	return -1 - input
}

func (t *Timeline) recordingOf(input int) *recording {
	for next := len(t.recordings); next <= input; next++ {
		t.recordings = append(t.recordings, &recording{wire: t.group(next), group: t.group(next)})
	}
	return t.recordings[input]
}

// end returns the time after which a recording is not known to go on.
func (t *Timeline) end(r *recording) int64 {
	if n := len(r.mistimed); n > 0 && r.mistimed[n-1].until+1 >= r.until { // Only one packet says so.
		return r.mistimed[n-1].from
	}
	if t.live || len(t.inputs) <= 1 {
		return math.MaxInt64
	}
	return r.until
}

// Dropped says that the kernel dropped packets of an input somewhere between two capture times.
func (t *Timeline) Dropped(input int, from, until int64) {
	t.recordingOf(input).dropped.add(span{from, until}, maxRecordingSpans)
}

// Interrupted says that the packets of an input before and after a capture time may be of two captures.
func (t *Timeline) Interrupted(input int, at int64) {
	t.recordingOf(input).breaks.add(span{at, at}, maxRecordingSpans)
}

// Mistimed says that the time between two packets of an input may be a step of its clock.
func (t *Timeline) Mistimed(input int, before, after int64) {
	t.recordingOf(input).mistimed.add(span{before + 1, max(before+1, after-1)}, maxRecordingSpans)
}

// Missed says that a packet has shown earlier ones to be missing from its input, other than by a late start.
func (t *Timeline) Missed(at reassembly.Position) {
	r := t.recordingOf(at.Input)
	r.gaps.add(span{at.Time, at.Time}, maxRecordingSpans)
}

// shows reports whether a recording was running all through a span, and dropped nothing in it.
func (t *Timeline) shows(r *recording, s span) bool {
	ended := t.end(r) < min(s.until, t.Present())
	return !ended && r.from <= s.from && !r.dropped.overlaps(s) && !r.breaks.overlaps(s)
}

// Concurrent reports whether two packets' inputs are known to be of the same time, by something other than relayed
// frames. Otherwise they may be of two runs of one job.
func (t *Timeline) Concurrent(x, y Stamp) bool {
	a, b := t.recordingOf(x.Input), t.recordingOf(y.Input)
	return a.wire == b.wire || t.live || a.until != 0 && b.until != 0 && a.ownTimes().overlaps(b.ownTimes())
}
