package reassembly_test

import (
	"encoding/hex"
	"fmt"
	"time"

	"dvsniff/reassembly"
)

// printer is a Handler and the Stream of every connection.
type printer struct{}

func (p printer) Open(c *reassembly.Conn) reassembly.Stream {
	fmt.Println("open", c.Endpoints)
	return p
}

func (printer) Data(_ reassembly.Side, data []byte, at reassembly.Position) {
	fmt.Printf("%q in packet %d\n", data, at.Packet)
}

func (printer) Gap(_ reassembly.Side, length int64, _ reassembly.Position) {
	fmt.Println(length, "bytes are missing")
}

func (printer) Close(reassembly.End)                                                 { fmt.Println("close") }
func (printer) LimitReached(reassembly.Limit, *reassembly.Conn, reassembly.Position) {}
func (printer) Advance(time.Duration)                                                {}

// Two segments are captured in the wrong order, and the one between them not at all.
func Example() {
	const rawIP = 101
	const upToSequence, afterSequence = "4500002a0000000040060000c0000201c0000202" + "9c403a83", "000000005000ffff00000000"
	assembler := reassembly.NewAssembler(printer{}, reassembly.Options{})
	for i, segment := range []string{"00000006" + afterSequence + "796f", "00000001" + afterSequence + "6869"} {
		data, _ := hex.DecodeString(upToSequence + segment)
		assembler.Packet(&reassembly.Packet{Data: data, Link: rawIP, At: reassembly.Position{Packet: uint64(i + 1)}})
	}
	assembler.Close()
	// Output:
	// open [192.0.2.1:40000 192.0.2.2:14979]
	// "hi" in packet 2
	// 3 bytes are missing
	// "yo" in packet 1
	// close
}
