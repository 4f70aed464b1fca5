package endpoint

import (
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	w "dvsniff/internal/testkit/wiretest"
)

func TestEachStopReachesOnlyTheConnectionsSinceTheLast(t *testing.T) {
	b := newBench()
	b.send(codec.Client, w.Request(1, "\x16"))
	b.send(codec.Server, w.Response(1, "\x00"+`{"identity":"farm"}`))
	b.Losses.Add(codec.Server)
	a := b.tracker.Find(1).Data.exchange.Accept
	for id := range uint32(3) {
		late := scope.Channel{Opener: codec.Client, Number: 100 + id}
		b.send(codec.Server, w.Frame(codec.ChannelRequest, 1, id, w.Announcement(id, "192.0.2.1")),
			w.Frame(codec.ChannelResponse, 1, late.Number, w.Request(1, "\x01{}")))
		if announced, joined := a.unstopped.Len(), len(b.late[1].unstopped); announced != 1 || joined != 1 {
			t.Errorf("stop %d has %d announced and %d late connections to walk", id+1, announced, joined)
		}
		b.send(codec.Client, w.Frame(codec.ChannelRequest, 1, 50, "\x01"))
		for _, end := range []*model.TunnelEnd{a.byID[id].End, b.late[1].channels[late].End} {
			if end.Cause != model.AcceptorStopped || end.CauseAt.Packet != b.frames {
				t.Errorf("stop %d gives the cause %d at %+v", id+1, end.Cause, end.CauseAt)
			}
		}
	}
}
