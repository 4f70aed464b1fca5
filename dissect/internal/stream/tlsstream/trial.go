package tlsstream

// The work of guessing is counted in bytes put through a cipher.
const (
	trialOverhead    = 256      // the fixed cost of one attempt
	maxWorkPerKey    = 16 << 20 // for one record: about 1,000 sequence numbers if it is full, 50,000 if it is small
	workPerInputByte = 32
	// How far the work may run ahead of the input. The limit per stream keeps a hopeless one from starving the rest.
	maxDebtPerStream = 128 << 20
	maxDebtOverall   = 1 << 30
	// maxKeysTried reaches from the 0-RTT key past two key updates, or from an application key past four.
	maxKeysTried = 5
)

// trialBudget keeps a stream's work on guessing keys and sequence numbers in proportion to the input.
type trialBudget struct {
	debt    int64
	overall *int64
}

func (b *trialBudget) earn(inputBytes int) {
	work := workPerInputByte * int64(inputBytes)
	b.debt, *b.overall = max(0, b.debt-work), max(0, *b.overall-work)
}

// allows charges for one attempt on r, if the budget has room.
func (b *trialBudget) allows(r record) bool {
	if b.debt >= maxDebtPerStream || *b.overall >= maxDebtOverall {
		return false
	}
	work := int64(len(r) + trialOverhead)
	b.debt += work
	*b.overall += work
	return true
}

// open finds the key in the chain and the sequence number that authenticate r, given that up to skipped records have
// passed unread. The first guess for each key is free, so that a spent budget cannot harm an undamaged stream.
func (b *trialBudget) open(buf []byte, r record, chain *recordKey, skipped uint64) (opened, bool) {
	skipped = min(skipped, uint64(maxWorkPerKey/(len(r)+trialOverhead)))
	for key, tried := chain, 0; key != nil && tried < maxKeysTried; key, tried = key.following(), tried+1 {
		for skip := uint64(0); skip == 0 || skip <= skipped && b.allows(r); skip++ {
			if o, ok := key.open(buf, r, key.sequence+skip); ok {
				return o, true
			}
		}
	}
	return opened{}, false
}
