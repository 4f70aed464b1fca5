package capture

import (
	"iter"
	"math"
	"math/bits"
	"time"
)

const (
	blockSection    = 0x0a0d0d0a
	blockInterface  = 1
	blockObsolete   = 2
	blockSimple     = 3
	blockStatistics = 5
	blockEnhanced   = 6
	blockSecrets    = 10

	byteOrderMagic = 0x1a2b3c4d
	secretsTLS     = 0x544c534b

	optionComment       = 1
	optionStartTime     = 2
	optionEndTime       = 3
	optionApplication   = 4
	optionResolution    = 9
	optionOffset        = 14
	optionPacketDrop    = 4
	optionInterfaceDrop = 5
	optionSystemDrop    = 7

	blockOverhead = 12 // the type, and the length before and after the body
	maxInterfaces = 1 << 16
)

// minimumBody gives the fixed part of each block that is read. Other blocks are passed over.
func minimumBody(kind uint32) (size int, read bool) {
	switch kind {
	case blockEnhanced, blockObsolete:
		return 20, true
	case blockSection:
		return 16, true
	case blockStatistics:
		return 12, true
	case blockInterface, blockSecrets:
		return 8, true
	case blockSimple:
		return 4, true
	}
	return 0, false
}

// numbered reports whether Wireshark gives a frame number to a block that holds no packet: a journal entry, a Sysdig
// event or a custom block.
func numbered(kind uint32) bool {
	return kind == 9 || kind == 0x204 || kind == 0x216 || kind == 0x221 || kind == 0xbad || kind == 0x40000bad
}

type pcapngInterface struct {
	link       uint16
	snapLength uint32
	perSecond  uint64
	offset     int64

	// Drops may be told packet by packet, in statistics, or both.
	droppedByPackets, droppedByStatistics uint64
}

func (i *pcapngInterface) nanoseconds(ticks uint64) int64 {
	switch i.perSecond {
	case 1e6:
		return i.offset + int64(ticks*1000)
	case 1e9:
		return i.offset + int64(ticks)
	}
	high, low := bits.Mul64(ticks%i.perSecond, 1e9)
	fraction, _ := bits.Div64(high, low, i.perSecond)
	return i.offset + int64(ticks/i.perSecond*1e9+fraction)
}

// pcapngBlock returns the size of the block at the start of data, or 0 if it is not all there.
func (p *parser) pcapngBlock(data []byte, batch *Batch) (int, error) {
	if len(data) < blockOverhead {
		return 0, nil
	}
	kind := p.order.u32(data)
	if kind == blockSection {
		p.order = byteOrder(true).u32(data[8:]) == byteOrderMagic
		if p.order.u32(data[8:]) != byteOrderMagic {
			return 0, p.damage("a section header is corrupt")
		}
	}
	size := p.order.u32(data[4:])
	fixed, read := minimumBody(kind)
	switch {
	case size%4 != 0 || size < uint32(blockOverhead+fixed):
		return 0, p.damage("a block has an impossible length")
	case read && size > MaxRecord || size > math.MaxInt32:
		return 0, p.oversize(size)
	case !read:
		if numbered(kind) {
			p.number++
		}
		p.skip = int(size) - blockOverhead
		return blockOverhead, nil
	case len(data) < int(size):
		return 0, nil
	case p.order.u32(data[size-4:]) != size:
		return 0, p.damage("a block's two lengths differ")
	}
	if !p.pcapngBody(kind, data[8:size-4], batch) {
		return 0, p.damage("a block is corrupt")
	}
	return int(size), nil
}

func (p *parser) pcapngBody(kind uint32, body []byte, batch *Batch) bool {
	order := p.order
	switch kind {
	case blockSection:
		p.interfaces, p.beforeSection = p.interfaces[:0], p.number
		p.noteSection(body[16:])
	case blockInterface:
		return p.addInterface(body)
	case blockEnhanced, blockObsolete:
		id, captured := order.u32(body), order.u32(body[12:])
		if kind == blockObsolete {
			id = uint32(order.u16(body))
		}
		if id >= uint32(len(p.interfaces)) || captured > uint32(len(body)-20) {
			return false
		}
		i := &p.interfaces[id]
		p.time = i.nanoseconds(uint64(order.u32(body[4:]))<<32 | uint64(order.u32(body[8:])))
		p.add(batch, body[20:20+captured:20+captured], order.u32(body[16:]), i.link)
		if options := body[20+padded(int(captured)):]; len(options) > 0 || kind == blockObsolete {
			p.setDrops(i, saturatingSum(i.droppedByPackets, p.dropsBefore(kind, body, options)), i.droppedByStatistics, false)
			p.notePacketComments(options)
		}
	case blockSimple:
		if len(p.interfaces) == 0 {
			return false
		}
		i, length := &p.interfaces[0], order.u32(body)
		captured := min(length, i.snapLength, uint32(len(body)-4))
		p.add(batch, body[4:4+captured:4+captured], length, i.link) // It has no time of its own.
	case blockStatistics:
		if id := order.u32(body); id < uint32(len(p.interfaces)) {
			p.countDrops(&p.interfaces[id], body[12:])
		}
		p.readComments(body[12:])
	case blockSecrets:
		if size := order.u32(body[4:]); order.u32(body) == secretsTLS && size <= uint32(len(body)-8) {
			batch.Secrets = append(append(batch.Secrets, body[8:8+size]...), '\n')
		}
	}
	return true
}

func (p *parser) addInterface(body []byte) bool {
	i := pcapngInterface{link: p.order.u16(body), snapLength: p.order.u32(body[4:]), perSecond: 1e6}
	if i.snapLength == 0 {
		i.snapLength = math.MaxUint32
	}
	for code, value := range p.options(body[8:]) {
		switch {
		case code == optionResolution && len(value) == 1 && value[0] <= 19:
			i.perSecond = uint64(math.Pow10(int(value[0])))
		case code == optionResolution && len(value) == 1 && value[0]&0xc0 == 0x80:
			i.perSecond = 1 << (value[0] & 0x3f)
		case code == optionOffset && len(value) == 8:
			i.offset = int64(p.order.u64(value)) * int64(time.Second)
		}
	}
	p.interfaces = append(p.interfaces, i)
	return len(p.interfaces) <= maxInterfaces
}

// countDrops takes an interface's statistics, which count from the start of the capture.
func (p *parser) countDrops(i *pcapngInterface, options []byte) {
	var total uint64
	earlier := !p.saved
	for code, value := range p.options(options) {
		earlier = earlier || code == optionStartTime
		if (code == optionInterfaceDrop || code == optionSystemDrop) && len(value) == 8 && p.order.u64(value) != math.MaxUint64 {
			total = saturatingSum(total, p.order.u64(value))
		}
	}
	p.setDrops(i, i.droppedByPackets, max(total, i.droppedByStatistics), earlier)
}

// dropsBefore returns how many packets a packet's block says were lost since the one before.
func (p *parser) dropsBefore(kind uint32, body, options []byte) uint64 {
	if kind == blockObsolete {
		return uint64(p.order.u16(body[2:]) % math.MaxUint16) // All ones means unknown.
	}
	for code, value := range p.options(options) {
		if code == optionPacketDrop && len(value) == 8 && p.order.u64(value) != math.MaxUint64 {
			return p.order.u64(value)
		}
	}
	return 0
}

func (p *parser) setDrops(i *pcapngInterface, byPackets, byStatistics uint64, earlier bool) {
	before := p.dropped
	p.dropped = saturatingSum(p.dropped, max(byPackets, byStatistics)-max(i.droppedByPackets, i.droppedByStatistics))
	i.droppedByPackets, i.droppedByStatistics = byPackets, byStatistics
	switch fresh, last := p.dropped-before, len(p.drops)-1; {
	case fresh == 0:
	case last >= 0 && p.drops[last].after == p.number:
		p.drops[last].count += fresh
		p.drops[last].earlier = p.drops[last].earlier || earlier
	default:
		p.drops = append(p.drops, drop{p.number, fresh, earlier})
	}
}

func saturatingSum(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }

func (p *parser) options(data []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(data) >= 4 {
			code, size := p.order.u16(data), int(p.order.u16(data[2:]))
			if code == 0 || 4+size > len(data) || !yield(code, data[4:4+size]) {
				return
			}
			data = data[min(len(data), 4+padded(size)):]
		}
	}
}

func padded(size int) int { return (size + 3) &^ 3 }
