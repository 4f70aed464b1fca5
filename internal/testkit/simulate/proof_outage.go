package simulate

// provesOutage tells whether the capture surely shows the outage, and who owes it.
func (w *world) provesOutage() bool {
	switch {
	case w.Outage == "" || w.Vantage.Has(Lossy|NoProvider|Merged):
		return false
	case w.Vantage.Has(Drops) && (w.recorder.files[0].countsAtEnd || w.recorder.kernel.lastDrop > w.Onset-margin):
		return false // The end of a wait may be among the drops.
	case w.Outage == SlowRelay && w.Vantage.Has(Hosts) && w.Content != Distinct:
		return false // Only a pairing ties the two sockets' clocks together.
	case w.Rounds > 0 && w.Vantage.Has(Late):
		return w.provesLateFailure()
	case w.Vantage.Has(After):
		return w.provesOngoingOutage()
	}
	return true
}

// provesLateFailure takes connects that the capture has from their start: ten that meet the outage, and for a change
// of pace or a daemon's end, some before it.
func (w *world) provesLateFailure() bool {
	want := w.Outage.Problem()
	var before, after int
	for _, k := range w.result.Work {
		t, asked := k.tunnel, k.at[atCaller].asked
		if t != nil && t.Acceptor != nil && !t.evidence.fromStart || asked < w.recorder.start+margin && !k.socket.fromStart() || !k.Within(want.Slice) {
			continue
		}
		if asked < w.Onset && k.Endpoint == agentsGet.name && k.Daemon == struck {
			before++
		}
		if asked > w.Onset && afflicts(want.Kind, k) {
			after++
		}
	}
	switch {
	case want.Slice.Address != "" && w.Vantage.Has(Proxy):
		return false // Only a socket's first request tells the provider's side who the caller is.
	case want.Kind == "slowdown":
		return before >= leastFailures/2 && after >= leastFailures
	case w.Outage == DaemonDies || w.Outage == NoFramesChannel || w.Outage == ErrorUnfinished:
		return !w.Vantage.Has(After)
	}
	return after >= leastFailures
}

// provesOngoingOutage is for a capture that lacks the outage's beginning. That takes work which meets the outage on
// sockets that can be read by then.
func (w *world) provesOngoingOutage() bool {
	probes, standing := 0, false
	for _, t := range w.tunnels {
		if t.Daemon != w.acceptors[0].identity {
			continue
		}
		if t.evidence.fromStart && t.plan == ordinary && w.end()-t.requestedAt > stall+margin {
			probes++
		}
		// Its requests show, by their content, both sockets of a tunnel that is older than the capture.
		standing = standing || t.calls == w.standingCalls() && t.evidence.requests >= settled
	}
	switch w.Outage {
	case Untaken, Unanswered, Unfinished:
		return probes > 0
	case Silent:
		return probes > 0 || standing
	case RelayStalled:
		return probes > 0 || standing && w.Direction == ToConnector
	case Declining:
		return probes >= 10
	case BadKey:
		return true // Each rejected dial is a whole socket.
	}
	return false
}
