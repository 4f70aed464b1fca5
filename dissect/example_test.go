package dissect_test

import (
	"context"
	"fmt"
	"log"

	"dvsniff/dissect"
)

func ExampleReadFiles() {
	events := dissect.Events{Finding: func(f *dissect.Finding) {
		fmt.Println(f.Packet, f.Severity, f.Rule, f.Blame)
	}}
	result, err := dissect.ReadFiles(context.Background(), []string{"../testdata/pcaps/incident.pcap"}, events, dissect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("verdict:", result.Verdict)
	// Unordered output:
	// 61 violation connected-twice server
	// 71 violation relay-mismatch server
	// 93 violation frame-after-finish server
	// verdict: violations
}
