package view

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Message is a frame of a transcript. One that was relayed has its copy too.
type Message struct {
	*dissect.Frame
	Left       *dissect.Frame // as it left the provider; nil unless that is known for certain
	Mismatched bool           // the relay audit found fault with a frame of its packet
	Call       *dissect.Call  // that it began, if that is listed
}

// shape is what a relayed frame has in common with its copy, as far as a listing shows.
type shape struct {
	to             dissect.Party
	kind           string
	scope, channel uint32
	bytes          int64
}

// relayedShape returns false for a frame that is not one of a tunnel's own, between a provider and either end.
func relayedShape(f *dissect.Frame) (s shape, relayed bool) {
	if f.Inner == nil {
		return s, false
	}
	s = shape{to: f.To, kind: f.Inner.Type, scope: f.Inner.Scope, bytes: f.Bytes}
	if f.Inner.Channel != nil {
		s.channel = *f.Inner.Channel
	}
	switch {
	case f.From == dissect.Connector && f.To == dissect.Provider:
		s.to = dissect.Acceptor
	case f.From == dissect.Acceptor && f.To == dissect.Provider:
		s.to = dissect.Connector
	case f.From == dissect.Provider && f.To == dissect.Connector:
		s.bytes-- // the byte 2
	case f.From != dissect.Provider:
		return s, false
	}
	return s, true
}

// Transcript returns the listed frames of one scope number, with each relayed message once. Where a frame could be the
// copy of several, or the audit found fault with it, it stands alone.
func Transcript(doc *report.Document) []*Message {
	type packet struct {
		input  string
		number uint64
	}
	mismatched := map[packet]bool{}
	for _, f := range doc.Findings {
		if f.Rule == dissect.RelayMismatch {
			mismatched[packet{f.Input, f.Packet}] = true
		}
	}
	var messages []*Message
	entered, inOrder := map[shape][]*Message{}, forwardedInOrder(doc)
	for _, f := range doc.Frames {
		m := &Message{Frame: f}
		s, relayed := relayedShape(f)
		m.Mismatched = relayed && mismatched[packet{f.Input, f.Packet}]
		switch waiting := entered[s]; {
		case !relayed || m.Mismatched:
		case f.To == dissect.Provider:
			entered[s] = append(waiting, m)
		case len(waiting) == 1 || len(waiting) > 1 && inOrder[s.to]:
			waiting[0].Left, entered[s] = f, waiting[1:]
			continue
		}
		messages = append(messages, m)
	}
	nameCalls(doc, messages)
	return messages
}

// forwardedInOrder tells for each direction whether the nth frame to leave the provider is the nth listed to enter it.
func forwardedInOrder(doc *report.Document) map[dissect.Party]bool {
	whole := doc.Summary.Window == nil && doc.Summary.Capture.Gaps == 0
	inOrder := map[dissect.Party]bool{dissect.Acceptor: whole, dissect.Connector: whole}
	for _, c := range doc.Connections {
		for _, s := range c.Scopes {
			r := s.Relay
			if r == nil && s.Accepted == nil {
				continue
			}
			certain := r != nil && r.Pairing == dissect.Certain && !r.JoinedLate
			inOrder[dissect.Acceptor] = inOrder[dissect.Acceptor] && certain && r.ToAcceptor.Mismatched == 0
			inOrder[dissect.Connector] = inOrder[dissect.Connector] && certain && r.ToConnector.Mismatched == 0
		}
	}
	return inOrder
}

// nameCalls gives each request the record of its call.
func nameCalls(doc *report.Document, messages []*Message) {
	type start struct {
		connection, packet uint64
		scope              uint32
	}
	calls := map[start]*dissect.Call{}
	for _, c := range doc.Connections {
		for _, s := range c.Scopes {
			for i, call := range s.Calls {
				calls[start{c.ID, call.FirstPacket, call.InnerScope}] = &s.Calls[i]
			}
		}
	}
	for _, m := range messages {
		if m.Inner != nil {
			key := start{m.Connection, m.Packet, m.Inner.Scope}
			m.Call = calls[key]
			delete(calls, key)
		}
	}
}

var callWords = strings.NewReplacer("inner scope", "call", "inner ", "")

// TranscriptRows returns the titles, and a row for each message with the lines of its payload under it.
func TranscriptRows(doc *report.Document) []Row {
	clocks := report.ClocksOf(doc.Inputs)
	rows := titles("PACKET", "TIME (UTC)", "DIRECTION", "BYTES", "RELAY", "MESSAGE")
	for _, m := range Transcript(doc) {
		at := clocks.Common(m.Input, m.Time)
		to, delay, findings := m.To, "", m.Findings
		if left := m.Left; left != nil {
			to, delay = left.To, words.Duration(dissect.Millis(clocks.Common(left.Input, left.Time)-at)/1e6)
			findings = slices.Concat(findings, left.Findings)
		}
		if m.Mismatched && !slices.Contains(findings, dissect.RelayMismatch) {
			findings = slices.Concat(findings, []dissect.RuleID{dissect.RelayMismatch})
		}
		_, meaning := FrameWords(m.Frame)
		if m.Inner != nil {
			meaning = callWords.Replace(meaning)
		}
		tone := Plain
		if c := m.Call; c != nil {
			meaning += " -> " + Result(c.Result, c.Reason)
			if c.TimeToFirstResponse != nil {
				meaning += " in " + words.Duration(*c.TimeToFirstResponse)
			}
			if CallFailed(*c) {
				tone = Caution
			}
		}
		for _, rule := range findings {
			tone, meaning = Bad, meaning+" ["+string(rule)+"]"
		}
		rows = append(rows, Row{tone, []string{Packet(doc, m.Input, m.Packet), words.ShortTime(at), string(m.From + " > " + to), fmt.Sprint(m.Bytes), delay, meaning}})
		for _, line := range PayloadLines(m.Payload) {
			rows = append(rows, Row{Quiet, []string{"    " + line}})
		}
	}
	return rows
}
