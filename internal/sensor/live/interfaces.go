//go:build !libpcap

package live

import (
	"fmt"
	"net"
	"net/netip"
	"runtime"
)

// Interfaces lists what there is to capture on. It needs no privilege.
func Interfaces() ([]Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("cannot list interfaces: %w", err)
	}
	var list []Interface
	for _, link := range links {
		entry := Interface{Name: link.Name, Up: link.Flags&net.FlagUp != 0}
		if link.Flags&net.FlagLoopback != 0 {
			entry.Description = "loopback"
		}
		addresses, err := link.Addrs()
		if err != nil {
			return nil, fmt.Errorf("cannot list the addresses of %s: %w", link.Name, err)
		}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				entry.Addresses = append(entry.Addresses, prefix.Addr())
			}
		}
		list = append(list, entry)
	}
	if runtime.GOOS == "linux" {
		list = append(list, Interface{Name: anyInterface, Up: true, Description: "all interfaces"})
	}
	return list, nil
}
