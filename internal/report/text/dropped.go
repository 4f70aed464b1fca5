package text

import "fmt"

// Dropped words the line that stands where a slow reader missed others.
func Dropped(lines uint64) string { return fmt.Sprintf("(%d lines were dropped here)", lines) }
