package endpoint

import "dvsniff/dissect/internal/violation"

// connectState is how far a connect scope has got. The finish is the tracker's business.
type connectState uint8

const (
	awaiting  connectState = iota // requested, and not yet answered
	connected                     // the byte 0 has come
	streaming                     // and the server has opened the frames channel
	refused                       // the error has come
)

// connectEvent is a well-formed server frame on a connect scope. The first three equal the response's first byte.
type connectEvent uint8

const (
	onConnected connectEvent = iota
	onError
	onRelayed
	onChannel
)

// transition is either the next state or a violation, which leaves the state as it is.
type transition struct {
	next   connectState
	breaks violation.Kind
}

// sequence is the specification of the connect response: the byte 0 once and then relayed frames, or one error.
var sequence = [...][4]transition{
	awaiting: {
		onConnected: {next: connected},
		onError:     {next: refused},
		onRelayed:   {breaks: violation.RelayedBeforeConnected},
		onChannel:   {breaks: violation.ChannelBeforeConnected},
	},
	connected: {
		onConnected: {breaks: violation.ConnectedTwice},
		onError:     {breaks: violation.ErrorAfterConnected},
		onRelayed:   {next: connected},
		onChannel:   {next: streaming},
	},
	streaming: {
		onConnected: {breaks: violation.ConnectedTwice},
		onError:     {breaks: violation.ErrorAfterConnected},
		onRelayed:   {next: streaming},
		onChannel:   {breaks: violation.SecondChannel},
	},
	refused: {
		onConnected: {breaks: violation.ResponseAfterError},
		onError:     {breaks: violation.ResponseAfterError},
		onRelayed:   {breaks: violation.ResponseAfterError},
		onChannel:   {breaks: violation.ChannelAfterError},
	},
}
