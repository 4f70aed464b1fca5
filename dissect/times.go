package dissect

import "time"

// Time is a capture time in nanoseconds since the Unix epoch. Its text form is RFC 3339 in UTC.
type Time int64

// UTC converts the time.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// MarshalText implements encoding.TextMarshaler.
func (t Time) MarshalText() ([]byte, error) { return t.UTC().MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) error {
	var parsed time.Time
	err := parsed.UnmarshalText(text)
	*t = Time(parsed.UnixNano())
	return err
}

// Millis is a duration in milliseconds.
type Millis float64

// MillisOf converts a duration.
func MillisOf(d time.Duration) Millis { return Millis(d) / Millis(time.Millisecond) }

// Duration converts back.
func (m Millis) Duration() time.Duration { return time.Duration(m*Millis(time.Millisecond) + 0.5) }
