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
		if len(data) < size+4 {
			return 0
		}
		h.key = maskKey(binary.LittleEndian.Uint32(data[size:]))
		size += 4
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
	wide := uint64(k) | uint64(k)<<32
	i := 0
	for ; i+8 <= len(dst); i += 8 {
		binary.LittleEndian.PutUint64(dst[i:], binary.LittleEndian.Uint64(src[i:])^wide)
	}
	for ; i < len(dst); i++ {
		dst[i] = src[i] ^ byte(wide)
		wide >>= 8
	}
}

// IsControlFrame reports whether data is exactly one control frame, such as a ping.
func IsControlFrame(data []byte) bool {
	var h header
	size := h.parse(data)
	return size > 0 && h.control() && h.follows(false) && uint64(len(data)-size) == h.length
}
