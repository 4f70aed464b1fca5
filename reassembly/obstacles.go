package reassembly

// busiestPorts is how many UDP ports Stats names.
const busiestPorts = 3

// Obstacle names something that kept packets from being decoded down to TCP.
type Obstacle struct {
	Reason  string // its key in Stats.Undecoded
	Name    string // such as "WireGuard", "link type 147" or "EtherType 0x88b5"
	Packets uint64
}

// PortCount is how many packets went to a port.
type PortCount struct {
	Port    uint16
	Packets uint64
}

func (a *Assembler) obstacles() []Obstacle {
	var all []Obstacle
	for _, o := range a.decoder.Obstacles() {
		all = append(all, Obstacle{o.Result.String(), o.Name, o.Packets})
	}
	return all
}

func (a *Assembler) busiestUDPPorts() []PortCount {
	var all []PortCount
	for _, p := range a.decoder.BusiestUDPPorts(busiestPorts) {
		all = append(all, PortCount(p))
	}
	return all
}
