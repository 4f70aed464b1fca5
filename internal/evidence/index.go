package evidence

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/internal/spill"
	"dvsniff/reassembly"
)

// index is the store for files. It notes each packet's socket, and reads the files again for the packets themselves.
type index struct {
	files  []string // by input
	memory int      // for reading them
	store  *spill.Store
	// owners is by input and packet number, with 0 for a packet that was not analysed.
	owners []spill.List[uint32]
	facts  spill.List[indexedFacts] // by socket
}

// indexedFacts is facts as a spill.List can hold them.
type indexedFacts struct {
	activity
	legs, keylog spill.Bytes
}

func newIndex(files []string, limits limits) *index {
	x := &index{files: files, memory: limits.files, store: spill.NewStore(limits.kept)}
	x.facts = spill.NewList[indexedFacts](x.store)
	for range files {
		x.owners = append(x.owners, spill.NewList[uint32](x.store))
	}
	return x
}

func (x *index) add(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) {
	if placement.Conn == 0 || x.store.Err() != nil {
		return
	}
	for _, at := range append(assembler.Fragments(), p.At) {
		x.owners[at.Input].Grow(int(at.Packet) + 1)
		x.owners[at.Input].Set(int(at.Packet), uint32(placement.Conn))
	}
	x.update(placement.Conn, func(f *indexedFacts) { f.learn(p.At.Time, placement, new(assembler.Segment())) })
}

func (x *index) update(socket uint64, change func(*indexedFacts)) {
	x.facts.Grow(int(socket) + 1)
	f := x.facts.At(int(socket))
	change(&f)
	x.facts.Set(int(socket), f)
}

func (x *index) setSecrets(socket uint64, keylog []byte) {
	x.update(socket, func(f *indexedFacts) { f.diverge, f.keylog = true, x.store.Put(keylog) })
}

func (x *index) ended(socket uint64, legs []uint64) {
	encoded, _ := binary.Append(nil, binary.NativeEndian, legs) // Numbers always encode.
	x.update(socket, func(f *indexedFacts) { f.diverge, f.legs = true, x.store.Put(encoded) })
}

func (x *index) preserveShort(int64)  {}
func (x *index) preserve(uint64) bool { return true }

func (x *index) archive() archive { return &indexSoFar{x, slices.Clone(x.owners)} }

// indexSoFar is the archive of an index. It shares the index's store, so the analysis must wait while it is used.
type indexSoFar struct {
	*index
	owners []spill.List[uint32] // with the lengths that they had
}

func (x *indexSoFar) whole() bool { return true }

func (x *indexSoFar) factsOf(socket uint64) facts {
	if socket >= uint64(x.facts.Len()) {
		return facts{}
	}
	f := x.facts.At(int(socket))
	legs := make([]uint64, f.legs.Len()/8)
	_, _ = binary.Decode(x.store.AppendTo(nil, f.legs), binary.NativeEndian, legs) // They fit.
	return facts{activity: f.activity, legs: legs, keylog: x.store.AppendTo(nil, f.keylog)}
}

func (x *indexSoFar) sockets() iter.Seq2[uint64, activity] {
	return func(yield func(uint64, activity) bool) {
		for socket := 1; socket < x.facts.Len(); socket++ {
			if !yield(uint64(socket), x.facts.At(socket).activity) {
				return
			}
		}
	}
}

// holding returns the inputs that have packets of some sockets, and the number of those packets.
func (x *indexSoFar) holding(sockets map[uint64]bool) (inputs []int, packets int) {
	for input := range x.owners {
		before := packets
		for i := range x.owners[input].Len() {
			if sockets[uint64(x.owners[input].At(i))] {
				packets++
			}
		}
		if packets > before {
			inputs = append(inputs, input)
		}
	}
	return inputs, packets
}

var errChanged = errors.New("the capture files changed while they were read")

func (x *indexSoFar) each(sockets map[uint64]bool, offsets []time.Duration, yield func(*reassembly.Packet, uint64) error) error {
	inputs, remaining := x.holding(sockets)
	if err := x.store.Err(); err != nil || remaining == 0 {
		return err
	}
	files, err := x.open(inputs, offsets)
	if err != nil {
		return err
	}
	defer files.Close()
	for remaining > 0 {
		batch, err := files.Next(context.Background())
		if errors.Is(err, io.EOF) {
			return errChanged
		} else if err != nil {
			return err
		}
		for _, p := range batch.Packets {
			p.At.Input, p.At.Time = inputs[p.At.Input], p.At.Time+int64(batch.Offset)
			owners := &x.owners[p.At.Input]
			if p.At.Packet >= uint64(owners.Len()) {
				continue
			}
			if socket := uint64(owners.At(int(p.At.Packet))); sockets[socket] {
				remaining--
				if err := yield(&p, socket); err != nil {
					return err
				}
			}
		}
	}
	return x.store.Err()
}

func (x *indexSoFar) open(inputs []int, offsets []time.Duration) (*capture.Files, error) {
	names, theirs := make([]string, len(inputs)), make([]time.Duration, len(inputs))
	for i, input := range inputs {
		if names[i] = x.files[input]; input < len(offsets) {
			theirs[i] = offsets[input]
		}
	}
	files, err := capture.Open(names, capture.Options{Memory: x.memory})
	if err != nil {
		return nil, err
	}
	if len(files.Inputs()) != len(inputs) {
		return nil, errors.Join(errChanged, files.Close())
	}
	files.Align(theirs)
	return files, nil
}
