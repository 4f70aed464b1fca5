package timeline

import (
	"testing"
	"time"

	"dvsniff/codec"
)

func TestLossesHaveTimes(t *testing.T) {
	const ms = int64(time.Millisecond)
	var l Losses
	l.Frame(codec.Server, 100*ms)
	before := l.Mark()
	l.Add(codec.Server)
	if !l.Between(codec.Server, 900*ms, 950*ms) {
		t.Error("a loss that no frame has followed has an end")
	}
	l.Frame(codec.Server, 200*ms)
	for _, c := range []struct {
		from, until int64
		want        bool
	}{{10, 90, false}, {90, 110, true}, {150, 160, true}, {210, 300, false}} {
		if got := l.Between(codec.Server, c.from*ms, c.until*ms); got != c.want {
			t.Errorf("from %d to %d ms: %t", c.from, c.until, got)
		}
	}
	if !l.Since(before, codec.Server) || l.BothSince(before) || l.AnySince(l.Mark()) || l.Between(codec.Client, 0, 300*ms) {
		t.Errorf("%+v", l)
	}
}
