// Package offset works out how far apart the clocks of capture files are, from the traffic that they share.
//
// The evidence is an exchange: a question and its answer, which two files both saw. One of the two travelled each way,
// so the offset lies between the differences of their times, as it does in NTP. A TCP segment and its acknowledgement
// are such an exchange, and so are a relayed call and its response.
package offset

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// A source adds up to maxKeysEach exchanges of its own to a Survey, and fewer when there are many sources.
	minKeysEach, maxKeysEach, keysInAll = 64, 4096, 1 << 17
	maxObservations                     = 1 << 19
	// echoWindow is how soon one host may capture a packet again, as it crosses a bridge or a NAT.
	echoWindow = 5 * time.Millisecond
)

// Vantage says where on its path an exchange was seen.
type Vantage uint8

// The vantages. An exchange at the connector can only match one at the acceptor.
const (
	OnTheWire Vantage = iota
	AtConnector
	AtAcceptor
)

// exchange is a question and its answer, as one source timed them.
type exchange struct {
	asked, answered int64
	vantage         Vantage
}

type observation struct {
	exchange
	source   int32
	repeated bool // the source saw it more than once, so nobody can say which of those another source saw
}

// Survey holds a bounded sample of the exchanges of several sources. Each source is searched for all that the earlier
// ones kept, so the small ones should come first.
type Survey struct {
	keysEach     int
	observations map[uint64][]observation // in the order of the samples
	count        int
}

// NewSurvey returns an empty Survey for that many sources.
func NewSurvey(sources int) *Survey {
	return &Survey{keysEach: min(max(keysInAll/max(1, sources), minKeysEach), maxKeysEach), observations: map[uint64][]observation{}}
}

// sample takes the exchanges of one source. Keys are hashes, so those under a threshold are spread over the whole file,
// and every repeat of one that is kept is noticed.
type sample struct {
	survey    *Survey
	source    int32
	threshold uint64
	own       []uint64
}

func (s *Survey) sample(source int) sample {
	return sample{survey: s, source: int32(source), threshold: math.MaxUint64}
}

func (s *sample) add(key uint64, e exchange) {
	v := s.survey
	seen := v.observations[key]
	switch {
	case len(seen) > 0 && seen[len(seen)-1].source == s.source:
		first := &seen[len(seen)-1]
		first.repeated = first.repeated || e.vantage != OnTheWire || time.Duration(e.asked-first.asked).Abs() > echoWindow
		return
	case len(seen) == 0 && key > s.threshold, v.count >= maxObservations:
		return
	case len(seen) == 0:
		s.own = append(s.own, key)
	}
	v.observations[key] = append(seen, observation{exchange: e, source: s.source})
	v.count++
	if len(s.own) > v.keysEach {
		s.thin()
	}
}

func (s *sample) thin() {
	s.threshold /= 2
	s.own = slices.DeleteFunc(s.own, func(key uint64) bool {
		if key > s.threshold {
			delete(s.survey.observations, key)
			s.survey.count--
		}
		return key > s.threshold
	})
}

// matches calls visit for the observations of one exchange by two sources, in no fixed order.
func (s *Survey) matches(visit func(a, b *observation)) {
	// Hundreds of files may hold one packet. Comparing each with a few others ties them all together.
	const neighbours = 3
	for _, seen := range s.observations {
		// Many can watch one wire, but a call has one connector and one acceptor.
		if seen[0].vantage != OnTheWire && (len(seen) != 2 || seen[0].vantage == seen[1].vantage) {
			continue
		}
		for j := range seen {
			for i := max(0, j-neighbours); i < j; i++ {
				if !seen[i].repeated && !seen[j].repeated {
					visit(&seen[i], &seen[j])
				}
			}
		}
	}
}

// mix hashes two numbers into a key.
func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0xa0761d6478bd642f, b^0xe7037ed1a0b428db)
	return (high ^ low) * 0x9e3779b97f4a7c15
}
