package simulate

import (
	"time"

	"dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

const (
	firstTimeout    = 200 * time.Millisecond
	firstSYNTimeout = time.Second
	mostSYNRetries  = 2
	// sendBuffer is the backlog at which a relay stops reading what feeds it.
	sendBuffer = 32 << 10
)

type tcpState uint8

const (
	listening tcpState = iota
	dialing
	answering // has sent its SYN-ACK
	established
	closing // the program has closed it; a FIN follows the data
	aborted
)

// packet is a TCP segment. Its numbers are stream offsets, so a SYN is at -1.
type packet struct {
	from        *tcpEnd
	offset, ack int
	unread      int
	flags       byte
	payload     []byte
	timestamps  [2]uint32 // TSval and TSecr
}

// tcpEnd is one end of a TCP connection. It keeps no segment that comes out of order, so its peer goes back and sends
// them all again.
type tcpEnd struct {
	*world
	link  *link
	side  reassembly.Side
	peer  *tcpEnd
	state tcpState
	isn   uint32

	onMessage func(*message)
	onEnd     func() // the peer closed or reset it, or the dial failed

	buffer               []byte     // what is written and not acknowledged
	messages             []*message // what the peer has not read
	acked, sent, written int
	highest              int // the most that sent has been
	edge                 int // of the peer's window
	flushDue             bool
	blockedReaders       []*tcpEnd
	retries              int
	deadline, alarm      time.Duration
	segments, resent     int

	received, read int
	sawFIN         bool
	pauses         int // reasons not to read
	acksOwed       int
	peerTimestamp  uint32
}

func (e *tcpEnd) open() bool { return e.state < closing }

func (e *tcpEnd) transmit(flags byte, offset int, payload []byte) {
	e.acksOwed = 0
	p := &packet{from: e, offset: offset, ack: e.received, unread: e.received - e.read, flags: flags, payload: payload}
	// Linux counts milliseconds, from an origin that differs for each connection.
	p.timestamps = [2]uint32{e.isn>>1 + uint32(e.now.Milliseconds()), e.peerTimestamp}
	if e.sawFIN {
		p.ack++
	}
	e.link.carry(p)
}

func (e *tcpEnd) acknowledge() { e.transmit(wiretest.ACK, e.highest, nil) }

func (e *tcpEnd) dial() {
	e.state = dialing
	e.transmit(wiretest.SYN, -1, nil)
	e.restartTimer()
}

func (e *tcpEnd) write(m message) {
	if !e.open() {
		return
	}
	e.buffer = append(e.buffer, m.wire...)
	e.written += len(m.wire)
	m.end = e.written
	e.messages = append(e.messages, &m)
	switch {
	case !e.Coalesce:
		e.flush()
	case !e.flushDue:
		e.flushDue = true
		e.after(e.between(0, 60*time.Microsecond), e.flush)
	}
}

func (e *tcpEnd) flush() {
	e.flushDue = false
	if e.state != established && e.state != closing {
		return
	}
	for e.sent < min(e.written, e.edge) {
		e.sendNext()
	}
	if e.state == closing && e.sent == e.written {
		e.sendNext()
	}
	if e.deadline == 0 && e.acked < max(e.written, e.sent) {
		e.restartTimer()
	}
}

// sendNext sends one segment of data, or else the FIN.
func (e *tcpEnd) sendNext() {
	if e.segments++; e.sent < e.highest {
		e.resent++
		e.excuseResending()
	}
	if e.sent == e.written {
		e.transmit(wiretest.FIN|wiretest.ACK, e.sent, nil)
		e.sent++
	} else {
		size := min(e.written-e.sent, e.edge-e.sent, wiretest.MSS)
		e.transmit(wiretest.PSH|wiretest.ACK, e.sent, e.buffer[e.sent-e.acked:][:size:size])
		e.sent += size
	}
	e.highest = max(e.highest, e.sent)
}

func (e *tcpEnd) restartTimer() {
	timeout := firstTimeout
	if e.state == dialing {
		timeout = firstSYNTimeout
	}
	e.deadline = e.now + timeout<<e.retries
	e.setAlarm()
}

// setAlarm keeps one event on the agenda however often the deadline moves back.
func (e *tcpEnd) setAlarm() {
	if e.alarm > e.now && e.alarm <= e.deadline {
		return
	}
	e.alarm = e.deadline
	e.after(e.deadline-e.now, func() {
		switch {
		case e.deadline == 0 || e.state == aborted:
		case e.deadline > e.now:
			e.setAlarm()
		default:
			e.timeOut()
		}
	})
}

func (e *tcpEnd) timeOut() {
	switch {
	case e.state == dialing && e.retries == mostSYNRetries:
		e.fail()
		return
	case e.state == dialing:
		e.transmit(wiretest.SYN, -1, nil)
	case e.edge <= e.acked && e.acked < e.written:
		e.transmit(wiretest.ACK, e.acked-1, nil) // a window probe, as Linux sends it
	default:
		e.sent = e.acked
		e.sendNext()
	}
	e.retries++
	e.restartTimer()
}

func (e *tcpEnd) receive(p *packet) {
	e.peerTimestamp = p.timestamps[0]
	switch {
	case p.flags&wiretest.RST != 0:
		e.fail()
	case e.state == aborted:
		e.transmit(wiretest.RST, p.ack, nil)
	case p.flags == wiretest.SYN:
		e.answerDial()
	default:
		if e.state == dialing || e.state == answering {
			e.state, e.deadline, e.retries = established, 0, 0
		}
		e.takeData(p)
		e.takeACK(p)
	}
}

func (e *tcpEnd) answerDial() {
	if e.state == listening {
		switch e.link.listen(e) {
		case ignoresDials:
			return
		case refusesDials:
			e.transmit(wiretest.RST|wiretest.ACK, -1, nil)
			return
		case takesDials:
			e.state = answering
		}
	}
	e.transmit(wiretest.SYN|wiretest.ACK, -1, nil)
}

func (e *tcpEnd) takeACK(p *packet) {
	if e.state == aborted || p.ack < e.acked {
		return
	}
	e.edge = max(e.edge, p.ack+wiretest.MaxWindow-p.unread)
	if p.ack > e.acked {
		e.buffer = e.buffer[min(p.ack-e.acked, len(e.buffer)):]
		e.acked, e.sent = p.ack, max(e.sent, p.ack)
		e.deadline, e.retries = 0, 0
	}
	e.flush()
	if len(e.buffer) < sendBuffer {
		e.releaseReaders()
	}
}

func (e *tcpEnd) takeData(p *packet) {
	end, fin := p.offset+len(p.payload), p.flags&wiretest.FIN != 0
	switch {
	case len(p.payload) == 0 && !fin:
		if p.offset < e.received { // a SYN-ACK or a window probe
			e.acknowledge()
		}
	case fin || p.offset > e.received || end <= e.received:
		e.sawFIN = e.sawFIN || fin && end == e.received
		e.acknowledge()
		e.deliver()
	default:
		e.received = end
		e.acksOwed++
		e.deliver()
		e.delayACK()
	}
}

// delayACK acknowledges every second segment at once, and a lone one when nothing has carried its ACK in time.
func (e *tcpEnd) delayACK() {
	if e.acksOwed > 1 {
		e.acknowledge()
		return
	}
	e.after(e.link.ackDelay, func() {
		if e.acksOwed > 0 && e.state != aborted {
			e.acknowledge()
		}
	})
}

// deliver hands the program the messages that have arrived whole, and then the end of the stream.
func (e *tcpEnd) deliver() {
	for e.pauses == 0 && len(e.peer.messages) > 0 && e.peer.messages[0].end <= e.received {
		m := e.peer.messages[0]
		e.peer.messages, e.read = e.peer.messages[1:], max(e.read, m.end)
		if e.open() {
			e.onMessage(m)
		}
	}
	if e.pauses > 0 {
		return
	}
	e.read = e.received
	if e.sawFIN && e.open() {
		e.close()
		e.onEnd()
	}
}

// waitFor stops reading while the end that this one feeds is backed up.
func (e *tcpEnd) waitFor(fed *tcpEnd) {
	if len(fed.buffer) >= sendBuffer && fed.open() {
		e.pauses++
		fed.blockedReaders = append(fed.blockedReaders, e)
	}
}

func (e *tcpEnd) releaseReaders() {
	readers := e.blockedReaders
	e.blockedReaders = nil
	for _, reader := range readers {
		reader.pauses--
		if reader.pauses == 0 && reader.state != aborted {
			reader.deliver()
			reader.acknowledge() // the window update
		}
	}
}

func (e *tcpEnd) close() {
	switch e.state {
	case established:
		e.state = closing
		e.flush()
	case dialing, answering:
		e.reset()
	}
}

func (e *tcpEnd) reset() {
	if e.state != aborted {
		e.transmit(wiretest.RST|wiretest.ACK, e.highest, nil)
		e.state = aborted
		e.releaseReaders()
	}
}

func (e *tcpEnd) fail() {
	wasOpen := e.open() && e.state != listening
	e.state = aborted
	e.releaseReaders()
	if wasOpen {
		e.onEnd()
	}
}
