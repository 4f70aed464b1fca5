package decode

import (
	"cmp"
	"fmt"
	"slices"
)

// Obstacle is one thing that kept packets from being decoded down to TCP.
type Obstacle struct {
	Result  Result
	Name    string // such as "WireGuard" or "EtherType 0x88b5"
	Packets uint64
}

// cause is an Obstacle before it is worded.
type cause struct {
	result Result
	name   string // a format, unless number is unnumbered
	number int
}

const (
	unnumbered = -1
	// maxCauses bounds what damaged packets can add. Further ones are counted by their Result alone.
	maxCauses = 1024
)

// census counts what the Decoder could not look into.
type census struct {
	causes   map[cause]uint64
	udpPorts *[1 << 16]uint64 // by destination
}

// blocked counts a packet against its cause, and returns the result.
func (c *census) blocked(result Result, name string, number int) Result {
	if c.causes == nil {
		c.causes = map[cause]uint64{}
	}
	if key := (cause{result, name, number}); len(c.causes) < maxCauses || c.causes[key] > 0 {
		c.causes[key]++
	}
	return result
}

func (c *census) countUDP(port uint16) {
	if c.udpPorts == nil {
		c.udpPorts = new([1 << 16]uint64)
	}
	c.udpPorts[port]++
}

// Obstacles names what is known of the packets that could not be decoded, the most frequent first.
func (d *Decoder) Obstacles() []Obstacle {
	var all []Obstacle
	for cause, packets := range d.census.causes {
		name := cause.name
		if cause.number != unnumbered {
			name = fmt.Sprintf(name, cause.number)
		}
		all = append(all, Obstacle{cause.result, name, packets})
	}
	slices.SortFunc(all, func(a, b Obstacle) int { return cmp.Or(cmp.Compare(b.Packets, a.Packets), cmp.Compare(a.Name, b.Name)) })
	return all
}

// PortCount is how many packets went to a port.
type PortCount struct {
	Port    uint16
	Packets uint64
}

// BusiestUDPPorts returns up to n destinations of the UDP packets that were no known tunnel, the busiest first.
func (d *Decoder) BusiestUDPPorts(n int) []PortCount {
	if d.census.udpPorts == nil {
		return nil
	}
	var busiest []PortCount
	for port, packets := range d.census.udpPorts {
		if packets == 0 || len(busiest) == n && packets <= busiest[n-1].Packets {
			continue
		}
		busiest = append(busiest, PortCount{uint16(port), packets})
		slices.SortStableFunc(busiest, func(a, b PortCount) int { return cmp.Compare(b.Packets, a.Packets) })
		busiest = busiest[:min(n, len(busiest))]
	}
	return busiest
}
