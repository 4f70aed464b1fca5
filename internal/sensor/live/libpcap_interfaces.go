//go:build libpcap

package live

import (
	"fmt"
	"net/netip"

	"github.com/google/gopacket/pcap"
)

// Interfaces lists what there is to capture on, under libpcap's names.
func Interfaces() ([]Interface, error) {
	const flagUp = 2 // PCAP_IF_UP
	devices, err := pcap.FindAllDevs()
	if err != nil {
		return nil, fmt.Errorf("cannot list interfaces: %w", err)
	}
	list := make([]Interface, len(devices))
	for i, device := range devices {
		list[i] = Interface{Name: device.Name, Up: device.Flags&flagUp != 0, Description: device.Description}
		for _, address := range device.Addresses {
			if ip, ok := netip.AddrFromSlice(address.IP); ok {
				list[i].Addresses = append(list[i].Addresses, ip)
			}
		}
	}
	return list, nil
}
