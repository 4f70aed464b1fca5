package recognise

import (
	"fmt"
	"slices"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/internal/budget"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// framing is how the WebSocket layer came by a message.
type framing uint8

const (
	sure framing = iota
	aligned
	unaligned
)

// listener is a Consumer that words what it is told, and knows which requests await an answer.
type listener struct {
	Recogniser
	events  []string
	passed  uint64
	waiting map[uint32]uint64
}

func newListener() *listener {
	l := &listener{waiting: map[uint32]uint64{}}
	l.Init(&Pool{Memory: budget.NewLedger(budget.Default), Clock: new(clock.Clock)}, consumer{l})
	return l
}

func (l *listener) send(from reassembly.Side, how framing, frame string) {
	l.Message(&websocket.Message{
		From: from, Size: int64(len(frame)), Head: []byte(frame), Masked: from == w.Dialer, Doubtful: how != sure, Aligned: how == aligned,
	})
}

type consumer struct{ l *listener }

func (c consumer) note(format string, args ...any) {
	c.l.events = append(c.l.events, fmt.Sprintf(format, args...))
}

func (c consumer) Recognised(int)                              {}
func (c consumer) Lost(codec.Role)                             {}
func (c consumer) RolesReversed()                              { c.note("reversed") }
func (c consumer) LaterBuild(Build, Sign, reassembly.Position) { c.note("later build") }
func (c consumer) FramingProven(side reassembly.Side)          { c.note("proven %d", side) }
func (c consumer) HasScope(uint32) bool                        { return false }
func (c consumer) Untouched() bool                             { return false }

func (c consumer) AnswersFreshRequest(f codec.Frame, after uint64) bool {
	return c.l.waiting[f.Scope] > after
}

func (c consumer) Frame(m *Frame) Sign {
	c.l.passed++
	f, _ := codec.DecodeFrame(m.Head)
	delete(c.l.waiting, f.Scope)
	if f.Type == codec.Request {
		c.l.waiting[f.Scope] = c.l.passed
	}
	if m.InDoubt {
		c.note("%s?", m.Sender)
	} else {
		c.note("%s", m.Sender)
	}
	return NoSign
}

func TestWhatEndsTheDoubt(t *testing.T) {
	connect, connected := w.Connect(1, "farm"), w.Response(1, "\x00")
	for name, c := range map[string]struct {
		play func(l *listener)
		want []string
	}{
		"an answer in step": {func(l *listener) {
			l.send(w.Dialer, aligned, connect)
			l.send(w.Listener, aligned, connected)
		}, []string{"client?", "server", "proven 0", "proven 1"}},
		"no answer out of step": {func(l *listener) {
			l.send(w.Dialer, sure, connect)
			l.send(w.Listener, unaligned, connected)
		}, []string{"client", "server?"}},
		"no answer to a request out of step": {func(l *listener) {
			l.send(w.Dialer, unaligned, connect)
			l.send(w.Listener, aligned, connected)
		}, []string{"client?", "server?"}},
		"no auth frame": {func(l *listener) {
			l.send(w.Dialer, aligned, w.Auth("\x00token"))
			l.send(w.Dialer, aligned, connect)
		}, []string{"client?", "client?"}},
		"no held answer from before a loss": {func(l *listener) {
			l.send(w.Dialer, aligned, w.Request(1, "\x03"))
			l.send(w.Listener, aligned, w.Frame(codec.ChannelRequest, 1, 1, ""))
			l.Lost(w.Listener)
			l.send(w.Listener, unaligned, connected)
		}, []string{"client?", "server", "server?", "proven 0"}},
		"the sender's own frames, after a copy of the other end's": {func(l *listener) {
			l.send(w.Listener, unaligned, connect)
			l.send(w.Listener, sure, w.Finish(7))
		}, []string{"client?", "reversed", "server?"}},
	} {
		l := newListener()
		c.play(l)
		if !slices.Equal(l.events, c.want) {
			t.Errorf("%s: %q, want %q", name, l.events, c.want)
		}
	}
}

func TestWhatIsEvidenceOfDiverge(t *testing.T) {
	type message struct {
		from  reassembly.Side
		frame string
	}
	relayed := w.Response(4, "\x02"+w.Response(1, "answer"))
	for name, c := range map[string]struct {
		messages []message
		stage    Stage
		client   reassembly.Side
	}{
		"a connect":                   {[]message{{w.Dialer, w.Connect(1, "farm")}}, RolesKnown, w.Dialer},
		"a connect from the listener": {[]message{{w.Listener, w.Connect(1, "farm")}}, RolesKnown, w.Listener},
		"an answered request":         {[]message{{w.Listener, w.Request(3, "\x01")}, {w.Dialer, w.Finish(3)}}, RolesKnown, w.Listener},
		"two relayed frames":          {[]message{{w.Listener, relayed}, {w.Listener, relayed}}, RolesKnown, w.Dialer},
		"one relayed frame":           {messages: []message{{w.Listener, relayed}}},
		"an answer on another scope":  {messages: []message{{w.Dialer, w.Request(3, "\x01")}, {w.Listener, w.Finish(4)}}},
		"an answer from the asker":    {messages: []message{{w.Dialer, w.Request(3, "\x01")}, {w.Dialer, w.Finish(3)}}},
		"channel frames alone": {messages: []message{
			{w.Dialer, w.Frame(codec.ChannelRequest, 1, 1, "a")}, {w.Listener, w.Frame(codec.ChannelResponse, 1, 1, "b")}, {w.Listener, w.Frame(codec.ChannelFinish, 1, 1, "")},
		}},
		"a match among junk": {messages: []message{{w.Dialer, "hi"}, {w.Listener, "ho"}, {w.Dialer, w.Request(3, "\x01")}, {w.Listener, w.Finish(3)}}},
	} {
		l := newListener()
		for _, m := range c.messages {
			l.send(m.from, sure, m.frame)
		}
		l.Close()
		passed := 0
		if c.stage != Undecided {
			passed = len(c.messages)
		}
		if l.Stage() != c.stage || int(l.passed) != passed || c.stage == RolesKnown && l.Side(codec.Client) != c.client {
			t.Errorf("%s: the stage is %d and the client %d, and %d frames were passed on", name, l.Stage(), l.Side(codec.Client), l.passed)
		}
	}
}

// FuzzRecogniser reads messages, each behind a byte with its side, its framing and whether a loss precedes it, and one
// with its length.
func FuzzRecogniser(f *testing.F) {
	for flags := range byte(16) {
		var seed []byte
		for i, frame := range []string{w.Auth("\x00token"), w.Finish(9), w.Connect(1, "farm"), w.Response(1, "\x00"), w.Finish(1)} {
			seed = append(append(seed, flags^byte(i&1), byte(len(frame))), frame...)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		l, sent := newListener(), 0
		for ; len(data) >= 2; sent++ {
			from, end := reassembly.Side(data[0]&1), min(len(data), 2+int(data[1]))
			if data[0]&8 != 0 {
				l.Lost(from)
			}
			l.send(from, framing(data[0]>>1&3%3), string(data[2:end]))
			data = data[end:]
		}
		l.Close()
		if accounted := int(l.passed) + l.backlog.dropped; l.pool.held != 0 || l.Stage() != Undecided && accounted != sent {
			t.Errorf("%d of %d messages are accounted for, and %d still held", accounted, sent, l.pool.held)
		}
	})
}
