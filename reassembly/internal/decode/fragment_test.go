package decode

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"
	"pgregory.net/rapid"
)

// counting returns n bytes that differ at every place from those of another start.
func counting(n int, start byte) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = start + byte(i%251)
	}
	return data
}

// fragmenter cuts an IP payload into raw IP packets.
type fragmenter struct {
	ipv6     bool
	id       uint16
	protocol layers.IPProtocol
	content  []byte
}

func tcpFragmenter(payload []byte) fragmenter {
	return fragmenter{id: 1, protocol: protoTCP, content: carrying(payload)}
}

func (f fragmenter) cut(from, to int) []byte {
	more := to < len(f.content)
	part := raw(f.content[from:min(to, len(f.content))])
	if f.ipv6 {
		h := binary.BigEndian.AppendUint16([]byte{byte(f.protocol), 0}, uint16(from))
		if more {
			h[3] |= 1
		}
		return build(ip6(44), raw(binary.BigEndian.AppendUint32(h, uint32(f.id))), part)
	}
	ip := ip4(f.protocol)
	ip.Id, ip.FragOffset = f.id, uint16(from/8)
	if more {
		ip.Flags = layers.IPv4MoreFragments
	}
	return build(ip, part)
}

func (f fragmenter) head() []byte { return f.cut(0, 40) }
func (f fragmenter) tail() []byte { return f.cut(40, len(f.content)) }

// replay numbers packets from 1 and feeds them to one Decoder.
type replay struct {
	Decoder
	t   failer
	now Origin
}

func (r *replay) feed(want Result, packet []byte) Segment {
	r.t.Helper()
	r.now.Packet++
	var out Segment
	lent := slices.Clone(packet)
	if got := r.Decode(linkRaw, lent, 0, r.now, &out); got != want {
		r.t.Fatalf("packet %d gave %v, want %v", r.now.Packet, got, want)
	}
	clear(lent) // a reassembled payload must not point into any packet
	return out
}

func (r *replay) checkPieces(want ...uint64) {
	r.t.Helper()
	var got []uint64
	for _, piece := range r.Pieces() {
		got = append(got, piece.Packet)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("pieces are %v, want %v", got, want)
	}
}

func (r *replay) checkAbandoned(want uint64) {
	r.t.Helper()
	if got := r.AbandonedFragments(); got != want {
		r.t.Fatalf("%d abandoned fragments, want %d", got, want)
	}
}

func TestFragmentsInAnyOrderAndOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		payload := counting(rapid.IntRange(1, 300).Draw(t, "length"), 0)
		f := tcpFragmenter(payload)
		f.ipv6 = rapid.Bool().Draw(t, "ipv6")
		var packets [][]byte
		for from := 0; from < len(f.content); {
			to := from + 8*rapid.IntRange(1, 4).Draw(t, "blocks")
			packet := f.cut(max(min(from, 8), from-8*rapid.IntRange(0, 3).Draw(t, "overlap")), to)
			packets = append(packets, slices.Repeat([][]byte{packet}, rapid.IntRange(1, 2).Draw(t, "copies"))...)
			from = to
		}

		var d Decoder
		var out Segment
		var segments []Segment
		for _, packet := range rapid.Permutation(packets).Draw(t, "order") {
			if result := d.Decode(linkRaw, packet, 0, Origin{}, &out); result == TCP {
				segments = append(segments, out)
			} else if result != Fragment {
				t.Fatalf("got %v", result)
			}
		}
		if len(segments) != 1 || d.AbandonedFragments() != 0 {
			t.Fatalf("%d segments and %d abandoned fragments, want 1 and 0", len(segments), d.AbandonedFragments())
		}
		checkSegment(t, segments[0], segmentOf(payload, f.ipv6))
	})
}

func TestLastFragmentOfOneByteAndItsPieces(t *testing.T) {
	r, f := replay{t: t}, tcpFragmenter(message[:17])
	r.feed(Fragment, f.cut(48, 49))
	r.feed(Fragment, f.cut(48, 49))
	r.feed(Fragment, f.cut(0, 8))
	r.checkPieces()
	r.checkAbandoned(3)
	checkSegment(t, r.feed(TCP, f.cut(8, 48)), segmentOf(message[:17], false))
	r.checkPieces(1, 3)
	r.checkAbandoned(0)
	r.feed(TCP, carrying(message, ip4(protoTCP)))
	r.checkPieces()
}

func TestFragmentsInsideFragments(t *testing.T) {
	inner := tcpFragmenter(message)
	first := fragmenter{ipv6: true, id: 1, protocol: 60, content: build(options6(4), raw(inner.head()))}
	second := fragmenter{id: 2, protocol: protoUDP, content: build(udp(6081), geneve(typeIPv4, 0), raw(inner.tail()))}
	r := replay{t: t}
	r.feed(Fragment, first.head())
	r.feed(Fragment, second.tail())
	r.feed(Fragment, first.tail())
	r.checkPieces()
	checkSegment(t, r.feed(TCP, second.head()), segmentOf(message, false))
	r.checkPieces(1, 3, 2)
}

func TestFragmentsOfDifferentOverlaysStayApart(t *testing.T) {
	in := func(vni uint32, packet []byte) []byte {
		return build(outer4(protoUDP), udp(6081), geneve(typeIPv4, vni), raw(packet))
	}
	r, a, b := replay{t: t}, tcpFragmenter(counting(50, 0)), tcpFragmenter(counting(50, 1))
	r.feed(Fragment, in(1, a.head()))
	r.feed(Fragment, in(2, b.tail()))
	checkSegment(t, r.feed(TCP, in(1, a.tail())), segmentOf(counting(50, 0), false))
	checkSegment(t, r.feed(TCP, in(2, b.head())), segmentOf(counting(50, 1), false))
}

func TestLateDuplicateDoesNotJoinTheNextDatagram(t *testing.T) {
	r, a, b := replay{t: t}, tcpFragmenter(counting(50, 0)), tcpFragmenter(counting(50, 1))
	r.feed(Fragment, a.head())
	first := r.feed(TCP, a.tail())
	clear(first.Payload) // it is the caller's
	r.feed(Fragment, a.tail())
	r.feed(Fragment, b.head())
	r.feed(Fragment, a.tail())
	checkSegment(t, r.feed(TCP, b.tail()), segmentOf(counting(50, 1), false))
	checkSegment(t, first, segmentOf(make([]byte, 50), false))
	r.checkAbandoned(0)
}

func TestContradictionStartsANewDatagram(t *testing.T) {
	for _, stale := range [][]byte{counting(50, 0), counting(20, 1), counting(90, 1)} {
		r, f := replay{t: t}, tcpFragmenter(counting(50, 1))
		r.feed(Fragment, tcpFragmenter(stale).tail())
		r.feed(Fragment, f.tail())
		checkSegment(t, r.feed(TCP, f.head()), segmentOf(counting(50, 1), false))
		r.checkAbandoned(1)
	}
}

func TestFragmentsCutByTheSnapLength(t *testing.T) {
	payload := counting(200, 0)
	f := tcpFragmenter(payload)
	for kept := tcpLength; kept < 104; kept++ {
		r := replay{t: t}
		r.feed(Fragment, f.cut(0, 104)[:ipv4Length+kept])
		got := r.feed(TCP, f.cut(104, 232)[:ipv4Length+kept])
		checkSegment(t, got, cutBy(segmentOf(payload, false), 232-kept))
	}
}

func TestFragmentsThatAreNotHeld(t *testing.T) {
	r := replay{t: t}
	r.feed(NotTCP, fragmenter{protocol: 1, content: message}.head())
	r.feed(NotTCP, fragmenter{ipv6: true, protocol: 58, content: message}.tail())
	r.feed(Encrypted, fragmenter{protocol: 50, content: message}.tail())
	r.feed(Malformed, tcpFragmenter(message).cut(0, 41))
	r.feed(Malformed, tcpFragmenter(message).cut(8, 8))
	r.feed(Malformed, fragmenter{protocol: protoTCP, content: make([]byte, 65536)}.cut(65528, 65536))
	r.checkAbandoned(0)
}

func TestFragmentTimeout(t *testing.T) {
	const limit = int64(FragmentTimeout)
	for later, want := range map[int64]Result{limit: TCP, limit + 1: Fragment, -1: TCP, -limit - 1: Fragment} {
		r, f := replay{t: t}, tcpFragmenter(message)
		r.feed(Fragment, f.head())
		r.now.Time = later
		r.feed(want, f.tail())
	}
}

func TestFinishedDatagramIsForgotten(t *testing.T) {
	r, f := replay{t: t}, tcpFragmenter(message)
	for range 2 {
		r.feed(Fragment, f.head())
		checkSegment(t, r.feed(TCP, f.tail()), segmentOf(message, false))
		r.now.Time += int64(FragmentTimeout) + 1
	}
}

func TestFloodEvictsTheOldestDatagram(t *testing.T) {
	for _, flood := range []struct{ datagrams, length int }{
		{MaxFragmentedDatagrams + 1, 80},
		{MaxFragmentBytes/60000 + 1, 60000},
	} {
		r, f := replay{t: t}, tcpFragmenter(counting(flood.length-tcpHeaderLength, 0))
		lastBlock := flood.length - 8
		for f.id = 1; int(f.id) <= flood.datagrams; f.id++ {
			r.feed(Fragment, f.cut(lastBlock, flood.length))
		}
		r.checkAbandoned(uint64(flood.datagrams))
		f.id--
		r.feed(TCP, f.cut(0, lastBlock))
		f.id = 1
		r.feed(Fragment, f.cut(0, lastBlock))
	}
}

func TestLongestDatagramInSmallestFragments(t *testing.T) {
	payload := counting(maxDatagramLength-tcpHeaderLength, 0)
	r, f := replay{t: t}, tcpFragmenter(payload)
	for from := maxDatagramLength &^ 7; from > 0; from -= 8 {
		r.feed(Fragment, f.cut(from, from+8))
	}
	checkSegment(t, r.feed(TCP, f.cut(0, 8)), segmentOf(payload, false))
}
