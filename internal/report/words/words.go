// Package words puts numbers, times and lists the way every report has them.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dvsniff/dissect"
)

// Number groups digits in threes.
func Number(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count gives a number and its noun, in the plural where that is due.
func Count[N uint64 | int](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(uint64(n)) + " " + noun
}

// List joins items with commas and a last "and".
func List(items []string) string { return join(items, " and ") }

// Choice joins items with commas and a last "or".
func Choice(items []string) string { return join(items, " or ") }

func join(items []string, last string) string {
	if len(items) <= 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + last + items[len(items)-1]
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

// Duration gives about three digits and a unit.
func Duration(ms dissect.Millis) string {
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

// OptionalDuration gives a dash for nil.
func OptionalDuration(ms *dissect.Millis) string {
	if ms == nil {
		return "-"
	}
	return Duration(*ms)
}

// Spread gives the median, the 99th percentile and the worst.
func Spread(s *dissect.Spread) string {
	return fmt.Sprintf("median %s, p99 %s, worst %s", Duration(s.Median), Duration(s.P99), Duration(s.Worst))
}

// Traffic gives frames and bytes.
func Traffic(t dissect.Traffic) string { return Number(t.Frames) + " / " + Size(t.Bytes) }

// TimeOfDay is in UTC, to the microsecond.
func TimeOfDay(t dissect.Time) string { return t.UTC().Format("15:04:05.000000") }

// Capital makes the first letter one.
func Capital(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// Sentence adds the capital and the full stop.
func Sentence(text string) string {
	if text == "" {
		return ""
	}
	return Capital(text) + "."
}

// ProblemSentence ends a message with a full stop. It leaves the case of a daemon's name at its start alone.
func ProblemSentence(message, daemon string) string {
	if daemon != "" && strings.HasPrefix(message, daemon) {
		return message + "."
	}
	return Sentence(message)
}

// DateAndTime is in UTC, and a dash for no time.
func DateAndTime(t dissect.Time) string {
	if t == 0 {
		return "-"
	}
	return t.UTC().Format("2006-01-02 ") + TimeOfDay(t)
}

// ShortTime is the time of day in UTC, to the millisecond.
func ShortTime(t dissect.Time) string { return t.UTC().Format("15:04:05.000") }

// Date is the day in UTC.
func Date(t dissect.Time) string { return t.UTC().Format(time.DateOnly) }
