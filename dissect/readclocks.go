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
	"dvsniff/dissect/internal/timeline/offset"
	"dvsniff/reassembly"
)

// alignClocks looks through several files before they are analysed, and puts them on one timeline as far as their
// traffic allows. A file that cannot be read is left to the analysis to report.
func (r *Reader) alignClocks(ctx context.Context) {
	if r.files == nil || len(r.taken) < 2 || !r.files.Rereadable() {
		return
	}
	inputs := r.files.Inputs()
	survey, extents := offset.NewSurvey(len(inputs)), make([]offset.Extent, len(inputs))
	for _, alone := range smallestFirst(offset.Unrelated(len(inputs)).Groups(), inputs) {
		i := alone[0]
		segments := survey.Segments(i, inputs[i].Name)
		r.sampleSegments(ctx, i, segments)
		extents[i] = segments.Extent()
	}
	clocks := offset.Rotated(extents, survey)
	clocks.Align(survey)
	r.adopt(clocks)

	// Hosts that share no socket may still share tunnels.
	groups := withNeighbours(clocks.Groups(), extents)
	if len(groups) == 0 {
		return
	}
	survey = offset.NewSurvey(len(groups))
	for _, group := range smallestFirst(groups, inputs) {
		r.sampleCalls(ctx, group, survey.Calls(group[0]))
	}
	clocks.Align(survey)
	r.adopt(clocks)
}

// withNeighbours keeps the groups that are near enough in time to another to be aligned with it.
func withNeighbours(groups [][]int, extents []offset.Extent) (kept [][]int) {
	near := func(a, b []int) bool {
		return a[0] != b[0] && slices.ContainsFunc(a, func(i int) bool {
			return slices.ContainsFunc(b, func(j int) bool { return extents[i].Near(&extents[j]) })
		})
	}
	for _, group := range groups {
		if slices.ContainsFunc(groups, func(other []int) bool { return near(group, other) }) {
			kept = append(kept, group)
		}
	}
	return kept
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

func (r *Reader) sampleSegments(ctx context.Context, input int, segments *offset.Segments) {
	file := r.files.Again(input)
	defer file.Close()
	headers := reassembly.NewHeaderReader(r.options.Reassembly)
	for packets := uint64(0); r.options.MaxPackets == 0 || packets < r.options.MaxPackets; {
		batch, err := file.Next(ctx)
		if err != nil {
			return
		}
		packets += uint64(len(batch.Packets))
		for i := range batch.Packets {
			if h := headers.Read(&batch.Packets[i]); h != nil {
				segments.Add(h, batch.Packets[i].At.Time)
			}
		}
	}
}

var tunnelVantages = [...]offset.Vantage{model.Connector: offset.AtConnector, model.Acceptor: offset.AtAcceptor}

// callSampler reads the model for the relayed frames that have a digest.
type callSampler struct {
	model.NoTunnelEvents
	calls *offset.Calls
}

func (s callSampler) Relayed(end *model.TunnelEnd, f *model.Frame) {
	if end == nil || f.Digest == 0 {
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
	scout, err := NewReader(files, Events{}, options, Hooks{})
	if err != nil {
		return
	}
	scout.dissector.stopSoonAfter(ctx)
	scout.dissector.setClocks(r.options.Clocks)
	scout.dissector.endpoints.Tunnels = append(scout.dissector.endpoints.Tunnels, callSampler{calls: calls})
	_ = scout.run(ctx)
	_, _ = scout.Close()
}

func (r *Reader) adopt(clocks offset.Clocks) {
	r.options.Clocks = make([]Clock, len(clocks))
	for i, clock := range clocks {
		r.options.Clocks[i] = Clock(clock)
	}
	r.dissector.setClocks(r.options.Clocks)
	r.files.Align(offsetsOf(r.options.Clocks))
}

func offsetsOf(clocks []Clock) []time.Duration {
	offsets := make([]time.Duration, len(clocks))
	for i, clock := range clocks {
		offsets[i] = clock.Offset
	}
	return offsets
}

// Offsets returns what was added to each input's times, for capture.Files.Align.
func (r *Reader) Offsets() []time.Duration { return offsetsOf(r.options.Clocks) }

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
