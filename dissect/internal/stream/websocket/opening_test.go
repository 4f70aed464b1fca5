package websocket

import "testing"

// Searching from the start each time would be quadratic for an opening that arrives byte by byte.
func TestLengthDoesNotSearchAgain(t *testing.T) {
	const searched, fresh = "\n\n and more", " text\r\n\r\n"
	for kind, want := range map[opening]int{proxyText: len(fresh) - 2, httpRequest: len(fresh), httpResponse: len(fresh)} {
		if got := kind.length([]byte(searched+fresh), len(searched)); got != len(searched)+want {
			t.Errorf("opening %d has the length %d, want %d", kind, got, len(searched)+want)
		}
	}
}
