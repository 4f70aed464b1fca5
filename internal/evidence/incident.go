package evidence

import (
	"cmp"
	"io"

	"dvsniff/capture"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// Incident is everything that one evidence file is made from. It may be written on any goroutine. Where the Case has
// files, the analysis must wait meanwhile.
type Incident struct {
	options  Options
	memory   budget.Total // for making the file
	targets  targets
	known    tally
	sockets  map[uint64]bool // those of the targets, and the other sockets of their relays and proxies
	archives []archive       // the quickest first
	span     window
	period   window              // the part of it that narrowing selects
	latest   reassembly.Position // of the capture's latest packet
	times    Times
	inputs   map[string]int // by name
}

// Write writes the smallest selection that shows the targets, or else the one that comes nearest.
func (i *Incident) Write(w io.Writer) (Result, error) {
	out := capture.NewWriterFor(w, capture.Evidence)
	if len(i.sockets) == 0 {
		return Result{Narrowed: i.options.Listing != Everything, Unshown: i.targets.unkept, ScopesUnshown: i.targets.scopes.unkept}, out.Flush()
	}
	chosen, result, err := i.choose()
	if err != nil {
		return Result{}, err
	}
	defer chosen.close()
	if keylog := chosen.keylog(); len(keylog) > 0 {
		if err := out.WriteSecrets(keylog); err != nil {
			return Result{}, err
		}
	}
	if err := chosen.packets(func(p *reassembly.Packet, comments []string) error { return out.WritePacket(p, comments...) }); err != nil {
		return Result{}, err
	}
	result.Unshown += i.targets.unkept
	result.ScopesUnshown += i.targets.scopes.unkept
	return result, out.Flush()
}

// choose keeps only one replay at a time, since each may take all the memory.
func (i *Incident) choose() (r *replay, result Result, err error) {
	var best *selection
	for d := range i.selections {
		r.close()
		if r, err = i.replay(d); err != nil {
			return nil, Result{}, err
		}
		tried, err := r.try()
		if err != nil {
			r.close()
			return nil, Result{}, err
		}
		if best == nil || cmp.Or(tried.Invented-result.Invented, tried.Unshown-result.Unshown, tried.ScopesUnshown-result.ScopesUnshown, tried.Miscounted-result.Miscounted) < 0 {
			best, result = d, tried
		}
		if result.Faithful() {
			break
		}
	}
	if r.selection != best {
		r.close()
		r, err = i.replay(best)
	}
	return r, result, err
}
