package scrub

import "dvsniff/internal/spill"

// numbering gives each key the number of different ones that came before it. Equal keys get equal numbers, and unlike
// a hash, a number offers nothing to test a guess against.
type numbering struct{ numbers spill.Map[uint32] }

func newNumbering(store *spill.Store) numbering { return numbering{spill.NewMap[uint32](store)} }

func (n *numbering) of(key uint64) uint32 {
	number, known := n.numbers.Get(key)
	if !known {
		number = uint32(n.numbers.Len())
		n.numbers.Set(key, number)
	}
	return number
}
