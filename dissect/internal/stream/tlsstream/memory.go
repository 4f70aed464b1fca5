package tlsstream

import (
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// keysCost covers the hellos, and a few expanded keys for each direction.
const keysCost = 4 << 10

var streamCost = budget.SizeOf[Stream]() + keysCost

// Size returns about how many bytes the stream holds, apart from the calls that wait for a secret.
func (s *Stream) Size() int {
	if s.finished() {
		return streamCost - keysCost
	}
	size := streamCost
	if s.early != nil {
		size += s.early.size
	}
	for i := range s.directions {
		d := &s.directions[i]
		size += cap(d.partial) + cap(d.messages.message)
		if d.search != nil {
			size += cap(d.search.window)
		}
	}
	return size
}

// GiveUp stops the decryption for want of memory, and frees the buffers.
func (s *Stream) GiveUp(at reassembly.Position) {
	for s.wait != nil {
		s.stopWaiting()
	}
	if !s.finished() {
		s.abandon(reasonNoMemory, at)
	}
}
