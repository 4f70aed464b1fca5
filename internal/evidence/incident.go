package evidence

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/internal/evidence/scrub"
	"dvsniff/reassembly"
)

// Incident is everything that one evidence file is made from. It may be written on any goroutine.
type Incident struct {
	options Options
	charges charges
	known   tally
	sockets map[uint64]bool // those of the charges, and the other sockets of their relays and proxies
	archive archive
	span    window
	offsets []time.Duration // by input; nil where all are zero
}

// sink takes the packets of a file, each with its comments.
type sink func(p *reassembly.Packet, comments []string) error

// Write writes the smallest draft that shows the charges, or else the one that comes nearest.
func (i *Incident) Write(w io.Writer) (Result, error) {
	out := capture.NewWriterFor(w, capture.Evidence)
	if len(i.sockets) == 0 {
		return Result{}, out.Flush()
	}
	chosen, result, err := i.choose()
	if err != nil {
		return Result{}, err
	}
	if keylog := i.keylog(chosen); len(keylog) > 0 {
		if err := out.WriteSecrets(keylog); err != nil {
			return Result{}, err
		}
	}
	if err := i.packets(chosen, func(p *reassembly.Packet, comments []string) error { return out.WritePacket(p, comments...) }); err != nil {
		return Result{}, err
	}
	return result, out.Flush()
}

func (i *Incident) choose() (*draft, Result, error) {
	var best *draft
	var result Result
	for _, d := range i.drafts() {
		r, err := i.try(&d)
		switch {
		case errors.Is(err, scrub.ErrTooLarge) && best != nil:
		case err != nil:
			return nil, Result{}, err
		case best == nil || cmp.Or(r.Invented-result.Invented, r.Unshown-result.Unshown, r.Miscounted-result.Miscounted) < 0:
			best, result = &d, r
		}
		if result.Faithful() {
			break
		}
	}
	result.Unshown += i.charges.unkept
	return best, result, nil
}

// try analyses a draft as dvsniff will when it is given the file.
func (i *Incident) try(d *draft) (Result, error) {
	result := Result{Connections: len(d.sockets), Part: d.windows != nil, Shifted: d.shifted, Scrubbed: i.options.Scrub}
	held := i.archive.sockets()
	for socket := range d.sockets {
		result.Excerpt = result.Excerpt || len(i.options.Files) == 0 && (held[socket] == nil || held[socket].excerpt)
	}
	found, byRule, options := newTally(), newTally(), i.analysisOptions()
	options.Inputs = []string{"evidence"}
	dissector := dissect.New(dissect.Events{Finding: func(f *dissect.Finding) {
		if !slices.Contains(options.Ignore, f.Rule) {
			found.addFinding(f)
			byRule.addRule(f)
		}
	}}, options)
	dissector.AddSecrets(i.keylog(d))
	assembler := reassembly.NewAssembler(dissector, options.Reassembly)
	err := i.packets(d, func(p *reassembly.Packet, _ []string) error {
		result.Packets++
		numbered := *p
		numbered.At.Input, numbered.At.Packet = 0, uint64(result.Packets)
		assembler.Packet(&numbered)
		return nil
	})
	assembler.Close()
	err = errors.Join(err, dissector.Close())
	for _, p := range dissector.Problems() {
		found.addProblem(p)
		byRule.addProblem(p)
	}
	result.Unshown, result.Invented = i.charges.beyond(&found), byRule.beyond(&i.known)
	if len(i.options.Files) > 0 && i.options.Listing == Everything {
		result.Miscounted = i.charges.differing(&found)
	}
	return result, err
}

// analysisOptions are those of the run, for packets that are at hand and on one clock.
func (i *Incident) analysisOptions() dissect.Options {
	options := i.options.Dissect
	options.Live, options.Payloads, options.Clocks, options.Reassembly.Concurrent = false, false, nil, false
	options.DivergePorts = slices.Concat(options.DivergePorts, options.Reassembly.Ports)
	return options
}

// secrets returns the TLS secrets of a draft's sockets.
func (i *Incident) secrets(d *draft) []byte {
	var keylog []byte
	held := i.archive.sockets()
	for _, socket := range slices.Sorted(maps.Keys(d.sockets)) {
		if facts := held[socket]; facts != nil {
			keylog = append(keylog, facts.keylog...)
		}
	}
	return keylog
}

// keylog returns the TLS secrets that go into the file.
func (i *Incident) keylog(d *draft) []byte {
	if i.options.Scrub {
		return nil
	}
	return i.secrets(d)
}

// packets passes on the packets of a draft as the file has them.
func (i *Incident) packets(d *draft, to sink) error {
	var last reassembly.Packet
	pass := func(p *reassembly.Packet, extra bool) error {
		var comments []string
		if !extra {
			comments = i.charges.comments[placeOf(p.At)]
		}
		last = *p
		if !d.shifted {
			last.At.Time -= i.offset(p.At.Input)
		}
		return to(&last, comments)
	}
	var err error
	if i.options.Scrub {
		transcript := scrub.New(i.analysisOptions(), i.secrets(d))
		err = i.originals(d, transcript.Add)
		if err == nil {
			err = transcript.Packets(pass)
		}
	} else {
		err = i.originals(d, func(p *reassembly.Packet) error { return pass(p, false) })
	}
	if end := min(i.span.until, d.until()); err == nil && len(i.charges.problems) > 0 && end > last.At.Time {
		return to(endMark(last.Link, end), []string{endComment})
	}
	return err
}

// originals passes on the packets of a draft as they were captured, on the corrected timeline.
func (i *Incident) originals(d *draft, yield func(*reassembly.Packet) error) error {
	counts := map[uint64]int{}
	return i.archive.each(d.sockets, i.offsets, func(p *reassembly.Packet, socket uint64) error {
		if d.windows != nil {
			counts[socket]++
			if opening := counts[socket] <= openingPackets && p.At.Time <= d.until(); !opening && !overlaps(d.windows, window{p.At.Time, p.At.Time}) {
				return nil
			}
		}
		return yield(p)
	})
}
