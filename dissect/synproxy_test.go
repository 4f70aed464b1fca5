package dissect_test

import (
	"slices"
	"testing"

	w "dvsniff/internal/testkit/wiretest"
)

func TestBothSidesOfASYNProxyCountOnce(t *testing.T) {
	const shift = 1 << 29
	segments := twoFaultyTunnels().Segments
	var both []w.Segment
	for _, front := range segments {
		back := front
		if back.Src.String() == w.Provider {
			back.Seq += shift
		} else if back.Flags&w.ACK != 0 {
			back.Ack += shift
		}
		both = append(both, front, back)
	}
	direct, proxied := readSegments(t, segments), readSegments(t, w.Retime(both))
	if proxied.Totals != direct.Totals || !slices.Equal(proxied.rules, direct.rules) {
		t.Errorf("%+v and %v, but without the proxy %+v and %v", proxied.Totals, proxied.rules, direct.Totals, direct.rules)
	}
}
