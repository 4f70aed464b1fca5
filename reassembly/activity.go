package reassembly

import "net/netip"

// maxSpareActivities bounds those that wait for another connection.
const maxSpareActivities = 1024

// activity is the part of a connection that it needs only while it is open. Thousands of closed ones stay in the table.
type activity struct {
	sides    [2]halfActivity
	expiries [len(timeouts)]*expiry // the latest that are pending
	synAcked int64                  // the capture time of the SYN-ACK, until it has been acknowledged

	end End // Cause is Closed once a FIN was seen; By is an index into halves
	// disowned is an RST whose sender went on talking, while the other end may still have obeyed it.
	disowned *reset

	aliases [][2]netip.AddrPort // those that the Stream has been told
	inputs  uint64              // a bit for each that the Stream has been told, modulo 64
	loss    lossWindow
}

type halfActivity struct {
	streams []*gopacketStream  // by offset
	first   [1]*gopacketStream // is behind streams, unless there are more
	ready   []*chunk           // in order, and waiting for the peer's bytes

	tcpStats
	unconfirmed unconfirmedAck
	early       earlyAck
	ackedAt     Position // the packet that acknowledged bytes not yet seen
}

// activities passes each activity on from a closed connection to a new one.
type activities struct {
	spare  []*activity
	closed []*connection // that still have theirs
}

func (p *activities) attach(c *connection) {
	if last := len(p.spare) - 1; last >= 0 {
		c.activity, p.spare = p.spare[last], p.spare[:last]
	} else {
		c.activity = new(activity)
	}
	for i := range c.sides {
		side := &c.sides[i]
		c.halves[i].halfActivity, side.streams = side, side.first[:0]
	}
}

// collect runs between packets, since the work on one packet may go on with a connection that it has closed.
func (p *activities) collect() {
	for _, c := range p.closed {
		if len(p.spare) < maxSpareActivities {
			*c.activity = activity{}
			p.spare = append(p.spare, c.activity)
		}
		c.activity, c.halves[0].halfActivity, c.halves[1].halfActivity = nil, nil, nil
	}
	clear(p.closed)
	p.closed = p.closed[:0]
}
