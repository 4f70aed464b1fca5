package websocket

import (
	"encoding/binary"
	"math/bits"
)

const (
	opContinuation = 0
	opText         = 1
	opBinary       = 2
	opClose        = 8
	opPing         = 9
	opPong         = 10

	finalBit      = 0x80
	compressedBit = 0x40
	reservedBits  = 0x30

	minHeaderSize = 2
	maxHeaderSize = 14
	keySize       = 4
	maxControl    = 125
)

// header is a WebSocket frame header.
type header struct {
	length uint64
	key    maskKey
	first  byte // FIN, RSV and opcode
	masked bool
}

func (h *header) opcode() byte     { return h.first & 0x0f }
func (h *header) final() bool      { return h.first&finalBit != 0 }
func (h *header) compressed() bool { return h.first&compressedBit != 0 }
func (h *header) control() bool    { return h.opcode() >= opClose }

// parse returns the size of the header at the start of data, or 0 if data ends first.
func (h *header) parse(data []byte) int {
	if len(data) < 2 {
		return 0
	}
	h.first, h.masked, h.length, h.key = data[0], data[1]&0x80 != 0, uint64(data[1]&0x7f), 0
	size := 2
	switch h.length {
	case 126:
		size = 4
		if len(data) < size {
			return 0
		}
		h.length = uint64(binary.BigEndian.Uint16(data[2:]))
	case 127:
		size = 10
		if len(data) < size {
			return 0
		}
		h.length = binary.BigEndian.Uint64(data[2:])
	}
	if h.masked {
		if len(data) < size+keySize {
			return 0
		}
		h.key = maskKey(binary.LittleEndian.Uint32(data[size:]))
		size += keySize
	}
	return size
}

// follows reports whether the frame may come next, given whether a fragmented message is under way.
func (h *header) follows(midMessage bool) bool {
	switch op := h.opcode(); {
	case h.first&reservedBits != 0:
		return false
	case h.control():
		return op <= opPong && h.final() && !h.compressed() && h.length <= maxControl
	case op == opContinuation:
		return midMessage && !h.compressed()
	default:
		return op <= opBinary && !midMessage
	}
}

// maskKey has the key byte for the next payload byte in its low bits.
type maskKey uint32

func (k maskKey) after(n int) maskKey { return maskKey(bits.RotateLeft32(uint32(k), -8*(n&3))) }

// unmask fills dst from the start of src.
func (k maskKey) unmask(dst, src []byte) {
	src = src[:len(dst)]
	wide, i := uint64(k)|uint64(k)<<32, 0
	for ; i+8 <= len(src); i += 8 {
		binary.LittleEndian.PutUint64(dst[i:i+8], binary.LittleEndian.Uint64(src[i:i+8])^wide)
	}
	if i+4 <= len(src) {
		binary.LittleEndian.PutUint32(dst[i:i+4], binary.LittleEndian.Uint32(src[i:i+4])^uint32(k))
		i += 4
	}
	for ; i < len(src); i++ {
		dst[i] = src[i] ^ byte(k)
		k >>= 8
	}
}

// maskBlock is how many bytes unmaskLong takes in one step.
const maskBlock = 128

// unmaskLong is unmask with its loop unrolled.
func (k maskKey) unmaskLong(dst, src []byte) {
	wide := uint64(k) | uint64(k)<<32
	four := func(to, from *[32]byte) {
		binary.LittleEndian.PutUint64(to[0:], binary.LittleEndian.Uint64(from[0:])^wide)
		binary.LittleEndian.PutUint64(to[8:], binary.LittleEndian.Uint64(from[8:])^wide)
		binary.LittleEndian.PutUint64(to[16:], binary.LittleEndian.Uint64(from[16:])^wide)
		binary.LittleEndian.PutUint64(to[24:], binary.LittleEndian.Uint64(from[24:])^wide)
	}
	for len(dst) >= maskBlock {
		to, from := (*[maskBlock]byte)(dst), (*[maskBlock]byte)(src)
		four((*[32]byte)(to[0:]), (*[32]byte)(from[0:]))
		four((*[32]byte)(to[32:]), (*[32]byte)(from[32:]))
		four((*[32]byte)(to[64:]), (*[32]byte)(from[64:]))
		four((*[32]byte)(to[96:]), (*[32]byte)(from[96:]))
		dst, src = dst[maskBlock:], src[maskBlock:]
	}
	k.unmask(dst, src)
}

// IsControlFrame reports whether data is exactly one control frame, such as a ping.
func IsControlFrame(data []byte) bool {
	if len(data) < minHeaderSize || data[0] < finalBit|opClose || data[0] > finalBit|opPong {
		return false
	}
	length := int(data[1] & 0x7f)
	return length <= maxControl && len(data) == minHeaderSize+keySize*int(data[1]>>7)+length
}
