package simulate

import (
	"slices"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// A wrong time is put only between packets that follow each other closely. In a silence it would hide how long that
// lasted, and no reader could tell the truth.
const closely = 5 * time.Millisecond

// pickBusy returns a segment that fits, and that the one before and the one after are close to.
func (r *recorder) pickBusy(f *File, fits func(i int) bool) (int, bool) {
	if len(f.Segments) < 3 {
		return 0, false
	}
	for range 100 {
		i := 1 + r.flaws.IntN(len(f.Segments)-2)
		if f.Segments[i+1].Time-f.Segments[i-1].Time < int64(closely) && fits(i) {
			return i, true
		}
	}
	return 0, false
}

// stepClock moves the times from one packet on. Its sender was captured before, so its TCP timestamp shows the step.
func (r *recorder) stepClock(f *File) {
	f.timestamps = true
	first, ok := r.pickBusy(f, func(i int) bool {
		next := f.Segments[i]
		return slices.ContainsFunc(f.Segments[:i], func(s wiretest.Segment) bool { return s.Src == next.Src && s.Dst == next.Dst })
	})
	if !ok {
		return
	}
	r.steppedAt = time.Duration(f.Segments[first].Time - wiretest.Start)
	step := pick(r.flaws, 50*time.Millisecond, 2*time.Second, 30*time.Second, time.Hour) * pick[time.Duration](r.flaws, 1, -1)
	for i := first; i < len(f.Segments); i++ {
		f.Segments[i].Time += int64(step)
	}
}

// misdate gives one packet a wrong time, which may be in 1970.
func (r *recorder) misdate(f *File) {
	if i, ok := r.pickBusy(f, func(int) bool { return true }); ok {
		const year = 365 * 24 * time.Hour
		f.Segments[i].Time += int64(pick(r.flaws, -time.Duration(wiretest.Start), -time.Hour, -30*time.Second, 30*time.Second, time.Hour, year))
	}
}
