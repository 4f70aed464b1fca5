package dissect

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect/internal/breach"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// beforeFrame comes before a frame is given to the scopes, which may end at it.
func (c *conn) beforeFrame(f *endpoint.Frame) {
	c.watch.now = f.At
	if f.Type == codec.Auth && f.Greeting {
		c.watch.Credential = xxhash.Sum64(f.Payload) | 1
	}
}

// watchFrame tells the engine what a frame did.
func (c *conn) watchFrame(f *endpoint.Frame, did *endpoint.Result) {
	if c.watch.Protocol != diagnose.ToProvider {
		c.watchProtocol(did)
	}
	if did.Faults != nil && did.Faults[0].Kind == breach.AfterFinish && did.Faults[0].Tunnel == nil {
		c.watch.revived = did.Exchange
	}
	switch x := did.Exchange; {
	case did.Tunnel != nil:
		c.watchTunnel(f, did)
	case x == nil:
	case did.Meaning == endpoint.Asked:
		if did.Tag.Known {
			x.Wait = c.d.diagnosis.Request(&c.watch.Socket, x, did.Tag.Byte, f.At)
		}
	case x.Connect != nil:
		c.watchConnect(x.Connect, f, did.Meaning)
	case x.Accept != nil && f.Type == codec.Response:
		c.watchAccept(x, f, did.Meaning)
	}
	if x := did.Exchange; x != nil && x.Wait != nil && f.Sender == codec.Server {
		c.endRequest(x)
	}
	if f.Doubtful {
		c.d.diagnosis.Lost(&c.watch.Socket, c.recogniser.Side(f.Sender))
	}
}

func (c *conn) watchProtocol(did *endpoint.Result) {
	switch protocol := c.scopes.Protocol(); {
	case protocol == codec.ProviderProtocol || did.Exchange != nil && did.Exchange.Connect != nil:
		c.watchAs(diagnose.ToProvider)
	case protocol != codec.UnknownProtocol:
		c.watchAs(diagnose.ToOther)
	default:
		c.watchAs(diagnose.Unread)
	}
}

func (c *conn) watchConnect(k *endpoint.Connect, f *endpoint.Frame, meaning endpoint.Meaning) {
	g, end := c.d.diagnosis, &k.Watch
	switch {
	case meaning == endpoint.AskedConnect:
		end.Subject = &k.Tunnel
		g.Connect(end, &c.watch.Socket, k.End.Daemon().Text, k.End.Mode, f.At)
	case meaning == endpoint.HangUp:
		g.HangUp(end, f.At)
	case f.Sender == codec.Client || f.Type == codec.Finish:
	case k.Opened():
		c.carried(&k.Tunnel, f)
	case k.ErrorKind == codec.KindMissing:
		c.answer(end, diagnose.Missing, f.At)
	case k.ErrorKind == codec.KindDenied:
		c.answer(end, diagnose.Denied, f.At)
	case meaning == endpoint.ToldError:
		c.answer(end, diagnose.OtherError, f.At)
	default:
		g.Muddled(end, f.At)
	}
}

// carried takes a provider's frame on an open connect.
func (c *conn) carried(t *endpoint.Tunnel, f *endpoint.Frame) {
	end := c.joined(t)
	c.answer(end, diagnose.Connected, f.At)
	c.d.diagnosis.Carried(end)
}

var answerNames = [...]Answer{
	diagnose.Connected: AnswerConnected, diagnose.Missing: AnswerMissing, diagnose.Denied: AnswerDenied,
	diagnose.OtherError: AnswerError, diagnose.Unserved: AnswerUnserved,
}

func (c *conn) answer(end *diagnose.End, answer diagnose.Answer, at reassembly.Position) {
	if !end.Asking() {
		return
	}
	c.d.diagnosis.Answer(end, answer, at)
	if tell := c.d.events.ConnectAnswered; tell != nil {
		tell(ConnectAnswer{Time(at.Time), end.Daemon().Name(), answerNames[answer], max(0, time.Duration(at.Time-end.Asked.Time))})
	}
}

// joined returns a tunnel's end, and starts it if its opening was not seen.
func (c *conn) joined(t *endpoint.Tunnel) *diagnose.End {
	end := &t.Watch
	if end.Subject != nil {
		return end
	}
	end.Subject = t
	c.watchAs(diagnose.ToProvider)
	if t.End.Side == model.Connector {
		c.d.diagnosis.JoinConnect(end, &c.watch.Socket)
	} else {
		c.d.diagnosis.JoinChannel(end, c.acceptor(t.End.Accept, c.watch.now), t.End.Carries(codec.Server))
	}
	return end
}

// acceptor returns an accept scope as the engine knows it, from the first packet that shows it to be open.
func (c *conn) acceptor(s *model.AcceptScope, at reassembly.Position) *diagnose.Acceptor {
	for _, known := range c.watch.acceptors {
		if known.scope == s {
			return known.Acceptor
		}
	}
	a := &diagnose.Acceptor{Scope: s.Scope}
	c.watch.acceptors = append(c.watch.acceptors, watchedAccept{s, a})
	c.d.diagnosis.Accepting(a, &c.watch.Socket, at)
	return a
}

func (c *conn) watchAccept(x *endpoint.Exchange, f *endpoint.Frame, meaning endpoint.Meaning) {
	switch {
	case meaning == endpoint.Accepting:
		c.d.diagnosis.Name(c.acceptor(x.AcceptScope, f.At), x.Daemon(), true)
	case meaning == endpoint.ToldError && x.Refusal.Kind == codec.KindHeld:
		c.d.diagnosis.Held(&c.watch.Socket, &waitDetail{scope: new(f.Scope), context: c.d.steps(&c.scopes, x.Trail.Context())}, f.At)
	}
}

func (c *conn) watchTunnel(f *endpoint.Frame, did *endpoint.Result) {
	g, t := c.d.diagnosis, did.Tunnel
	switch end := &t.Watch; did.Meaning {
	case endpoint.Announced:
		end.Subject = t
		if c.watch.revived == did.Exchange {
			return // The accept scope may well be over, and then nobody reads this.
		}
		g.Announce(end, c.acceptor(t.End.Accept, f.At), t.End.Mode, f.At)
	case endpoint.Took:
		g.Decide(end, true, f.At)
	case endpoint.HangUp:
		g.HangUp(end, f.At)
	case endpoint.ConnectionOver:
		g.Leave(end, f.At)
	default:
		if t.End.Side == model.Connector && f.Sender == codec.Server {
			c.carried(t, f)
		} else if f.Sender == codec.Client {
			g.Entered(c.joined(t), f.At)
		}
		if did.Call != nil {
			c.watchCall(t, did, f.At)
		}
	}
}

func (c *conn) watchCall(t *endpoint.Tunnel, did *endpoint.Result, at reassembly.Position) {
	call := did.Call
	if did.InnerType == codec.Request {
		if w := c.d.diagnosis.Call(&t.Watch, call.Number, call.Tag.Byte, at); w != nil {
			call.Note = w
		}
	} else if call.Note != nil && call.Phase != scope.Waiting {
		c.endCall(t, call)
	}
}

// endCall ends a call's wait, at its first frame in reply or with its tunnel.
func (c *conn) endCall(t *endpoint.Tunnel, call *scope.State) {
	w, ok := call.Note.(*diagnose.Wait)
	if !ok {
		return
	}
	call.Note = nil
	tell := c.d.events.CallAnswered
	if tell != nil && call.Phase != scope.Waiting && !w.Hidden() && (t.Watch.Connector() || !c.d.auditor.PeerInSight(t.End)) {
		now := c.watch.now.Time
		tell(CallLatency{Time(now), t.Watch.Daemon().Name(), codec.Endpoint(codec.DaemonProtocol, c.scopes.Layout, w.Tag), max(0, time.Duration(now-w.At.Time))})
	}
	t.Watch.Note(c.endWait(w))
}

func (c *conn) endRequest(x *endpoint.Exchange) {
	if x.Wait != nil {
		x.Problem, x.Wait = c.endWait(x.Wait), nil
	}
}

// lostSight reports whether scopes are ending although their socket may still be open.
func (c *conn) lostSight() bool { return c.end != nil && !c.scopes.End.Deliberate() }

func (c *conn) endWait(w *diagnose.Wait) (problem int) {
	if c.lostSight() {
		return c.d.diagnosis.Abandon(w, c.end.Cause == reassembly.CaptureEnded)
	}
	return c.d.diagnosis.Done(w, c.watch.now.Time)
}

// CallEnded implements endpoint.Observer, like the next two.
func (c scopeObserver) CallEnded(t *endpoint.Tunnel, call *scope.State) { c.endCall(t, call) }

func (c scopeObserver) TunnelEnded(t *endpoint.Tunnel, outcome scope.Outcome) {
	g, end := c.d.diagnosis, &t.Watch
	switch {
	case end.Subject == nil:
		end.Subject = t // A pairing that comes now has nothing left to watch.
		return
	case outcome == scope.Unserved:
		c.answer(end, diagnose.Unserved, c.watch.now)
	case outcome == scope.Declined:
		g.Decide(end, false, c.watch.now)
	}
	if c.lostSight() {
		g.Forget(end, c.end.Cause == reassembly.CaptureEnded)
	} else {
		g.Finish(end, c.watch.now.Time)
	}
}

func (c scopeObserver) LateFrame(t *endpoint.Tunnel, f *endpoint.Frame) {
	switch g, end := c.d.diagnosis, &t.Watch; {
	case end.Socket() == nil:
	case f.Sender == codec.Server:
		g.Carried(end)
	case f.Type == codec.ChannelFinish:
		g.HangUp(end, f.At)
	default:
		g.Entered(end, f.At)
	}
}

// watchScopeEnd comes after the scope's tunnels have ended.
func (c *conn) watchScopeEnd(x *endpoint.Exchange) {
	c.endRequest(x)
	i := slices.IndexFunc(c.watch.acceptors, func(a watchedAccept) bool { return a.scope.Scope == x.Summary().Number })
	if i >= 0 {
		c.endAccept(c.watch.acceptors[i])
		c.watch.acceptors = slices.Delete(c.watch.acceptors, i, i+1)
	}
}

// endAccepts ends the accept scopes on which the provider was never seen to send.
func (c *conn) endAccepts() {
	for _, a := range c.watch.acceptors {
		c.endAccept(a)
	}
	c.watch.acceptors = nil
}

func (c *conn) endAccept(a watchedAccept) {
	switch at := a.scope.Ended; {
	case !scope.Seen(at) && c.end != nil && c.end.Cause == reassembly.CaptureEnded:
	case !scope.Seen(at):
		c.d.diagnosis.LoseSight(a.Acceptor)
	case scope.Seen(a.scope.Stopped) || c.end != nil && c.scopes.End.By == codec.Client:
		c.d.diagnosis.Stopped(a.Acceptor, diagnose.AcceptorParty, at)
	default:
		c.d.diagnosis.Stopped(a.Acceptor, diagnose.Provider, at)
	}
}
