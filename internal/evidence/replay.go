package evidence

import (
	"errors"
	"maps"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/evidence/scrub"
	"dvsniff/reassembly"
)

// sink takes the packets of a file, each with its comments.
type sink func(p *reassembly.Packet, comments []string) error

// replay gives the packets of a draft as the file has them, as often as it is asked.
type replay struct {
	*Incident
	draft      *draft
	transcript *scrub.Transcript // nil for real packets
}

func (i *Incident) replay(d *draft) (*replay, error) {
	r := &replay{Incident: i, draft: d}
	if !i.options.Scrub {
		return r, nil
	}
	r.transcript = scrub.New(i.analysisOptions(), r.secrets(), i.memory.Evidence())
	if err := errors.Join(r.originals(r.transcript.Add), r.transcript.End()); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *replay) close() {
	if r != nil && r.transcript != nil {
		r.transcript.Close()
	}
}

// try analyses the packets as dvsniff will when it is given the file.
func (r *replay) try() (Result, error) {
	d := r.draft
	result := Result{Connections: len(d.sockets), Part: d.windows != nil, Shifted: d.shifted, Scrubbed: r.options.Scrub}
	for socket := range d.sockets {
		result.Excerpt = result.Excerpt || d.archive.factsOf(socket).excerpt
	}
	found, byRule, options := newTally(), newTally(), r.analysisOptions()
	options.Inputs = []string{"evidence"}
	dissector := dissect.New(dissect.Events{Finding: func(f *dissect.Finding) {
		if !slices.Contains(options.Ignore, f.Rule) {
			found.addIfIn(&r.charges.tally, f)
			byRule.addRule(f)
		}
	}}, options)
	dissector.AddSecrets(r.keylog())
	assembler := reassembly.NewAssembler(dissector, options.Reassembly)
	err := r.packets(func(p *reassembly.Packet, _ []string) error {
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
	result.Unshown, result.Invented = r.charges.beyond(&found), byRule.beyond(&r.known)
	if d.archive.whole() && r.options.Listing == Everything {
		result.Miscounted = r.charges.differing(&found)
	}
	return result, err
}

// analysisOptions are those of the run, for packets that are at hand and on one clock.
func (i *Incident) analysisOptions() dissect.Options {
	options := i.options.Dissect
	options.Live, options.Payloads, options.Errors, options.Clocks, options.Reassembly.Concurrent = false, false, false, nil, false
	options.MaxMemory, options.Reassembly.Memory = int(i.memory), i.memory.TCP()
	options.DivergePorts = slices.Concat(options.DivergePorts, options.Reassembly.Ports)
	return options
}

// secrets returns the TLS secrets of the draft's sockets.
func (r *replay) secrets() []byte {
	var keylog []byte
	for _, socket := range slices.Sorted(maps.Keys(r.draft.sockets)) {
		keylog = append(keylog, r.draft.archive.factsOf(socket).keylog...)
	}
	return keylog
}

// keylog returns the TLS secrets that go into the file.
func (r *replay) keylog() []byte {
	if r.options.Scrub {
		return nil
	}
	return r.secrets()
}

func (r *replay) packets(to sink) error {
	var last reassembly.Packet
	pass := func(p *reassembly.Packet, extra bool) error {
		var comments []string
		if !extra {
			comments = r.charges.comments[placeOf(p.At)]
		}
		last = *p
		if !r.draft.shifted {
			last.At.Time -= r.offset(p.At.Input)
		}
		return to(&last, comments)
	}
	var err error
	if r.transcript != nil {
		err = r.transcript.Packets(pass)
	} else {
		err = r.originals(func(p *reassembly.Packet) error { return pass(p, false) })
	}
	if end := min(r.span.until, r.draft.until()); err == nil && len(r.charges.problems) > 0 && end > last.At.Time {
		return to(endMark(last.Link, end), []string{endComment})
	}
	return err
}

// originals passes on the packets as they were captured, on the corrected timeline.
func (r *replay) originals(yield func(*reassembly.Packet) error) error {
	d, counts := r.draft, map[uint64]int{}
	return d.archive.each(d.sockets, r.offsets, func(p *reassembly.Packet, socket uint64) error {
		if d.windows != nil {
			counts[socket]++
			if opening := counts[socket] <= openingPackets && p.At.Time <= d.until(); !opening && !overlaps(d.windows, window{p.At.Time, p.At.Time}) {
				return nil
			}
		}
		return yield(p)
	})
}
