package dissect

import "dvsniff/codec"

// Build says whether a connection speaks the revision that is checked.
type Build string

// The builds.
const (
	Checked Build = "2.3.0"
	Later   Build = "later"
	Sealed  Build = "sealed"
)

// Connection is one WebSocket that carries Diverge.
type Connection struct {
	ID       uint64 `json:"id"`
	Dialer   string `json:"dialer"`
	Listener string `json:"listener"`
	// Aliases are its other addresses: across NAT or an overlay, and on the other legs of a proxy.
	Aliases *Aliases `json:"aliases,omitempty"`
	// TrueClient is who is behind a proxy that dialled: from a PROXY protocol header, or else from the proxy's other leg,
	// or else from the last entry of X-Forwarded-For or Forwarded, if the dialer is on loopback or a private address. It
	// has a port where that is known.
	TrueClient string         `json:"true_client,omitempty"`
	Client     Party          `json:"client"` // Dialer, Listener or Nobody
	Build      Build          `json:"build"`
	Protocol   codec.Protocol `json:"protocol,omitempty"`
	Layout     codec.Layout   `json:"layout,omitempty"`
	TLS        *TLS           `json:"tls,omitempty"`
	Deflate    bool           `json:"deflate,omitempty"`
	Midstream  bool           `json:"midstream,omitempty"`
	Span
	FromDialer   Traffic `json:"from_dialer"`
	FromListener Traffic `json:"from_listener"`
	Gaps         uint64  `json:"gaps"`
	MissingBytes uint64  `json:"missing_bytes"`
	// End is closed, reset, open, replaced, expired or evicted.
	End              string     `json:"end"`
	EndedBy          Party      `json:"ended_by,omitempty"`
	ProbablyRejected bool       `json:"probably_rejected,omitempty"`
	Handshake        *Handshake `json:"handshake,omitempty"`
	Proxy            *Proxy     `json:"proxy,omitempty"`
	TCP              *TCPHealth `json:"tcp,omitempty"`
	Filter           string     `json:"filter"`
}

// Aliases is a list. A Connection points to it, so as to stay comparable.
type Aliases []Alias

// Proxy describes a WebSocket that was captured on both sides of a proxy.
type Proxy struct {
	Legs []ProxyLeg `json:"legs"` // from the dialer's to the listener's
}

// ProxyLeg is one socket of a WebSocket that passes through a proxy.
type ProxyLeg struct {
	Dialer   string `json:"dialer"`
	Listener string `json:"listener"`
	// Read marks the leg whose packets the connection's frames, scopes and findings refer to.
	Read bool `json:"read"`
	TLS  *TLS `json:"tls,omitempty"`
	// End is as for a Connection, but by TCP alone.
	End         string `json:"end"`
	EndedBy     Party  `json:"ended_by,omitempty"` // Dialer, Listener or ByProxy
	ClosedFirst bool   `json:"closed_first,omitempty"`
	Filter      string `json:"filter"`

	// Socket is the reassembly.Conn.ID of the leg.
	Socket uint64 `json:"-"`
}

// TLS describes a decrypted connection.
type TLS struct {
	Version    string `json:"version"`
	ServerName string `json:"server_name,omitempty"`
}

// Alias is another pair of addresses of a Connection.
type Alias struct {
	Dialer   string `json:"dialer"`
	Listener string `json:"listener"`
}

// Handshake is what the auth frames of a later build show.
type Handshake struct {
	Scheme   codec.Scheme `json:"scheme"`
	Frames   int          `json:"frames"`
	Progress string       `json:"progress"` // how far it got, in a sentence
	Dialer   *Token       `json:"dialer,omitempty"`
	Listener *Token       `json:"listener,omitempty"`
}

// Token holds the unverified claims of a party's token.
type Token struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	Expires Time   `json:"expires,omitempty"`
	Expired bool   `json:"expired,omitempty"` // already when it was sent
}
