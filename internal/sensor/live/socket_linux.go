//go:build !libpcap

package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// device is an interface as AF_PACKET sees it.
type device struct {
	index int // 0 for all interfaces
	// cooked means that the kernel removes the link header, whatever it is, and an SLL2 header stands in for it.
	cooked bool
}

func findDevice(name string) (device, error) {
	if name == anyInterface {
		return device{cooked: true}, nil
	}
	request, err := unix.NewIfreq(name)
	if err != nil { // too long to be a name
		return device{}, errNoInterface
	}
	// Any socket answers these questions, and this kind needs no privilege.
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return device{}, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	if err := unix.IoctlIfreq(fd, unix.SIOCGIFINDEX, request); err != nil {
		return device{}, deviceError("finding the interface", err)
	}
	index := int(request.Uint32())
	if err := unix.IoctlIfreq(fd, unix.SIOCGIFHWADDR, request); err != nil {
		return device{}, deviceError("finding the link type", err)
	}
	hardware := request.Uint16()
	return device{index: index, cooked: hardware != unix.ARPHRD_ETHER && hardware != unix.ARPHRD_LOOPBACK}, nil
}

func deviceError(doing string, err error) error {
	if errors.Is(err, unix.ENODEV) {
		return errNoInterface
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// packetSocket is the descriptor of an AF_PACKET socket.
type packetSocket int

// newPacketSocket makes a socket of protocol 0, which receives nothing before bind. So no packet can come from
// another interface or get in ahead of the filter.
func newPacketSocket(d device) (packetSocket, error) {
	kind := unix.SOCK_RAW
	if d.cooked {
		kind = unix.SOCK_DGRAM
	}
	var fd int
	var err error
	withNetRaw(func() { fd, err = unix.Socket(unix.AF_PACKET, kind|unix.SOCK_CLOEXEC, 0) })
	switch {
	case errors.Is(err, os.ErrPermission):
		return 0, permissionError()
	case errors.Is(err, unix.EAFNOSUPPORT):
		return 0, errors.New("packet sockets are not available; under systemd, add AF_PACKET to RestrictAddressFamilies")
	}
	return packetSocket(fd), os.NewSyscallError("socket", err)
}

// socketFilter is the whole program for a device.
func socketFilter(d device, o Options) []bpf.Instruction {
	// A loopback packet passes by twice, going out and coming in. Losing the first here keeps it out of the ring
	// and out of the count of drops.
	code := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtType},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.PACKET_OUTGOING, SkipFalse: 3},
		bpf.LoadExtension{Num: bpf.ExtLinkLayerType},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.ARPHRD_LOOPBACK, SkipFalse: 1},
		bpf.RetConstant{Val: 0},
	}
	f := ethernetFraming
	if d.cooked {
		f = framing{loadEtherType: bpf.LoadExtension{Num: bpf.ExtProto}}
	}
	code = append(code, trafficFilter(f, o.Ports, o.Hosts)...)
	return append(code, bpf.RetConstant{Val: math.MaxInt32})
}

func (s packetSocket) attachFilter(code []bpf.Instruction) error {
	raw, err := bpf.Assemble(code)
	if err != nil {
		return fmt.Errorf("assembling the filter: %w", err)
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		filter[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.SetsockoptSockFprog(int(s), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program); err != nil {
		return fmt.Errorf("attaching the filter: %w; give fewer ports and hosts, or raise net.core.optmem_max", err)
	}
	return nil
}

func (s packetSocket) mapRing(g geometry) ([]byte, error) {
	if err := unix.SetsockoptInt(int(s), unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3); err != nil {
		return nil, fmt.Errorf("asking for TPACKET_V3: %w", err)
	}
	err := unix.SetsockoptTpacketReq3(int(s), unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq3{
		Block_size:     uint32(g.blockBytes),
		Block_nr:       uint32(g.blocks),
		Frame_size:     uint32(g.blockBytes), // version 3 has no fixed frames, but checks that the numbers agree
		Frame_nr:       uint32(g.blocks),
		Retire_blk_tov: uint32(retireTimeout.Milliseconds()),
	})
	if err != nil {
		return nil, fmt.Errorf("making a ring of %d MiB: %w; try a smaller one", g.blocks*g.blockBytes>>20, err)
	}
	memory, err := unix.Mmap(int(s), 0, g.blocks*g.blockBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return memory, os.NewSyscallError("mmap", err)
}

// bind starts the capture. If the link is down, the kernel starts it when the link comes up.
func (s packetSocket) bind(d device, promiscuous bool) error {
	if promiscuous { // the kernel undoes a membership when the socket closes
		request := unix.PacketMreq{Ifindex: int32(d.index), Type: unix.PACKET_MR_PROMISC}
		if err := unix.SetsockoptPacketMreq(int(s), unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &request); err != nil {
			return deviceError("entering promiscuous mode", err)
		}
	}
	allProtocols := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	if err := unix.Bind(int(s), &unix.SockaddrLinklayer{Protocol: allProtocols, Ifindex: d.index}); err != nil {
		return deviceError("binding", err)
	}
	return nil
}

// await sleeps until a block is ready or the time is up. It may return sooner.
func (s packetSocket) await(limit time.Duration) error {
	fds := [1]unix.PollFd{{Fd: int32(s), Events: unix.POLLIN}}
	timeout := unix.NsecToTimespec(limit.Nanoseconds())
	if _, err := unix.Ppoll(fds[:], &timeout, nil); err != nil && !errors.Is(err, unix.EINTR) {
		return os.NewSyscallError("ppoll", err)
	}
	if fds[0].Revents&unix.POLLERR == 0 {
		return nil
	}
	// The link went down. Until the error is read, every poll returns at once.
	_, err := unix.GetsockoptInt(int(s), unix.SOL_SOCKET, unix.SO_ERROR)
	return os.NewSyscallError("getsockopt", err)
}

// deviceRemoved has to be asked, because removing a link that is already down signals nothing.
func (s packetSocket) deviceRemoved() bool {
	address, _ := unix.Getsockname(int(s))
	link, ok := address.(*unix.SockaddrLinklayer)
	return ok && link.Ifindex < 0
}

// newDrops resets the kernel's counter by reading it.
func (s packetSocket) newDrops() uint64 {
	stats, err := unix.GetsockoptTpacketStatsV3(int(s), unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return 0
	}
	return uint64(stats.Drops)
}
