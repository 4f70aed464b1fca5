package timeline

import (
	"dvsniff/codec"
	"dvsniff/reassembly"
)

// firstSilence is the time in which one end of a socket has sent nothing yet. A late start counts as a loss until a
// frame follows, but hides nothing of that time. An end that hangs may never send a frame.
type firstSilence struct{ from, until int64 } // until is 0 while it lasts

// SetRoles says which end is the client. Until then, no silence counts.
func (s *Socket) SetRoles(client reassembly.Side) {
	s.hasRoles, s.client = true, client
}

// Spoke says that an end sent data which may hold a frame.
func (s *Socket) Spoke(from reassembly.Side, time int64) {
	if q := &s.silences[from]; q.until == 0 {
		q.until = time
	}
}

// Skipped says that bytes are missing which an end had sent by a time.
func (s *Socket) Skipped(from reassembly.Side, time int64) {
	if q := &s.silences[from]; q.until == 0 {
		q.from = time
	}
}

// NoteFrame takes a frame that was seen. A file on another clock may have shown the gap before it ahead of its time, so
// that gap may hold answers to what has been asked since.
func (s *Socket) NoteFrame(sender codec.Role, at int64) {
	if s.clockChange != 0 && s.Losses.WholeFrom(sender) == unending {
		s.Losses.Add(sender)
	}
	s.Losses.Frame(sender, at)
}

// lost reports whether the socket shows that frames which a party sent between two times may be missing.
func (s *Socket) lost(sender codec.Role, from, until int64) bool {
	q := &s.silences[s.client^reassembly.Side(sender)]
	silent := s.hasRoles && from > q.from && (q.until == 0 || until < q.until)
	return !silent && s.Losses != nil && s.Losses.Between(sender, from, until)
}

// LostSince reports whether the socket itself shows that frames which a party has sent since a capture time may be
// missing. Unlike Captured, it leaves aside what is known of the capture as a whole.
func (s *Socket) LostSince(sender codec.Role, from int64) bool { return s.lost(sender, from, unending) }
