package diagnose

// flaps is how many returns within the historyWindow make an acceptor flapping.
const flaps = 3

// countReturn takes a daemon's latest outage, which has just ended.
func (e *Engine) countReturn(d *daemon) {
	recent := d.outages[max(0, len(d.outages)-flaps):]
	latest := recent[len(recent)-1]
	switch {
	case d.flapping.goesOn():
		recent = recent[len(recent)-1:]
	case len(recent) < flaps || latest.Until-recent[0].From.Time > historyWindow:
		return
	default:
		first := recent[0]
		d.flapping = &symptom{reading: reading{
			kind: AcceptorFlapping, daemon: d, at: first.From, since: first.From.Time, socket: first.socket, peer: latest.socket,
		}}
	}
	s := d.flapping
	for _, o := range recent {
		s.events++
		s.worst = max(s.worst, o.length())
	}
	s.latest, s.facts.Party = latest.Until, latest.endedBy
	e.review(s)
}
