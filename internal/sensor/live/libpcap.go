//go:build libpcap

package live

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/google/gopacket/pcap"

	"dvsniff/reassembly"
)

// snapLength is the most that libpcap takes.
const snapLength = 256 << 10

// pcapTap is a tap on a libpcap handle. libpcap lends one packet at a time, so that is what a read gives.
type pcapTap struct {
	link      uint16
	ringBytes int

	mu     sync.Mutex // a handle is not safe for concurrent use
	handle *pcap.Handle
	drops  uint32 // libpcap's total at the last newDrops; it wraps

	stoppedAt time.Time
	drained   int // bytes read since then
}

func openTap(o Options) (tap, error) {
	handle, err := activate(o)
	if err != nil {
		return nil, err
	}
	t := &pcapTap{handle: handle, link: linkType(handle), ringBytes: o.RingBytes}
	if err := setFilter(handle, t.link, o); err != nil {
		handle.Close()
		return nil, err
	}
	t.newDrops() // forget those from before the filter
	return t, nil
}

func activate(o Options) (*pcap.Handle, error) {
	inactive, err := pcap.NewInactiveHandle(o.Interface)
	if err != nil {
		return nil, err
	}
	defer inactive.CleanUp()
	if err := errors.Join(
		inactive.SetSnapLen(snapLength),
		inactive.SetPromisc(o.Promiscuous),
		inactive.SetBufferSize(o.RingBytes),
		inactive.SetImmediateMode(true),
		inactive.SetTimeout(idleInterval),
	); err != nil {
		return nil, err
	}
	handle, err := inactive.Activate()
	if err == nil {
		return handle, nil
	}
	switch err.Error() { // gopacket exports neither these errors nor their type
	case "Permission Denied":
		return nil, permissionError()
	case "No Such Device":
		return nil, errNoInterface
	case "Interface Not Up":
		return nil, errors.New("the interface is down, and libpcap cannot wait for it; bring it up first")
	}
	if detail := inactive.Error(); detail.Error() != "" {
		return nil, detail
	}
	return nil, err
}

func (t *pcapTap) read(packets []reassembly.Packet, _ time.Duration) ([]reassembly.Packet, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stopped := !t.stoppedAt.IsZero()
	data, info, err := t.handle.ZeroCopyReadPacketData()
	switch quiet := errors.Is(err, pcap.NextErrorTimeoutExpired); {
	case quiet && stopped:
		return packets, io.EOF
	case quiet:
		return packets, nil
	case err != nil:
		return packets, t.failure()
	}
	if stopped {
		// The size of the buffer is the bound if the clock is set back.
		t.drained += len(data)
		if info.Timestamp.After(t.stoppedAt) || t.drained > t.ringBytes {
			return packets, io.EOF
		}
	}
	at := reassembly.Position{Time: info.Timestamp.UnixNano()}
	return append(packets, reassembly.Packet{Data: data, Length: info.Length, Link: t.link, At: at}), nil
}

func (t *pcapTap) failure() error {
	err := t.handle.Error()
	if strings.Contains(err.Error(), "disappeared") {
		return errInterfaceRemoved
	}
	return fmt.Errorf("libpcap: %w", err)
}

func (t *pcapTap) stop() { t.stoppedAt = time.Now() }

func (t *pcapTap) newDrops() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats, err := t.handle.Stats()
	if err != nil {
		return 0
	}
	before := t.drops
	t.drops = uint32(stats.PacketsDropped)
	return uint64(t.drops - before)
}

func (t *pcapTap) close() error {
	t.handle.Close()
	return nil
}

func (t *pcapTap) linkType() uint16 { return t.link }
