package offset

import "dvsniff/codec"

// maxOpenCalls bounds the calls that wait for their finish. Past it, all are forgotten.
const maxOpenCalls = 1 << 16

// Tunnel names one end of a tunnel. Ends that cannot be told apart may share a name: the latest request is then taken
// for the question, which can only widen a bound.
type Tunnel struct {
	Connection uint64
	Scope, ID  uint32
}

// Frame is an inner frame at one end of a tunnel.
type Frame struct {
	Tunnel  Tunnel
	Vantage Vantage
	Sender  codec.Role // the connector is the client
	Type    codec.Type
	Scope   uint32
	Digest  uint64
	Time    int64
}

type callID struct {
	tunnel Tunnel
	scope  uint32
}

type call struct {
	asked    int64
	digest   uint64 // of the question, and of all answers so far
	answered bool
}

// Calls finds the exchanges inside tunnels. Requests are often alike, so each is known by its answers too: the first,
// and all of them up to the finish.
type Calls struct {
	sample sample
	open   map[callID]call
}

// Calls starts the sample of a timeline that is on the clock of source, and ends the sample before.
func (s *Survey) Calls(source int) *Calls {
	return &Calls{sample: s.sample(source), open: map[callID]call{}}
}

// Add takes the next relayed frame.
func (c *Calls) Add(f *Frame) {
	id := callID{f.Tunnel, f.Scope}
	asked, open := c.open[id]
	switch {
	case f.Sender == codec.Client && (!open || asked.answered || f.Type == codec.Request):
		if len(c.open) >= maxOpenCalls {
			clear(c.open)
		}
		c.open[id] = call{asked: f.Time, digest: f.Digest}
	case f.Sender == codec.Server && open:
		asked.digest = mix(asked.digest, f.Digest)
		if !asked.answered || f.Type == codec.Finish {
			c.sample.add(asked.digest, exchange{asked.asked, f.Time, f.Vantage})
		}
		asked.answered = true
		c.open[id] = asked
		if f.Type == codec.Finish {
			delete(c.open, id)
		}
	}
}
