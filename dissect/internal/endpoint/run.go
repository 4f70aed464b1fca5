package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/violation"
)

// containerName stands for the connector of a run's connections, which the wire does not name.
const containerName = "container"

// Run is the grammar of a containers::tools::run scope whose container connects to the daemon that runs it. Only a
// table of tags says which channels those are, so they never break a rule, and one that holds no frames is let go.
type Run struct{ Halves }

// runByAnswer recognises such a scope at its first offer.
func runByAnswer(s *tracked, f *Frame) grammar {
	x := s.Data.exchange
	if f.Type != codec.ChannelRequest || f.Doubtful || x.clues.request != read {
		return nil
	}
	k := x.Socket
	if _, offers := codec.DecodeRunOffer(k.Layout, f.Payload); !offers || codec.Endpoint(k.Protocol(), k.Layout, s.Tag.Byte) != codec.EndpointToolsRun {
		return nil
	}
	x.Run = &Run{newHalves(x)}
	x.charge(acceptCost)
	return x.Run
}

func (n *Run) serverFrame(s *tracked, f *Frame, r *Result) {
	if f.Type != codec.ChannelRequest {
		n.halfFrame(f, r)
		return
	}
	n.reuse(f)
	k := n.Exchange.Socket
	id, offers := codec.DecodeRunOffer(k.Layout, f.Payload)
	if !offers || f.Doubtful {
		return
	}
	if x := n.offer(id, containerName, k.Provider.Addr(), f, r); x != nil {
		r.Meaning = Announced
		x.open(&model.TunnelEnd{Scope: s.Number, Side: model.Runner, Asks: k.acceptsAs(), Asked: f.At, ID: id, Address: x.Address})
	}
}

// acceptsAs returns the name of the socket's daemon, if an accept scope has shown it.
func (k *Socket) acceptsAs() model.Name {
	if s := k.latestAccept; s != nil && s.Shown == model.ByItsAnswer {
		return s.Name
	}
	return model.Name{}
}

func (n *Run) clientFrame(_ *tracked, f *Frame, r *Result) {
	if f.Type != codec.ChannelRequest {
		n.halfFrame(f, r)
		return
	}
	if old := n.halves[keyOfHalf(codec.Client, f.Channel)]; old != nil {
		old.end(scope.Unknown) // The number may now carry anything.
	}
	if id, takes := codec.DecodeRunTake(f.Payload); takes && n.take(id, f, r) {
		r.Meaning = Took
	}
}

func (n *Run) halfFrame(f *Frame, r *Result) {
	x := n.carrying(f)
	if x == nil || f.Type != codec.ChannelResponse && f.Type != codec.ChannelFinish {
		return
	}
	x.Last = f.At
	var inner codec.Frame
	switch sender := f.Sender.Peer(); {
	case f.Type == codec.ChannelFinish:
		// Either finish closes the connection, so that its calls are no longer waited for.
		if r.Meaning, r.Tunnel = x.finishHalf(f), &x.Tunnel; !x.End.Over {
			x.end(scope.Closed)
		}
	case x.halves[codec.Client] == unopened: // Nothing has confirmed what the channel is.
	case inner.DecodeInner(f.Payload, sender) != nil || inner.Type == codec.Credit:
		x.end(scope.Unknown)
	default:
		outer := r.Violations
		r.Violations = nil
		x.carry(f, f.Payload, sender, violation.NoDowngrade, forwarded, r)
		r.Violations = outer
	}
}

// ended takes the container, which makes the calls, to have gone first unless the daemon has ended its own socket.
func (n *Run) ended(s *tracked, outcome scope.Outcome) scope.Outcome {
	k := n.Exchange.Socket
	cause, at := k.acceptEnding(s.Finish)
	if cause == model.AcceptScopeFinished || cause == model.AcceptSocketEnded && k.End.By == codec.Server {
		cause = model.HalfFinished
	}
	n.endAll(s, outcome, cause, at)
	return outcome
}
