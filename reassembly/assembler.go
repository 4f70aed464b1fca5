package reassembly

import (
	"slices"
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	fetchedAtOnce = 32
	usualHeaders  = 54 // Ethernet, IPv4 and TCP
)

// Assembler reassembles the TCP connections of one timeline of packets. It is not safe for concurrent use.
type Assembler struct {
	options Options
	handler Handler
	dials   DialHandler   // the handler, if it is one
	async   *asyncHandler // nil unless Options.Concurrent is set

	decoder    decode.Decoder
	segment    decode.Segment
	latest     arrival // the last packet's position and recording and, if it was predicted, the rest
	icmp       ICMP    // the latest about a connection
	icmpPacket uint64  // and which of the packets that was
	table      table
	activities activities
	gopacket   *gopacketAssembler // nil before the first byte, and after Close
	clock      clock
	timers     minHeap[*expiry]
	recordings []int // by input, or nil
	lag        lagWaits

	spare            *chunk // carries the next bytes through gopacket, and is replaced if they have to wait
	pages, peakPages int

	heldBytes int  // by duplicate checks and as out-of-window segments
	fetched   byte // keeps the compiler from leaving out the reads of fetch

	nextTick, nextSweep time.Duration

	packets, filtered, outOfWindow, bareAcks uint64
	results                                  [decode.NumResults]uint64
}

// NewAssembler returns an Assembler that delivers to handler.
func NewAssembler(handler Handler, options Options) *Assembler {
	a := &Assembler{options: options.withDefaults(), handler: handler, table: newTable(), spare: newChunk()}
	a.latest.Segment = &a.segment
	a.dials, _ = handler.(DialHandler)
	if options.Concurrent {
		a.async = &asyncHandler{handler: handler, segment: &a.segment}
	}
	return a
}

// SetRecordings gives each input a number, which the files that one capture was rotated into share. A segment that comes
// again within one recording was sent again, while one that comes in another may be a copy. By default none share one.
func (a *Assembler) SetRecordings(byInput []int) {
	a.recordings = byInput
	a.latest.vantage.recording = a.recording(a.latest.at)
}

func (a *Assembler) recording(at Position) int {
	if at.Input < len(a.recordings) {
		return a.recordings[at.Input]
	}
	return at.Input
}

// Placement says where a packet went.
type Placement struct {
	Conn     uint64 // the ID of its connection, which all flows of one socket share, or 0
	Pinned   bool   // that connection is pinned; never set under Options.Concurrent
	Fragment bool   // it is an IP fragment that waits for the rest; Assembler.Fragments names it once that has come
}

// Packet takes the next packet of the capture.
func (a *Assembler) Packet(p *Packet) Placement {
	c, result := a.take(p)
	if c == nil {
		return Placement{Fragment: result == decode.Fragment}
	}
	return Placement{Conn: c.ID, Pinned: a.async == nil && c.pinned}
}

// take returns the packet's connection, if it has one.
func (a *Assembler) take(p *Packet) (*connection, decode.Result) {
	at := &a.latest.at
	a.packets++
	if p.At.Input != at.Input {
		a.changeInput(p.At)
	}
	if *at = p.At; at.Packet == 0 {
		at.Packet = a.packets
	}
	if a.async != nil && len(a.async.ignored) > 0 {
		a.releaseIgnored()
	}
	a.clock.observe(at.Time)
	if a.clock.now >= a.nextTick || a.packets == 1 { // Idle time may have put the first tick off.
		a.tick()
	}
	s := &a.segment
	if !a.decoder.Plain(p.Link, p.Data, s) {
		switch result := a.decoder.Decode(p.Link, p.Data, p.Length, decode.Origin(*at), s); result {
		case decode.TCP:
		case decode.ICMP:
			a.results[decode.NotTCP]++
			return a.receiveICMP(s, *at), result
		default:
			a.results[result]++
			return nil, result
		}
	}
	// A connection exists only for a tuple that is selected.
	if c := a.predict(); c != nil {
		return c, decode.TCP
	}
	if !a.options.selects(s) {
		a.filtered++
		return nil, decode.TCP
	}
	a.activities.collect()
	return a.route(s, *at, nil), decode.TCP
}

// changeInput comes before a packet of another input than the last.
func (a *Assembler) changeInput(next Position) {
	if a.latest.at.Packet != 0 {
		a.reportProgress()
	}
	a.latest.vantage.recording = a.recording(next)
}

// Borrow takes a run of packets whose bytes stay as they are until it has called giveBack, perhaps later and on another
// goroutine. Under Options.Concurrent, that spares it a copy of large segments.
func (a *Assembler) Borrow(packets []Packet, giveBack func()) {
	if a.async != nil {
		a.async.onLoan = true
	}
	for run := range slices.Chunk(packets, fetchedAtOnce) {
		a.fetch(run)
		for i := range run {
			a.take(&run[i])
		}
	}
	if a.async != nil {
		a.async.endLoan(giveBack)
	} else {
		giveBack()
	}
}

// fetch brings the headers of some packets into this core's cache. Waiting for them together takes little longer than
// waiting for one.
func (a *Assembler) fetch(packets []Packet) {
	sum := a.fetched
	for i := range packets {
		if data := packets[i].Data; len(data) >= usualHeaders {
			sum += data[0] + data[usualHeaders-1]
		}
	}
	a.fetched = sum
}

// Fragments returns the earlier packets of the IP datagram that the last packet completed, if it completed one.
func (a *Assembler) Fragments() []Position {
	var positions []Position
	for _, origin := range a.decoder.Pieces() {
		positions = append(positions, Position(origin))
	}
	return positions
}

// Idle advances the clock by a span in which a live source saw no packet, so that waits for late packets end.
func (a *Assembler) Idle(span time.Duration) {
	a.clock.idle(span)
	a.tick()
}

// Close ends the capture: it delivers whatever is queued and closes every stream, oldest first.
func (a *Assembler) Close() {
	a.reportProgress()
	for a.table.open > 0 { // A close may fail a duplicate check, which starts a connection.
		open := a.table.sorted(byAge)
		// What one connection still holds back may bear on another, so none closes before all have delivered.
		for _, c := range open {
			if c.checks == 0 && !c.closed {
				a.deliverRest(c)
			}
		}
		for _, c := range open {
			a.close(c, CaptureEnded)
		}
	}
	if a.gopacket != nil {
		a.gopacket.ordered, a.gopacket.tcp.Payload = nil, nil
		idleAssemblers.Put(a.gopacket)
		a.gopacket = nil
	}
	a.Wait()
}

// Wait returns once the Handler has caught up, which it always has without Options.Concurrent. The caller may then use
// the Handler's state until its next call to the Assembler.
func (a *Assembler) Wait() {
	if a.async != nil {
		a.async.wait()
	}
}

// catchUp comes before a limit is enforced, which must not count what the Handler has already ignored.
func (a *Assembler) catchUp() {
	a.Wait()
	a.releaseIgnored()
}

// releaseIgnored frees the queues and places that connections kept until the Assembler learnt that they are ignored.
func (a *Assembler) releaseIgnored() {
	for v := a.async; v != nil && len(v.ignored) > 0; {
		c := v.ignored[0]
		v.ignored = v.ignored[1:]
		if !c.closed {
			a.flushIfIgnored(c)
			a.review(c)
		}
	}
}

func (a *Assembler) limitReached(limit Limit, c *connection, at Position) {
	a.Wait()
	a.handler.LimitReached(limit, &c.Conn, at)
}

// Stats returns the counts so far.
func (a *Assembler) Stats() Stats {
	undecoded := map[string]uint64{}
	count := func(reason string, n uint64) {
		if n > 0 {
			undecoded[reason] = n
		}
	}
	for i, n := range a.results {
		if result := decode.Result(i); result != decode.NotTCP && result != decode.Fragment {
			count(result.String(), n)
		}
	}
	count("incomplete-fragment", a.decoder.AbandonedFragments())
	count("outside-sequence", a.outOfWindow)
	return Stats{
		Packets:         a.packets,
		NotTCP:          a.results[decode.NotTCP],
		Filtered:        a.filtered,
		Obstacles:       a.obstacles(),
		BusiestUDPPorts: a.busiestUDPPorts(),
		Undecoded:       undecoded,
		Connections:     a.table.flowCount,
		OpenConnections: a.table.open,
	}
}
