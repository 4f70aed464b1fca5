package dissect

import (
	"fmt"

	"dvsniff/reassembly"
)

const checkMTU = "clamp the MSS on the tunnel or VPN between them or lower the sender's MTU, and let ICMP \"fragmentation needed\" and \"packet too big\" through"

func wordPathMTU(p *wordedProblem) (message, next string) {
	from, to, sign := p.Facts.Path.From, p.Facts.Address, &p.Facts.Path.Sign
	evidence := fmt.Sprintf("a segment of %d bytes was sent again and again for %s, while small packets got through", sign.Bytes, spoken(p.Worst))
	switch {
	case sign.Kind == reassembly.LargeMissing:
		evidence = fmt.Sprintf("the receiver %s %d bytes for %s, while small packets sent after them got through", p.tense("has lacked", "lacked"), sign.Bytes, spoken(p.Worst))
	case sign.MTU > 0:
		evidence = fmt.Sprintf("ICMP gave the path's MTU as %d, and a segment of %d bytes was still sent again for %s", sign.MTU, sign.Bytes, spoken(p.Worst))
	}
	return fmt.Sprintf("large packets from %s %s reach %s, as in an MTU black hole: %s%s", from, p.tense("do not", "did not"), to, evidence, p.times()),
		fmt.Sprintf("Look at the path's MTU from %s to %s: %s.", from.Addr(), to.Addr(), checkMTU)
}

func wordPathLossy(p *wordedProblem) (message, next string) {
	from, to, sign := p.Facts.Path.From, p.Facts.Address, &p.Facts.Path.Sign
	return fmt.Sprintf("the network %s packets between %s and %s: TCP sent %d of %d segments again within a minute%s",
			p.tense("is losing", "lost"), from, to, sign.Resent, sign.Segments, p.number("", fmt.Sprintf(" (the latest of %d such sockets or times)", p.Count))),
		fmt.Sprintf("Look for a congested or faulty link between %s and %s, with mtr and the interfaces' error and drop counters.", from.Addr(), to.Addr())
}

func wordUnreachable(p *wordedProblem) (message, next string) {
	path, host := &p.Facts.Path, p.Facts.Address.Addr()
	sent := "the same bytes"
	if path.Sign.Bytes == 0 {
		sent = "keep-alives or window probes"
	}
	message = fmt.Sprintf("%s %s nothing for %s, while TCP kept sending %s%s", p.end(), p.tense("has acknowledged", "acknowledged"), spoken(p.Worst), sent, p.times())
	next = fmt.Sprintf("Check that %s is up and can be reached, and that no firewall or NAT has forgotten the socket.", host)
	if path.HostTalks {
		next = fmt.Sprintf("Data still came from %s, so look for a firewall or NAT that has forgotten this socket or drops its packets.", host)
	}
	if path.Sign.Bytes >= reassembly.LargeSegment {
		next += fmt.Sprintf(" The segment has %d bytes, so check the path's MTU too.", path.Sign.Bytes)
	}
	return message, next
}

func wordSlowNetwork(p *wordedProblem, change string) (message, next string) {
	return fmt.Sprintf("%s, and TCP spent most of the added time sending or resending,%s", change, p.when()),
		"Look at the network: a slow or congested link, lost packets, or messages that have grown."
}
