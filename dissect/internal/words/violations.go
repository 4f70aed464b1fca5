package words

import (
	"fmt"

	"dvsniff/codec"
	"dvsniff/dissect/internal/violation"
)

// Facts is what a sentence about a violation may use.
type Facts struct {
	*violation.Violation
	Outer    uint32 // the scope on the socket
	Inner    bool   // the violation is in that scope's tunnel
	Withheld bool   // the offending frame's header may be payload
	Party    string // the sender, as the report names it
	Earlier  string // the packet of Violation.After
}

func (b *Facts) onScope(format string, args ...any) string {
	var subject string
	switch {
	case b.Inner && b.Withheld:
		subject = fmt.Sprintf("in the tunnel on scope %d, an inner scope ", b.Outer)
	case b.Inner:
		subject = fmt.Sprintf("in the tunnel on scope %d, inner scope %d ", b.Outer, b.Scope)
	case b.Withheld:
		subject = "a scope "
	default:
		subject = fmt.Sprintf("scope %d ", b.Scope)
	}
	return subject + fmt.Sprintf(format, args...)
}

// frame names the offending frame by its type.
func (b *Facts) frame() string {
	if b.Withheld {
		return "frame"
	}
	return typeName(b.Type)
}

func (b *Facts) unknownType() string {
	if b.Withheld {
		return "a frame of a type that does not exist"
	}
	return fmt.Sprintf("a frame of type %d, which does not exist", b.Type)
}

func (b *Facts) othersType(other string) string {
	if b.Withheld {
		return fmt.Sprintf("a frame of a type that only the %s", other)
	}
	return fmt.Sprintf("a %s, which only the %s", typeName(b.Type), other)
}

func (b *Facts) sent(format string, args ...any) string {
	return fmt.Sprintf("the %s sent ", b.Party) + fmt.Sprintf(format, args...)
}

func (b *Facts) carried(format string, args ...any) string {
	return fmt.Sprintf("the tunnel on scope %d carried from the %s ", b.Outer, b.Party) + fmt.Sprintf(format, args...)
}

var innerParties = [...]string{codec.Client: "connector", codec.Server: "acceptor"}

var responseNames = [...]string{codec.Connected: "the byte 0", codec.Refused: "an error", codec.Relayed: "a relayed frame"}

// violations gives each kind of violation its rule, its sentence, and a name for the earlier frame that it refers to.
var violations = [violation.NumKinds]struct {
	rule     string
	earlier  string
	sentence func(b *Facts) string
}{
	violation.ShortFrame: {FrameShort, "", func(b *Facts) string {
		return b.sent("a message of %d bytes, too short for a frame's nine-byte header", b.Bytes)
	}},
	violation.UnknownType: {FrameBadType, "", func(b *Facts) string {
		return b.sent("%s", b.unknownType())
	}},
	violation.WrongSender: {FrameBadType, "", func(b *Facts) string {
		return b.sent("%s may", b.othersType(b.Sender.Peer().String()))
	}},
	violation.LateAuth: {AuthMisplaced, "", func(b *Facts) string {
		return b.sent("an auth frame, which only the dialer's first frame may be")
	}},
	violation.BytesAfterFinish: {TrailingBytes, "", func(b *Facts) string {
		return b.onScope("has %d bytes after the header of a %s", b.Bytes, b.frame())
	}},

	violation.AfterFinish: {FrameAfterFinish, "the finish", func(b *Facts) string {
		if b.Type == codec.Finish {
			return b.onScope("got a second finish after its finish in %s", b.Earlier)
		}
		return b.onScope("got a %s after its finish in %s", typeName(b.Type), b.Earlier)
	}},
	violation.LongAfterFinish: {FrameAfterFinish, "", func(b *Facts) string {
		return b.onScope("got a %s long after its finish", typeName(b.Type))
	}},
	violation.NeverRequested: {UnknownScope, "", func(b *Facts) string {
		return b.onScope("got a %s, but was never requested", b.frame())
	}},
	violation.RequestedWhileOpen: {ScopeInUse, "the start of the open scope", func(b *Facts) string {
		return b.onScope("was requested again while it was open; such a request is ignored unless it crosses the finish")
	}},

	violation.EmptyResponse: {ResponseEmpty, "", func(b *Facts) string {
		return b.onScope("got a response with no bytes")
	}},
	violation.UnknownTag: {ResponseUnknownTag, "", func(b *Facts) string {
		return b.onScope("got a response that starts with the byte %d, which is none of 0, 1 and 2", b.Tag)
	}},
	violation.ResponseAfterError: {ResponseAfterError, "the error", func(b *Facts) string {
		return b.onScope("got %s after it was refused in %s", responseNames[b.Tag], b.Earlier)
	}},
	violation.ConnectedTwice: {ConnectedTwice, "the first byte 0", func(b *Facts) string {
		return b.onScope("was told it is connected a second time; the first was in %s", b.Earlier)
	}},
	violation.ErrorAfterConnected: {ErrorAfterConnected, "the byte 0", func(b *Facts) string {
		return b.onScope("got an error after it was told it is connected in %s", b.Earlier)
	}},
	violation.RelayedBeforeConnected: {FrameBeforeConnected, "", func(b *Facts) string {
		return b.onScope("got a relayed frame before it was told it is connected")
	}},
	violation.ChannelBeforeConnected: {FramesChannelMisplaced, "", func(b *Facts) string {
		return b.onScope("got a frames channel before it was told it is connected")
	}},
	violation.ChannelAfterError: {FramesChannelMisplaced, "the error", func(b *Facts) string {
		return b.onScope("got a frames channel after it was refused in %s", b.Earlier)
	}},
	violation.SecondChannel: {FramesChannelMisplaced, "the first frames channel", func(b *Facts) string {
		return b.onScope("got a second frames channel; the first was in %s", b.Earlier)
	}},
	violation.ErrorNotJSON: {ErrorNotJSON, "", func(b *Facts) string {
		return b.onScope("was refused with %d bytes that are not exactly one JSON value in UTF-8", b.Bytes)
	}},
	violation.ErrorKindUnknown: {ErrorKindUnknown, "", func(b *Facts) string {
		return b.onScope("was refused with an error whose kind is neither missing nor denied")
	}},
	violation.BytesAfterZero: {TrailingBytes, "", func(b *Facts) string {
		return b.onScope("has %d bytes after the byte 0", b.Bytes)
	}},
	violation.ErrorWithoutFinish: {ErrorWithoutFinish, "the error", func(b *Facts) string {
		return b.onScope("was refused in %s, and the %s ended the socket before the finish", b.Earlier, b.Party)
	}},
	violation.ErrorFinishOverdue: {ErrorWithoutFinish, "", func(b *Facts) string {
		return b.onScope("was refused here, and no finish followed in the time that --stall allows")
	}},

	violation.ResponseUnlisted: {ResponseUnexpected, "", func(b *Facts) string {
		switch b.Bytes {
		case 0:
			return b.onScope("got a response with no bytes, which %s never sends", b.Endpoint)
		case 1:
			return b.onScope("got the byte %d alone, which is no response of %s", b.Tag, b.Endpoint)
		}
		return b.onScope("got %d bytes whose first is no tag of %s", b.Bytes, b.Endpoint)
	}},
	violation.SecondResponse: {ResponseUnexpected, "the first reply", func(b *Facts) string {
		return b.onScope("got a second response, although %s sends one; it was first answered in %s", b.Endpoint, b.Earlier)
	}},
	violation.ResponseAfterLast: {ResponseUnexpected, "the refusal or error", func(b *Facts) string {
		return b.onScope("got a response after the refusal or error in %s, which is the last that %s sends", b.Earlier, b.Endpoint)
	}},

	violation.InnerShort: {InnerFrameMalformed, "", func(b *Facts) string {
		return b.carried("%d bytes, too few for a frame", b.Bytes)
	}},
	violation.InnerAuth: {InnerAuth, "", func(b *Facts) string {
		return b.carried("an auth frame, which may not pass through a tunnel")
	}},
	violation.InnerUnknownType: {InnerFrameMalformed, "", func(b *Facts) string {
		return b.carried("%s", b.unknownType())
	}},
	violation.InnerWrongSender: {InnerFrameMalformed, "", func(b *Facts) string {
		return b.carried("%s may send", b.othersType(innerParties[b.Sender.Peer()]))
	}},
}

// Describe returns the rule that was broken, the sentence, and a name for the earlier frame that it refers to.
func (b *Facts) Describe() (rule, sentence, earlier string) {
	row := &violations[b.Kind]
	sentence = row.sentence(b)
	if b.Withheld {
		sentence += "; its scope number is withheld, because it may be payload"
	}
	return row.rule, sentence, row.earlier
}

// Downgrades says why a violation is only a warning.
var Downgrades = [violation.NumDowngrades]string{
	violation.LostRequest:     "a request that reopened it may be among the bytes missing from the capture",
	violation.LostBothWays:    "bytes are missing in both directions, and may hold the scope's finish and a new request",
	violation.CrossedFinish:   "the request sent while it was open may have crossed the finish",
	violation.GuessedState:    "the scope's state rests on frames next to a loss in the capture",
	violation.DoubtfulFrame:   "the frame was found just after a loss in the capture, and may be part of another's payload",
	violation.UnseenRequest:   "its request was not captured, and on some endpoints the reference provider does this",
	violation.ReferenceDoesIt: "the reference provider is known to do this on accept and container-run scopes",
}

// Downgraded adds such a reason to a message.
func Downgraded(message, why string) string { return message + "; only a warning, because " + why }

// Repeated adds how many frames a message stands for.
func Repeated(message string, count uint64) string {
	return fmt.Sprintf("%s; %d frames in all came after the finish", message, count)
}
