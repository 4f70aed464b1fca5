package dissect_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

type result struct {
	Findings    []*dissect.Finding
	Scopes      []*dissect.Scope
	Connections []*dissect.Connection
	Frames      []*dissect.Frame
	Overflows   []*dissect.Overflow
	Totals      dissect.Totals
}

func collect[T any](into *[]*T) func(*T) { return func(event *T) { *into = append(*into, event) } }

// analyse runs one or more files as a timeline.
func analyse(options dissect.Options, files ...[]wiretest.Segment) *result {
	var packets []reassembly.Packet
	for i, segments := range files {
		options.Inputs = append(options.Inputs, fmt.Sprint("file", i))
		packets = append(packets, wiretest.Packets(segments, i)...)
	}
	if len(files) > 1 {
		slices.SortStableFunc(packets, func(a, b reassembly.Packet) int { return cmp.Compare(a.At.Time, b.At.Time) })
	}
	r := &result{}
	r.Totals = run(dissect.Events{
		Finding: collect(&r.Findings), Scope: collect(&r.Scopes), Connection: collect(&r.Connections),
		Frame: collect(&r.Frames), Overflow: collect(&r.Overflows),
	}, options, packets)
	return r
}

func run(events dissect.Events, options dissect.Options, packets []reassembly.Packet) dissect.Totals {
	d := dissect.New(events, options)
	a := reassembly.NewAssembler(d, reassembly.Options{})
	for i := range packets {
		a.Packet(&packets[i])
	}
	a.Close()
	_ = d.Close() // It has no key log to close.
	return d.Totals()
}

// onSocket returns the segments of the socket that an address dialled.
func onSocket(segments []wiretest.Segment, dialer string) []wiretest.Segment {
	return slices.DeleteFunc(slices.Clone(segments), func(s wiretest.Segment) bool { return s.Src.String() != dialer && s.Dst.String() != dialer })
}

// play runs a script, and checks what holds for every run.
func play(t *testing.T, script func(c *wiretest.Capture)) *result {
	t.Helper()
	var c wiretest.Capture
	script(&c)
	r := analyse(dissect.Options{}, c.Segments)
	r.checkInvariants(t)
	return r
}

func (r *result) checkInvariants(t *testing.T) {
	t.Helper()
	if text, err := json.Marshal(r); err != nil || strings.Contains(string(text), wiretest.Secret) {
		t.Errorf("the events do not encode, or hold a secret: %v", err)
	}
	if got := uint64(len(r.Connections)); got != r.Totals.DivergeConnections || r.Totals.OpenConnections != 0 {
		t.Errorf("%d connections were reported, and the totals are %+v", got, r.Totals)
	}
	if got := uint64(len(r.connects())); got != r.Totals.ConnectScopes || r.Totals.OpenConnects != 0 {
		t.Errorf("%d connects were reported, and the totals are %+v", got, r.Totals)
	}
}

func (r *result) connects() []*dissect.Scope {
	scopes := slices.DeleteFunc(slices.Clone(r.Scopes), func(s *dissect.Scope) bool { return s.Endpoint != codec.EndpointConnect })
	slices.SortFunc(scopes, func(a, b *dissect.Scope) int {
		return cmp.Or(cmp.Compare(a.Connection, b.Connection), cmp.Compare(a.Order, b.Order))
	})
	return scopes
}

// brief gives the findings of one severity, sorted, as "rule scope/inner blame".
func (r *result) brief(severity dissect.Severity) []string {
	var lines []string
	for _, f := range r.Findings {
		if f.Severity != severity {
			continue
		}
		line := string(f.Rule)
		if f.Scope != nil {
			line += fmt.Sprint(" ", *f.Scope)
		}
		if f.InnerScope != nil {
			line += fmt.Sprint("/", *f.InnerScope)
		}
		lines = append(lines, strings.TrimSpace(line+" "+string(f.Blame)))
	}
	slices.Sort(lines)
	return lines
}

func (r *result) expect(t *testing.T, severity dissect.Severity, want ...string) {
	t.Helper()
	if got := r.brief(severity); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%ss are %q, want %q\n%s", severity, got, want, r.messages())
	}
}

func (r *result) messages() string {
	var text strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "  %s %s, connection %d, packet %d: %s\n", f.Severity, f.Rule, f.Connection, f.Packet, f.Message)
	}
	return text.String()
}
