package websocket

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"dvsniff/internal/budget"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// marker starts every message that the recorder's Judge finds likely.
const marker = "message "

// recorder is a Handler that keeps whole messages. It words each event, and leaves out losses before the upgrade.
type recorder struct {
	events   []string
	messages []Message
	upgraded bool
}

func (r *recorder) note(format string, args ...any) {
	r.events = append(r.events, fmt.Sprintf(format, args...))
}

func (r *recorder) Proxied(client netip.AddrPort)                              { r.note("proxied %s", client) }
func (r *recorder) Foreign()                                                   { r.note("foreign") }
func (r *recorder) Refused(status int, _ reassembly.Position)                  { r.note("refused %d", status) }
func (r *recorder) Closing(reassembly.Side, uint16, reassembly.Position)       { r.note("closing") }
func (r *recorder) Heartbeat(reassembly.Side, Beat, reassembly.Position)       {}
func (r *recorder) Asked(reassembly.Side, uint64, string, reassembly.Position) {}
func (r *recorder) Interest(reassembly.Side, []byte) Interest {
	return Interest{Keep: 1 << 20, DigestFrom: 1}
}

func (r *recorder) TLS(reassembly.Side) reassembly.Stream {
	r.note("tls")
	inner := (&Pool{Memory: budget.NewLedger(budget.Default)}).Open(r, false)
	inner.foreign = true
	return inner
}

func (r *recorder) Upgraded(u Upgrade) {
	r.upgraded = true
	r.note("upgraded %s", u.Path)
}

func (r *recorder) Judge(_ reassembly.Side, head []byte) Likelihood {
	if bytes.HasPrefix(head, []byte(marker)) {
		return Likely
	}
	return Impossible
}

func (r *recorder) Message(m *Message) {
	kept := *m
	kept.Head = bytes.Clone(m.Head)
	r.messages = append(r.messages, kept)
	if m.Cut {
		r.note("%.12s cut from %d", m.Head, m.Size)
	} else {
		r.note("%.12s", m.Head)
	}
}

func (r *recorder) Lost(reassembly.Side) {
	if r.upgraded && r.events[len(r.events)-1] != "lost" {
		r.note("lost")
	}
}

func (r *recorder) Obstructed(_ reassembly.Side, o Obstacle, _ reassembly.Position) {
	r.note("%s", o.Reason)
}

func (r *recorder) expect(t *testing.T, events ...string) {
	t.Helper()
	if !slices.Equal(r.events, events) {
		t.Fatalf("the events are %q, want %q", r.events, events)
	}
}

// write is what one side sent in one segment, or the gap that stands for it.
type write struct {
	from reassembly.Side
	data []byte
	lost bool
}

func script(play func(s *w.Socket)) []write {
	var c w.Capture
	play(c.Dial(w.Connector, w.Provider))
	var writes []write
	for _, s := range c.Segments[3:] {
		from := w.Listener
		if s.Src == c.Segments[0].Src {
			from = w.Dialer
		}
		writes = append(writes, write{from: from, data: s.Payload})
	}
	return writes
}

const testMaxMessage = 100_000

// read cuts each write into pieces of at most the given size.
func read(t *testing.T, writes []write, piece int, fromStart bool) *recorder {
	t.Helper()
	r, pool := &recorder{}, &Pool{Memory: budget.NewLedger(budget.Default), MaxMessage: testMaxMessage, MaxBuffered: 4 * MaxHead}
	s := pool.Open(r, fromStart)
	for _, write := range writes {
		for data := range slices.Chunk(write.data, piece) {
			if write.lost {
				s.Gap(write.from, int64(len(data)), reassembly.Position{})
			} else {
				s.Data(write.from, data, reassembly.Position{})
			}
		}
	}
	if s.Close(reassembly.End{}); pool.buffered != 0 {
		t.Errorf("%d bytes still count against the budget", pool.buffered)
	}
	return r
}
