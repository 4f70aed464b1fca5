package dissect_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// headerless is what follows the first byte of a payload that is sent without its header.
const headerless = "SEKRIT-account-key"

var (
	textScope   = binary.BigEndian.Uint32([]byte(headerless))
	textChannel = binary.BigEndian.Uint32([]byte(headerless[4:]))
)

// expectWithheld looks for the numbers, and for the type 83, which is the first byte.
func (r *result) expectWithheld(t *testing.T, name string) {
	t.Helper()
	text, _ := json.Marshal(r)
	for _, leak := range []string{fmt.Sprint(textScope), fmt.Sprint(textChannel), "type 83", "type-83"} {
		if at := strings.Index(string(text), leak); at >= 0 {
			t.Errorf("%s: the events hold %s", name, text[max(0, at-80):at+len(leak)])
		}
	}
}

func TestAPayloadWithoutItsHeaderIsNotShownAsOne(t *testing.T) {
	routes := map[string]func(r *w.Relay, s *w.Socket, message string){
		"from the client": func(_ *w.Relay, s *w.Socket, m string) { s.FromClient(m) },
		"from the server": func(_ *w.Relay, s *w.Socket, m string) { s.FromServer(m) },
		"up a tunnel":     func(r *w.Relay, _ *w.Socket, m string) { r.Up(m) },
		"down a tunnel":   func(r *w.Relay, _ *w.Socket, m string) { r.Down(m) },
		"skipped": func(r *w.Relay, s *w.Socket, m string) {
			s.Up(1, m)
			r.Up(w.Request(2, "\x05{}"), w.Request(3, "\x05{}"))
		},
		"invented": func(r *w.Relay, s *w.Socket, m string) {
			s.Down(1, m)
			r.Down(w.Response(1, "\x00more"), w.Finish(1))
		},
	}
	for route, send := range routes {
		for _, first := range []byte{0, 1, 2, 3, 4, 5, 6, 7, 83} {
			// The last of these could be a relayed frame, on a scope that is older than the capture.
			for _, rest := range []string{headerless, headerless[:8], headerless[:8] + w.Request(9, "\x05{}")} {
				var c w.Capture
				connector := c.Open(w.Connector)
				opened := len(c.Segments)
				r := w.OpenRelay(connector, c.Open(w.Acceptor).Accept("farm"), 1, "farm")
				r.Up(w.Request(1, "\x05{}"))
				r.Down(w.Response(1, "\x00{}"))
				send(r, connector, string(first)+rest)
				r.Close()
				name := fmt.Sprintf("%d%q %s", first, rest, route)
				analyse(dissect.Options{}, c.Segments).expectWithheld(t, name)
				analyse(dissect.Options{}, c.Segments[opened:]).expectWithheld(t, name+", joined late")
			}
		}
	}
}

func TestTheAnswerToAHeaderlessRequestIsNeitherBlamedNorShown(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	r := w.OpenRelay(s, c.Open(w.Acceptor).Accept("farm"), 1, "farm")
	s.FromClient("\x01" + headerless)
	asked := len(c.Segments)
	s.Connect(2, "farm")
	s.FromServer(w.Finish(textScope))
	r.Up("\x01" + headerless)
	r.Down(w.Response(textScope, "\x01{}"), w.Finish(textScope))
	whole := analyse(dissect.Options{}, c.Segments)
	whole.expect(t, dissect.Violation)
	whole.expect(t, dissect.Warning)
	whole.expectWithheld(t, "whole")
	analyse(dissect.Options{}, c.Segments[asked:]).expectWithheld(t, "without the request")

	s.Down(1, w.Finish(textScope))
	r.Up(w.Request(1, "\x05{}"))
	r.Down(w.Response(1, "\x00{}"), w.Finish(1))
	repeated := analyse(dissect.Options{}, c.Segments)
	repeated.expect(t, dissect.Violation, "relay-mismatch 1 server")
	repeated.expectWithheld(t, "repeated")
}

func TestAFindingSaysThatItWithholdsANumber(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.Connected(1)
		s.FromClient("\x00"+headerless, "\x17"+headerless)
		s.FromServer(w.Frame(codec.Response, 0xdeadbeef, 0xdeadbeef, "\x00"))
		s.Down(1, "\x02"+headerless)
	})
	r.expect(t, dissect.Violation, "auth-misplaced client", "frame-bad-type client", "unknown-scope server", "unknown-scope 1 acceptor")
	if strings.Count(r.messages(), "withheld, because it may be payload") != 4 {
		t.Error(r.messages())
	}
}

func TestRealNumbersAreShownHoweverTheyLook(t *testing.T) {
	const large = 0xdeadbeef
	r := play(t, func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.FromClient(w.Frame(codec.Request, textScope, textChannel, w.Connect(0, "farm")[codec.HeaderSize:]))
		s.FromServer(w.Frame(codec.Response, textScope, textChannel, "\x00"), w.Frame(codec.ChannelRequest, textScope, textChannel, ""))
		s.FromClient(w.Frame(codec.Finish, textScope, large, ""))
		s.FromClient(w.Request(textScope+1, "\x10"), w.Frame(codec.Request, large, large, "\x10"))
		s.FromServer(w.Frame(codec.ChannelRequest, large, large, ""), w.Finish(large+1), w.Frame(9, 7, large, ""))
		// Only its answer shows this one to be a request.
		s.FromClient(w.Frame(codec.Request, textScope+2, textChannel, "\x16"))
		s.FromServer(w.Response(textScope+2, "\x00"+`{"identity":"farm"}`))
	})
	r.expect(t, dissect.Violation, fmt.Sprint("frame-bad-type ", textScope, " client"), fmt.Sprint("unknown-scope ", uint32(large+1), " server"), "frame-bad-type 7 server")
	if len(r.Scopes) != 4 || len(r.connects()) != 1 {
		t.Errorf("%d scopes, of which %d are connects", len(r.Scopes), len(r.connects()))
	}
	var withheld int
	var channels []uint32
	for _, f := range r.Frames {
		if f.Type == "withheld" {
			withheld++
		}
		if f.Channel != nil {
			channels = append(channels, *f.Channel)
		}
	}
	if withheld != 1 || len(channels) != 1 || channels[0] != large {
		t.Errorf("%d frames are withheld, and the channels are %v", withheld, channels)
	}
}

func TestAFinishEndsATunnelThatIsOlderThanTheCaptureWhateverItsNumber(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	s.Connect(textScope, "farm")
	s.Connected(textScope)
	opened := len(c.Segments)
	s.Connect(1, "farm")
	s.Connected(1)
	s.Connect(2, "farm")
	s.Connected(2) // The answers prove that the frames are real.
	s.Up(textScope, w.Request(1, "\x05{}"))
	s.FromServer(w.Finish(textScope))
	if r := analyse(dissect.Options{}, c.Segments[opened:]); len(r.Scopes) != 3 || r.Scopes[0].Scope != textScope {
		t.Errorf("the scopes are %+v", r.Scopes)
	}
}
