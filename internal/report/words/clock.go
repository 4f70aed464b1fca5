package words

import (
	"cmp"
	"fmt"

	"dvsniff/dissect"
)

// Clock says how an input's clock stands to the first input's. It is empty where nothing shows a difference.
func Clock(input *dissect.Input) string {
	reference := cmp.Or(input.ClockReference, "the first input")
	switch {
	case input.ClockOffset > 0:
		return fmt.Sprintf("clock %s behind %s", Duration(input.ClockOffset), reference)
	case input.ClockOffset < 0:
		return fmt.Sprintf("clock %s ahead of %s", Duration(-input.ClockOffset), reference)
	case input.ClockUnrelated:
		return "clock not tied to the first input"
	}
	return ""
}
