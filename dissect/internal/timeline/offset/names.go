package offset

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
)

// stem returns a name without the digits of its last element, which is all that rotation changes.
func stem(name string) string {
	folder, file := filepath.Split(name)
	return folder + strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, file)
}

// numbers returns the first runs of digits in which two names differ. tcpdump gives its first file none, which counts as 0.
func numbers(a, b string) (x, y uint64) {
	start := commonPrefix(a, b)
	for start > 0 && unicode.IsDigit(rune(a[start-1])) {
		start--
	}
	number := func(rest string) uint64 {
		n, _ := strconv.ParseUint(strings.TrimSuffix(rest, strings.TrimLeftFunc(rest, unicode.IsDigit)), 10, 64)
		return n
	}
	return number(a[start:]), number(b[start:])
}

// consecutive reports whether rotation would give a file the second name right after the first.
func consecutive(a, b string) bool {
	x, y := numbers(a, b)
	return x+1 == y && stem(a) == stem(b)
}

// byName orders names by their stems, and then by their numbers.
func byName(a, b string) int {
	return cmp.Or(strings.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
