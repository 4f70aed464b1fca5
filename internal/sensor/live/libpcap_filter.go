//go:build libpcap

package live

import (
	"fmt"

	"github.com/google/gopacket/pcap"
	"golang.org/x/net/bpf"
)

// framings has the link types that trafficFilter can read. On any other, ports and hosts are left to the caller.
var framings = map[uint16]framing{
	linkEthernet: ethernetFraming,
	linkNull:     {network: 4},
	linkLoop:     {network: 4},
	linkRaw:      {},
	linkSLL:      {bpf.LoadAbsolute{Off: 14, Size: 2}, 16},
	linkSLL2:     {bpf.LoadAbsolute{Off: 0, Size: 2}, 20},
}

// setFilter runs the traffic filter and then the expression. They are joined as programs, not as text, because
// words such as "vlan" change the meaning of all that follows them.
func setFilter(handle *pcap.Handle, link uint16, o Options) error {
	expression, err := handle.CompileBPFFilter(o.Expression)
	if err != nil {
		return fmt.Errorf("filter expression %q: %w; see pcap-filter(7)", o.Expression, err)
	}
	var code []pcap.BPFInstruction
	if f, ok := framings[link]; ok {
		raw, err := bpf.Assemble(trafficFilter(f, o.Ports, o.Hosts))
		if err != nil {
			return fmt.Errorf("assembling the filter: %w", err)
		}
		for _, r := range raw {
			code = append(code, pcap.BPFInstruction{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K})
		}
	}
	if err := handle.SetBPFInstructionFilter(append(code, expression...)); err != nil {
		return fmt.Errorf("setting the filter: %w; try a shorter expression, or fewer ports and hosts", err)
	}
	return nil
}
