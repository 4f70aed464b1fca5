package dissect

import (
	"cmp"
	"maps"
	"slices"

	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/words"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

const (
	// connExtras covers a connection's upgrade, its small buffers, its notes and its entries in maps.
	connExtras = 512
	// smallTLS is what an idle TLS connection holds. Giving one up would free little.
	smallTLS = 8 << 10
	// scopesPerNewcomer take more memory than a connection with one scope.
	scopesPerNewcomer = 3
)

var (
	socketCost = budget.SizeOf[websocket.Socket]()
	connCost   = budget.SizeOf[conn]() + socketCost + connExtras
)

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

// donors lists the connections whose scopes are next to make room, oldest first.
type donors struct {
	ids     []uint64
	renewAt uint64 // a connection's ID, which spreads the cost of sorting
}

// makeRoom gives up old scopes for a new connection, so that what comes after a flood is still checked.
func (d *Dissector) makeRoom(tcp *reassembly.Conn) {
	q := &d.donors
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

// setCost brings the ledger up to date with what the connection holds, apart from its scopes and its messages.
func (c *conn) setCost(bytes int) {
	c.d.memory.Add(bytes - c.cost)
	c.cost = bytes
}

// weighTLS gives up the decryption if its buffers grow while there is no room for them.
func (c *conn) weighTLS(at reassembly.Position) {
	if size := c.tlsSize(); size > smallTLS && connCost+size > c.cost && c.d.memory.Full() {
		c.emitPartial(c.d.finding(LimitReached, at, words.OnConnection(c.endpoints(), words.NoRoomForTLS)))
		c.tlsLayers[0].GiveUp(at)
	}
	c.setCost(connCost + c.tlsSize())
}

func (c *conn) tlsSize() (bytes int) {
	for _, layer := range c.tlsLayers {
		bytes += layer.Size() + socketCost
	}
	return bytes
}

// releaseIfDone comes at the connection's close. One that has yet to be reported counts until it is.
func (c *conn) releaseIfDone() {
	if c.d.unreported[c.tcp.ID] == nil {
		c.setCost(0)
	}
}
