// Package violation is the vocabulary in which the state machines say what a frame did wrong. Package words gives each
// Kind its rule and its sentence.
package violation

import (
	"dvsniff/codec"
	"dvsniff/reassembly"
)

// Kind is one way to break a rule.
type Kind uint8

// The kinds, by the layer that finds them.
const (
	None Kind = iota

	ShortFrame
	UnknownType
	WrongSender
	LateAuth
	BytesAfterFinish

	AfterFinish
	LongAfterFinish
	NeverRequested
	RequestedWhileOpen

	EmptyResponse
	UnknownTag
	ResponseAfterError
	ConnectedTwice
	ErrorAfterConnected
	RelayedBeforeConnected
	ChannelBeforeConnected
	ChannelAfterError
	SecondChannel
	ErrorNotJSON
	ErrorKindUnknown
	BytesAfterZero
	ErrorWithoutFinish
	ErrorFinishOverdue

	ResponseUnlisted
	SecondResponse
	ResponseAfterLast

	InnerShort
	InnerAuth
	InnerUnknownType
	InnerWrongSender

	NumKinds
)

// Downgrade is a reason why a violation is only a warning.
type Downgrade uint8

// The downgrades.
const (
	NoDowngrade     Downgrade = iota
	LostRequest               // the client's bytes are missing, and may hold a new request
	LostBothWays              // and the server's, which may hold the finish before it
	CrossedFinish             // a second request may have crossed the finish
	GuessedState              // the scope's state rests on frames next to a loss
	DoubtfulFrame             // the frame may be a look-alike inside a payload
	UnseenRequest             // the endpoint is unknown, and may be one of the next kind
	ReferenceDoesIt           // upstream's own provider does this

	NumDowngrades
)

// Violation is a broken rule.
type Violation struct {
	Kind      Kind
	Downgrade Downgrade
	Sender    codec.Role
	Type      codec.Type // of the offending frame
	Tag       byte       // the first byte of a response
	Scope     uint32
	Endpoint  string              // whose row does not allow a response
	Bytes     int64               // how many are too few, too many or malformed
	After     reassembly.Position // the earlier frame that rules this one out, if it was captured
}
