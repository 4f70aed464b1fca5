package wiretest

import (
	"context"
	"io"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// Source is a capture.Source of one batch.
type Source []reassembly.Packet

// Inputs implements capture.Source.
func (*Source) Inputs() []capture.Input { return []capture.Input{{Name: "script.pcap"}} }

// Close implements capture.Source.
func (*Source) Close() error { return nil }

// Next implements capture.Source.
func (s *Source) Next(context.Context) (*capture.Batch, error) {
	batch := &capture.Batch{Packets: *s}
	if *s == nil {
		return nil, io.EOF
	}
	*s = nil
	return batch, nil
}
