//go:build !libpcap

package live

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"dvsniff/reassembly"
)

// ring is a tap on a TPACKET_V3 ring.
type ring struct {
	packetSocket
	geometry
	cooked bool
	memory []byte
	next   int   // index of the block to read next
	lent   block // nil if the caller holds none

	stopped   bool
	remaining int // blocks still to read once stopped
}

func openTap(o Options) (tap, error) {
	if o.Expression != "" {
		return nil, needsLibpcap("takes no tcpdump expression")
	}
	d, err := findDevice(o.Interface)
	if err != nil {
		return nil, err
	}
	socket, err := newPacketSocket(d)
	if err != nil {
		return nil, err
	}
	r := &ring{packetSocket: socket, geometry: chooseGeometry(o.RingBytes), cooked: d.cooked}
	if err := r.start(d, o); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *ring) start(d device, o Options) (err error) {
	if err := r.attachFilter(socketFilter(d, o)); err != nil {
		return err
	}
	r.memory, err = r.mapRing(r.geometry)
	if err != nil {
		return err
	}
	return r.bind(d, o.Promiscuous)
}

// ahead returns the block that is n after the one to read next.
func (r *ring) ahead(n int) block {
	return r.memory[(r.next+n)%r.blocks*r.blockBytes:][:r.blockBytes]
}

func (r *ring) read(packets []reassembly.Packet, wait time.Duration) ([]reassembly.Packet, error) {
	r.takeBack()
	b := r.ahead(0)
	if !r.stopped && b.empty() {
		if err := r.await(wait); err != nil {
			return packets, err
		}
		if b.empty() {
			if r.deviceRemoved() && b.empty() { // a last packet may have come in between
				return packets, errInterfaceRemoved
			}
			return packets, nil
		}
	}
	if r.stopped {
		if r.remaining == 0 {
			return packets, io.EOF
		}
		r.remaining--
	}
	for !b.retired() { // the kernel's timer runs even when the link is down or gone
		if err := r.await(retireTimeout); err != nil {
			return packets, err
		}
	}
	r.lent, r.next = b, (r.next+1)%r.blocks
	return b.appendPackets(packets, r.cooked)
}

func (r *ring) takeBack() {
	if r.lent != nil {
		r.lent.release()
		r.lent = nil
	}
}

func (r *ring) stop() {
	r.stopped = true
	held := r.blocks
	if r.lent != nil {
		held--
	}
	for r.remaining < held && !r.ahead(r.remaining).empty() {
		r.remaining++
	}
}

func (r *ring) close() error {
	var err error
	if r.memory != nil {
		err = unix.Munmap(r.memory)
	}
	return errors.Join(err, unix.Close(int(r.packetSocket)))
}

func (r *ring) linkType() uint16 {
	if r.cooked {
		return linkSLL2
	}
	return linkEthernet
}
