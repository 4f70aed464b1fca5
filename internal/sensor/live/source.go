package live

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// idleInterval is how long Next waits for a packet before it reports a quiet link. It also bounds how long a
// cancellation goes unnoticed.
const idleInterval = 25 * time.Millisecond

// LINKTYPE_ numbers.
const (
	linkEthernet = 1
	linkSLL2     = 276
)

// tap is one way of getting packets out of the kernel.
type tap interface {
	// read takes back the packets that it lent last and appends the next ones, without their numbers. It appends
	// none only if the kernel holds none, and then may first wait for some, up to about idleInterval.
	read(packets []reassembly.Packet, wait time.Duration) ([]reassembly.Packet, error)
	// stop makes read return io.EOF after the packets that the kernel holds now.
	stop()
	// newDrops counts the packets that the kernel has dropped since the last call. It may run during a read.
	newDrops() uint64
	linkType() uint16
	close() error
}

// source numbers and counts a tap's packets, and keeps the time while there are none.
type source struct {
	tap          tap
	batch        capture.Batch
	lent, unread []reassembly.Packet // by the tap, and the part of those that no batch has had
	lastReturn   time.Time
	lastPoll     time.Time
	end          error // what Next returns from now on

	mu      sync.Mutex // for the sake of Inputs
	input   capture.Input
	held    heldDrops
	stopped bool
}

func (s *source) Next(ctx context.Context) (*capture.Batch, error) {
	for s.end == nil {
		if ctx.Err() != nil {
			s.stop()
		}
		if len(s.unread) == 0 {
			var err error
			s.lent, err = s.tap.read(s.lent[:0], max(0, idleInterval-time.Since(s.lastReturn)))
			if err != nil {
				s.finish(err)
				continue
			}
			s.unread = s.lent
		}
		now := time.Now()
		if len(s.unread) > 0 || now.Sub(s.lastReturn) >= idleInterval {
			s.fillBatch(now)
			return &s.batch, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = capture.Batch{Dropped: s.held.release(math.MaxInt64)}
	if s.batch.Dropped > 0 {
		return &s.batch, nil
	}
	return nil, s.end
}

// fillBatch takes the unread packets up to the place of a drop, or else the time in which there were none.
func (s *source) fillBatch(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.lastPoll) >= dropPollInterval {
		s.lastPoll = now
		s.pollDrops()
	}
	var packets []reassembly.Packet
	packets, s.unread = s.held.split(s.unread)
	if len(packets) == 0 {
		s.batch = capture.Batch{Idle: now.Sub(s.lastReturn), Dropped: s.held.release(math.MaxInt64)}
	} else {
		s.batch = capture.Batch{Packets: packets, Dropped: s.held.release(packets[len(packets)-1].At.Time)}
	}
	for i := range packets {
		packets[i].At.Packet = s.input.Packets + uint64(i) + 1
		s.input.Bytes += int64(len(packets[i].Data))
	}
	s.input.Count(packets)
	s.lastReturn = now
}

// pollDrops needs the lock.
func (s *source) pollDrops() {
	if !s.stopped {
		count := s.tap.newDrops()
		s.input.Dropped += count
		s.held.add(count, time.Now().UnixNano())
	}
}

// stop fixes the end of the capture. What the kernel drops later is no loss, and is not counted.
func (s *source) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped {
		s.tap.stop()
		s.pollDrops()
		s.stopped = true
	}
}

// finish treats a failed capture like a cut file, so that all that came before is still reported.
func (s *source) finish(cause error) {
	s.stop()
	s.end = io.EOF
	if !errors.Is(cause, io.EOF) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.input.Damage = &capture.Damage{Reason: cause.Error(), Advice: "start the capture again once the interface is back, or capture on any", AfterPacket: s.input.Packets}
	}
}

func (s *source) Link() uint16 { return s.tap.linkType() }

func (s *source) Inputs() []capture.Input {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pollDrops()
	return []capture.Input{s.input}
}

func (s *source) Close() error {
	if errors.Is(s.end, os.ErrClosed) {
		return nil
	}
	s.stop()
	s.mu.Lock()
	s.end, s.held = os.ErrClosed, nil
	s.mu.Unlock()
	return s.tap.close()
}
