package dissect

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

// transition is either the next state or the rule that is broken, in which case the state stays.
type transition struct {
	next   connectState
	breaks RuleID
}

// sequence is the specification of the connect response: the byte 0 once and then relayed frames, or one error.
var sequence = [...][4]transition{
	awaiting: {
		onConnected: {next: connected},
		onError:     {next: refused},
		onRelayed:   {breaks: FrameBeforeConnected},
		onChannel:   {breaks: FramesChannelMisplaced},
	},
	connected: {
		onConnected: {breaks: ConnectedTwice},
		onError:     {breaks: ErrorAfterConnected},
		onRelayed:   {next: connected},
		onChannel:   {next: streaming},
	},
	streaming: {
		onConnected: {breaks: ConnectedTwice},
		onError:     {breaks: ErrorAfterConnected},
		onRelayed:   {next: streaming},
		onChannel:   {breaks: FramesChannelMisplaced},
	},
	refused: {
		onConnected: {breaks: ResponseAfterError},
		onError:     {breaks: ResponseAfterError},
		onRelayed:   {breaks: ResponseAfterError},
		onChannel:   {breaks: FramesChannelMisplaced},
	},
}
