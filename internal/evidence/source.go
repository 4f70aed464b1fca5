package evidence

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// errUnwanted ends a walk over packets whose reader has stopped.
var errUnwanted = errors.New("no more packets are wanted")

// source makes a capture.Source of a function that walks over packets. They are lent, so each is a batch by itself.
type source struct {
	inputs  []capture.Input
	next    func() (*reassembly.Packet, bool)
	stop    func()
	err     error
	batch   capture.Batch
	packet  [1]reassembly.Packet
	keylog  []byte // goes with the first packet
	retimed bool   // the packets are on the corrected timeline
}

func newSource(names []string, keylog []byte, walk func(yield func(*reassembly.Packet) error) error) *source {
	s := &source{inputs: make([]capture.Input, len(names)), keylog: keylog}
	for i, name := range names {
		s.inputs[i].Name = name
	}
	s.next, s.stop = iter.Pull(func(yield func(*reassembly.Packet) bool) {
		s.err = walk(func(p *reassembly.Packet) error {
			if !yield(p) {
				return errUnwanted
			}
			return nil
		})
	})
	return s
}

func (s *source) Inputs() []capture.Input { return s.inputs }

func (s *source) Retimed() bool { return s.retimed }

func (s *source) Next(ctx context.Context) (*capture.Batch, error) {
	if ctx.Err() != nil {
		return nil, io.EOF
	}
	p, ok := s.next()
	if !ok {
		return nil, cmp.Or(s.err, io.EOF)
	}
	s.packet[0] = *p
	s.batch, s.keylog = capture.Batch{Secrets: s.keylog, Packets: s.packet[:]}, nil
	return &s.batch, nil
}

func (s *source) Close() error {
	s.stop()
	return nil
}
