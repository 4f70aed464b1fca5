package simulate

import "time"

// rotate cuts a capture into about two to twelve files, by size or by time. No packet is lost at a cut, and a span of
// time without a packet has no file, as with tcpdump.
func (r *recorder) rotate(whole File) []File {
	parts, bySize := 2+r.flaws.IntN(11), r.flaws.IntN(2) == 0
	const headers = 70
	size := 0
	for _, s := range whole.Segments {
		size += headers + len(s.Payload)
	}
	span := (r.world.end() - r.start) / time.Duration(parts)
	var files []File
	first, written := 0, 0
	for i, s := range whole.Segments {
		if i > first && (bySize && written > size/parts || !bySize && s.Time-whole.Segments[first].Time > int64(span)) {
			files = append(files, whole.part(first, i))
			first, written = i, 0
		}
		written += headers + len(s.Payload)
	}
	return append(files, whole.part(first, len(whole.Segments)))
}

func (f File) part(from, to int) File {
	if to < len(f.Segments) {
		f.droppedLast = 0
	}
	f.Segments = f.Segments[from:to]
	if f.extras != nil {
		f.extras = f.extras[from:to]
	}
	return f
}
