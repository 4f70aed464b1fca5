package simulate

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// recorder makes the captures. It has random numbers of its own, so that the traffic is the same with or without loss.
type recorder struct {
	world *world
	rng   *rand.Rand
	files []tap // the provider's first
	start time.Duration
	// About one burst of up to burst packets is lost in every lossEvery.
	lossEvery, burst int
	secondClock      time.Duration

	// flaws is drawn on for rotation, clock errors and drops, so that they leave the rest of a capture as it was.
	flaws     *rand.Rand
	kernel    kernel
	steppedAt time.Duration // 0 if the clock did not step
}

type tap struct {
	File
	losing int // packets left in a burst of loss
}

func newRecorder(w *world) *recorder {
	r := &recorder{world: w, rng: rand.New(rand.NewPCG(w.Seed, 2)), files: make([]tap, 1)}
	if w.Vantage.Has(Late) {
		r.start = warmUp + time.Duration(r.rng.Int64N(int64(cmp.Or(w.Onset, w.Duration)/2)))
	}
	r.start = cmp.Or(w.CaptureFrom, r.start)
	r.flaws = rand.New(rand.NewPCG(w.Seed, 7))
	if w.Vantage.Has(Drops) {
		r.planDrops()
	}
	r.lossEvery, r.burst = pick(r.rng, 5, 20, 100, 1000), pick(r.rng, 1, 1, 4, 30)
	r.secondClock = r.skew(3*time.Millisecond, 40*time.Millisecond, time.Second, 30*time.Second)
	return r
}

func (r *recorder) skew(sizes ...time.Duration) time.Duration {
	return pick(r.rng, sizes...) * pick[time.Duration](r.rng, 1, -1)
}

func (r *recorder) addHost(h *host, runs Party) {
	var clock time.Duration
	switch v := r.world.Vantage; {
	case v.Has(OneHost) && len(r.files) > 1:
		return
	case v.Has(Merged):
		if runs == Acceptor {
			clock = r.secondClock
		}
	case v.Has(Hosts):
		clock = r.skew(0, 3*time.Millisecond, 700*time.Millisecond, 90*time.Second, 4*time.Minute)
	default:
		return
	}
	h.file = len(r.files)
	r.files = append(r.files, tap{File: File{Clock: clock}})
}

func (r *recorder) atDaemon(p *packet) {
	if l := p.from.link; l.host.file > 0 {
		r.record(&r.files[l.host.file], p, r.world.Vantage.daemonView(l.socket))
	} else if r.world.Vantage.Has(OneHost) {
		l.socket.damaged = true // No capture has it at all.
	}
}

func (r *recorder) atProvider(p *packet, v view) {
	switch {
	case r.world.Vantage.Has(NoProvider | Merged):
	case r.kernel.drops(r.world.now):
		r.files[0].droppedLast++
		p.miss()
	default:
		r.record(&r.files[0], p, v)
	}
}

func (p *packet) bareACK() bool { return len(p.payload) == 0 && p.flags == wiretest.ACK }

// miss notes that a capture lacks the packet.
func (p *packet) miss() {
	s := p.from.link.socket
	s.damaged, s.LostBytes = true, s.LostBytes || !p.bareACK()
}

func (r *recorder) record(into *tap, p *packet, v view) {
	if r.world.now < r.start {
		return
	}
	from, socket := p.from, p.from.link.socket
	if into.losing == 0 && r.world.Vantage.Has(Lossy) && r.rng.IntN(r.lossEvery) == 0 {
		into.losing = 1 + r.rng.IntN(r.burst)
	}
	if into.losing > 0 {
		into.losing--
		p.miss()
		socket.lostLast[from.side] = socket.lostLast[from.side] || !p.bareACK()
		return
	}
	socket.lostLast[from.side] = socket.lostLast[from.side] && len(p.payload) == 0
	s := wiretest.Segment{
		Src: v.dialer, Dst: v.listener[from.side], VNI: v.vni[from.side],
		Seq: from.isn + 1 + uint32(p.offset), Flags: p.flags, Payload: p.payload, Unread: uint16(p.unread),
		Time: wiretest.Start + int64((r.world.now + into.Clock).Truncate(time.Microsecond)),
	}
	if from.side == wiretest.Listener {
		s.Src, s.Dst = s.Dst, s.Src
	}
	if p.flags&wiretest.ACK != 0 {
		s.Ack = from.peer.isn + 1 + uint32(p.ack)
	}
	if r.world.Sink != nil {
		lent := s // Only this copy goes to the heap.
		r.world.Sink(&lent)
	} else {
		into.Segments = append(into.Segments, s)
		if r.world.Vantage.Has(Stepped | Drops) {
			into.extras = append(into.extras, extra{p.timestamps, into.droppedLast})
			into.droppedLast = 0
		}
	}
}

func (r *recorder) finish() []File {
	if r.world.Vantage.Has(Stepped) {
		r.stepClock(&r.files[0].File)
	}
	if r.world.Vantage.Has(Stray) {
		r.misdate(&r.files[0].File)
	}
	var files []File
	for _, t := range r.files {
		switch {
		case len(t.Segments) == 0:
		case r.world.Vantage.Has(Rotated):
			files = append(files, r.rotate(t.File)...)
		default:
			files = append(files, t.File)
		}
	}
	if !r.world.Vantage.Has(Merged) {
		return files
	}
	var merged File
	for _, f := range files {
		merged.Segments = append(merged.Segments, f.Segments...)
	}
	slices.SortStableFunc(merged.Segments, func(a, b wiretest.Segment) int { return cmp.Compare(a.Time, b.Time) })
	return []File{merged}
}
