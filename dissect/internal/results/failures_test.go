package results

import (
	"net/netip"
	"testing"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
)

func TestAFailureAccountsOnlyForOneOfItsOwnTime(t *testing.T) {
	caller := netip.MustParseAddr("10.0.0.1")
	on := func(side model.Side) *model.Work {
		return &model.Work{Kind: model.Call, Conn: &model.Conn{Client: caller}, End: &model.TunnelEnd{Side: side, Address: caller}}
	}
	for later, want := range map[time.Duration]bool{time.Minute: true, timeline.MaxOffset + time.Minute: false} {
		var clock timeline.Timeline
		f := failures{}
		f.add(on(model.Connector), &clock)
		clock.Advance(later)
		if accounted, _ := f.add(on(model.Acceptor), &clock); accounted != want {
			t.Errorf("after %v, accounted is %v", later, accounted)
		}
	}
}
