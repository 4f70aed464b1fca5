package evidence

import (
	"context"
	"errors"
	"maps"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/evidence/scrub"
	"dvsniff/reassembly"
)

// sink takes the packets of a file, each with its comments.
type sink func(p *reassembly.Packet, comments []string) error

// replay gives the packets of a selection as the file has them, as often as it is asked.
type replay struct {
	*Incident
	selection  *selection
	transcript *scrub.Transcript // nil for real packets
}

func (i *Incident) replay(d *selection) (*replay, error) {
	r := &replay{Incident: i, selection: d}
	if !i.options.Scrub {
		return r, nil
	}
	originals := newSource(i.options.Dissect.Inputs, r.secrets(), r.originals)
	originals.retimed = true
	defer originals.Close()
	var err error
	r.transcript, err = scrub.Read(originals, i.analysisOptions(), i.memory.Evidence())
	if err != nil {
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
	d := r.selection
	result := Result{Connections: len(d.sockets), Part: d.windows != nil, Shifted: d.shifted, Scrubbed: r.options.Scrub, Narrowed: r.options.Listing != Everything}
	for socket := range d.sockets {
		result.Excerpt = result.Excerpt || d.archive.factsOf(socket).excerpt
	}
	file := newSource([]string{"evidence"}, r.keylog(), func(yield func(*reassembly.Packet) error) error {
		var numbered reassembly.Packet
		return r.packets(func(p *reassembly.Packet, _ []string) error {
			result.Packets++
			numbered = *p
			numbered.At.Input, numbered.At.Packet = 0, uint64(result.Packets)
			return yield(&numbered)
		})
	})
	defer file.Close()
	found, byRule := newTally(), newTally()
	events := dissect.Events{Finding: func(f *dissect.Finding) {
		found.addIfIn(&r.targets.tally, f)
		byRule.addRule(f)
	}}
	unshown := r.finishedScopes()
	if len(unshown) > 0 {
		events.Scope = func(s *dissect.Scope) {
			if kind := (scopeKind{s.Scope, s.Outcome}); unshown[kind] > 0 {
				unshown[kind]--
			}
		}
	}
	// A packet hook keeps the Reader on this goroutine, since the run itself may be using the other core.
	reader, err := dissect.NewReader(file, events, r.analysisOptions(), dissect.Hooks{Packet: func(*reassembly.Packet, reassembly.Placement) {}})
	if err != nil {
		return result, err
	}
	err = reader.Read(context.Background())
	analysed, closeErr := reader.Close()
	for _, p := range analysed.Problems {
		found.addProblem(p)
		byRule.addProblem(p)
	}
	result.Unshown, result.Invented = r.targets.beyond(&found), byRule.beyond(&r.known)
	for _, n := range unshown {
		result.ScopesUnshown += n
	}
	if d.archive.whole() && r.options.Listing == Everything {
		result.Miscounted = r.targets.differing(&found)
	}
	return result, errors.Join(err, closeErr)
}

// analysisOptions are those of the run, for packets that are at hand and on one clock.
func (i *Incident) analysisOptions() dissect.Options {
	options := i.options.Dissect
	options.Live, options.Payloads, options.Errors, options.KeyLogs, options.MaxPackets = false, false, false, nil, 0
	options.MaxMemory, options.Reassembly.Memory = int(i.memory), i.memory.TCP()
	return options
}

// secrets returns the TLS secrets of the selection's sockets.
func (r *replay) secrets() []byte {
	var keylog []byte
	for _, socket := range slices.Sorted(maps.Keys(r.selection.sockets)) {
		keylog = append(keylog, r.selection.archive.factsOf(socket).keylog...)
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
			comments = r.targets.comments[placeOf(p.At)]
		}
		last = *p
		if !r.selection.shifted {
			last.At.Time -= r.times.correction(p.At)
		}
		return to(&last, comments)
	}
	var err error
	if r.transcript != nil {
		err = r.transcript.Packets(pass)
	} else {
		err = r.originals(func(p *reassembly.Packet) error { return pass(p, false) })
	}
	end := min(r.span.until, r.selection.until())
	if !r.selection.shifted {
		end -= r.times.step(r.latest)
	}
	if err == nil && len(r.targets.problems) > 0 && end > last.At.Time {
		return to(endMark(last.Link, end), []string{endComment})
	}
	return err
}

// originals passes on the packets as they were captured, on the corrected timeline.
func (r *replay) originals(yield func(*reassembly.Packet) error) error {
	d, counts := r.selection, map[uint64]int{}
	return d.archive.each(d.sockets, r.times.Offsets, func(p *reassembly.Packet, socket uint64) error {
		if d.windows != nil {
			counts[socket]++
			if opening := counts[socket] <= openingPackets && p.At.Time <= d.until(); !opening && !overlaps(d.windows, window{p.At.Time, p.At.Time}) {
				return nil
			}
		}
		return yield(p)
	})
}
