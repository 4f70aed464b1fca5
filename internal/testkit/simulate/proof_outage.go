package simulate

// provesOutage tells whether the capture surely shows the outage, and who owes it.
func (w *world) provesOutage() bool {
	switch {
	case w.Outage == "" || w.Vantage.Has(Lossy|NoProvider|Merged):
		return false
	case w.Vantage.Has(Drops) && (w.recorder.files[0].countsAtEnd || w.recorder.kernel.lastDrop > w.Onset-margin):
		return false // The end of a wait may be among the drops.
	case w.Vantage.Has(After):
		return w.provesOngoingOutage()
	}
	return true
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
