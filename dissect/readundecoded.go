package dissect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dvsniff/reassembly"
)

// maxNamedObstacles is how many link types, EtherTypes and the like are named for each reason.
const maxNamedObstacles = 3

// undecodedAdvice is the way out for each key of reassembly.Stats.Undecoded.
var undecodedAdvice = map[string]string{
	"truncated":           "capture whole packets, with tcpdump -s 0",
	"encrypted":           "capture on the tunnel's own interface, such as wg0, where the traffic is plain",
	"wi-fi":               "capture on one of the two hosts, with tcpdump or dumpcap and not in monitor mode",
	"incomplete-fragment": "capture with a larger buffer (tcpdump -B), and filter by host, since a port filter drops later fragments",
	"malformed":           "check that the file is an exact copy",
}

const captureAtAnEnd = "capture on one of the two hosts, with tcpdump -i any"

func (r *Reader) noteUndecoded(stats reassembly.Stats) {
	var counts, advice []string
	for _, reason := range slices.Sorted(maps.Keys(stats.Undecoded)) {
		counts = append(counts, fmt.Sprintf("%d %s%s", stats.Undecoded[reason], reason, obstacleNames(stats.Obstacles, reason)))
		if way := cmp.Or(undecodedAdvice[reason], captureAtAnEnd); !slices.Contains(advice, way) {
			advice = append(advice, way)
		}
	}
	if len(counts) > 0 {
		r.note(PacketsUndecoded, "", false, "some packets could not be placed in a TCP stream (%s); if they may hold Diverge, %s",
			strings.Join(counts, "; "), strings.Join(advice, "; "))
	}
	// Beside Diverge, UDP is just other traffic. Without it, it may be a tunnel that hides it.
	if len(stats.BusiestUDPPorts) > 0 && r.dissector.Totals().DivergeConnections == 0 {
		var ports []string
		for _, p := range stats.BusiestUDPPorts {
			ports = append(ports, fmt.Sprintf("%d to port %d", p.Packets, p.Port))
		}
		r.note(PacketsUndecoded, "", false, "UDP packets were not looked into (%s); if they are a tunnel that carries Diverge, %s",
			strings.Join(ports, ", "), captureAtAnEnd)
	}
}

func obstacleNames(obstacles []reassembly.Obstacle, reason string) string {
	var names []string
	for _, o := range obstacles {
		if o.Reason == reason && len(names) < maxNamedObstacles {
			names = append(names, o.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ": " + strings.Join(names, ", ")
}
