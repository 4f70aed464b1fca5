package evidence

import (
	"context"
	"errors"
	"io"
	"time"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// blockSize is how many packets share one allocation of the index.
const blockSize = 1 << 14

// index is the store for files. It notes each packet's socket, and reads the files again for the packets themselves.
type index struct {
	files  []string
	blocks [][]*[blockSize]uint32 // by input and packet number; 0 for a packet that was not analysed
	facts  map[uint64]*facts
}

func newIndex(files []string, inputs int) *index {
	return &index{files: files, blocks: make([][]*[blockSize]uint32, inputs), facts: map[uint64]*facts{}}
}

func (x *index) add(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) {
	if placement.Conn == 0 {
		return
	}
	for _, at := range append(assembler.Fragments(), p.At) {
		blocks := &x.blocks[at.Input]
		for uint64(len(*blocks)) <= at.Packet/blockSize {
			*blocks = append(*blocks, new([blockSize]uint32))
		}
		(*blocks)[at.Packet/blockSize][at.Packet%blockSize] = uint32(placement.Conn)
	}
	// Most sockets of a busy host are neither Diverge nor a failed dial, and need no facts.
	segment, f := assembler.Segment(), x.facts[placement.Conn]
	if f != nil {
		f.learn(p.At.Time, placement, &segment)
		if !f.diverge && !f.dialled.IsValid() {
			delete(x.facts, placement.Conn)
		}
		return
	}
	var fresh facts
	fresh.learn(p.At.Time, placement, &segment)
	if fresh.diverge || fresh.dialled.IsValid() {
		x.facts[placement.Conn] = new(fresh)
	}
}

func (x *index) socketOf(at reassembly.Position) uint64 {
	if blocks := x.blocks[at.Input]; at.Packet/blockSize < uint64(len(blocks)) {
		return uint64(blocks[at.Packet/blockSize][at.Packet%blockSize])
	}
	return 0
}

func (x *index) diverge(socket uint64) *facts {
	if x.facts[socket] == nil {
		x.facts[socket] = new(facts)
	}
	x.facts[socket].diverge = true
	return x.facts[socket]
}

func (x *index) setSecrets(socket uint64, keylog []byte) { x.diverge(socket).keylog = keylog }
func (x *index) ended(socket uint64, legs []uint64)      { x.diverge(socket).legs = legs }
func (x *index) preserveShort(int64)                     {}
func (x *index) preserve(uint64) bool                    { return true }
func (x *index) sockets() map[uint64]*facts              { return x.facts }

func (x *index) archive() archive {
	frozen := newIndex(x.files, len(x.blocks))
	for input, blocks := range x.blocks {
		for _, block := range blocks {
			frozen.blocks[input] = append(frozen.blocks[input], new(*block))
		}
	}
	for socket, f := range x.facts {
		frozen.facts[socket] = new(*f)
	}
	return frozen
}

var errChanged = errors.New("the set of capture files changed while they were read")

func (x *index) each(sockets map[uint64]bool, offsets []time.Duration, yield func(*reassembly.Packet, uint64) error) error {
	files, err := capture.Open(x.files, capture.Options{})
	if err != nil {
		return err
	}
	defer files.Close()
	if len(files.Inputs()) != len(x.blocks) {
		return errChanged
	}
	files.Align(offsets)
	for {
		batch, err := files.Next(context.Background())
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i := range batch.Packets {
			p := batch.Packets[i]
			socket := x.socketOf(p.At)
			if !sockets[socket] {
				continue
			}
			p.At.Time += int64(batch.Offset)
			if err := yield(&p, socket); err != nil {
				return err
			}
		}
	}
}
