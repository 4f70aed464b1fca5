package dissect_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// pathScript has a socket with a fault below its frames.
type pathScript struct {
	*w.Capture
	*w.Socket
	// send has an end send a message of about some size, in whatever the socket speaks.
	send func(from reassembly.Side, size int)
}

// take returns the segments that f makes, which are left out of the capture.
func take(c *w.Capture, f func()) []w.Segment {
	start := len(c.Segments)
	f()
	taken := slices.Clone(c.Segments[start:])
	c.Segments = c.Segments[:start]
	return taken
}

// put adds a segment after a pause.
func put(c *w.Capture, pause time.Duration, s w.Segment) {
	c.Wait(pause)
	s.Time = c.Segments[len(c.Segments)-1].Time + int64(pause)
	c.Segments = append(c.Segments, s)
}

// blackHole has the listener send two large segments and a small one. It returns those, and the acknowledgement that
// asks for the first.
func (p pathScript) blackHole() (data []w.Segment, ack w.Segment) {
	all := take(p.Capture, func() { p.send(w.Listener, 2*w.MSS+100) })
	ack = all[1]
	ack.Ack = all[0].Seq
	return []w.Segment{all[0], all[2], all[4]}, ack
}

func (p pathScript) repeat(s w.Segment, times int) {
	for i := range times {
		put(p.Capture, 200*time.Millisecond<<i, s)
	}
}

// resend has one in every few of 60 messages sent twice, after a pause.
func (p pathScript) resend(every int, pause time.Duration) {
	for i := range 60 {
		pair := take(p.Capture, func() { p.send(w.Listener, 50) })
		if put(p.Capture, w.Step, pair[0]); (i+1)%every == 0 {
			put(p.Capture, pause, pair[0])
		}
		put(p.Capture, w.Step, pair[1])
	}
}

// keepAlive returns the listener's, and the reply.
func (p pathScript) keepAlive() (probe, reply w.Segment) {
	p.send(w.Listener, 50)
	probe, reply = p.Segments[len(p.Segments)-2], p.Segments[len(p.Segments)-1]
	probe.Seq, probe.Payload, probe.Flags = reply.Ack-1, nil, w.ACK
	return probe, reply
}

var pathScripts = map[string]struct {
	script func(p pathScript)
	want   dissect.ProblemKind
	says   string
}{
	"a black hole at the sender": {func(p pathScript) {
		data, ack := p.blackHole()
		for _, s := range append(data, ack) {
			put(p.Capture, w.Step, s)
		}
		p.repeat(data[0], 6)
	}, dissect.PathMTU, "1448 bytes"},
	"a black hole at the receiver": {func(p pathScript) {
		data, ack := p.blackHole()
		put(p.Capture, w.Step, data[2])
		p.repeat(ack, 6)
	}, dissect.PathMTU, "2896 bytes"},
	"a path that recovers": {script: func(p pathScript) {
		data, ack := p.blackHole()
		for _, s := range append(data, ack) {
			put(p.Capture, w.Step, s)
		}
		p.repeat(data[0], 3)
		ack.Ack = data[2].Seq + uint32(len(data[2].Payload))
		put(p.Capture, w.Step, ack)
	}},
	"a large segment to a dead peer": {func(p pathScript) {
		data, _ := p.blackHole()
		put(p.Capture, w.Step, data[0])
		p.repeat(data[0], 6)
	}, dissect.PeerUnreachable, "MTU too"},
	"a wider window from a peer that then dies": {func(p pathScript) {
		p.send(w.Listener, 50)
		p.Segments[len(p.Segments)-1].Unread = 1000
		data, ack := p.blackHole()
		for _, s := range append(data, ack) {
			put(p.Capture, w.Step, s)
		}
		p.repeat(data[0], 6)
	}, dissect.PeerUnreachable, "the same bytes"},
	"loss":                {func(p pathScript) { p.resend(4, 200*time.Millisecond) }, dissect.PathLossy, "sent 15 of"},
	"a little loss":       {script: func(p pathScript) { p.resend(7, 200*time.Millisecond) }},
	"copies of the bytes": {script: func(p pathScript) { p.resend(1, w.Step) }},
	"a bout of timeouts amid loss": {func(p pathScript) {
		p.resend(4, 200*time.Millisecond)
		pair := take(p.Capture, func() { p.send(w.Listener, 50) })
		p.repeat(pair[0], 6)
		put(p.Capture, w.Step, pair[1])
	}, dissect.PathLossy, "losing"},
	"unanswered keep-alives": {func(p pathScript) {
		probe, reply := p.keepAlive()
		for range 4 {
			put(p.Capture, 15*time.Second, probe)
		}
		probe.Seq, probe.Flags = reply.Ack, w.RST|w.ACK
		put(p.Capture, 15*time.Second, probe)
	}, dissect.PeerUnreachable, "is up"},
	"unanswered keep-alives to a host that talks": {func(p pathScript) {
		probe, _ := p.keepAlive()
		for range 4 {
			put(p.Capture, 15*time.Second, probe)
		}
		p.Dial(strings.Split(w.Connector, ":")[0]+":7", "198.51.100.51:22").Write(w.Dialer, []byte("SSH-2.0"))
	}, dissect.PeerUnreachable, "Data still came"},
	"unanswered window probes": {func(p pathScript) {
		probe, _ := p.keepAlive()
		p.Segments[len(p.Segments)-1].Unread = w.MaxWindow
		p.repeat(probe, 6)
	}, dissect.PeerUnreachable, "window probes"},
	"answered keep-alives": {script: func(p pathScript) {
		probe, reply := p.keepAlive()
		for range 4 {
			put(p.Capture, 15*time.Second, probe)
			put(p.Capture, w.Step, reply)
		}
	}},
	"keep-alives in a capture without the peer's bare acknowledgements": {script: func(p pathScript) {
		probe, _ := p.keepAlive()
		p.Segments = slices.DeleteFunc(p.Segments, func(s w.Segment) bool { return s.Flags == w.ACK })
		p.repeat(probe, 8)
	}},
	"keep-alives in a capture of one direction": {script: func(p pathScript) {
		probe, _ := p.keepAlive()
		p.Segments = slices.DeleteFunc(p.Segments, func(s w.Segment) bool { return s.Src != probe.Src })
		p.repeat(probe, 8)
	}},
}

var pathSockets = map[string]func(c *w.Capture) pathScript{
	"sealed": func(c *w.Capture) pathScript {
		s := sealedSocket(c)
		return pathScript{c, s, func(from reassembly.Side, size int) { s.Message(from, []byte("\x01"+strings.Repeat("\xa5", size))) }}
	},
	"wss": func(c *w.Capture) pathScript {
		s := c.Dial(w.Connector, "198.51.100.1:443")
		send := func(from reassembly.Side, size int) {
			s.Write(from, append([]byte{0x17, 3, 3, byte(size >> 8), byte(size)}, strings.Repeat("\xa5", size)...))
		}
		send(w.Dialer, 64)
		c.Segments = c.Segments[3:]
		return pathScript{c, s, send}
	},
}

func TestFaultsOfThePathNeedNoFrames(t *testing.T) {
	for name, test := range pathScripts {
		for protocol, open := range pathSockets {
			t.Run(name+", "+protocol, func(t *testing.T) {
				problems := follow(dissect.Events{}, dissect.Options{DivergePorts: []uint16{443}}, func(c *w.Capture) {
					test.script(open(c))
					later(c, 10*time.Second)
				}).end().Problems()
				var got []string
				for _, p := range problems {
					got = append(got, string(p.Kind)+": "+p.Message+". "+p.Next)
				}
				if test.want == "" && len(got) > 0 || test.want != "" && (len(got) != 1 || problems[0].Kind != test.want || !strings.Contains(got[0], test.says)) {
					t.Errorf("got %q, want %q with %q", got, test.want, test.says)
				}
			})
		}
	}
}

func TestICMPThatChangesNothing(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	p := pathSockets["sealed"](&c)
	data, _ := p.blackHole()
	first := len(c.Segments)
	p.repeat(data[0], 7)
	d := dissect.New(dissect.Events{}, dissect.Options{})
	r := diagnosed{Dissector: d, assembler: reassembly.NewAssembler(d, reassembly.Options{})}
	for i, packet := range w.Packets(c.Segments, 0) {
		if r.assembler.Packet(&packet); i >= first {
			r.assembler.Packet(new(w.ICMP(packet, "192.0.2.254", 3, 4, 1400)))
		}
	}
	if problems := r.end().Problems(); len(problems) != 1 || problems[0].OwedBy != dissect.Network || !strings.Contains(problems[0].Message, "MTU as 1400") {
		t.Errorf("got %+v", problems)
	}
}

// slowReply relays a call whose reply leaves the provider in segments, each some time after the last.
func slowReply(c *w.Capture, relay *w.Relay, number uint32, segments int, each time.Duration) {
	reply := w.Response(number, "\x00"+strings.Repeat("x", segments*w.MSS))
	relay.Up(w.Request(number, aCall))
	relay.Answer(reply)
	for i, s := range take(c, func() { relay.Connector.Down(1, reply) }) {
		put(c, [...]time.Duration{w.Step, each}[i%2], s)
	}
	relay.Down(w.Finish(number))
}

func TestASlowLinkIsNotTheProviders(t *testing.T) {
	var slowest time.Duration
	r := follow(dissect.Events{Relayed: func(d dissect.RelayDelay) { slowest = max(slowest, d.Delay) }}, dissect.Options{}, func(c *w.Capture) {
		slowReply(c, farmRelay(c), 1, 40, 200*time.Millisecond)
	}).end()
	split := r.connects()[0].Calls[0].Split
	if problems := r.Problems(); len(problems) > 0 || split == nil || split.Network < 7900 || split.ToConnector > 50 || slowest > 250*time.Millisecond {
		t.Errorf("the problems are %+v, the split %+v, and the slowest frame took %v", problems, split, slowest)
	}
}

func TestASlowdownOfTheNetwork(t *testing.T) {
	problems := follow(dissect.Events{}, dissect.Options{}, func(c *w.Capture) {
		relay := farmRelay(c)
		for i := range uint32(30) {
			slowReply(c, relay, i+1, 3, [...]time.Duration{w.Step, 200 * time.Millisecond}[i/15])
		}
	}).end().Problems()
	if len(problems) != 1 || problems[0].Kind != dissect.Slowdown || problems[0].OwedBy != dissect.Network {
		t.Errorf("got %+v", problems)
	}
}
