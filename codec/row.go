package codec

import (
	"slices"
	"strings"
)

// Shape is how many responses an endpoint sends.
type Shape uint8

// The shapes.
const (
	One      Shape = iota // and then the finish
	Stream                // any number
	Watch                 // a first set, and then changes without end
	HeldOpen              // at most one, and then silence
)

func (s Shape) String() string { return [...]string{"one", "stream", "watch", "held open"}[s] }

// Trait is something that holds for some endpoints.
type Trait uint8

// The traits.
const (
	// AtOnce says that the first response waits for no user, registry or bulk work. Upstream itself sets no deadline.
	AtOnce Trait = 1 << iota
	// Pinned says that a provider's responses were read at a commit of this very layout. Other rows only label.
	Pinned
	// MayBeEmpty says that no response at all is a success.
	MayBeEmpty
	// Untagged says that any payload is a success.
	Untagged
	// NamesFirst says that the request begins with the name of a volume or an image, as a postcard string.
	NamesFirst
	// NamesImage says that the request is JSON with the references of an image.
	NamesImage
)

// Row is what is known of one endpoint.
type Row struct {
	Name     string
	Protocol Protocol
	Shape    Shape
	Traits   Trait
	Forms    []Form
}

// Form is one response that an endpoint may send. Builds that share a layout may give a tag two forms.
type Form struct {
	Tag       byte
	Body      bool
	FirstOnly bool
	Reply     Reply
}

// Is reports whether a row, which may be nil, has a trait.
func (r *Row) Is(t Trait) bool { return r != nil && r.Traits&t != 0 }

// newRow takes the responses as one word for each tag from 0 on. A word is a name, after ! for a refusal and before * if
// a body follows. A bar separates the forms of one tag, and ^ marks one that can only come first.
func newRow(protocol Protocol, name string, shape Shape, traits Trait, responses string) *Row {
	r := &Row{Name: name, Protocol: protocol, Shape: shape, Traits: traits}
	for tag, word := range strings.Fields(responses) {
		for text := range strings.SplitSeq(word, "|") {
			form := Form{Tag: byte(tag), Body: strings.HasSuffix(text, "*"), FirstOnly: strings.HasPrefix(text, "^")}
			switch name := strings.Trim(text, "^!*"); {
			case name == ErrorReply.Name():
				form.Body, form.Reply = true, ErrorReply
			case strings.Contains(text, "!"):
				form.Reply = replyOf(name, Refusal)
			default:
				form.Reply = replyOf(name, Success)
			}
			r.Forms = append(r.Forms, form)
		}
	}
	return r
}

// RowOf returns the row of a request tag, or nil. With UnknownLayout it has those that every layout agrees on.
// The caller must not change it.
func RowOf(protocol Protocol, layout Layout, tag byte) *Row {
	var in18, in23 *Row
	switch protocol {
	case ProviderProtocol:
		in18, in23 = providerRows18[tag], providerRows23[tag]
	case DaemonProtocol:
		in18, in23 = daemonRows18[tag], daemonRows23[tag]
	}
	switch {
	case layout == L18:
		return in18
	case layout == L23 || in18 == in23:
		return in23
	}
	return nil
}

// AcceptRow returns the row of daemons::accept, which its answer shows under any tag.
func AcceptRow() *Row { return providerRows23[slices.Index(provider23[:], EndpointAccept)] }

type providerRow struct {
	name      string
	shape     Shape
	traits    Trait
	responses string
}

// providerRows takes the rows in the order of their tags.
func providerRows(rows []providerRow) *[256]*Row {
	var byTag [256]*Row
	for tag, r := range rows {
		byTag[tag] = newRow(ProviderProtocol, r.name, r.shape, r.traits, r.responses)
	}
	return &byTag
}

func namesOf(rows *[256]*Row) *[256]string {
	var names [256]string
	for tag, r := range rows {
		if r != nil {
			names[tag] = r.Name
		}
	}
	return &names
}

type daemonRow struct {
	shape     Shape
	traits    Trait
	responses string
	names     string
}

// daemonRows gives each tag the row of its name. An endpoint with one tag in both layouts has one Row.
func daemonRows(rows []daemonRow) (in18, in23 *[256]*Row) {
	in18, in23 = new([256]*Row), new([256]*Row)
	for _, r := range rows {
		for name := range strings.FieldsSeq(r.names) {
			row := newRow(DaemonProtocol, name, r.shape, r.traits, r.responses)
			in23[slices.Index(daemon23[:], name)] = row
			if tag := slices.Index(daemon18[:], name); tag >= 0 {
				in18[tag] = row
			}
		}
	}
	return in18, in23
}
