package capture

import (
	"context"
	"os"
	"slices"
	"time"
	"unsafe"

	"dvsniff/capture/internal/retime"
	"dvsniff/reassembly"
)

const (
	// chunksPerFile buffers circle between a file's reader and the consumer. Together they fit the processor's cache.
	chunksPerFile = 4
	chunkSize     = 512 << 10
	// maxReadAhead files that overlap in time get a goroutine each. Further ones are read on demand, into one small buffer.
	maxReadAhead   = 4
	smallChunkSize = 4 << 10
	// smallFile is a size that takes less time to read than the buffers for reading ahead take to clear.
	smallFile = 64 << 10
	// smallRecord is the size of a typical packet of small frames, with its header in the file.
	smallRecord = 88
	// readerSize allows for what an open file takes besides its buffers.
	readerSize = sampleSize + 2<<10 + retime.Size
)

// cursor is the consumer's place in a file.
type cursor struct {
	*file
	reader        *reader     // if the file is read on demand
	filled, spare chan *chunk // if it is read ahead
	current       *chunk
	packets       []reassembly.Packet // what is left of the current run
	shift         time.Duration       // what its times need, beside the file's offset
	jump          Jump                // at its first packet, until that is handed over
	retimer                           // has the rest of the current chunk
	drops         []drop              // that have yet to be handed over
	drainUntil    time.Time

	buffers, decompressor int // bytes that it has of the budget
}

func (f *Files) startReading(ctx context.Context, file *file) *cursor {
	c, state := &cursor{file: file}, file.state
	c.corrector = retime.New(f.headerReader())
	if f.budget.free() < readerSize+smallChunkSize && !file.streaming {
		c.reader = failedReader(state, noRoom(0))
		return c
	}
	var window int
	window, c.decompressor = f.budget.admit(file)
	if window == 0 {
		c.reader = c.open(f.options, state, maxWindow).spill(ctx, &f.spare)
		return c
	}
	small := state.Bytes < smallFile && file.compression == nil && file.name != "-"
	if (f.readingAhead >= maxReadAhead || small) && !file.streaming {
		c.reader = c.open(f.options, state, window)
		return c
	}
	f.readingAhead++
	f.charge(c, readerSize+chunksPerFile*chunkSize)
	c.filled, c.spare = make(chan *chunk, chunksPerFile), make(chan *chunk, chunksPerFile)
	if f.closed == nil {
		f.closed = make(chan struct{})
	}
	// Opening a FIFO blocks until it has a writer, so that too happens on the goroutine.
	go func(closed <-chan struct{}) { c.readAhead(c.open(f.options, state, window), closed) }(f.closed)
	return c
}

func (f *Files) headerReader() *reassembly.HeaderReader {
	if f.headers == nil {
		f.headers = reassembly.NewHeaderReader(reassembly.Options{})
	}
	return f.headers
}

func (f *Files) charge(c *cursor, buffers int) {
	f.budget.buffers += buffers - c.buffers
	c.buffers = buffers
}

func (f *Files) stopReading(c *cursor) {
	f.charge(c, 0)
	f.budget.decompressors -= c.decompressor
	if c.reader != nil {
		c.reader.close()
	} else {
		f.readingAhead--
	}
}

func (c *cursor) open(options Options, state Input, window int) *reader {
	r := newReader(options.Stdin, c.index, state)
	if c.name != "-" {
		opened, err := os.Open(c.name)
		if err != nil {
			return failedReader(state, &Damage{Reason: "the file could not be opened", Advice: explain(err).Error()})
		}
		r.stored.Reader, r.closer = opened, opened
	}
	r.eager, r.window = c.streaming, window
	if options.Hash {
		r.withHash()
	}
	return r
}

func (c *cursor) readAhead(r *reader, closed <-chan struct{}) {
	defer r.close()
	var free []*chunk
	for range chunksPerFile {
		free = append(free, &chunk{})
	}
	for needed := 1; ; {
		for len(free) < needed {
			select {
			case used := <-c.spare:
				free = append(free, used.recycled(chunkSize))
			case <-closed:
				return
			}
		}
		next := free[0].recycled(chunkSize)
		free = free[:copy(free, free[1:])]
		r.fill(next)
		last := next.err != nil
		// Only one buffer at a time may be swollen by a huge record.
		needed = 1
		if cap(next.buffer) > chunkSize {
			needed = chunksPerFile
		}
		c.filled <- next
		if last {
			return
		}
	}
}

// recycled gives a chunk a buffer of the usual size.
func (c *chunk) recycled(size int) *chunk {
	if cap(c.buffer) != size {
		*c = chunk{buffer: make([]byte, 0, size), Batch: Batch{Packets: make([]reassembly.Packet, 0, size/smallRecord)}}
	}
	return c
}

// readOnDemand refills a chunk, within what is left of the budget.
func (f *Files) readOnDemand(c *cursor, used *chunk) *chunk {
	const keptSize = 128 << 10 // holds a packet from a card that merges segments
	if used == nil || cap(used.buffer) > keptSize {
		used = new(chunk).recycled(smallChunkSize)
	}
	c.reader.maxBuffer = min(maxBuffer, c.buffers+f.budget.free())
	c.reader.fill(used)
	f.charge(c, readerSize+cap(used.buffer)+cap(used.Secrets)+cap(used.Packets)*int(unsafe.Sizeof(reassembly.Packet{})))
	return used
}

// atDrop reports whether a drop comes before the next packet.
func (c *cursor) atDrop() bool {
	if len(c.drops) == 0 {
		return false
	}
	next := c.packets
	if len(next) == 0 {
		next = c.unchecked
	}
	return len(next) == 0 || c.drops[0].after < next[0].At.Packet
}

// takeDrops counts off the drops that come before the next packet.
func (c *cursor) takeDrops(into *Batch) {
	for into.Input = c.index; c.atDrop(); c.drops = c.drops[1:] {
		into.Dropped, into.DroppedEarlier = into.Dropped+c.drops[0].count, into.DroppedEarlier || c.drops[0].earlier
	}
}

// due returns the time of the next packet, on the timeline.
func (c *cursor) due() int64 { return c.packets[0].At.Time + int64(c.offset+c.shift) }

// before orders cursors that have packets.
func (c *cursor) before(time int64, rank int) bool {
	own := c.due()
	return own < time || own == time && c.rank < rank
}

// cursorHeap implements heap.Interface, with the earliest packet first.
type cursorHeap []*cursor

func (h *cursorHeap) Len() int      { return len(*h) }
func (h *cursorHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursorHeap) Push(c any)    { *h = append(*h, c.(*cursor)) }

func (h *cursorHeap) Less(i, j int) bool {
	return (*h)[i].before((*h)[j].due(), (*h)[j].rank)
}

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
