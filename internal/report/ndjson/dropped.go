package ndjson

import "fmt"

// Dropped returns the event that stands where a slow reader missed others.
func Dropped(lines uint64) string { return fmt.Sprintf(`{"event":"dropped","lines":%d}`, lines) }
