package capture

import (
	"io"
	"os"
	"time"

	"dvsniff/reassembly"
)

const (
	// chunksPerFile buffers circle between a file's reader and the consumer. Together they fit the processor's cache.
	chunksPerFile = 4
	chunkSize     = 512 << 10
	// Past manyFiles that overlap in time, each further one gets small buffers.
	manyFiles      = 8
	smallChunkSize = 8 << 10
)

// cursor is the consumer's place in a file that is being read ahead on a goroutine of its own.
type cursor struct {
	*file
	filled, spare chan *chunk
	current       *chunk
	packets       []reassembly.Packet // what is left of the current chunk
	drainUntil    time.Time
}

func (f *Files) startReading(file *file) *cursor {
	c := &cursor{file: file, filled: make(chan *chunk, chunksPerFile), spare: make(chan *chunk, chunksPerFile)}
	size := chunkSize
	if len(f.merging)+len(f.empty) >= manyFiles {
		size = smallChunkSize
	}
	for range chunksPerFile {
		c.spare <- &chunk{buffer: make([]byte, 0, size)}
	}
	if f.closed == nil {
		f.closed = make(chan struct{})
	}
	go c.readAhead(f.options, f.inputs[file.index], f.closed)
	return c
}

func (c *cursor) readAhead(options Options, state Input, closed <-chan struct{}) {
	source := options.Stdin
	if c.name != "-" {
		// Opening a FIFO blocks until it has a writer, so this too happens here.
		opened, err := os.Open(c.name)
		if err != nil {
			state.Damage = &Damage{Reason: "the file could not be opened: " + explain(err).Error()}
			c.filled <- &chunk{state: state, err: io.EOF}
			return
		}
		defer opened.Close()
		source = opened
	}
	r := newReader(source, c.index, state, c.streaming, options.Hash)
	defer func() { r.release() }()
	for {
		select {
		case next := <-c.spare:
			r.fill(next)
			last := next.err != nil
			if c.filled <- next; last {
				return
			}
		case <-closed:
			return
		}
	}
}

// before orders cursors that have packets.
func (c *cursor) before(time int64, rank int) bool {
	own := c.packets[0].At.Time
	return own < time || own == time && c.rank < rank
}

// cursorHeap implements heap.Interface, with the earliest packet first.
type cursorHeap []*cursor

func (h *cursorHeap) Len() int      { return len(*h) }
func (h *cursorHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursorHeap) Push(c any)    { *h = append(*h, c.(*cursor)) }

func (h *cursorHeap) Less(i, j int) bool {
	return (*h)[i].before((*h)[j].packets[0].At.Time, (*h)[j].rank)
}

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
