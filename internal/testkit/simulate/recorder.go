package simulate

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// File is one capture.
type File struct {
	Segments []wiretest.Segment
	Clock    time.Duration // how far its clock is ahead of the true time
}

// Save writes the captures as pcap files, and returns their paths. Several are numbered: x.0.pcap, x.1.pcap.
func (r *Result) Save(path string) ([]string, error) {
	var paths []string
	for i, f := range r.Files {
		name := path
		if len(r.Files) > 1 {
			name = fmt.Sprintf("%s.%d.pcap", strings.TrimSuffix(path, ".pcap"), i)
		}
		var pcap bytes.Buffer
		pcap.Grow(128 * len(f.Segments))
		wiretest.WritePcap(&pcap, f.Segments)
		_ = os.Remove(name) // Overwriting makes ext4 flush the file.
		if err := os.WriteFile(name, pcap.Bytes(), 0o666); err != nil {
			return nil, err
		}
		paths = append(paths, name)
	}
	return paths, nil
}

// recorder makes the captures. It has random numbers of its own, so that the traffic is the same with or without loss.
type recorder struct {
	world *world
	rng   *rand.Rand
	files []tap // the provider's first
	start time.Duration
	// About one burst of up to burst packets is lost in every lossEvery.
	lossEvery, burst int
	secondClock      time.Duration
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
	}
}

func (r *recorder) atProvider(p *packet, v view) {
	if !r.world.Vantage.Has(NoProvider | Merged) {
		r.record(&r.files[0], p, v)
	}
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
		socket.damaged = true
		if len(p.payload) > 0 || p.flags != wiretest.ACK {
			socket.LostBytes, socket.lostLast[from.side] = true, true
		}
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
	}
}

func (r *recorder) finish() []File {
	var files []File
	for _, t := range r.files {
		if len(t.Segments) > 0 {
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
