package tlsstream

import (
	"bytes"
	"container/list"
	"time"

	"dvsniff/reassembly"
)

// A secret may reach a followed key log after the packets that need it. These bound the wait.
const (
	maxWait          = 5 * time.Second
	maxHeldPerStream = 1 << 20
	maxHeldOverall   = 32 << 20
	heldOverhead     = 96 // charged for each held item, so that tiny ones count
)

// heldCall is a Data call, or a Gap call if data is nil.
type heldCall struct {
	from reassembly.Side
	data []byte
	gap  int64
	at   reassembly.Position
}

// wait holds both directions' calls, in order, from the ServerHello until the secrets are there.
type wait struct {
	entry    *list.Element
	helloAt  reassembly.Position
	deadline time.Duration // zero until the next Advance, as the last one may be long past
	calls    []heldCall
	size     int
}

// awaitSecrets installs the keys of the session that the ServerHello at has just begun, now or later.
func (s *Stream) awaitSecrets(at reassembly.Position) {
	if keys := s.decryptor.Keys; keys.mayGrow() && !s.hasSecrets() {
		keys.refresh()
		if !s.hasSecrets() {
			s.wait = &wait{entry: s.decryptor.waiting.PushBack(s), helloAt: at}
			return
		}
	}
	s.installKeys(at)
}

func (s *Stream) hold(call heldCall) {
	call.data = bytes.Clone(call.data)
	size := len(call.data) + heldOverhead
	s.wait.calls = append(s.wait.calls, call)
	s.wait.size += size
	d := s.decryptor
	d.heldBytes += size
	if s.wait.size > maxHeldPerStream {
		s.stopWaiting()
	}
	for d.heldBytes > maxHeldOverall && d.waiting.Len() > 0 {
		d.waiting.Front().Value.(*Stream).stopWaiting()
	}
}

// stopWaiting takes a last look at the key log, and goes on with whatever it has.
func (s *Stream) stopWaiting() {
	s.decryptor.Keys.refresh()
	s.resume()
}

// resume replays the held calls. A renegotiation among them can start a new wait.
func (s *Stream) resume() {
	w := s.wait
	s.wait = nil
	s.decryptor.waiting.Remove(w.entry)
	s.decryptor.heldBytes -= w.size
	s.installKeys(w.helloAt)
	for _, call := range w.calls {
		if call.data != nil {
			s.decrypt(call.from, call.data, call.at)
		} else {
			s.Gap(call.from, call.gap, call.at)
		}
	}
}

func (d *Decryptor) resumeReady() {
	if d.seenChanges == d.Keys.changes {
		return
	}
	d.seenChanges = d.Keys.changes
	// Resuming one stream can take others off the list, so it is not done while walking it.
	var ready []*Stream
	for e := d.waiting.Front(); e != nil; e = e.Next() {
		if s := e.Value.(*Stream); s.hasSecrets() {
			ready = append(ready, s)
		}
	}
	for _, s := range ready {
		if s.wait != nil {
			s.resume()
		}
	}
}

func (d *Decryptor) expireWaits(clock time.Duration) {
	for e := d.waiting.Back(); e != nil && e.Value.(*Stream).wait.deadline == 0; e = e.Prev() {
		e.Value.(*Stream).wait.deadline = clock + maxWait
	}
	for d.waiting.Len() > 0 {
		s := d.waiting.Front().Value.(*Stream)
		if s.wait.deadline == 0 || clock < s.wait.deadline {
			return
		}
		s.resume()
	}
}
