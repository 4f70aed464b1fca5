package dissect

import (
	"fmt"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect/internal/breach"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// breachFacts is what a sentence about a breach may use.
type breachFacts struct {
	*breach.Breach
	outer    uint32 // the scope on the socket
	inner    bool   // the breach is in that scope's tunnel
	withheld bool   // the offending frame's header may be payload
	sender   Party
	earlier  string // the packet of Breach.After
}

func (b *breachFacts) onScope(format string, args ...any) string {
	var subject string
	switch {
	case b.inner && b.withheld:
		subject = fmt.Sprintf("in the tunnel on scope %d, an inner scope ", b.outer)
	case b.inner:
		subject = fmt.Sprintf("in the tunnel on scope %d, inner scope %d ", b.outer, b.Scope)
	case b.withheld:
		subject = "a scope "
	default:
		subject = fmt.Sprintf("scope %d ", b.Scope)
	}
	return subject + fmt.Sprintf(format, args...)
}

// frame names the offending frame by its type.
func (b *breachFacts) frame() string {
	if b.withheld {
		return "frame"
	}
	return wordType(b.Type)
}

func (b *breachFacts) unknownType() string {
	if b.withheld {
		return "a frame of a type that does not exist"
	}
	return fmt.Sprintf("a frame of type %d, which does not exist", b.Type)
}

func (b *breachFacts) othersType(other Party) string {
	if b.withheld {
		return fmt.Sprintf("a frame of a type that only the %s", other)
	}
	return fmt.Sprintf("a %s, which only the %s", wordType(b.Type), other)
}

func (b *breachFacts) sent(format string, args ...any) string {
	return fmt.Sprintf("the %s sent ", b.sender) + fmt.Sprintf(format, args...)
}

func (b *breachFacts) carried(format string, args ...any) string {
	return fmt.Sprintf("the tunnel on scope %d carried from the %s ", b.outer, b.sender) + fmt.Sprintf(format, args...)
}

var responseNames = [...]string{codec.Connected: "the byte 0", codec.Refused: "an error", codec.Relayed: "a relayed frame"}

// breachWords gives each kind of breach its rule, its sentence, and a name for the earlier frame that it refers to.
var breachWords = [breach.NumKinds]struct {
	rule     RuleID
	earlier  string
	sentence func(b *breachFacts) string
}{
	breach.ShortFrame: {FrameShort, "", func(b *breachFacts) string {
		return b.sent("a message of %d bytes, too short for a frame's nine-byte header", b.Bytes)
	}},
	breach.UnknownType: {FrameBadType, "", func(b *breachFacts) string {
		return b.sent("%s", b.unknownType())
	}},
	breach.WrongSender: {FrameBadType, "", func(b *breachFacts) string {
		return b.sent("%s may", b.othersType(Party(b.Sender.Peer().String())))
	}},
	breach.LateAuth: {AuthMisplaced, "", func(b *breachFacts) string {
		return b.sent("an auth frame, which only the dialer's first frame may be")
	}},
	breach.BytesAfterFinish: {TrailingBytes, "", func(b *breachFacts) string {
		return b.onScope("has %d bytes after the header of a %s", b.Bytes, b.frame())
	}},

	breach.AfterFinish: {FrameAfterFinish, "the finish", func(b *breachFacts) string {
		if b.Type == codec.Finish {
			return b.onScope("got a second finish after its finish in %s", b.earlier)
		}
		return b.onScope("got a %s after its finish in %s", wordType(b.Type), b.earlier)
	}},
	breach.LongAfterFinish: {FrameAfterFinish, "", func(b *breachFacts) string {
		return b.onScope("got a %s long after its finish", wordType(b.Type))
	}},
	breach.NeverRequested: {UnknownScope, "", func(b *breachFacts) string {
		return b.onScope("got a %s, but was never requested", b.frame())
	}},
	breach.RequestedWhileOpen: {ScopeInUse, "the start of the open scope", func(b *breachFacts) string {
		return b.onScope("was requested again while it was open; such a request is ignored unless it crosses the finish")
	}},

	breach.EmptyResponse: {ResponseEmpty, "", func(b *breachFacts) string {
		return b.onScope("got a response with no bytes")
	}},
	breach.UnknownTag: {ResponseUnknownTag, "", func(b *breachFacts) string {
		return b.onScope("got a response that starts with the byte %d, which is none of 0, 1 and 2", b.Tag)
	}},
	breach.ResponseAfterError: {ResponseAfterError, "the error", func(b *breachFacts) string {
		return b.onScope("got %s after it was refused in %s", responseNames[b.Tag], b.earlier)
	}},
	breach.ConnectedTwice: {ConnectedTwice, "the first byte 0", func(b *breachFacts) string {
		return b.onScope("was told it is connected a second time; the first was in %s", b.earlier)
	}},
	breach.ErrorAfterConnected: {ErrorAfterConnected, "the byte 0", func(b *breachFacts) string {
		return b.onScope("got an error after it was told it is connected in %s", b.earlier)
	}},
	breach.RelayedBeforeConnected: {FrameBeforeConnected, "", func(b *breachFacts) string {
		return b.onScope("got a relayed frame before it was told it is connected")
	}},
	breach.ChannelBeforeConnected: {FramesChannelMisplaced, "", func(b *breachFacts) string {
		return b.onScope("got a frames channel before it was told it is connected")
	}},
	breach.ChannelAfterError: {FramesChannelMisplaced, "the error", func(b *breachFacts) string {
		return b.onScope("got a frames channel after it was refused in %s", b.earlier)
	}},
	breach.SecondChannel: {FramesChannelMisplaced, "the first frames channel", func(b *breachFacts) string {
		return b.onScope("got a second frames channel; the first was in %s", b.earlier)
	}},
	breach.ErrorNotJSON: {ErrorNotJSON, "", func(b *breachFacts) string {
		return b.onScope("was refused with %d bytes that are not exactly one JSON value in UTF-8", b.Bytes)
	}},
	breach.ErrorKindUnknown: {ErrorKindUnknown, "", func(b *breachFacts) string {
		return b.onScope("was refused with an error whose kind is neither missing nor denied")
	}},
	breach.BytesAfterZero: {TrailingBytes, "", func(b *breachFacts) string {
		return b.onScope("has %d bytes after the byte 0", b.Bytes)
	}},
	breach.ErrorWithoutFinish: {ErrorWithoutFinish, "the error", func(b *breachFacts) string {
		return b.onScope("was refused in %s, and the %s ended the socket before the finish", b.earlier, b.sender)
	}},

	breach.InnerShort: {InnerFrameMalformed, "", func(b *breachFacts) string {
		return b.carried("%d bytes, too few for a frame", b.Bytes)
	}},
	breach.InnerAuth: {InnerAuth, "", func(b *breachFacts) string {
		return b.carried("an auth frame, which may not pass through a tunnel")
	}},
	breach.InnerUnknownType: {InnerFrameMalformed, "", func(b *breachFacts) string {
		return b.carried("%s", b.unknownType())
	}},
	breach.InnerWrongSender: {InnerFrameMalformed, "", func(b *breachFacts) string {
		return b.carried("%s may send", b.othersType(innerParty(b.Sender.Peer())))
	}},
}

func wordBreach(b *breachFacts) string {
	sentence := breachWords[b.Kind].sentence(b)
	if b.withheld {
		return sentence + "; its scope number is withheld, because it may be payload"
	}
	return sentence
}

var excuses = [breach.NumExcuses]string{
	breach.LostRequest:    "a request that reopened it may be among the bytes missing from the capture",
	breach.LostBothWays:   "bytes are missing in both directions, and may hold the scope's finish and a new request",
	breach.CrossedFinish:  "the request sent while it was open may have crossed the finish",
	breach.GuessedState:   "the scope's state rests on frames next to a loss in the capture",
	breach.DoubtfulFrame:  "the frame was found just after a loss in the capture, and may be part of another's payload",
	breach.UnseenRequest:  "its request was not captured, and on some endpoints the reference provider does this",
	breach.ReferenceHabit: "the reference provider is known to do this on accept and container-run scopes",
}

func wordExcused(message, why string) string { return message + "; only a warning, because " + why }

func wordRepeated(message string, count uint64) string {
	return fmt.Sprintf("%s; %d frames in all came after the finish", message, count)
}

// wordPacket names a packet in a sentence about another, with its file if that differs.
func (d *Dissector) wordPacket(at, about reassembly.Position) string {
	if !scope.Seen(at) {
		return "a packet that was not captured"
	}
	input, packet := d.locate(at)
	if other, _ := d.locate(about); input != other {
		return fmt.Sprintf("packet %d of %s", packet, input)
	}
	return fmt.Sprint("packet ", packet)
}

func wordType(t codec.Type) string { return strings.ReplaceAll(t.String(), "-", " ") }

var meanings = [...]string{
	endpoint.TooShort: "too short for a frame", endpoint.AskedConnect: "request " + codec.EndpointConnect,
	endpoint.ToldConnected: "connected (byte 0)", endpoint.ToldError: "error (byte 1)",
	endpoint.RelayedJunk: "relayed bytes, too few for a frame", endpoint.RelayedUnread: "relayed frame (byte 2)",
	endpoint.FramesChannel: "frames channel opened", endpoint.HangUp: "hang-up", endpoint.Accepting: "accepting",
	endpoint.Announced: "connection announced", endpoint.Took: "connection taken", endpoint.Declined: "connection declined",
	endpoint.ConnectionOver: "connection over", endpoint.Stop: "stop accepting",
}

// wordStep says what a frame did.
func wordStep(s *endpoint.Step, names *endpoint.Naming) string {
	asksFor := func(name string) string {
		switch {
		case !s.Tag.Known:
			return ""
		case name == "":
			return fmt.Sprintf(" (tag %d)", s.Tag.Byte)
		}
		return " " + name
	}
	switch {
	case s.Withheld:
		return wordWithheld(s.Type)
	case s.InnerWithheld:
		return "inner " + wordWithheld(s.InnerType)
	case s.Meaning == endpoint.Asked:
		return "request" + asksFor(endpointName(names.Protocol(), names.Layout, s.Tag.Byte))
	case s.Meaning == endpoint.Relayed:
		return wordInner(s.InnerType, s.InnerScope) + asksFor(codec.Endpoint(codec.DaemonProtocol, names.Layout, s.Tag.Byte))
	case s.Meaning != endpoint.Plain:
		return meanings[s.Meaning]
	case s.Type > codec.Credit:
		return "frame of " + wordType(s.Type)
	}
	return wordType(s.Type)
}

// wordWithheld names no type but auth, which the rules give away.
func wordWithheld(t codec.Type) string {
	if t == codec.Auth {
		return wordType(t)
	}
	return "frame whose header may be payload"
}

func wordInner(t codec.Type, number uint32) string {
	return fmt.Sprintf("inner %s, inner scope %d", wordType(t), number)
}
