package evidence_test

import (
	"fmt"
	"slices"
	"testing"

	w "dvsniff/internal/testkit/wiretest"
)

func TestOutagesBeforeTheFirstFrame(t *testing.T) {
	for name, opening := range w.FailedOpenings() {
		t.Run(name, func(t *testing.T) {
			c := w.Capture{ACKEvery: 1}
			c.Open(w.Connector).Close(w.Dialer)
			c.Redial(w.Provider, opening.Play)
			bothWays(t, func(t *testing.T, r run) {
				r = r.on(t, save(t, c.Segments))
				if want := fmt.Sprint(opening.Kind, " owed by ", opening.OwedBy, " for  × ", w.Redials); !slices.Contains(r.found, want) {
					t.Errorf("found %q, want %q", r.found, want)
				}
				if r.expectSame(t); r.Scrub && holdsSecret(r.file) {
					t.Error("the evidence holds a secret")
				}
			})
		})
	}
}
