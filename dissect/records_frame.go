package dissect

import "encoding/json"

// Frame is one outer frame, for a listing. Fields of a header that may be payload are left out: the type is then withheld,
// with no scope or channel, or a relayed frame has no inner header. A channel whose bytes are text is always left out.
type Frame struct {
	Input      string      `json:"input"`
	Packet     uint64      `json:"packet"`
	Time       Time        `json:"time"`
	Connection uint64      `json:"connection"`
	From       Party       `json:"from"`
	To         Party       `json:"to"`
	Type       string      `json:"type"` // a codec.Type, or short, sealed or withheld
	Scope      *uint32     `json:"scope,omitempty"`
	Channel    *uint32     `json:"channel,omitempty"`
	Daemon     string      `json:"daemon,omitempty"`
	Bytes      int64       `json:"bytes"`
	Cut        bool        `json:"cut,omitempty"` // some of its bytes are missing from the capture
	Meaning    string      `json:"meaning"`
	Inner      *InnerFrame `json:"inner,omitempty"`
	Findings   []RuleID    `json:"findings"`
	Payload    *Payload    `json:"payload,omitempty"`
	// ConnectionID is the announced connection that a frame of an accept scope belongs to.
	ConnectionID *uint32 `json:"connection_id,omitempty"`
	// InRun says that this is a container's connection to its daemon, on a containers::tools::run scope.
	InRun bool `json:"-"`
	// LateChannel stands in for that where the announcement was not captured, as in Relay.LateChannels. Zero is none.
	LateChannel uint64 `json:"-"`
}

// InnerFrame is the header of a relayed frame.
type InnerFrame struct {
	Type     string  `json:"type"`
	Scope    uint32  `json:"scope"`
	Channel  *uint32 `json:"channel,omitempty"`
	Endpoint string  `json:"endpoint,omitempty"`
}

// Payload is the body of a frame, or of the inner frame that it relays. It may hold credentials.
type Payload struct {
	Tag     *uint8          `json:"tag,omitempty"` // the byte before JSON
	JSON    json.RawMessage `json:"json,omitempty"`
	Hex     string          `json:"hex,omitempty"`
	Omitted int64           `json:"omitted_bytes,omitempty"`
}
