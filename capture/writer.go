package capture

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"

	"dvsniff/reassembly"
)

// writtenSnapLength is the largest packet that Wireshark and tcpdump will read.
const writtenSnapLength = 256 << 10

const linkEthernet = 1

var le = binary.LittleEndian

// Writer writes a pcapng file with nanosecond times. After an error, every call returns it.
type Writer struct {
	out     *bufio.Writer
	purpose Purpose
	links   []uint16 // by interface
	block   []byte
	size    int64
	packets uint64
	started bool
}

// NewWriter returns a Writer that buffers until Flush.
func NewWriter(w io.Writer) *Writer { return NewWriterFor(w, "") }

// NewWriterFor is NewWriter for a file that says what it was written for.
func NewWriterFor(w io.Writer, purpose Purpose) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, 256<<10), purpose: purpose}
}

// begin starts a block, after the section header if this is the first.
func (w *Writer) begin(kind uint32) []byte {
	if !w.started {
		w.started = true
		const version, unknownLength = 1, math.MaxUint64
		block := le.AppendUint64(le.AppendUint32(le.AppendUint32(w.begin(blockSection), byteOrderMagic), version), unknownLength)
		_ = w.end(append(block, w.sectionOptions()...))
	}
	return le.AppendUint64(w.block[:0], uint64(kind))
}

func (w *Writer) sectionOptions() []byte {
	if w.purpose == "" {
		return nil
	}
	return appendOption(appendOption(nil, optionApplication, []byte(w.purpose)), 0, nil)
}

func (w *Writer) end(block []byte) error {
	size := uint32(len(block) + 4)
	le.PutUint32(block[4:], size)
	w.block = le.AppendUint32(block, size)
	w.size += int64(size)
	_, err := w.out.Write(w.block)
	return err
}

func appendPadded(block, data []byte) []byte {
	return append(append(block, data...), make([]byte, padded(len(data))-len(data))...)
}

func appendTime(block []byte, time int64) []byte {
	return le.AppendUint32(le.AppendUint32(block, uint32(time>>32)), uint32(time))
}

func appendOption(block []byte, code uint16, value []byte) []byte {
	return appendPadded(le.AppendUint16(le.AppendUint16(block, code), uint16(len(value))), value)
}

func (w *Writer) interfaceFor(link uint16) uint32 {
	if id := slices.Index(w.links, link); id >= 0 {
		return uint32(id)
	}
	const nanoseconds = 9
	block := le.AppendUint32(le.AppendUint32(w.begin(blockInterface), uint32(link)), writtenSnapLength)
	_ = w.end(appendOption(appendOption(block, optionResolution, []byte{nanoseconds}), 0, nil))
	w.links = append(w.links, link)
	return uint32(len(w.links) - 1)
}

// Declare describes an interface of this link type now, and not with its first packet.
func (w *Writer) Declare(link uint16) { w.interfaceFor(link) }

// Size returns how many bytes have been written, flushed or not.
func (w *Writer) Size() int64 { return w.size }

// SizeWith returns how large the file would be with one more packet that has no comments.
func (w *Writer) SizeWith(p *reassembly.Packet) int64 {
	const sectionBlock, interfaceBlock, packetBlock = 28, 32, 32
	size := w.size + packetBlock + int64(padded(min(len(p.Data), writtenSnapLength)))
	if !w.started {
		size += sectionBlock + int64(len(w.sectionOptions()))
	}
	if !slices.Contains(w.links, p.Link) {
		size += interfaceBlock
	}
	return size
}

// WritePacket writes one packet, cut at 256 KiB, with any comments.
func (w *Writer) WritePacket(p *reassembly.Packet, comments ...string) error {
	id, data := w.interfaceFor(p.Link), p.Data[:min(len(p.Data), writtenSnapLength)]
	w.packets++
	block := appendTime(le.AppendUint32(w.begin(blockEnhanced), id), p.At.Time)
	block = le.AppendUint32(le.AppendUint32(block, uint32(len(data))), uint32(max(p.Length, len(p.Data))))
	block = appendPadded(block, data)
	for _, comment := range comments {
		block = appendOption(block, optionComment, []byte(strings.ToValidUTF8(comment[:min(len(comment), math.MaxUint16)], "")))
	}
	if len(comments) > 0 {
		block = appendOption(block, 0, nil)
	}
	return w.end(block)
}

// WriteSecrets embeds TLS key log text.
func (w *Writer) WriteSecrets(keylog []byte) error {
	return w.end(appendPadded(le.AppendUint32(le.AppendUint32(w.begin(blockSecrets), secretsTLS), uint32(len(keylog))), keylog))
}

// Flush writes what is buffered. libpcap refuses a file with no interface, so one that has none gets Ethernet. It also
// refuses a file with two link types, so a caller with packets still to come waits for the first, or calls Declare.
func (w *Writer) Flush() error {
	w.needInterface()
	return w.out.Flush()
}

func (w *Writer) needInterface() {
	if len(w.links) == 0 {
		w.interfaceFor(linkEthernet)
	}
}
