package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"dvsniff/internal/testkit/simulate"
	w "dvsniff/internal/testkit/wiretest"
)

const (
	mixedTunnels = 550
	// The rest of a busy host's minute.
	httpsSockets, httpSockets, pooledSockets, queries, lookups = 5200, 3000, 120, 44_000, 20_000
	// otherStep is the time between two packets of one exchange.
	otherStep = 2 * time.Millisecond
)

// mixed is a busy host. Under 5% of its packets are a provider's, among HTTPS, HTTP, DNS, and database pools that are
// older than the capture.
func mixed(c *w.Capture, scale int) {
	h := newHost()
	h.dialPool()
	for minute := range scale {
		h.minute = time.Duration(minute) * time.Minute
		h.scatter(httpsSockets, h.https)
		h.scatter(httpSockets, h.http)
		h.scatter(lookups, h.lookup)
		h.scatter(queries, h.query)
	}
	slices.SortStableFunc(h.segments, func(a, b w.Segment) int { return int(a.Time - b.Time) })
	others := h.segments
	fleet(simulate.Direct, mixedTunnels)(&w.Capture{Sink: func(s *w.Segment) {
		for ; len(others) > 0 && others[0].Time <= s.Time; others = others[1:] {
			c.Sink(&others[0])
		}
		c.Sink(s)
	}}, scale)
}

// host scripts a provider's neighbours, one exchange at a time.
type host struct {
	script   w.Capture
	rng      *rand.Rand
	noise    []byte
	pool     []*w.Socket
	segments []w.Segment

	minute, now time.Duration
	exchanges   int
}

func newHost() *host {
	return &host{script: w.Capture{ACKEvery: 2, Dialled: 1 << 20}, rng: rand.New(rand.NewPCG(1, 1)), noise: []byte(noise(1 << 20))}
}

func (h *host) dialPool() {
	h.script.Sink = func(*w.Segment) {}
	for i := range pooledSockets {
		h.pool = append(h.pool, h.script.Dial(fmt.Sprint("10.9.0.7:", 33000+i), "10.9.0.1:5432"))
	}
	h.script.Sink = h.keep
}

// keep dates a segment, and gives each listener's socket a sequence number of its own, as a kernel does.
func (h *host) keep(s *w.Segment) {
	shift := func(client netip.AddrPort) uint32 {
		address := client.Addr().As4()
		return uint32((uint64(binary.BigEndian.Uint32(address[:]))<<16 | uint64(client.Port())) * 0x9e3779b97f4a7c15 >> 32)
	}
	if s.Src.Port() < s.Dst.Port() {
		s.Seq += shift(s.Dst)
	} else if s.Flags&w.ACK != 0 {
		s.Ack += shift(s.Src)
	}
	h.now += otherStep
	s.Time = w.Start + int64(h.now)
	h.segments = append(h.segments, *s)
}

// scatter spreads exchanges evenly over the minute. They overlap.
func (h *host) scatter(n int, exchange func()) {
	for i := range n {
		h.now = h.minute + time.Duration(i)*(time.Minute-time.Second)/time.Duration(n)
		h.exchanges++
		exchange()
	}
}

func (h *host) random(least, most int) []byte {
	size := least + h.rng.IntN(most-least+1)
	return h.noise[h.rng.IntN(len(h.noise)-size):][:size]
}

func (h *host) records(least, most int) (records []byte) {
	for content := range slices.Chunk(h.random(least, most), 1<<14) {
		records = append(binary.BigEndian.AppendUint16(append(records, 0x17, 3, 3), uint16(len(content))), content...)
	}
	return records
}

func (h *host) https() {
	s := h.script.Dial(dialer(3<<20+h.exchanges), "10.9.0.7:443")
	s.Write(w.Dialer, []byte(w.ClientHello))
	s.Write(w.Listener, append([]byte(w.ServerHello), h.records(3000, 4500)...))
	s.Write(w.Dialer, h.records(53, 53))
	for range 1 + h.rng.IntN(5) {
		s.Write(w.Dialer, h.records(200, 900))
		s.Write(w.Listener, h.records(300, 18_000))
	}
	s.Close(w.Dialer)
}

func (h *host) http() {
	s := h.script.Dial(dialer(3<<20+h.exchanges), "10.9.0.7:80")
	for range 1 + h.rng.IntN(3) {
		body := h.random(100, 12_000)
		s.Write(w.Dialer, fmt.Appendf(nil, "GET /items/%d HTTP/1.1\r\nHost: shop.example\r\nUser-Agent: shopper/1.4\r\nAccept: */*\r\nX-Request-Id: %x\r\n\r\n", h.exchanges, h.random(8, 8)))
		s.Write(w.Listener, fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: image/webp\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
	}
	s.Close(w.Dialer)
}

// query has the framing of PostgreSQL: a letter, a length and the content.
func (h *host) query() {
	message := func(kind byte, content []byte) []byte {
		return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(4+len(content))), content...)
	}
	s := h.pool[h.exchanges%pooledSockets]
	s.Write(w.Dialer, message('Q', fmt.Appendf(nil, "select id, name, price from items where shop = %d\x00", h.exchanges)))
	var rows []byte
	for range 1 + h.rng.IntN(8) {
		rows = append(rows, message('D', fmt.Appendf(nil, "\x00\x02\x00\x00\x00\x08%s\x00\x00\x00\x40%x", h.random(8, 8), h.random(32, 32)))...)
	}
	s.Write(w.Listener, slices.Concat(rows, message('C', []byte("SELECT\x00")), message('Z', []byte("I"))))
}

func (h *host) lookup() {
	const question = "\x00\x01\x00\x00\x00\x00\x00\x00\x04shop\x07example\x00\x00\x01\x00\x01"
	client, server := netip.AddrPortFrom(netip.MustParseAddr("10.9.0.7"), uint16(32768+h.rng.IntN(28000))), netip.MustParseAddrPort("10.9.0.53:53")
	id := h.random(2, 2)
	h.keep(&w.Segment{Src: client, Dst: server, Datagram: true, Payload: slices.Concat(id, []byte("\x01\x00"+question))})
	h.keep(&w.Segment{Src: server, Dst: client, Datagram: true, Payload: slices.Concat(id, []byte("\x81\x83"+question))})
}
