package words

import (
	"strconv"
	"time"

	"dvsniff/capture"
)

// Jump is the note on a jump in a capture's times. Last says that no more of its kind get one.
func Jump(jump capture.Jump, last bool) (text string) {
	size, direction, side := longTime(jump.Size.Abs()), "forward", "later"
	if jump.Size < 0 {
		direction, side = "back", "earlier"
	}
	switch jump.Kind {
	case capture.StrayTime:
		text = "this packet is stamped " + size + " " + side + " than the packets beside it; that time was not used to measure anything"
	case capture.ClockStep:
		text = "the capture's clock steps " + direction + " by about " + size + " at this packet; durations leave the step out"
	case capture.PossibleStep:
		text = "the capture's time jumps forward by " + size + " at this packet, and TCP does not show whether that time passed or the clock was set; no wait across the jump is a problem"
	default:
		text = "the capture's time jumps " + direction + " by " + size + " at this packet, as where two captures were joined; if they were, name the files instead"
	}
	if last {
		text += "; further such jumps get no note"
	}
	return text
}

func longTime(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= 2*day {
		return strconv.Itoa(int(d/day)) + " days"
	}
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}
