package dissect

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/offset"
)

// lookAhead reads files before they are analysed, where that tells something in time: their clocks, what they cover,
// and their drops.
func (r *Reader) lookAhead(ctx context.Context) {
	if r.lookedAhead {
		return
	}
	switch r.lookedAhead = true; {
	case r.files == nil || !r.files.Rereadable():
	case len(r.taken) > 1:
		r.foreseeDrops(r.alignClocks(ctx))
	case r.files.MayCountDropsLate():
		r.foreseeDrops(r.firstPass(ctx, 0, nil))
	}
}

// alignClocks puts several files on one timeline as far as their traffic allows, and returns their drops.
func (r *Reader) alignClocks(ctx context.Context) (drops []knownDrops) {
	inputs := r.files.Inputs()
	survey, extents := offset.NewSurvey(len(inputs)), make([]offset.Extent, len(inputs))
	for _, alone := range smallestFirst(offset.Unrelated(len(inputs)).Groups(), inputs) {
		i := alone[0]
		segments := survey.Segments(i, inputs[i].Name)
		drops = append(drops, r.firstPass(ctx, i, segments)...)
		extents[i] = segments.Extent()
	}
	clocks, recordings := offset.Rotated(extents, survey)
	r.assembler.SetRecordings(recordings)
	rotated := slices.Clone(clocks)
	clocks.Align(survey)
	onTheWire := slices.Clone(clocks)
	r.adopt(clocks, rotated)

	// Hosts that share no socket may still share tunnels.
	if groups := clocks.WithNeighbours(extents); len(groups) > 0 {
		survey = offset.NewSurvey(len(groups))
		for _, group := range smallestFirst(groups, inputs) {
			r.sampleCalls(ctx, group, survey.Calls(group[0]))
		}
		clocks.Align(survey)
		r.adopt(clocks, rotated)
	}

	coverage := make([]timeline.Coverage, len(inputs))
	for i := range coverage {
		coverage[i] = timeline.Coverage{Recording: recordings[i], Offset: r.options.Clocks[i].Offset, Wire: onTheWire[i].Group}
		if first, last := extents[i].Span(); last != 0 {
			coverage[i].From, coverage[i].Until = first+int64(clocks[i].Offset), last+int64(clocks[i].Offset)
		}
	}
	r.dissector.timeline.SetCoverage(coverage)
	r.stretches = stretchesOf(coverage, clocks, r.options.Inputs)
	return drops
}

func smallestFirst(groups [][]int, inputs []capture.Input) [][]int {
	size := func(group []int) (bytes int64) {
		for _, i := range group {
			bytes += inputs[i].Bytes
		}
		return bytes
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(size(a), size(b)) })
	return groups
}

var tunnelVantages = [...]offset.Vantage{model.Connector: offset.AtConnector, model.Acceptor: offset.AtAcceptor}

// callSampler reads the model for the relayed frames that have a digest.
type callSampler struct {
	calls *offset.Calls
}

func (callSampler) Strayed(codec.Role, *model.Frame)        {}
func (callSampler) FramesLost(*model.TunnelEnd, codec.Role) {}

func (s callSampler) Relayed(end *model.TunnelEnd, f *model.Frame) {
	if f.Digest == 0 {
		return
	}
	inner, _ := codec.DecodeFrame(f.Header[:]) // It has the size of a header.
	s.calls.Add(&offset.Frame{
		Tunnel: offset.Tunnel{Connection: end.Conn.ID, Scope: end.Scope, ID: end.ID}, Vantage: tunnelVantages[end.Side],
		Sender: f.Sender, Type: inner.Type, Scope: inner.Scope, Digest: f.Digest, Time: f.At.Time,
	})
}

// sampleCalls analyses one group of files by itself, for nothing but its relayed frames.
func (r *Reader) sampleCalls(ctx context.Context, group []int, calls *offset.Calls) {
	files := r.files.Again(group...)
	defer files.Close()
	options := r.options
	options.Payloads, options.Errors = false, false
	options.KeyLogs = slices.DeleteFunc(slices.Clone(options.KeyLogs), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() // A pipe can be read only once.
	})
	firstPass, err := NewReader(files, Events{}, options, Hooks{})
	if err != nil {
		return
	}
	firstPass.dissector.stopSoonAfter(ctx)
	firstPass.dissector.setClocks(r.options.Clocks)
	firstPass.dissector.endpoints.Frames = append(firstPass.dissector.endpoints.Frames, callSampler{calls: calls})
	_ = firstPass.run(ctx)
	_, _ = firstPass.Close()
}

// adopt puts the inputs on their clocks. The part of an offset that only carries a step on into a later file of one
// host is no difference between hosts, and is not reported as one.
func (r *Reader) adopt(clocks, rotated offset.Clocks) {
	r.options.Clocks, r.offsets = make([]Clock, len(clocks)), make([]time.Duration, len(clocks))
	for i, clock := range clocks {
		r.offsets[i] = clock.Offset
		r.options.Clocks[i] = Clock{Group: clock.Group, Offset: clock.Offset - rotated[i].Offset, Uncertainty: clock.Uncertainty}
	}
	r.dissector.setClocks(r.options.Clocks)
	r.files.Align(r.offsets)
}

// Offsets returns what was added to each input's times, for capture.Files.Align.
func (r *Reader) Offsets() []time.Duration { return slices.Clone(r.offsets) }

// describeClock says how an input's clock stands to that of the first one named.
func (r *Reader) describeClock(index int, input *Input) {
	if r.options.Clocks == nil {
		return
	}
	clock := r.options.Clocks[index]
	input.ClockUnrelated = clock.Group != 0 && input.Packets > 0
	if clock.Offset == 0 {
		return
	}
	input.ClockOffset, input.ClockUncertainty = MillisOf(clock.Offset), MillisOf(clock.Uncertainty)
	if clock.Group != 0 {
		input.ClockReference = r.options.Inputs[clock.Group]
	}
}
