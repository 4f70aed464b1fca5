package capture

import (
	"bytes"
	"context"
	"slices"
	"time"

	"dvsniff/capture/internal/retime"
	"dvsniff/reassembly"
)

// JumpKind says what a jump in an input's times was taken for.
type JumpKind uint8

// The kinds of jump. Time that really passed is NoJump.
const (
	NoJump       JumpKind = 0
	StrayTime             = JumpKind(retime.Stray)   // one packet has a wrong time, and Batch.Offset puts it beside its neighbours
	ClockStep             = JumpKind(retime.Step)    // the clock was set, and Batch.Offset undoes that from here on
	PossibleStep          = JumpKind(retime.Unsure)  // the clock may have been set forward; nothing is undone
	Restart               = JumpKind(retime.Restart) // the packets from here on may be of another capture
)

// Jump is something wrong with the time of a batch's first packet.
type Jump struct {
	Kind JumpKind
	Size time.Duration // negative if the time goes back
}

// retimer has the packets of one input whose times have yet to be checked.
type retimer struct {
	corrector *retime.Corrector
	unchecked []reassembly.Packet
	outlook   retime.Outlook
}

// nextRun returns packets that all need the same shift, or none if more have to be added first.
func (r *retimer) nextRun() ([]reassembly.Packet, time.Duration, Jump) {
	run := r.corrector.Next(r.unchecked, r.outlook)
	packets := r.unchecked[:run.Packets:run.Packets]
	r.unchecked = r.unchecked[run.Packets:]
	return packets, run.Shift, Jump{JumpKind(run.Jump.Kind), run.Jump.Size}
}

// detach copies the few unchecked packets, so that their buffer can be used again.
func (r *retimer) detach() {
	r.unchecked = slices.Clone(r.unchecked)
	for i := range r.unchecked {
		r.unchecked[i].Data = bytes.Clone(r.unchecked[i].Data)
	}
}

func (r *retimer) add(packets []reassembly.Packet, outlook retime.Outlook) {
	if len(r.unchecked) > 0 {
		packets = append(r.unchecked, packets...)
	}
	r.unchecked, r.outlook = packets, outlook
}

func outlookAfter(c *chunk) retime.Outlook {
	if c.err != nil {
		return retime.End
	}
	return retime.More
}

// Retimed returns a Source whose batches have a Jump and an Offset for each stray timestamp and each step of the clock,
// as those of Files have. After a jump that no idle time accounts for, it holds a few packets back until the next idle
// batch. A source with several inputs is returned as it is, and so is one whose method Retimed returns true.
func Retimed(source Source) Source {
	if own, tells := source.(interface{ Retimed() bool }); tells && own.Retimed() || len(source.Inputs()) != 1 {
		return source
	}
	return &retimedSource{Source: source, retimer: retimer{corrector: retime.New(reassembly.NewHeaderReader(reassembly.Options{}))}}
}

// Retimed says that the files' times need no further check.
func (*Files) Retimed() bool { return true }

type retimedSource struct {
	Source
	retimer
	out  Batch
	rest Batch // what the source has said beside its packets, and Next has not
	owed bool  // the source's latest batch has not been passed on to its end
	end  error
}

func (s *retimedSource) Next(ctx context.Context) (*Batch, error) {
	for {
		packets, shift, jump := s.nextRun()
		switch {
		case len(s.unchecked) == 0 && (s.owed || len(packets) > 0):
			s.out, s.rest, s.owed = s.rest, Batch{Offset: s.rest.Offset}, false
			s.corrector.Idle(s.out.Idle)
		case len(packets) > 0:
			s.out, s.rest.Secrets = Batch{Secrets: s.rest.Secrets, Offset: s.rest.Offset}, nil
		case s.end != nil:
			return nil, s.end
		default:
			s.fetch(ctx)
			continue
		}
		s.out.Packets, s.out.Offset, s.out.Jump = packets, s.out.Offset+shift, jump
		return &s.out, nil
	}
}

func (s *retimedSource) fetch(ctx context.Context) {
	s.detach()
	in, err := s.Source.Next(ctx)
	if err != nil {
		s.end, s.outlook = err, retime.End
		return
	}
	outlook := retime.More
	if in.Idle > 0 {
		outlook = retime.Pause
	}
	s.add(in.Packets, outlook)
	s.rest.Secrets, s.rest.Offset, s.owed = append(s.rest.Secrets, in.Secrets...), in.Offset, true
	s.rest.Idle, s.rest.Dropped = s.rest.Idle+in.Idle, s.rest.Dropped+in.Dropped
	s.rest.DroppedEarlier = s.rest.DroppedEarlier || in.DroppedEarlier
}
