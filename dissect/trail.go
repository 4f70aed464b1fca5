package dissect

import (
	"fmt"
	"strings"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

// meaning is what a frame did on its scope.
type meaning uint8

const (
	plainFrame meaning = iota
	tooShort
	asked
	askedConnect
	toldConnected
	refusedWithError
	relayedFrame
	relayedJunk
	relayedUnread
	framesChannel
	hangUp
	accepting
	announced
	took
	declined
	connectionOver
	stop
)

var meaningTexts = [...]string{
	tooShort: "too short for a frame", askedConnect: "request " + codec.EndpointConnect, toldConnected: "connected (byte 0)",
	refusedWithError: "error (byte 1)", relayedJunk: "relayed bytes, too few for a frame", relayedUnread: "relayed frame (byte 2)",
	framesChannel: "frames channel opened", hangUp: "hang-up", accepting: "accepting", announced: "connection announced",
	took: "connection taken", declined: "connection declined", connectionOver: "connection over", stop: "stop accepting",
}

var eventMeanings = [...]meaning{onConnected: toldConnected, onError: refusedWithError, onRelayed: relayedUnread, onChannel: framesChannel}

// step is one frame in the few bytes that it takes to describe it later.
type step struct {
	at           reassembly.Position
	innerScope   uint32
	meaning      meaning
	sender       codec.Role
	outer, inner codec.Type
	tag          byte // of the request that the frame, or its inner frame, belongs to
	tagged       bool
}

func words(t codec.Type) string { return strings.ReplaceAll(t.String(), "-", " ") }

func (c *conn) describe(s *step) string {
	switch s.meaning {
	case plainFrame:
		if s.outer > codec.Credit {
			return "frame of " + words(s.outer)
		}
		return words(s.outer)
	case asked:
		return strings.TrimSpace("request " + s.endpoint(endpointName(c.knownProtocol(), c.layout, s.tag)))
	case relayedFrame:
		text := fmt.Sprintf("inner %s, inner scope %d", words(s.inner), s.innerScope)
		if s.tagged {
			text += " " + s.endpoint(codec.Endpoint(codec.DaemonProtocol, c.layout, s.tag))
		}
		return text
	}
	return meaningTexts[s.meaning]
}

func (s *step) endpoint(name string) string {
	if name == "" && s.tagged {
		return fmt.Sprintf("(tag %d)", s.tag)
	}
	return name
}

// trail keeps the first and the latest frames of a scope, to show how it came to a finding.
type trail struct {
	client  Party // Connector or Acceptor; empty for any other scope
	count   uint64
	opening [3]step
	latest  [5]step
}

func (t *trail) add(s *step) {
	if t.count < uint64(len(t.opening)) {
		t.opening[t.count] = *s
	} else {
		t.latest[t.count%uint64(len(t.latest))] = *s
	}
	t.count++
}

func (t *trail) party(role codec.Role) Party {
	switch {
	case t == nil || t.client == "":
		return Party(role.String())
	case role == codec.Client:
		return t.client
	}
	return Provider
}

// context lists a trail's frames, and then the offending one if there is one. The trail may be nil.
func (c *conn) context(t *trail, offending *step) []Step {
	var steps []Step
	if t != nil {
		opening := min(t.count, uint64(len(t.opening)))
		resume := max(opening, t.count-min(t.count, uint64(len(t.latest))))
		for i := range opening {
			steps = append(steps, c.stepRecord(t, &t.opening[i]))
		}
		for i := resume; i < t.count; i++ {
			steps = append(steps, c.stepRecord(t, &t.latest[i%uint64(len(t.latest))]))
		}
		if resume > opening {
			steps[opening].Omitted = resume - opening
		}
	}
	if offending != nil {
		steps = append(steps, c.stepRecord(t, offending))
		steps[len(steps)-1].Offending = true
	}
	return steps
}

func (c *conn) stepRecord(t *trail, s *step) Step {
	return Step{
		Input: c.d.inputName(s.at), Packet: s.at.Packet, Time: Time(s.at.Time),
		From: t.party(s.sender), To: t.party(s.sender.Peer()), What: c.describe(s),
	}
}
