package main

import (
	"errors"
	"fmt"
	"slices"

	"dvsniff/capture"
	"dvsniff/internal/outfile"
)

// checkDestinations refuses outputs that would destroy an input, a capture or each other. It opens nothing for writing.
func (c *config) checkDestinations(inputs []string) error {
	others := append(slices.Clone(c.outputs), c.evidence)
	if err := outfile.CheckDestinations(append(others, c.save.Name), inputs); err != nil {
		return err
	}
	var errs []error
	for _, name := range others {
		if c.save.InSeries(name) {
			errs = append(errs, fmt.Errorf("%s is a name that the rotation of %s uses; choose another name", name, c.save.Name))
		}
	}
	for _, name := range c.outputs {
		if content := capture.Inspect(name); content == capture.HoldsCapture || content == capture.HoldsEvidence {
			errs = append(errs, fmt.Errorf("%s holds a capture, which -o never replaces; choose another name, or move the file away", name))
		}
	}
	if c.force {
		return errors.Join(errs...)
	}
	// A rotation writes only files that are not there yet.
	if c.save.Size == 0 {
		errs = append(errs, refusal("-w", c.save.Name, capture.Inspect(c.save.Name)))
	}
	if content := capture.Inspect(c.evidence); content != capture.HoldsEvidence {
		errs = append(errs, refusal("--evidence", c.evidence, content))
	}
	return errors.Join(errs...)
}

// refusal returns nil for content that may be replaced.
func refusal(flag, name string, content capture.Content) error {
	holds := "holds a capture"
	switch content {
	case capture.HoldsNoCapture:
		return nil
	case capture.MayHoldCapture:
		holds = "may hold a capture"
	}
	return fmt.Errorf("%s %s, which %s would replace; choose another name, move the file away, or add --force", name, holds, flag)
}
