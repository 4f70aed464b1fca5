package reassembly

import "time"

const (
	// A connection is lossy if, within a minute, leastResent of its segments and one in lossyShare were sent again.
	leastResent = 10
	lossyShare  = 20

	lossPeriods = 6
	lossPeriod  = int64(time.Minute / lossPeriods)

	// wireSegment is about the most that one packet carries. A capture shows more where the interface cuts or joins them.
	wireSegment = 1500
)

// lossWindow counts a connection's segments of the last minute, in both directions.
type lossWindow struct {
	periods [lossPeriods]segmentCounts
	latest  int64                  // the number of the latest period
	until   int64                  // its end
	current uint8                  // its index
	firsts  *[lossPeriods]Position // of each period, the first that was sent again
}

type segmentCounts struct {
	fresh, resent uint32
	repeated      uint32 // with no sign of a loss, as the capture's own copies are
}

// mostlyTwice reports whether the capture has most packets twice, so that a repeat shows little.
func (n segmentCounts) mostlyTwice() bool { return n.repeated > 0 && 2*n.repeated >= n.fresh }

func (w *lossWindow) at(time int64) *segmentCounts {
	if time >= w.until {
		w.moveTo(time)
	}
	return &w.periods[w.current]
}

func (w *lossWindow) moveTo(time int64) {
	n := max(time/lossPeriod, w.latest)
	for next := max(w.latest, n-lossPeriods) + 1; next <= n && w.until != 0; next++ {
		w.periods[next%lossPeriods] = segmentCounts{}
	}
	w.latest, w.until, w.current = n, (n+1)*lossPeriod, uint8(n%lossPeriods)
}

// noteResent takes a segment that was sent again, after a timeout or a duplicate acknowledgement. The bytes have been
// on their way since a packet.
func (a *Assembler) noteResent(c *connection, s *arrival, since Position) {
	h, peer, w := &c.halves[s.from], &c.halves[s.from^1], &c.loss
	if s.vantage != h.topSeenBy || !peer.bareAcks {
		return
	}
	// Further timeouts in a row show an outage, and not how much is lost.
	counts := h.stall == nil || h.stall.timeouts <= silentTimeouts
	if p := w.at(s.at.Time); counts {
		if w.firsts == nil {
			w.firsts = new([lossPeriods]Position)
		}
		if p.resent++; p.resent == 1 {
			w.firsts[w.latest%lossPeriods] = s.at
		}
	}
	sum, first := w.sum()
	if sum.mostlyTwice() {
		return
	}
	if time.Duration(s.at.Time-since.Time) >= leastDelay {
		a.signal(c, Resent, s.from^1, since, s.at)
	}
	if all := sum.fresh + sum.resent; counts && sum.resent >= leastResent && sum.resent >= all/lossyShare {
		a.tell(c, Sign{Kind: Lossy, Side: c.side(s.from ^ 1), Since: first, At: s.at, Resent: sum.resent, Segments: all})
	}
}

func (w *lossWindow) sum() (sum segmentCounts, first Position) {
	for i := range int64(lossPeriods) {
		n := (w.latest + 1 + i) % lossPeriods
		p := w.periods[n]
		if sum.resent == 0 && p.resent > 0 {
			first = w.firsts[n]
		}
		sum = segmentCounts{sum.fresh + p.fresh, sum.resent + p.resent, sum.repeated + p.repeated}
	}
	return sum, first
}

// noteCopy takes a repeat that no loss accounts for.
func (c *connection) noteCopy(s *arrival) {
	if s.vantage == c.halves[s.from].topSeenBy {
		c.loss.at(s.at.Time).repeated++
	}
}
