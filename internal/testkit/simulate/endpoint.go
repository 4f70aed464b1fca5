package simulate

import (
	"strconv"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// endpoint is one of the daemon protocol, with the tags of its request and of two responses.
type endpoint struct{ name, tag, forbidden, errorTag string }

var (
	agentsGet  = endpoint{"agents::get", "\x01", "\x02", "\x03"}
	agentsEdit = endpoint{"agents::edit", "\x06", "\x04", "\x05"}
	agentsLogs = endpoint{"agents::logs", "\x04", "\x01", "\x02"}

	endpoints = []*endpoint{&agentsGet, &agentsEdit, &agentsLogs}
)

const (
	notFound      = "\x01"
	internalError = `{"kind":"internal"}`
	volumesStat   = "volumes::stat"
)

// verdict is a way to answer a call.
type verdict uint8

const (
	succeeds verdict = iota
	findsNothing
	forbids
	errs
	saysNothing // and only finishes
)

// endpoint takes turns among as many as the plan has.
func (t *tunnel) endpoint(call int) *endpoint { return endpoints[(call+t.number)%max(1, t.endpoints)] }

// parts is the number of responses to a call.
func (t *tunnel) parts(call int, v verdict) int {
	switch {
	case v == saysNothing:
		return 0
	case v != succeeds || t.endpoints > 1 && t.endpoint(call) != &agentsLogs:
		return 1
	case t.content == Distinct:
		call += t.number
	}
	return 1 + call%4
}

// response returns one part of an answer, or the finish that follows the last.
func (t *tunnel) response(call, part int, v verdict, now time.Duration) *innerFrame {
	f, name := t.frame(ToConnector, call, now)
	e, scope := t.endpoint(call), uint32(call+1)
	var payload string
	switch {
	case part == t.parts(call, v):
		f.bytes, f.finish, f.unique, f.reply.outcome = wiretest.Finish(scope), true, false, Unserved
		if e == &agentsLogs {
			f.reply.outcome = OK // A log may be empty.
		}
		return f
	case v == findsNothing:
		payload, f.reply = notFound, reply{outcome: Refused, ordinary: true}
	case v == forbids:
		payload, f.reply.outcome = e.forbidden, Refused
	case v == errs:
		payload, f.reply.outcome = e.errorTag+internalError, Error
	case e == &agentsEdit:
		payload, f.reply.outcome = "\x00", OK
	default:
		f.bytes, f.reply.outcome = wiretest.Response(scope, "\x00"+`{"name":"`+name+`","state":"running","part":`+strconv.Itoa(part)+`}`), OK
		return f
	}
	f.bytes, f.unique = wiretest.Response(scope, payload), false
	return f
}

// statVolume asks the provider about a volume, whose name is in postcard.
func (c *connector) statVolume() {
	if c.socket != nil && c.asksMore() {
		c.socket.request(volumesStat, c.layout.stat+"\x05cache", message{kind: statRequest})
	}
}

func (p *provider) answerStat(s *Socket, scope uint32) {
	if p.during(RequestsErr) {
		s.answerAndFinish(scope, p.layout.statError+internalError, Error, message{})
	} else {
		s.answerAndFinish(scope, "\x00\x40\x10", OK, message{})
	}
}
