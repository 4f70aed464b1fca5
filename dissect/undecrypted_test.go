package dissect_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func TestUndecryptedTLSIsCountedUnlessItMayBeDiverge(t *testing.T) {
	const web, counted = "203.0.113.9:443", "only counted"
	record := []byte("\x17\x03\x03\x00\x20" + strings.Repeat("\xa5", 0x20))
	port := 50000
	// late makes three connections whose handshakes are not in the capture.
	late := func(c *w.Capture, listener string) {
		for range 3 {
			port++
			var s *w.Socket
			unseen(c, func() { s = c.Dial(fmt.Sprint("198.51.100.77:", port), listener) })
			s.Write(w.Dialer, record)
			s.Reset(w.Dialer)
			c.Wait(time.Minute)
		}
	}
	greeted := func(c *w.Capture, listener string) {
		for range 3 {
			port++
			s := c.Dial(fmt.Sprint("198.51.100.77:", port), listener)
			s.Write(w.Dialer, []byte(w.ClientHello))
			s.Reset(w.Dialer)
			c.Wait(time.Minute)
		}
	}
	for name, test := range map[string]struct {
		script func(c *w.Capture)
		ports  []uint16
		count  uint64
		notes  []string // a part of each
	}{
		"one reason":  {script: func(c *w.Capture) { late(c, web) }, count: 3, notes: []string{counted}},
		"two reasons": {script: func(c *w.Capture) { late(c, web); greeted(c, web) }, count: 6, notes: []string{counted, counted}},
		"a named port": {
			script: func(c *w.Capture) { greeted(c, web); greeted(c, w.Provider) }, ports: []uint16{netip.MustParseAddrPort(w.Provider).Port()},
			count: 6, notes: []string{counted, w.Provider, w.Provider, w.Provider},
		},
		"a listener that is known": {
			script: func(c *w.Capture) { openTunnel(c); late(c, web); late(c, w.Provider) },
			count:  6, notes: []string{counted, w.Provider, w.Provider, w.Provider},
		},
		"a listener that shows later": {
			script: func(c *w.Capture) { greeted(c, web); greeted(c, w.Provider); openTunnel(c) },
			count:  6, notes: []string{counted, w.Provider},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := new(w.Capture)
			test.script(c)
			r := analyse(dissect.Options{DivergePorts: test.ports}, c.Segments)
			if r.Totals.TLSUndecrypted != test.count || len(r.Findings) != len(test.notes) {
				t.Fatalf("%d were counted, and the findings are\n%s", r.Totals.TLSUndecrypted, r.messages())
			}
			for i, f := range r.Findings {
				part := test.notes[i]
				if f.Rule != dissect.TLSUndecrypted || f.Partial || !strings.Contains(f.Message, part) || strings.Contains(f.Message, counted) != (part == counted) {
					t.Errorf("note %d should say %q: %s", i, part, f.Message)
				}
			}
		})
	}
}
