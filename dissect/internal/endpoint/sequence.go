package endpoint

import "dvsniff/dissect/internal/breach"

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

// transition is either the next state or a breach, which leaves the state as it is.
type transition struct {
	next   connectState
	breaks breach.Kind
}

// sequence is the specification of the connect response: the byte 0 once and then relayed frames, or one error.
var sequence = [...][4]transition{
	awaiting: {
		onConnected: {next: connected},
		onError:     {next: refused},
		onRelayed:   {breaks: breach.RelayedBeforeConnected},
		onChannel:   {breaks: breach.ChannelBeforeConnected},
	},
	connected: {
		onConnected: {breaks: breach.ConnectedTwice},
		onError:     {breaks: breach.ErrorAfterConnected},
		onRelayed:   {next: connected},
		onChannel:   {next: streaming},
	},
	streaming: {
		onConnected: {breaks: breach.ConnectedTwice},
		onError:     {breaks: breach.ErrorAfterConnected},
		onRelayed:   {next: streaming},
		onChannel:   {breaks: breach.SecondChannel},
	},
	refused: {
		onConnected: {breaks: breach.ResponseAfterError},
		onError:     {breaks: breach.ResponseAfterError},
		onRelayed:   {breaks: breach.ResponseAfterError},
		onChannel:   {breaks: breach.ChannelAfterError},
	},
}
