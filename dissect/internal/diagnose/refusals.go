package diagnose

// longRun is how many refusals in a row are a problem.
const longRun = 10

// run is the refusals since a daemon's last connect that was taken.
type run struct {
	first            *End
	length, declined uint64
	missing          uint64
	instance         *instance
}

// doubtRun starts the count again, since a connect that was taken may be among lost bytes.
func (d *Daemon) doubtRun() {
	if d != nil && d.run.instance == nil {
		d.run = run{}
	}
}

// tally counts a connect's answer towards its daemon's run of refusals.
func (e *Engine) tally(end *End, answer Answer) {
	d := end.daemon
	r := &d.run
	if r.instance != nil && r.instance.ended != 0 {
		*r = run{}
	}
	if answer == Connected || answer == Unserved {
		if r.instance != nil {
			e.conclude(r.instance, end.Decided.Time)
		}
		*r = run{}
		return
	}
	d.refused++
	r.length++
	if r.first == nil {
		r.first = end
	}
	// Out of sight, a run of denials can only be the acceptor's: one that had gone would be missing.
	if answer == Denied && (end.acceptor != nil || e.inSight(end) == nil) {
		r.declined++
	} else if answer == Missing {
		r.missing++
	}
	if r.instance == nil && r.length == longRun {
		r.instance = e.refusedRun(d, end)
	}
	if r.instance != nil {
		e.repeat(r.instance, r.length, end.Decided.Time, Facts{Missing: r.missing, Declined: r.declined, Up: len(d.acceptors) > 0})
	}
}

func (e *Engine) refusedRun(d *Daemon, latest *End) *instance {
	first := d.run.first
	in := &instance{verdict: verdict{kind: ConnectsRefused, daemon: d}, at: first.Decided, since: first.Asked.Time, socket: first.socket}
	if first.acceptor != nil {
		in.peer = first.acceptor.socket
	}
	if d.run.declined > longRun/2 {
		in.party = AcceptorParty
	} else {
		in.cause = e.absence(d, latest.socket, in.since)
	}
	if in.party == "" && in.cause == nil {
		d.missed = append(d.missed[max(0, len(d.missed)-flaps+1):], in)
	}
	in.subject = &Wait{Kind: ForAnswer, At: first.Decided, Socket: first.socket, End: first}
	return in
}

// absence returns the problem that explains why a daemon has not been accepting since a time.
func (e *Engine) absence(d *Daemon, s *Socket, since int64) *entry {
	for _, in := range []*instance{d.held, d.flapping} {
		if in != nil && in.ended == 0 {
			return in.entry
		}
	}
	if d.last == nil || len(d.acceptors) > 0 && d.acceptors[0].opened.Time < since {
		return nil
	}
	if l := e.listeners[s.Listener()]; l != nil && l.latest != nil && l.latest.since >= d.last.ended.Time-settle {
		return l.latest.entry
	}
	return d.last.socket.fate
}
