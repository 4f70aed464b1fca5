package offset

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

const ms = time.Millisecond

// packet is a segment with its true time at the dialer's host and at the listener's.
type packet struct {
	reassembly.Header
	at [2]time.Duration
}

// socket has two ends take turns to send a segment and acknowledge it.
func socket(rng *rand.Rand, segments int, pause, delay time.Duration) []packet {
	var packets []packet
	next := [2]uint32{rng.Uint32(), rng.Uint32()}
	ports := [2]uint16{uint16(next[0]), uint16(next[1])}
	var now time.Duration
	send := func(from, length int) {
		p := packet{Header: reassembly.Header{Seq: next[from], Ack: next[1-from], Length: length, ACK: true, SrcPort: ports[from], DstPort: ports[1-from]}}
		p.at[from] = now
		now += delay + time.Duration(rng.Int64N(int64(delay)))
		p.at[1-from] = now
		next[from] += uint32(length)
		packets = append(packets, p)
	}
	for i := range segments {
		send(i%2, 2+rng.IntN(1400))
		send(1-i%2, 0)
		now += pause
	}
	return packets
}

type file struct {
	name    string
	packets []packet
	host    int
	ahead   time.Duration
	ppm     time.Duration
}

func align(files ...file) Clocks {
	survey, extents := NewSurvey(len(files)), make([]Extent, len(files))
	for i, f := range files {
		segments := survey.Segments(i, f.name)
		for _, p := range f.packets {
			segments.Add(&p.Header, int64(p.at[f.host]+f.ahead+p.at[f.host]/1e6*f.ppm))
		}
		extents[i] = segments.Extent()
	}
	clocks, _ := Rotated(extents, survey)
	clocks.Align(survey)
	return clocks
}

func expectOffset(t *testing.T, got Clock, want, within time.Duration) {
	t.Helper()
	if got.Group != 0 || (got.Offset-want).Abs() > got.Uncertainty || got.Uncertainty > within {
		t.Errorf("got %+v, want an offset of %v, known to within %v", got, want, within)
	}
}

func expectClocks(t *testing.T, got, want Clocks) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestTheTrueOffsetIsWithinTheUncertainty(t *testing.T) {
	for seed := range uint64(300) {
		rng := seeded(seed)
		delay, ahead := time.Duration(1+rng.IntN(40))*ms, time.Duration(rng.Int64N(int64(2*Limit)))-Limit
		packets := socket(rng, 200, 10*ms, delay)
		lossy := func() []packet {
			return slices.DeleteFunc(slices.Clone(packets), func(packet) bool { return rng.IntN(10) == 0 })
		}
		clocks := align(file{packets: lossy()}, file{packets: lossy()[rng.IntN(200):], host: 1, ahead: ahead})
		t.Run(fmt.Sprint(seed), func(t *testing.T) { expectOffset(t, clocks[1], -ahead, 3*delay) })
	}
}

func TestOneClockHasNoOffset(t *testing.T) {
	packets := socket(seeded(1), 50, 0, ms)
	if got := align(file{packets: packets}, file{packets: packets, host: 1})[1]; got.Group != 0 || got.Offset != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestFilesFurtherApartThanTheLimitAreNotAligned(t *testing.T) {
	packets := socket(seeded(1), 50, 0, ms)
	expectClocks(t, align(file{packets: packets}, file{packets: packets, host: 1, ahead: Limit + time.Second}), Unrelated(2))
}

func TestDriftWidensTheUncertainty(t *testing.T) {
	packets := socket(seeded(1), 3600, time.Second, ms)
	got := align(file{packets: packets}, file{packets: packets, host: 1, ahead: time.Minute, ppm: 100})[1]
	for _, drifted := range []time.Duration{0, 360 * ms} {
		expectOffset(t, got, -time.Minute-drifted, 200*ms)
	}
}

func TestOffsetsChain(t *testing.T) {
	a, b := socket(seeded(1), 50, 0, ms), socket(seeded(2), 50, 0, ms)
	clocks := align(file{packets: a}, file{packets: b, ahead: -time.Minute}, file{packets: slices.Concat(a, b), host: 1, ahead: time.Second})
	expectOffset(t, clocks[1], time.Minute, 4*ms)
	expectOffset(t, clocks[2], -time.Second, 2*ms)
}

func TestASmallFileIsFoundInALargeOne(t *testing.T) {
	packets := socket(seeded(1), 50*maxKeysEach, 0, ms)
	expectOffset(t, align(file{packets: packets[100_000:100_010]}, file{packets: packets, host: 1, ahead: time.Second})[1], -time.Second, 2*ms)
}

func TestTheSampleIsBounded(t *testing.T) {
	survey := NewSurvey(1)
	segments := survey.Segments(0, "")
	for _, p := range socket(seeded(1), 20*maxKeysEach, 0, ms) {
		segments.Add(&p.Header, int64(p.at[0]))
	}
	if n := len(survey.observations); n != survey.count || n > maxKeysEach || n < maxKeysEach/4 {
		t.Errorf("%d exchanges are kept, and %d counted", n, survey.count)
	}
}

func TestRotatedFilesShareOneClock(t *testing.T) {
	packets := socket(seeded(1), 90, time.Second, ms)
	// The last exchange before the cut is sent again after it.
	resent := slices.Clone(packets[58:120])
	for i := range resent {
		resent[i].at[0] += 4 * time.Second
	}
	late := file{packets: packets[120:], ahead: 4 * time.Second}
	expectClocks(t, align(late, file{packets: packets[60:120], ahead: 4 * time.Second}, file{packets: packets[:60]}), make(Clocks, 3))

	other := socket(seeded(2), 20, time.Second, ms)
	for i := range other[20:] {
		other[20+i].at[0] += 30 * time.Second
	}
	expectClocks(t, align(file{packets: slices.Concat(other[:20], packets[:60])}, file{packets: slices.Concat(resent, other[20:])}), make(Clocks, 2))
}

func TestTwoHostsThatRotateTogether(t *testing.T) {
	packets := socket(seeded(1), 60, 5*time.Second, ms)
	const ahead = -700 * ms
	clocks := align(
		file{name: "a0", packets: packets[:60]}, file{name: "b1", packets: packets[60:], host: 1, ahead: ahead},
		file{name: "a1", packets: packets[60:]}, file{name: "b0", packets: packets[:60], host: 1, ahead: ahead})
	expectOffset(t, clocks[1], -ahead, 2*ms)
	expectClocks(t, clocks, Clocks{{}, clocks[1], {}, clocks[1]})
}

// tunnels has one call in each of several tunnels, a second apart. The requests are all alike.
func tunnels(calls *Calls, vantage Vantage, ahead time.Duration, answers ...uint64) {
	asked, answered := time.Duration(0), 10*ms
	if vantage == AtAcceptor {
		asked, answered = 4*ms, 6*ms
	}
	for i, answer := range answers {
		start := ahead + time.Duration(i)*time.Second
		for _, f := range []Frame{
			{Sender: codec.Client, Type: codec.Request, Digest: 1, Time: int64(start + asked)},
			{Sender: codec.Server, Type: codec.Response, Digest: answer, Time: int64(start + answered)},
			{Sender: codec.Server, Type: codec.Finish, Digest: 2, Time: int64(start + answered)},
		} {
			f.Tunnel, f.Vantage, f.Scope = Tunnel{ID: uint32(i)}, vantage, 1
			calls.Add(&f)
		}
	}
}

func TestRelayedCalls(t *testing.T) {
	type end struct {
		vantage Vantage
		answers []uint64
	}
	distinct := []uint64{10, 11, 12, 13}
	for name, c := range map[string]struct {
		ends    []end
		aligned bool
	}{
		"the two ends of the same calls": {[]end{{AtConnector, distinct}, {AtAcceptor, distinct}}, true},
		"some calls repeat":              {[]end{{AtConnector, []uint64{9, 9, 9, 10, 11}}, {AtAcceptor, []uint64{9, 9, 9, 10, 11}}}, true},
		"all calls are alike":            {[]end{{AtConnector, []uint64{9, 9, 9}}, {AtAcceptor, []uint64{9, 9, 9}}}, false},
		"one call":                       {[]end{{AtConnector, distinct[:1]}, {AtAcceptor, distinct[:1]}}, false},
		"two connectors do one job":      {[]end{{AtConnector, distinct}, {AtConnector, distinct}}, false},
		"either connector could be it":   {[]end{{AtConnector, distinct}, {AtAcceptor, distinct}, {AtConnector, distinct}}, false},
		"the calls disagree":             {[]end{{AtConnector, distinct}, {AtAcceptor, []uint64{12, 13, 10, 11}}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			survey, clocks := NewSurvey(len(c.ends)), Unrelated(len(c.ends))
			for i, e := range c.ends {
				tunnels(survey.Calls(i), e.vantage, time.Duration(i)*time.Minute, e.answers...)
			}
			clocks.Align(survey)
			if c.aligned {
				expectOffset(t, clocks[1], -time.Minute, 4*ms)
			} else {
				expectClocks(t, clocks, Unrelated(len(c.ends)))
			}
		})
	}
}

func TestAnAcceptorSlowerThanItsConnectorIsAnotherCall(t *testing.T) {
	survey, clocks := NewSurvey(2), Unrelated(2)
	for source, vantage := range []Vantage{AtConnector, AtAcceptor} {
		s := survey.sample(source)
		for key := range uint64(5) {
			asked := int64(key) * int64(time.Second)
			s.add(key, exchange{asked, asked + int64(source+1)*int64(10*ms), vantage})
		}
	}
	clocks.Align(survey)
	expectClocks(t, clocks, Unrelated(2))
}

func BenchmarkSegments(b *testing.B) {
	packets, segments := socket(seeded(1), 1<<17, 0, ms), NewSurvey(2).Segments(0, "")
	for i := 0; b.Loop(); i++ {
		p := &packets[i%len(packets)]
		segments.Add(&p.Header, int64(p.at[0]))
	}
}
