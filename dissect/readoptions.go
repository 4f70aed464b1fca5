package dissect

import (
	"errors"
	"fmt"
	"slices"

	"dvsniff/codec"
)

// validate names every option that cannot be meant.
func (o *Options) validate() error {
	var errs []error
	for _, limit := range []struct {
		name     string
		negative bool
	}{
		{"Stall", o.Stall < 0},
		{"MaxMemory", o.MaxMemory < 0},
		{"MaxScopes", o.MaxScopes < 0},
		{"MaxCalls", o.MaxCalls < 0},
		{"MaxMessage", o.MaxMessage < 0},
		{"MaxBuffered", o.MaxBuffered < 0},
		{"MaxRelayFrames", o.MaxRelayFrames < 0},
		{"MaxUnpaired", o.MaxUnpaired < 0},
		{"Reassembly.MaxConnections", o.Reassembly.MaxConnections < 0},
		{"Reassembly.MaxQueuedSegments", o.Reassembly.MaxQueuedSegments < 0},
		{"Reassembly.Memory", o.Reassembly.Memory < 0},
		{"Reassembly.IdleTimeout", o.Reassembly.IdleTimeout < 0},
	} {
		if limit.negative {
			errs = append(errs, fmt.Errorf("the option %s is negative; leave it zero for the default", limit.name))
		}
	}
	for _, id := range o.Ignore {
		if _, known := id.Rule(); !known {
			errs = append(errs, fmt.Errorf("the option Ignore has %q, which is no rule; Rules lists them", id))
		}
	}
	for _, kind := range o.IgnoreProblems {
		if _, known := kind.Rule(); !known {
			errs = append(errs, fmt.Errorf("the option IgnoreProblems has %q, which is no kind of problem; ProblemRules lists them", kind))
		}
	}
	if !slices.Contains([]codec.Layout{"", codec.L18, codec.L23}, o.Layout) {
		errs = append(errs, fmt.Errorf("the option Layout is %q; use %s or %s, or leave it empty", o.Layout, codec.L18, codec.L23))
	}
	return errors.Join(errs...)
}
