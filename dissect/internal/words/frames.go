package words

import (
	"fmt"
	"strconv"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
)

func typeName(t codec.Type) string { return strings.ReplaceAll(t.String(), "-", " ") }

var meanings = [...]string{
	endpoint.TooShort: "too short for a frame", endpoint.AskedConnect: "request " + codec.EndpointConnect,
	endpoint.ToldConnected: "connected (byte 0)", endpoint.ToldError: "error (byte 1)",
	endpoint.RelayedJunk: "relayed bytes, too few for a frame", endpoint.RelayedUnread: "relayed frame (byte 2)",
	endpoint.FramesChannel: "frames channel opened", endpoint.HangUp: "hang-up", endpoint.Accepting: "accepting",
	endpoint.Announced: "connection announced", endpoint.Took: "connection taken", endpoint.Declined: "connection declined",
	endpoint.ConnectionOver: "connection over", endpoint.Stop: "stop accepting",
}

// Step says what a frame did.
func Step(s *endpoint.Step, names *endpoint.Naming) string {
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
		return Withheld(s.Type)
	case s.InnerWithheld:
		return "inner " + Withheld(s.InnerType)
	case s.Meaning == endpoint.Asked:
		return "request" + asksFor(Endpoint(names.Protocol(), names.Layout, s.Tag.Byte))
	case s.Meaning == endpoint.Relayed:
		return Inner(s.InnerType, s.InnerScope) + asksFor(codec.Endpoint(codec.DaemonProtocol, names.Layout, s.Tag.Byte)) + answers(s.Reply)
	case s.Meaning != endpoint.Plain:
		return meanings[s.Meaning]
	case s.Reply != 0:
		return typeName(s.Type) + asksFor(Endpoint(names.Protocol(), names.Layout, s.Tag.Byte)) + answers(s.Reply)
	case s.Type > codec.Credit:
		return "frame of " + typeName(s.Type)
	}
	return typeName(s.Type)
}

// answers names a reply, unless it is a success that no row names.
func answers(r codec.Reply) string {
	switch {
	case r.Name() != "":
		return ": " + r.Name()
	case r.Class() == codec.Refusal:
		return ": refused"
	}
	return ""
}

// Withheld names no type but auth, which the rules give away.
func Withheld(t codec.Type) string {
	if t == codec.Auth {
		return typeName(t)
	}
	return "frame whose header may be payload"
}

// Inner names a frame in a tunnel.
func Inner(t codec.Type, number uint32) string {
	return fmt.Sprintf("inner %s, inner scope %d", typeName(t), number)
}

// Packet names a packet, with its file if that is not empty.
func Packet(number uint64, input string) string {
	if input != "" {
		return fmt.Sprintf("packet %d of %s", number, input)
	}
	return "packet " + strconv.FormatUint(number, 10)
}

// UnseenPacket stands for a packet that has no number.
const UnseenPacket = "a packet that was not captured"

// Endpoint leaves out connect and accept, which only their content may name.
func Endpoint(protocol codec.Protocol, layout codec.Layout, tag byte) string {
	if name := codec.Endpoint(protocol, layout, tag); name != codec.EndpointConnect && name != codec.EndpointAccept {
		return name
	}
	return ""
}
