package wiretest

import (
	"context"
	"io"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// Source is a capture.Source of one batch.
type Source []reassembly.Packet

// Inputs implements capture.Source, like Close and Next.
func (*Source) Inputs() []capture.Input { return []capture.Input{{Name: "script.pcap"}} }
func (*Source) Close() error            { return nil }

func (s *Source) Next(context.Context) (*capture.Batch, error) {
	batch := &capture.Batch{Packets: *s}
	if *s == nil {
		return nil, io.EOF
	}
	*s = nil
	return batch, nil
}
