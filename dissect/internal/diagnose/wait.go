package diagnose

import (
	"cmp"

	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxSpare bounds the waits that are kept for use again.
const maxSpare = 1024

var waitCost = budget.SizeOf[wait]()

// awaited is what a wait is for.
type awaited uint8

const (
	forAnswer     awaited = iota // a connect, on the connector's socket
	forChannel                   // a connect that has the byte 0
	forLastFinish                // a connect that has its error
	forResponse                  // a request to the provider itself
	forFinish                    // a connect whose far end has gone
	forRelay                     // a frame that entered the provider
	forReply                     // a call, on the connector's socket
	forRunner                    // a container's call, on the socket of the daemon that runs it
	forDecision                  // an announcement, on the acceptor's
	forHandler                   // a call, on the acceptor's
)

// debt is one frame that is due.
type debt struct {
	awaited awaited
	from    reassembly.Position
	on      *Socket // where the frame is due
	end     *end    // nil for a request
	runner  *daemon // for forRunner, if it is known
	number  uint32  // the scope of a call or a request
	tag     scope.Tag
	// wholeFrom is the time from which the socket has to be whole for the frame to be missed.
	wholeFrom int64
	losses    timeline.Mark // of the socket, at the start
}

// wait is a debt as its owner holds it, until stopWaiting.
type wait struct {
	debt
	young   youngWait
	request *model.Work // for forResponse and forRunner
	long    *longWait   // from half the stall time on
}

// longWait is the detector of a wait that has lasted half the stall time.
type longWait struct {
	symptom
	debt

	// proven says that later traffic on the socket has shown the wait to last the stall time.
	proven   bool
	shown    int64                 // up to when the socket is known to have been whole
	unproven linked.Link[longWait] // among its socket's
	// stopped is the time of the wait's end, or -1 if the capture ended first. The verdict is final from then on.
	stopped int64
	verdict verdict
	// farWhole is the acceptor's socket, once later traffic has shown that none of it is missing.
	farWhole *Socket
	// twin is the acceptor's wait that explains a connector's, or the other way round.
	twin   *longWait
	index  [2]linked.Link[longWait] // for the holdIndex
	noted  bool                     // on its scope
	warned bool                     // of a finish that is overdue
}

// verdict says what a wait is a symptom of. The zero value is of nothing.
type verdict struct {
	kind   Kind
	party  Party     // if the kind's row leaves a choice
	far    *acceptor // whose socket shows the other end
	up     bool      // as in Facts
	sameAs *longWait
}

const atCaptureEnd = -1

// startWait stores a new wait in its owner's field.
func (e *Engine) startWait(field **wait, d debt, request *model.Work) {
	var w *wait
	if last := len(e.spareWaits) - 1; last >= 0 {
		w, e.spareWaits = e.spareWaits[last], e.spareWaits[:last]
	} else {
		w = new(wait)
		w.young.owner = w
	}
	// A loss that the frame itself has ended came before it.
	d.wholeFrom = cmp.Or(d.wholeFrom, d.from.Time) + 1
	if d.on != nil {
		d.losses = d.on.Conn.Losses.Mark()
	}
	w.debt, w.request, w.young.since, *field = d, request, d.from.Time, w
	e.memory.Add(waitCost)
	e.young.add(&w.young)
}

// stopWaiting ends the wait in a field, if there is one: at a time, or atCaptureEnd.
func (e *Engine) stopWaiting(field **wait, time int64) {
	if *field != nil {
		e.endWait(field, time)
	}
}

func (e *Engine) endWait(field **wait, time int64) {
	w := *field
	w.young.link.Leave()
	until := time
	if time == atCaptureEnd {
		until = e.now()
	}
	if w.long == nil && w.on != nil && until-w.from.Time >= e.stall/2 {
		e.lengthen(w)
	}
	if long := w.long; long != nil {
		if time == atCaptureEnd {
			e.review(&long.symptom)
			long.stopped = time
		} else {
			long.stop(max(time, w.from.Time))
		}
	}
	*field, w.debt, w.request, w.long = nil, debt{}, nil, nil
	e.memory.Add(-waitCost)
	if len(e.spareWaits) < maxSpare {
		e.spareWaits = append(e.spareWaits, w)
	}
}

func (w *wait) aged(e *Engine) {
	if w.awaited == forRelay {
		e.checkRelay(w.end)
	} else if e.lengthen(w); w.long != nil {
		e.review(&w.long.symptom)
	}
}

// lengthen gives a wait its symptom, unless it may last for any time.
func (e *Engine) lengthen(w *wait) {
	var detail *Detail
	switch w.awaited {
	case forResponse:
		if w.on.Protocol == ToOther || !e.host.AnswersAtOnce(w.request) {
			return
		}
		detail = e.describeWork(w.request, nil)
	case forRunner:
		detail = e.describeInRun(w.request)
	}
	w.long = &longWait{symptom: symptom{detail: detail}, debt: w.debt}
	w.long.engine, w.long.detector = e, w.long
	if w.onAcceptor() {
		e.findOtherLeg(w.long)
		e.holds.add(w.long)
	}
}

func (d *debt) onAcceptor() bool { return d.awaited >= forDecision }
func (d *debt) isCall() bool     { return d.awaited == forReply || d.awaited == forHandler }

// due returns when the wait has lasted the stall time.
func (w *longWait) due() int64 { return w.from.Time + w.engine.stall }

// stop takes the last verdict, while the model still shows what the wait was behind.
func (w *longWait) stop(time int64) {
	if w.stopped == 0 {
		w.stopped = time
		w.verdict = verdict{}
		if w.lasted() {
			w.verdict = w.blame()
		}
	}
	w.engine.review(&w.symptom)
}

// endTime returns when the wait ended or ceased to matter, or 0.
func (w *longWait) endTime() int64 {
	ended := max(w.stopped, 0)
	if w.isCall() && w.end.left != 0 {
		return min(cmp.Or(ended, w.end.left), w.end.left)
	}
	return ended
}

// captured asks the timeline about the parties whose frames would end the wait.
func (w *longWait) captured(until int64) timeline.Answer {
	if w.awaited <= forFinish {
		return w.engine.timeline.Captured(&w.on.Conn.Socket, codec.Server, w.wholeFrom, until)
	}
	return w.engine.timeline.CapturedBoth(&w.on.Conn.Socket, w.wholeFrom, until)
}

// lostSinceStart goes by the order of events, which holds even if the clock was set back unnoticed.
func (w *longWait) lostSinceStart() bool {
	losses := w.on.Conn.Losses
	return losses.Since(w.losses, codec.Server) || w.awaited > forFinish && losses.Since(w.losses, codec.Client)
}

// lasted reports whether the capture shows that the wait lasted the stall time.
func (w *longWait) lasted() bool {
	e, due, ended := w.engine, w.due(), w.endTime()
	switch {
	case ended != 0 && ended < due, ended == 0 && !w.proven && !w.counts() && e.now() < due+e.margin:
		return false
	case w.proven:
		return true
	}
	switch captured := w.captured(due); {
	case captured == timeline.No || w.lostSinceStart():
		return false
	case captured == timeline.Yes, w.on.heard.Time >= due:
		w.proven = true
		return true
	}
	if !w.unproven.Listed() && w.stopped == 0 {
		w.on.unproven.Push(&w.unproven, w)
	}
	return e.silenceShows(w.on, due) && (w.end == nil || !e.pairings.MayLackTail(w.end.TunnelEnd))
}

func (w *longWait) read() reading {
	r := reading{at: w.from, since: w.from.Time, shownBy: w.shownBy, socket: w.on}
	lasted := w.lasted()
	switch {
	case w.stopped != 0:
	case w.awaited == forRelay && w.engine.givenUp(w):
		w.stopped = max(w.shown, w.from.Time)
		lasted = w.lasted()
	case !lasted:
		w.verdict = verdict{}
	case w.lostSinceStart() || w.on.lostSince(w.wholeFrom, w.awaited <= forFinish):
		// The wait's end may be in the missing bytes, so it counts as far as it is known to have lasted.
		w.stopped = max(w.shown, w.due())
		if w.verdict.kind == "" {
			w.verdict = w.blame()
		}
	default:
		w.verdict, w.shown = w.blame(), w.on.heard.Time
	}
	r.until = w.endTime()
	v := &w.verdict
	if !lasted || v.kind == "" || !w.engine.stillOwed(w) {
		return r
	}
	r.kind, r.party, r.facts.Up, r.shownBy = v.kind, v.party, v.up, cmp.Or(r.shownBy, r.until, w.engine.now())
	r.facts.Answered = w.awaited == forChannel || w.awaited == forLastFinish
	// A warning cannot be taken back, and in a file the socket's end may yet show a loss.
	if w.awaited == forLastFinish && !w.warned && (w.proven || w.end.Over || w.stopped != 0 || w.engine.timeline.IsLive()) {
		w.warned = true
		w.engine.host.Unfinished(w.end.TunnelEnd)
	}
	if w.end != nil {
		w.locate(&r)
	} else if w.awaited == forRunner {
		r.daemon, r.facts.DaemonAt = w.runner, w.on.Conn.Client
	}
	if w.onASlowLink(&r) {
		r.kind = ""
		return r
	}
	if v.sameAs != nil {
		r.sameAs = &v.sameAs.symptom
	}
	w.engine.noteOnScope(w)
	return r
}

// blame finds where a wait that has lasted is held.
func (w *longWait) blame() verdict {
	switch e := w.engine; w.awaited {
	case forAnswer:
		return e.blameConnect(w)
	case forChannel:
		return verdict{kind: ConnectUnanswered, far: e.acceptorOf(w.end), up: true}
	case forLastFinish:
		return verdict{kind: FinishOverdue}
	case forReply:
		return e.blameCall(w)
	case forFinish:
		return e.blameFinish(w)
	case forRelay:
		return e.blameRelay(w)
	case forDecision:
		return verdict{kind: ConnectUntaken, far: w.end.acceptor, sameAs: w.currentTwin()}
	case forRunner:
		return verdict{kind: CallUnanswered}
	case forHandler:
		return verdict{kind: CallUnanswered, far: w.end.acceptor, sameAs: w.currentTwin()}
	}
	return verdict{kind: RequestUnanswered}
}

// locate adds the daemon and the tunnel's other socket to a reading.
func (w *longWait) locate(r *reading) {
	x := w.end
	r.daemon = x.daemon()
	if far := w.verdict.far; far != nil {
		r.peer, r.facts.DaemonAt, r.daemon = far.socket, far.Conn.Client, cmp.Or(r.daemon, far.daemon)
	}
	if r.peer == w.on {
		r.peer = nil
		if connect := w.engine.connectOf(x); connect != nil {
			r.peer, r.daemon = connect.socket, cmp.Or(connect.daemon(), r.daemon)
		}
	}
}

func (w *longWait) retired() {
	w.stopped = cmp.Or(w.stopped, w.until, atCaptureEnd)
	w.unproven.Leave()
	w.engine.holds.remove(w)
	w.debt, w.verdict, w.twin, w.farWhole = debt{}, verdict{}, nil, nil
}

// shows reports whether the capture has all of an accept scope's socket, from a time until the wait was due.
func (w *longWait) shows(a *acceptor, from int64) bool {
	e := w.engine
	if w.farWhole == a.socket {
		return true
	}
	captured := e.timeline.CapturedBoth(&a.socket.Conn.Socket, from+1, w.due())
	if captured == timeline.No || a.socket.unfollowed >= from || e.Horizon(a.socket) < w.due()-e.stall/2 {
		return false
	}
	if captured == timeline.Yes {
		w.farWhole = a.socket
	}
	return true
}
