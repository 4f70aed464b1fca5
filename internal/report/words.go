package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"dvsniff/dissect"
)

// number groups digits in threes.
func number(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count[N uint64 | int](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(uint64(n)) + " " + noun
}

func list(items []string) string {
	if len(items) <= 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Size words a number of bytes.
func Size(bytes uint64) string {
	value, unit := float64(bytes), "B"
	for _, next := range []string{"kB", "MB", "GB", "TB"} {
		if value < 999.95 {
			break
		}
		value, unit = value/1000, next
	}
	if unit == "B" {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("%.1f %s", value, unit)
}

func duration(ms dissect.Millis) string {
	switch {
	case ms < 10:
		return fmt.Sprintf("%.2f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.2f s", ms/1000)
	}
	return ms.Duration().Round(time.Second).String()
}

func optionalDuration(ms *dissect.Millis) string {
	if ms == nil {
		return "-"
	}
	return duration(*ms)
}

func spread(s *dissect.Spread) string {
	return fmt.Sprintf("median %s, p99 %s, worst %s", duration(s.Median), duration(s.P99), duration(s.Worst))
}

func traffic(t dissect.Traffic) string { return number(t.Frames) + " / " + Size(t.Bytes) }

func timeOfDay(t dissect.Time) string { return t.UTC().Format("15:04:05.000000") }

func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
