package main

import (
	"bytes"
	"encoding/base64"
	"strings"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

const (
	listAgents = "\x05{}"
	getAgent   = "\x01" + `{"name":"nightly"}`
	agentLogs  = "\x04" + `{"agent":"nightly"}`
	statVolume = "\x04\x05cache"
	anAgent    = "\x00" + `{"name":"nightly","key":"` + w.Secret + `"}`
)

// sample is a scripted capture in testdata/pcaps. One that is named for a rule shows that rule.
type sample struct {
	name   string
	script func(c *w.Capture)
	spoil  func(pcap []byte) []byte // optional
	flags  []string
}

func (s *sample) pcap() []byte {
	c := w.Capture{ACKEvery: 2}
	s.script(&c)
	var file bytes.Buffer
	w.WritePcap(&file, c.Segments)
	if s.spoil != nil {
		return s.spoil(file.Bytes())
	}
	return file.Bytes()
}

func healthy(c *w.Capture) {
	acceptor, connector := c.Open(w.Acceptor).Accept("render-farm"), c.Open(w.Connector)
	r := w.OpenRelay(connector, acceptor, 1, "render-farm")
	r.Up(w.Request(1, listAgents))
	r.Down(w.Response(1, anAgent), w.Finish(1))
	connector.Connect(2, "archive")
	connector.Refuse(2, codec.KindMissing)
	r.Close()
	connector.Close(w.Dialer)
	acceptor.Close(w.Dialer)
}

func incident(c *w.Capture) {
	acceptor, connector := c.Open(w.Acceptor).Accept("render-farm"), c.Open(w.Connector)
	first := w.OpenRelay(connector, acceptor, 1, "render-farm")
	first.Up(w.Request(1, listAgents))
	first.Down(w.Response(1, anAgent), w.Finish(1))

	c.Wait(40 * w.Step)
	connector.Connect(2, "archive")
	connector.Refuse(2, codec.KindMissing)

	c.Wait(25 * w.Step)
	second := w.OpenRelay(connector, acceptor, 3, "render-farm")
	connector.FromServer(w.Response(3, "\x00"))
	second.Up(w.Request(1, agentLogs))
	second.Down(w.Response(1, "\x00\"line 1\""))
	second.Answer(w.Response(1, "\x00\"line 2\""))
	second.Down(w.Response(1, "\x00\"line 3\""))
	second.HangUp()
	second.Over()
	connector.FromServer(w.Finish(3))

	c.Wait(30 * w.Step)
	connector.Connect(4, "render-farm")
	acceptor.Announce(4, connector).HangUp()
	connector.Refuse(4, codec.KindDenied)
	connector.FromServer(w.Response(4, "\x00"))

	first.Close()
	connector.Close(w.Dialer)
	acceptor.Close(w.Dialer)
}

// hang has render-farm serve two connects and then take no more, while archive goes on as before.
func hang(c *w.Capture) {
	farm, archive := c.Open(w.Acceptor).Accept("render-farm"), c.Open("198.51.100.11:43000").Accept("archive")
	connector, scope := c.Open(w.Connector), uint32(0)
	serve := func(acceptor *w.Socket, daemon string) {
		scope++
		r := w.OpenRelay(connector, acceptor, scope, daemon)
		r.Up(w.Request(1, listAgents))
		c.Wait(time.Duration(scope) * time.Millisecond)
		r.Down(w.Response(1, anAgent), w.Finish(1))
		r.Close()
		c.Wait(time.Second)
	}
	serve(farm, "render-farm")
	serve(archive, "archive")
	serve(farm, "render-farm")
	for range 4 {
		scope++
		connector.Connect(scope, "render-farm")
		farm.Announce(scope, connector)
		c.Wait(2 * time.Second)
		serve(archive, "archive")
	}
	c.Wait(3 * time.Second)
	serve(archive, "archive")
}

// failingCalls has render-farm serve three calls and then answer each with an error, while archive goes on as before.
func failingCalls(c *w.Capture) {
	connector := c.Open(w.Connector)
	farm := w.OpenRelay(connector, c.Open(w.Acceptor).Accept("render-farm"), 1, "render-farm")
	archive := w.OpenRelay(connector, c.Open("198.51.100.11:43000").Accept("archive"), 2, "archive")
	get := func(r *w.Relay, call uint32, answer string) {
		r.Up(w.Request(call, getAgent))
		r.Down(w.Response(call, answer), w.Finish(call))
	}
	for call := uint32(1); call <= 15; call++ {
		if call <= 3 {
			get(farm, call, anAgent)
		} else {
			get(farm, call, "\x03"+`{"kind":"storage","detail":"`+w.Secret+`"}`)
		}
		if call%3 == 0 {
			get(archive, call/3, anAgent)
		}
		c.Wait(time.Second)
	}
	farm.Close()
	archive.Close()
}

// awaiting runs a script on a socket whose scope 1 is a connect without an answer yet.
func awaiting(rule dissect.RuleID, script func(s *w.Socket)) sample {
	return sample{name: string(rule), script: func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "render-farm")
		script(s)
		s.Close(w.Dialer)
	}}
}

// onBothSockets runs a script on a connect to render-farm that has been announced to a daemon.
func onBothSockets(rule dissect.RuleID, daemon string, script func(r *w.Relay)) sample {
	return sample{name: string(rule), script: func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept(daemon), c.Open(w.Connector)
		connector.Connect(1, "render-farm")
		script(&w.Relay{Half: acceptor.Announce(1, connector), Connector: connector, Scope: 1})
		c.Wait(2 * time.Second)
		connector.Close(w.Dialer)
		acceptor.Close(w.Dialer)
	}}
}

func listsAgents(r *w.Relay) {
	r.Up(w.Request(1, listAgents))
	r.Down(w.Response(1, anAgent), w.Finish(1))
}

// inTunnel has the server send some messages on a socket whose scope 1 is connected.
func inTunnel(rule dissect.RuleID, messages ...string) sample {
	return awaiting(rule, func(s *w.Socket) {
		s.Connected(1)
		s.FromServer(messages...)
	})
}

func answered(rule dissect.RuleID, messages ...string) sample {
	return awaiting(rule, func(s *w.Socket) { s.FromServer(messages...) })
}

func token(subject string) string {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	return part(`{"alg":"EdDSA"}`) + "." + part(`{"iss":"https://id.example","sub":"`+subject+`","exp":1773484013}`) + "." + w.Secret
}

func without(first, last int) func(c *w.Capture) {
	return func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "render-farm")
		s.Connected(1)
		s.Up(1, w.Request(1, listAgents))
		s.Down(1, w.Response(1, anAgent))
		s.Down(1, w.Response(1, anAgent))
		s.Down(1, w.Finish(1))
		s.FromServer(w.Finish(1))
		s.Close(w.Dialer)
		c.Segments = append(c.Segments[:first-1], c.Segments[last:]...)
	}
}

const denied = "\x01" + `{"kind":"denied"}`

var samples = []sample{
	{name: "healthy", script: healthy},
	{name: "incident", script: incident},
	{name: "hang", script: hang},
	{name: "failing", script: failingCalls},
	inTunnel(dissect.FrameShort, "\x02\x00\x00"),
	inTunnel(dissect.FrameBadType, w.Request(2, "\x14")),
	awaiting(dissect.AuthMisplaced, func(s *w.Socket) { s.Authenticate() }),
	inTunnel(dissect.FrameAfterFinish, w.Finish(1), w.Response(1, "\x02"+w.Finish(1))),
	inTunnel(dissect.UnknownScope, w.Finish(2)),
	inTunnel(dissect.ResponseEmpty, w.Response(1, "")),
	inTunnel(dissect.ResponseUnknownTag, w.Response(1, "\x03"+w.Secret)),
	answered(dissect.ResponseAfterError, w.Response(1, denied), w.Response(1, "\x00"), w.Finish(1)),
	inTunnel(dissect.ConnectedTwice, w.Response(1, "\x00")),
	inTunnel(dissect.ErrorAfterConnected, w.Response(1, denied)),
	answered(dissect.FrameBeforeConnected, w.Response(1, "\x02"+w.Finish(1))),
	answered(dissect.ErrorNotJSON, w.Response(1, "\x01bad key "+w.Secret), w.Finish(1)),
	inTunnel(dissect.FramesChannelMisplaced, w.Frame(codec.ChannelRequest, 1, 2, "")),
	inTunnel(dissect.InnerFrameMalformed, w.Response(1, "\x02"+w.Request(1, listAgents))),
	inTunnel(dissect.InnerAuth, w.Response(1, "\x02"+w.Auth("\x00"+w.Secret))),
	{name: string(dissect.RelayMismatch), script: func(c *w.Capture) {
		r := w.OpenRelay(c.Open(w.Connector), c.Open(w.Acceptor).Accept("render-farm"), 1, "render-farm")
		r.Up(w.Request(1, listAgents))
		r.Answer(w.Response(1, anAgent))
		r.Connector.Down(1, w.Response(1, strings.ToUpper(anAgent)))
		r.Close()
	}},
	answered(dissect.ErrorKindUnknown, w.Response(1, "\x01"+`{"kind":"<b>busy</b>"}`), w.Finish(1)),
	onBothSockets(dissect.ConnectMisrouted, "archive", func(r *w.Relay) {
		r.Take()
		r.Connector.Connected(1)
		listsAgents(r)
		r.Close()
	}),
	onBothSockets(dissect.ConnectedEarly, "render-farm", func(r *w.Relay) {
		r.Connector.Connected(1)
		r.Take()
		listsAgents(r)
		r.Close()
	}),
	onBothSockets(dissect.RefusalUnexplained, "render-farm", func(r *w.Relay) {
		r.Take()
		r.Connector.Refuse(1, codec.KindDenied)
	}),
	onBothSockets(dissect.FinishUnexplained, "render-farm", func(r *w.Relay) {
		r.Take()
		r.Connector.Connected(1)
		listsAgents(r)
		r.Connector.FromServer(w.Finish(1))
	}),
	answered(dissect.TrailingBytes, w.Response(1, "\x00"+w.Secret)),
	answered(dissect.ErrorWithoutFinish, w.Response(1, denied)),
	awaiting(dissect.ScopeInUse, func(s *w.Socket) { s.Connect(1, "archive") }),
	awaiting(dissect.ResponseUnexpected, func(s *w.Socket) {
		s.Refuse(1, codec.KindMissing) // The connect's tag shows which build's rows apply.
		s.FromClient(w.Request(2, statVolume))
		s.FromServer(w.Response(2, "\x09"), w.Finish(2))
	}),
	{name: string(dissect.CaptureGap), script: without(12, 13)},
	{name: string(dissect.Midstream), script: without(1, 15)},
	{name: string(dissect.InputTruncated), script: healthy, spoil: func(pcap []byte) []byte { return pcap[:len(pcap)-10] }},
	{name: string(dissect.LimitReached), flags: []string{"--max-scopes=1"}, script: func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "render-farm")
		s.Connect(2, "archive")
	}},
	{name: string(dissect.TLSUndecrypted), script: func(c *w.Capture) {
		s := c.Dial(w.Connector, w.Provider)
		s.Write(w.Dialer, []byte("\x17\x03\x03\x00\x40"+strings.Repeat("\xa5", 0x40)))
		c.Segments = c.Segments[3:]
	}},
	{name: string(dissect.SealedBuild), script: func(c *w.Capture) {
		s, key := c.Dial(w.Connector, w.Provider).Upgrade(false), strings.Repeat("\xa5", 32)
		s.FromClient(w.Auth(key + token("workstation")))
		s.FromServer(w.Auth(key + key + key + token("provider")))
		s.FromClient(w.Auth(key+key), "\x02"+key)
		s.FromServer("\x01" + key)
		s.Close(w.Dialer)
	}},
	inTunnel(dissect.LaterBuild, w.Frame(codec.Credit, 1, 0, "\x08"), w.Response(1, "\x00")),
	awaiting(dissect.StreamUnreadable, func(s *w.Socket) { s.Write(w.Listener, []byte("\xb5\x01x")) }),
	{name: string(dissect.LegUnread), script: func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "archive")
		s.Refuse(1, codec.KindMissing)
		passedOn := len(c.Segments)
		s.Connect(2, "archive")
		c.Wait(2 * time.Second)
		s.Shut(w.Dialer)
		c.Segments = append(w.ThroughProxy(c.Segments[:passedOn]), c.Segments[passedOn:]...)
	}},
	{name: string(dissect.ClockJump), script: func(c *w.Capture) {
		healthy(c)
		c.Segments[9].Time += int64(time.Hour)
	}},
	{name: string(dissect.PacketsUndecoded), script: func(c *w.Capture) {
		healthy(c)
		c.Segments[2].Snap = 40
	}},
	{name: string(dissect.UpgradeRefused), script: func(c *w.Capture) {
		s := c.Dial(w.Connector, w.Provider)
		s.Write(w.Dialer, []byte(w.UpgradeRequest))
		s.Write(w.Listener, []byte("HTTP/1.1 409 Conflict\r\nContent-Length: 0\r\n\r\n"))
	}},
	{name: string(dissect.AuthRejected), script: func(c *w.Capture) { c.Open(w.Connector).Close(w.Listener) }},
}
