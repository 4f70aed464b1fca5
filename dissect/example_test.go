package dissect_test

import (
	"fmt"
	"log"
	"os"

	"github.com/google/gopacket/pcapgo"

	"dvsniff/dissect"
	"dvsniff/reassembly"
)

func Example() {
	file, err := os.Open("../testdata/pcaps/incident.pcap")
	if err != nil {
		log.Panic(err)
	}
	defer file.Close()
	reader, err := pcapgo.NewReader(file)
	if err != nil {
		log.Panic(err)
	}

	dissector := dissect.New(dissect.Events{Finding: func(f *dissect.Finding) {
		fmt.Println(f.Packet, f.Severity, f.Rule, f.Blame)
	}}, dissect.Options{})
	defer dissector.Close()
	assembler := reassembly.NewAssembler(dissector, reassembly.Options{})
	defer assembler.Close()

	for number := uint64(1); ; number++ {
		data, info, err := reader.ReadPacketData()
		if err != nil {
			break
		}
		at := reassembly.Position{Packet: number, Time: info.Timestamp.UnixNano()}
		assembler.Packet(&reassembly.Packet{Data: data, Length: info.Length, Link: uint16(reader.LinkType()), At: at})
	}
	// Unordered output:
	// 61 violation connected-twice server
	// 71 violation relay-mismatch server
	// 93 violation frame-after-finish server
}
