package dissect

import (
	"cmp"
	"maps"
	"slices"

	"dvsniff/dissect/internal/words"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// scopesPerNewcomer take more memory than a connection with one scope.
const scopesPerNewcomer = 3

func (o *Options) memory() budget.Total {
	return budget.Total(cmp.Or(max(o.MaxMemory, 0), DefaultMaxMemory))
}

// memoryNotes says which of the notes that come once in a run have come.
type memoryNotes struct{ shortened, turnedAway bool }

func (d *Dissector) noteShortened(at reassembly.Position) {
	if !d.memoryNoted.shortened {
		d.memoryNoted.shortened = true
		d.emit(d.finding(LimitReached, at, words.ListsShortened))
	}
}

// evictionQueue lists the connections whose scopes are next to make room, oldest first.
type evictionQueue struct {
	ids     []uint64
	renewAt uint64 // a connection's ID, which spreads the cost of sorting
}

// makeRoom gives up old scopes for a new connection, so that what comes after a flood is still checked.
func (d *Dissector) makeRoom(tcp *reassembly.Conn) {
	q := &d.evictions
	if len(q.ids) == 0 && tcp.ID >= q.renewAt {
		q.ids, q.renewAt = slices.Sorted(maps.Keys(d.unreported)), tcp.ID+uint64(len(d.unreported)/8)
	}
	for gone := 0; gone < scopesPerNewcomer && len(q.ids) > 0 && d.memory.Full(); {
		if c := d.unreported[q.ids[0]]; c != nil && c.scopes.GiveUpOldest(tcp.Start) {
			gone++
		} else {
			q.ids = q.ids[1:]
		}
	}
}

// turnAway leaves a new connection unread. Nothing says that it is not Diverge, so the note is a partial one.
func (d *Dissector) turnAway(tcp *reassembly.Conn) reassembly.Stream {
	tcp.Ignore()
	if !d.memoryNoted.turnedAway {
		d.memoryNoted.turnedAway = true
		f := d.finding(LimitReached, tcp.Start, words.NoRoomForConnections)
		f.Partial = true
		d.emit(f)
	}
	return unreadStream{}
}

type unreadStream struct{}

func (unreadStream) Data(reassembly.Side, []byte, reassembly.Position) {}
func (unreadStream) Gap(reassembly.Side, int64, reassembly.Position)   {}
func (unreadStream) Close(reassembly.End)                              {}
