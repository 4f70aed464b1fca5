package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"dvsniff/codec"
	"dvsniff/internal/testkit/simulate"
	w "dvsniff/internal/testkit/wiretest"
)

// shape is one kind of scripted capture. Each ends with exactly one violation.
type shape struct {
	name    string
	write   func(path string, scale int) error
	floor   float64  // the most instructions, as a share of the baseline's; 0 if no other program is run
	ceiling int      // the most acceptable peak memory, in MiB; 0 for any
	certain int      // how many tunnels must be paired with certainty
	outputs []string // flags that each take a path to write to
}

var shapes = []shape{
	{name: "mixed", write: pcap(mixed), floor: 0.55, ceiling: 100, certain: mixedTunnels},
	{name: "fleet", write: pcap(fleet(simulate.Direct, fleetTunnels)), floor: 0.80, ceiling: 100, certain: fleetTunnels},
	{name: "churn", write: pcap(churn), floor: 0.70, ceiling: 100},
	{name: "chatty", write: pcap(chatty), floor: 0.75, ceiling: 100},
	{name: "bulk", write: pcap(bulk), floor: 0.80, ceiling: 100},
	{name: "fleet-nat", write: pcap(fleet(simulate.DNAT, fleetTunnels)), certain: fleetTunnels},
	{name: "relay", write: pcap(relay), certain: 100},
	{name: "reversed", write: pcap(reversed)},
	{name: "one-byte", write: pcap(oneByte)},
	{name: "scopes", write: pcap(manyScopes)},
	{name: "open-tunnels", write: pcap(openTunnels), ceiling: 1024},
	{name: "long-names", write: pcap(longNames), ceiling: 300},
	{name: "many-files", write: manyFiles, ceiling: 1024},
	{name: "syn-flood", write: pcap(synFlood), ceiling: 1024, outputs: evidenceFlags},
	{name: "week", write: week, ceiling: 1024, outputs: evidenceFlags},
	{name: "stuck-daemons", write: pcap(stuckDaemons), ceiling: 1024, outputs: evidenceFlags},
	{name: "long-socket", write: pcap(longSocket), ceiling: 1024, outputs: evidenceFlags},
}

var evidenceFlags = []string{"--evidence", "--incidents"}

type script func(c *w.Capture, scale int)

// pcap makes one file of a script.
func pcap(s script) func(path string, scale int) error {
	return func(path string, scale int) error {
		return create(path, func(out io.Writer) error {
			s(&w.Capture{Sink: w.PcapSink(out)}, scale)
			return nil
		})
	}
}

func create(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	// Syncing keeps the write-back out of the timings.
	return errors.Join(write(out), out.Flush(), file.Sync(), file.Close())
}

// The violation is in one of the lastTunnels.
const fleetTunnels, lastTunnels = 9000, 75

// fleet is a provider's own host: 40 daemons connect to two acceptors, so many times a minute, in bursts of up to 20.
func fleet(vantage simulate.Vantage, tunnels int) script {
	return func(c *w.Capture, scale int) {
		duration := time.Duration(scale) * time.Minute
		simulate.Run(simulate.Config{
			Seed: 1, Connectors: 40, Acceptors: 2, Connects: tunnels * scale, Burst: 20, Calls: 3, Reference: true,
			Duration: duration, Linger: time.Second, Vantage: vantage, Sink: c.Sink,
			Fault: simulate.ConnectedTwice, Faults: 1, Onset: duration - lastTunnels*time.Minute/time.Duration(tunnels),
		})
	}
}

func dialer(i int) string { return fmt.Sprintf("10.%d.%d.2:%d", i>>20, i>>12&0xff, 20000+i&0xfff) }

func tunnels(c *w.Capture, n int) []*w.Socket {
	sockets := make([]*w.Socket, n)
	for i := range sockets {
		sockets[i] = c.Open(dialer(i))
		sockets[i].Connect(1, fmt.Sprint("farm-", i%10))
		sockets[i].Connected(1)
	}
	return sockets
}

func violate(s *w.Socket, scope uint32) { s.FromServer(w.Response(scope, "\x00")) }

// framesPerCall is the length of smallCall.
const framesPerCall = 5

// smallCall returns a request and its answers.
func smallCall(number uint32) (request string, answers [4]string) {
	for i := range 3 {
		answers[i] = w.Response(number, fmt.Sprintf("\x00"+`{"name":"agent-%d","state":"running","call":%d}`, i, number))
	}
	answers[3] = w.Finish(number)
	return w.Request(number, "\x05{}"), answers
}

// chatter spreads small calls over the sockets, one frame of each socket after another.
func chatter(sockets []*w.Socket, frames int) {
	for number := range uint32(frames / framesPerCall / len(sockets)) {
		request, answers := smallCall(number + 1)
		for _, s := range sockets {
			s.Up(1, request)
		}
		for _, answer := range answers {
			for _, s := range sockets {
				s.Down(1, answer)
			}
		}
	}
	violate(sockets[0], 1)
}

func chatty(c *w.Capture, scale int) {
	c.ACKEvery = 1
	chatter(tunnels(c, 200), 250_000*scale)
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It cannot fail.
	return string(data)
}

func bulk(c *w.Capture, scale int) {
	c.ACKEvery = 2
	sockets, content := tunnels(c, 8), noise(256<<10)
	for _, s := range sockets {
		s.Up(1, w.Request(1, "\x4a{}"))
		s.Down(1, w.Frame(codec.ChannelRequest, 1, 1, ""))
	}
	up, down := w.Frame(codec.ChannelResponse, 1, 1, content), w.Response(1, content)
	for i := range 270_000_000 * scale / len(content) / 2 {
		sockets[i%8].Up(1, up)
		sockets[i%8].Down(1, down)
	}
	violate(sockets[0], 1)
}

func churn(c *w.Capture, scale int) {
	c.ACKEvery = 1
	for i, last := 0, 20_000*scale-1; i <= last; i++ {
		s := c.Open(dialer(i))
		s.Connect(1, "farm")
		s.Refuse(1, codec.KindMissing)
		if i == last {
			violate(s, 1)
		}
		s.Close(w.Dialer)
	}
}

// relay has 100 tunnels, each on both its sockets.
func relay(c *w.Capture, scale int) {
	c.ACKEvery = 1
	relays := make([]*w.Relay, 100)
	for i := range relays {
		daemon := fmt.Sprint("farm-", i)
		relays[i] = w.OpenRelay(c.Open(dialer(i)), c.Open(dialer(1<<20+i)).Accept(daemon), 1, daemon)
	}
	for number := range uint32(125_000 * scale / framesPerCall / len(relays)) {
		request, answers := smallCall(number + 1)
		for _, r := range relays {
			r.Up(request)
			r.Down(answers[:]...)
		}
	}
	relays[0].Connector.Up(1, w.Request(0, "\x05{}"))
	relays[0].Deliver(w.Request(0, "\x06{}"))
}

// reversed captures one long run of segments backwards.
func reversed(c *w.Capture, scale int) {
	s, sink := tunnels(c, 1)[0], c.Sink
	s.Up(1, w.Request(1, "\x49{}"))
	c.Sink = nil
	for frame := w.Response(1, noise(1400)); len(c.Segments) < 9_000*scale; {
		s.Down(1, frame)
	}
	c.Sink = sink
	for i, segment := range slices.Backward(c.Segments) {
		segment.Time = c.Segments[len(c.Segments)-1-i].Time
		sink(&segment)
	}
	violate(s, 1)
}

// oneByte carries every byte in a segment of its own.
func oneByte(c *w.Capture, scale int) {
	sink := c.Sink
	c.Sink = func(whole *w.Segment) {
		piece := *whole
		for i := range max(1, len(whole.Payload)) {
			piece.Seq, piece.Payload = whole.Seq+uint32(i), whole.Payload[i:min(i+1, len(whole.Payload))]
			sink(&piece)
		}
	}
	s := tunnels(c, 1)[0]
	s.Up(1, w.Request(1, "\x49{}"))
	s.Down(1, w.Response(1, strings.Repeat("x", 500_000*scale)))
	violate(s, 1)
}

// manyScopes opens its connects on one socket. Every other one stays open.
func manyScopes(c *w.Capture, scale int) {
	s, last := c.Open(dialer(0)), uint32(100_000*scale)
	for scope := uint32(1); scope <= last; scope++ {
		if s.Connect(scope, "farm"); scope%2 == 0 {
			s.Refuse(scope, codec.KindMissing)
		} else {
			s.Connected(scope)
		}
	}
	violate(s, last)
}
