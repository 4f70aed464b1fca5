package diagnose

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

const (
	maxDecisions = 1 << 16
	// announceTime is how soon after a connect its announcement must come for it to give away the acceptor's name.
	announceTime = int64(time.Second)
)

// naming says where an acceptor's name comes from.
type naming uint8

const (
	unknown naming = iota
	deduced        // from the connects that came just before its announcements
	told           // by the provider, or by a certain pairing
)

// Acceptor is one accept scope.
type Acceptor struct {
	Scope uint32

	socket        *Socket
	daemon        *Daemon
	naming        naming
	candidates    []*Daemon // the names that have fitted every announcement so far
	opened, ended reassembly.Position
	abandoned     int64 // when it last hung up a tunnel that had no pair
	endedBy       Party
	connects      linked.List[End] // open, and known to lead here
	decisions     []decision       // that no connect has had an answer for, oldest first
	link          linked.Link[Acceptor]
}

// decision is an announced connection that was taken or declined.
type decision struct {
	mode      uint64
	announced int64
	at        reassembly.Position
	progress  Progress
}

// Change tells that a daemon began or ceased to accept.
type Change struct {
	Daemon  string
	Up      bool
	Socket  *Socket
	Scope   uint32
	At      reassembly.Position
	Away    time.Duration
	EndedBy Party
}

// Accepting starts an accept scope that is known to be open. Its name may not be known yet.
func (e *Engine) Accepting(a *Acceptor, s *Socket, at reassembly.Position) {
	a.socket, a.opened, s.acceptor = s, at, a
	e.unnamed.Push(&a.link, a)
}

// Name gives an accept scope the identity that the provider has just told it, or else that a certain pairing shows.
func (e *Engine) Name(a *Acceptor, identity string, justTold bool) {
	if a.naming == told || a.ended.Packet != 0 {
		return
	}
	d := e.daemon(identity)
	returns := d.returns
	e.name(a, d, told)
	if justTold {
		change := Change{Daemon: d.name, Up: true, Socket: a.socket, Scope: a.Scope, At: a.opened}
		if d.returns > returns {
			outage := d.outages[len(d.outages)-1]
			change.Away = time.Duration(outage.Until - outage.From.Time)
		}
		e.host.Changed(change)
	}
}

func (e *Engine) name(a *Acceptor, d *Daemon, how naming) {
	if a.ended.Packet != 0 {
		return
	}
	a.naming = how
	if a.daemon == d {
		return
	}
	e.unname(a)
	a.link.Leave()
	a.daemon, a.naming = d, how
	if credential := a.socket.Credential; credential != 0 {
		if e.credentials[d.credential] == d {
			delete(e.credentials, d.credential)
		}
		d.credential, e.credentials[credential] = credential, d
	}
	e.cameUp(d, a)
}

// unname takes an accept scope from its daemon, with no outage.
func (e *Engine) unname(a *Acceptor) {
	if d := a.daemon; d != nil {
		d.acceptors = slices.DeleteFunc(d.acceptors, func(open *Acceptor) bool { return open == a })
		a.daemon, a.naming = nil, unknown
		e.unnamed.Push(&a.link, a)
		e.rest(d)
	}
}

// deduceName narrows down whose an accept scope is. An announcement belongs to one of the connects with the same mode
// that have just been asked, unless the connector is out of sight.
func (e *Engine) deduceName(a *Acceptor, mode uint64, at reassembly.Position) {
	var buffer [4]*Daemon
	fitting, scanned := buffer[:0], 0
	for w := range e.young.Newest(maxScan) {
		if at.Time-w.At.Time > announceTime {
			break
		}
		scanned++
		if scanned == maxScan {
			return
		}
		if w.Kind != ForAnswer || w.End.mode != mode || !e.sameClock(w.Socket, a.socket) {
			continue
		}
		if d := w.End.daemon; (len(d.acceptors) == 0 || d == a.daemon) && !slices.Contains(fitting, d) {
			fitting = append(fitting, d)
		}
	}
	if len(fitting) == 0 {
		return
	}
	a.candidates = slices.DeleteFunc(a.candidates, func(d *Daemon) bool { return !slices.Contains(fitting, d) })
	if len(a.candidates) == 0 {
		a.candidates = append(a.candidates, fitting...)
	}
	if len(a.candidates) == 1 {
		e.name(a, a.candidates[0], deduced)
	} else {
		e.unname(a)
	}
}

// Stopped ends an accept scope, by its finish or its socket's end. The party is who ended it.
func (e *Engine) Stopped(a *Acceptor, by Party, at reassembly.Position) {
	a.ended, a.endedBy, a.decisions = at, by, nil
	a.link.Leave()
	for connect := range a.connects.Oldest {
		connect.pending.Leave()
		e.oweFinish(connect, at)
	}
	if a.socket.Credential == 0 {
		e.departed.Push(&a.link, a)
		if e.departed.Len() > maxScan {
			e.departed.First().link.Leave()
		}
	}
	if d := a.daemon; d != nil {
		e.wentDown(d, a)
		e.host.Changed(Change{Daemon: d.name, Socket: a.socket, Scope: a.Scope, At: at, EndedBy: by})
	}
}

// LoseSight ends an accept scope of which it is not known how or when it ended.
func (e *Engine) LoseSight(a *Acceptor) {
	e.unname(a)
	a.link.Leave()
	a.naming, a.decisions = told, nil
	for connect := range a.connects.Oldest {
		connect.pending.Leave()
		connect.acceptor = nil
	}
}

func (a *Acceptor) decide(d decision, forgetBefore int64) {
	for len(a.decisions) > 0 && (a.decisions[0].at.Time < forgetBefore || len(a.decisions) >= maxDecisions) {
		a.decisions = a.decisions[1:]
	}
	a.decisions = append(a.decisions, d)
}

// claimDecision uses up a decision that may be about a connect, and returns the acceptor that made it.
// Which of several it really was does not matter to a count.
func (d *Daemon) claimDecision(connect *End) (*Acceptor, Likeness) {
	asked := connect.Asked.Time
	for _, a := range d.acceptors {
		from, _ := slices.BinarySearchFunc(a.decisions, asked, func(d decision, t int64) int { return cmp.Compare(d.at.Time, t) })
		i := earliestFor(connect, a.decisions[from:])
		if i < 0 {
			continue
		}
		like := Likeness{a.socket, a.decisions[from+i].at, a.decisions[from+i].progress}
		if from+i < len(a.decisions)/2 {
			copy(a.decisions[1:], a.decisions[:from+i])
			a.decisions = a.decisions[1:]
		} else {
			a.decisions = slices.Delete(a.decisions, from+i, from+i+1)
		}
		connect.socket.provider = a.socket.providerAddress()
		return a, like
	}
	return nil, Likeness{}
}

// earliestFor returns the index of the decision that was announced soonest after a connect was asked, or -1. That
// leaves the most for other connects.
func earliestFor(connect *End, decisions []decision) int {
	best := -1
	for i, limit := 0, 16*maxScan; i < min(len(decisions), limit); i++ {
		d := &decisions[i]
		if d.mode == connect.mode && d.announced >= connect.Asked.Time && (best < 0 || d.announced < decisions[best].announced) {
			best, limit = i, min(limit, i+maxScan)
		}
	}
	return best
}

// sameProvider compares two providers' addresses, of which one that dials has no port.
func sameProvider(a, b netip.AddrPort) bool {
	return a == b || a.Addr() == b.Addr() && (a.Port() == 0 || b.Port() == 0)
}

// inSight returns the accept scope, open or ended, to which the provider of a connect would announce it.
func (e *Engine) inSight(connect *End) *Acceptor {
	if connect.acceptor != nil || connect.daemon == nil {
		return connect.acceptor
	}
	s, d := connect.socket, connect.daemon
	serves := func(a *Acceptor) bool {
		address := a.socket.providerAddress()
		return e.sameClock(s, a.socket) && (sameProvider(address, s.providerAddress()) || address == s.provider)
	}
	if i := slices.IndexFunc(d.acceptors, serves); i >= 0 {
		return d.acceptors[i]
	}
	if d.last != nil && serves(d.last) {
		return d.last
	}
	return nil
}
