package relay

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
)

// A frame that crosses is one too many where it leaves, and missing where it entered. This file makes one finding of the two.

// Crossed implements compare.Context.
func (d *direction) Crossed(out *compare.Record, likelyRepeat, entryUnsure bool) bool {
	found := difference{Difference: compare.Difference{Left: new(out.Frame), EntryUnsure: entryUnsure}, direction: d}
	if !found.traceSource(d.pair.auditor.index.find(out.Digest)) && (entryUnsure || !found.searchSource(likelyRepeat)) {
		return false
	}
	d.queue(found.Difference, found.source)
	return true
}

// traceSource looks for the one other tunnel on which the frame entered.
func (d *difference) traceSource(f *indexedFrame) bool {
	if f == nil || f.copies[entering] != 1 || f.ends[entering] == nil || f.ends[entering] == d.direction.entry {
		return false
	}
	left := d.direction.exit.At(d.Left.At)
	if d.direction.pair.auditor.timeline.Before(left, d.direction.entry.At(f.at[entering])) == timeline.Yes {
		return false
	}
	f.leak = max(f.leak, leakSuspected)
	d.Kind, d.source, d.Entered = compare.Crossed, f.ends[entering], new(*d.Left)
	d.Entered.At = f.at[entering]
	return true
}

// distinct reports whether the source of a frame is surely another tunnel. After a loss, one tunnel may have two ends on
// one socket.
func (e *end) distinct(from *direction) bool {
	connect := from.pair.connect
	if e.TunnelEnd != nil && e.Start == model.JoinedLate && e.Conn == connect.Conn && e.Scope == connect.Scope {
		return false
	}
	return e.describe().Announced || e.describe().Connect != nil || e.direction(from.sender) != nil
}

// searchSource is traceSource for a frame that many tunnels carry, such as a finish. It looks for another tunnel that has
// lacked just this frame since just then. One that may merely be slow does not outweigh a likely repeat.
func (d *difference) searchSource(likelyRepeat bool) bool {
	own, a := d.direction, d.direction.pair.auditor
	fits := func(f *model.Frame) bool {
		return f.Digest == d.Left.Digest && f.Digest != 0 && a.inGoodTime(own.entry.At(f.At), own.exit.At(d.Left.At))
	}
	for e := range a.paired.Newest(maxScanned) {
		other := e.direction(own.sender)
		if e.Side != model.Connector || other == nil || other == own {
			continue
		}
		for _, skip := range e.pair.differences {
			if skip.Kind == compare.Skipped && !skip.leaked && fits(skip.Entered) {
				skip.leaked, d.Entered = true, skip.Entered
				break
			}
		}
		if losses := other.exit.Conn.Losses; d.Entered == nil {
			d.Entered = other.Surrender(fits, !likelyRepeat && losses.LastFrame(codec.Server) >= d.Left.At.Time && !losses.Since(other.exit.synced, codec.Server))
		}
		if d.Entered != nil {
			d.Kind, d.source = compare.Crossed, other.entry
			return true
		}
	}
	return false
}

// mayHaveLeaked reports whether a skipped frame may be reported where it left, on another tunnel.
func (d *difference) mayHaveLeaked() bool {
	if d.Kind != compare.Skipped {
		return false
	}
	a := d.direction.pair.auditor
	f := a.indexed(d.Entered)
	if f == nil || f.copies[entering] != 1 {
		return d.leaked
	}
	d.leaked = d.leaked || f.leak == leakReported
	return f.copies[leaving] > 0
}
